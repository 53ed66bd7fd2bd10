/* Runs every build of fused.c on worlds of the forms that are given, and fails if they disagree.
 * Each form is five numbers: channels, height, width, kernels, and the floats of working memory. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "fused.h"

enum { REACH = 20, MOST_KERNELS = 3 };
enum { FULL, PATCH, WITH_NAN };

static int differences(Rule rule, int filling, size_t floats) {
    size_t cells = (size_t)rule.channels * rule.height * rule.width;
    float *world = malloc(4 * cells), *expected = malloc(4 * cells), *found = malloc(4 * cells);
    float *room = malloc(4 * floats);
    for (size_t i = 0; i < cells; i++)
        world[i] = filling == PATCH && i % rule.width >= 14 ? 0 : (float)rand() / (float)RAND_MAX;
    if (filling == WITH_NAN) world[0] = NAN;

    int count = 0;
    with_4_lanes(&rule, world, expected, room);
    for (int lanes = 8; lanes <= 16 && (rule.height | rule.width) % (2 * lanes) == 0; lanes *= 2) {
        (lanes == 8 ? with_8_lanes : with_16_lanes)(&rule, world, found, room);
        for (size_t i = 0; i < cells; i++) {
            if (isnan(expected[i])) count += !isnan(found[i]);
            else count += !(fabsf(found[i] - expected[i]) < 1e-5f);
        }
        printf("%d\n", lanes);
    }
    free(world), free(expected), free(found), free(room);
    return count;
}

int main(int count, char **words) {
    float quadrants[MOST_KERNELS * REACH * REACH];
    for (int i = 0; i < MOST_KERNELS * REACH * REACH; i++) quadrants[i] = 0.0002f * (float)(i % 7);
    const float centres[] = {0.3f, 0.25f, 0.4f}, spreads[] = {0.1f, 0.15f, 0.2f};
    const float steps[] = {0.1f, 0.05f, 0.2f};

    for (char **word = words + 1; word < words + count; word += 5) {
        int channels = atoi(word[0]);
        const int32_t sources[] = {0, channels - 1, 0}, targets[] = {channels - 1, 0, 0};
        for (int filling = FULL; filling <= WITH_NAN; filling++) {
            int growth = (word - words + filling) % 3; /* so that three forms have every pair */
            Rule rule = {channels, atoi(word[1]), atoi(word[2]), atoi(word[3]), REACH, growth, 2,
                         1, quadrants, centres, spreads, steps, sources, targets};
            if (differences(rule, filling, atol(word[4]))) return 1;
        }
    }
}
