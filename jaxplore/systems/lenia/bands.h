/* Between strips of cells and bands of frequencies, both of which fused.c describes. */

#pragma once

#include <string.h>

#include "fourier.h"

enum { STRIP = 2 * LANES };

/* The first column of a strip's real half, or of its imaginary half. */
INLINE int column_of(int strip, int is_imaginary, int width) {
    return is_imaginary ? width - (strip + 1) * LANES : strip * LANES;
}

/* Finish the transform of a strip that has had its outer pass, and write twice the result to its
 * columns of each band. The strip is spoilt. */
static void strip_to_bands(Complex *z, Complex *band, int strip, const Axis *down, int width) {
    const int half = down->length / 2;
    middle_forward(z, down), inner_forward(z, z, down);

    /* Frequency height/2 stands in for −0. Mixed like this, the two come apart as the rest do. */
    Complex *last = z + down->place[half], zero = *z, turned_last = times_i(*last, 1);
    *z = plus(zero, turned_last), *last = minus(zero, turned_last);

    for (int first = 0; first < half; first += LANES, band += width) {
        const int *place = down->place + first, *opposite = down->opposite + first;
        UNROLLED(part, 4) {
            Vector v[LANES];
            UNROLLED(lane, LANES) {
                const Complex *p = z + place[lane], *q = first + lane ? z + opposite[lane] : last;
                v[lane] = part == 0 ? p->re + q->re : part == 1 ? p->im - q->im
                        : part == 2 ? p->im + q->im : q->re - p->re;
            }
            transpose(v);
            Complex *columns = band + column_of(strip, part / 2, width);
            UNROLLED(x, LANES) ((Vector *)(columns + x))[part % 2] = v[x];
        }
    }
}

/* The reverse of that: the strip then lacks only its outer pass. */
static void bands_to_strip(
    const Complex *band, int strip, Complex *z, const Axis *down, int width
) {
    const int half = down->length / 2;
    Complex *last = z + down->place[half];
    for (int first = 0; first < half; first += LANES, band += width) {
        const int *place = down->place + first, *opposite = down->opposite + first;
        UNROLLED(part, 4) {
            Vector v[LANES];
            UNROLLED(x, LANES) {
                const Complex *a = band + column_of(strip, 0, width) + x;
                const Complex *b = band + column_of(strip, 1, width) + x;
                v[x] = part == 0 ? a->re - b->im : part == 1 ? a->im + b->re
                     : part == 2 ? a->re + b->im : b->re - a->im;
            }
            transpose(v);
            UNROLLED(lane, LANES) {
                Complex *p = z + place[lane], *q = first + lane ? z + opposite[lane] : last;
                ((Vector *)(part < 2 ? p : q))[part % 2] = v[lane];
            }
        }
    }
    Complex p = scaled(*z, 0.5f), q = scaled(*last, 0.5f);
    *z = plus(p, q), *last = times_i(minus(q, p), 1);
    inner_inverse(z, down), middle_inverse(z, down);
}

static int is_empty(const Complex *cells, int height) {
    /* From the middle outwards, as that is where a pattern is most often met. */
    for (int y = 0; y < height / 2; y += 4) {
        Mask bits = {0};
        const Mask *below = (const Mask *)(cells + height / 2 + y), *above = below - 4 * y - 8;
        UNROLLED(j, 8) bits |= below[j] | above[j];
        uint64_t words[LANES / 2], any = 0;
        memcpy(words, &bits, sizeof(bits));
        UNROLLED(j, LANES / 2) any |= words[j];
        if (any) return 0;
    }
    return 1;
}

/* What `strip_to_bands` would write for an empty strip. */
static void clear_columns(Complex *bands, int strip, size_t plane, int width) {
    for (Complex *band = bands; band < bands + plane; band += width)
        UNROLLED(half, 2) {
            Complex *columns = band + column_of(strip, half, width);
            UNROLLED(x, LANES) columns[x].re = columns[x].im = (Vector){0};
        }
}
