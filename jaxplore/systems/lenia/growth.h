/* The growth and the clipping of a strip of cells, each within an outer pass of its transforms.
 * A comparison with NaN is false, so each choice is written to let a NaN through. */

#pragma once

#include "bands.h"
#include "fused.h"

#define WHERE(mask, a, b) ((Vector)(((mask) & (Mask)(a)) | (~(mask) & (Mask)(b))))
#define ALL(value) ((value) - (Vector){0})

/* Each value, or a bound that it is beyond. GCC would not find AVX's one instruction for these. */
#if LANES == 8 && defined(__AVX__)
#include <immintrin.h>
INLINE Vector at_least(Vector v, float low) { return _mm256_max_ps(ALL(low), v); }
INLINE Vector at_most(Vector v, float high) { return _mm256_min_ps(ALL(high), v); }
#else
INLINE Vector at_least(Vector v, float low) { return WHERE(v < low, ALL(low), v); }
INLINE Vector at_most(Vector v, float high) { return WHERE(v > high, ALL(high), v); }
#endif

typedef struct { float centre, spread, per_square, step; } Growth;

/* `step · G(potential)` */
INLINE Vector change(Vector potential, Growth growth, int shape) {
    Vector gap = potential - growth.centre;
    float step = growth.step;
    if (shape == POLYNOMIAL) {
        Vector bump = at_least(1 - gap * gap * (growth.per_square / 9), 0);
        bump *= bump;
        return bump * bump * (2 * step) - step;
    }
    if (shape == GAUSSIAN) {
        /* 2^power: adding 1.5·2²³ rounds it, and a series gives 2 to the remaining ±½. */
        Vector power = at_least(gap * gap * (-0.7213475204f * growth.per_square), -60);
        Vector rounded = power + 12582912.f, x = power - (rounded - 12582912.f);
        Vector series = 1.5403530e-4f * x + 1.3400432e-3f;
        series = (((series * x + 9.6181291e-3f) * x + 5.5503272e-2f) * x + 0.24022651f) * x;
        series = (series + 0.69314720f) * x + 1;
        return series * (Vector)((((Mask)rounded + 127) & 255) << 23) * (2 * step) - step;
    }
    return WHERE((gap <= growth.spread) & (gap >= -growth.spread), ALL(step), ALL(-step));
}

/* The outer pass that makes a strip its potential, and the growth of the cells by that. */
INLINE void grow_by(
    Complex *cells, const Complex *z, const Axis *down, Growth growth, int shape, int radix
) {
    const long gap = down->part;
    Complex v[4];
    for (long k = 0; k < gap; k++) {
        load(v, radix, z + k, gap), twiddled(v, radix, INVERSE, down, k);
        UNROLLED(j, radix) {
            cells[k + j * gap].re += change(v[j].re, growth, shape);
            cells[k + j * gap].im += change(v[j].im, growth, shape);
        }
    }
}

static void grow(Complex *cells, const Complex *z, const Axis *down, const Rule *rule, int kernel) {
    float spread = rule->spread[kernel];
    Growth growth = {rule->centre[kernel], spread, 1 / (spread * spread), rule->step[kernel]};
    if (rule->growth == POLYNOMIAL) WITH_OUTER(down, grow_by, cells, z, down, growth, POLYNOMIAL);
    else if (rule->growth == GAUSSIAN) WITH_OUTER(down, grow_by, cells, z, down, growth, GAUSSIAN);
    else WITH_OUTER(down, grow_by, cells, z, down, growth, STEP);
}

INLINE void clip_by(
    Complex *cells, Complex *z, const Axis *down, float low, float high, int radix
) {
    const long gap = down->part;
    Complex v[4];
    for (long k = 0; k < gap; k++) {
        load(v, radix, cells + k, gap);
        UNROLLED(j, radix) {
            v[j].re = at_most(at_least(v[j].re, low), high);
            v[j].im = at_most(at_least(v[j].im, low), high);
        }
        store(v, radix, cells + k, gap);
        twiddled(v, radix, FORWARD, down, k), store(v, radix, z + k, gap);
    }
}

/* Clip the cells of a strip, and write the outer pass of their transform. A call's first update
 * shares this one copy with the rest, so a world rounds alike however its updates are split. */
__attribute__((noinline))
static void clip(Complex *cells, Complex *z, const Axis *down, float low, float high) {
    WITH_OUTER(down, clip_by, cells, z, down, low, high);
}

INLINE Vector magnitude(Vector values) { return (Vector)((Mask)values & INT32_MAX); }

/* Whether a kernel is sure to add nothing to a strip, judged from the bands of its potential.
 * No value of a column exceeds the sum of the magnitudes of its frequencies, and every growth
 * function is negative at more than 1.2 spreads from its centre. */
static int cannot_grow(const Complex *bands, int strip, size_t plane, const Rule *rule, int kernel) {
    Mask most = {0}; /* as integers, magnitudes keep their order, and a NaN is the largest */
    for (int x = 0; x < STRIP; x += 4) {
        Vector sums[4] = {0};
        const Complex *z = bands + column_of(strip, x / LANES, rule->width) + x % LANES;
        for (size_t at = 0; at < plane; at += rule->width)
            UNROLLED(j, 4) sums[j] += magnitude(z[at + j].re) + magnitude(z[at + j].im);
        UNROLLED(j, 4) most = (Mask)WHERE((Mask)sums[j] > most, sums[j], most);
    }
    float highest = 0;
    UNROLLED(lane, LANES) highest += 2.01f * ((Vector)most)[lane]; /* k and −k, and some rounding */
    float least_that_grows = rule->centre[kernel] - 1.25f * fabsf(rule->spread[kernel]);
    return rule->step[kernel] >= 0 && highest < least_that_grows;
}
