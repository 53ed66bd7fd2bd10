/* What the builds of fused.c, one for each width of vector, share with fused_call.c. */

#pragma once

#include <stdint.h>

enum { POLYNOMIAL, GAUSSIAN, STEP };

typedef struct {
    int channels, height, width, kernels, reach, growth, updates;
    float ceiling;
    const float *quadrants, *centre, *spread, *step;
    const int32_t *source, *target;
} Rule;

/* Update a world, whose sides must be multiples of twice the number of lanes. `room` is working
 * memory, whose size is given by `room_for` in cpu_kernel.py. */
typedef void Build(const Rule *rule, const float *before, float *after, float *room);
Build with_4_lanes, with_8_lanes, with_16_lanes;
