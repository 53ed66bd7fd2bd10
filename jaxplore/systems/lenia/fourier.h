/* Fourier transforms of LANES sequences at once, one in each lane of a vector.
 *
 * A length is an outer radix (3 or 4), times any number of 4s, times an inner radix (4 or 8).
 * The forward transform goes from the outer pass to the inner one, and the inverse goes back, so
 * nothing is ever put in order. The outer and the inner pass are given as steps on values in
 * registers, so that the caller can do its own work in the same pass over memory.
 */

#pragma once

#include <math.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__ /* Given a number, it would unroll a loop before inlining makes its count known. */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define UNROLLED(index, count) UNROLL for (int index = 0; index < (count); index++)

enum { LONGEST = 2048, FORWARD = -1, INVERSE = 1 };

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES), aligned(4)));
typedef struct { Vector re, im; } Complex;
typedef struct { float re, im; } Turn;

typedef struct {
    int length, outer, inner;
    int part;                 /* length / outer: what the outer pass leaves to be transformed */
    Turn turn[LONGEST];       /* exp(−2πi k / length) */
    int place[LONGEST];       /* where the forward transform leaves frequency k */
    int opposite[LONGEST];    /* and where it leaves −k */
} Axis;

static void plan(Axis *axis, int length) {
    axis->length = length;
    axis->outer = length % 3 ? 4 : 3;
    axis->part = length / axis->outer;
    axis->inner = __builtin_ctz(axis->part) % 2 ? 8 : 4;

    double angle = -2 * 3.14159265358979323846 / length, c = cos(angle), s = sin(angle);
    double re = 1, im = 0;
    for (int k = 0; k < length; k++) {
        axis->turn[k] = (Turn){(float)re, (float)im};
        double next = re * c - im * s;
        im = im * c + re * s, re = next;
    }

    /* A frequency's place has its digits in reverse order, with one digit for each pass. */
    axis->place[0] = 0;
    for (int known = 1, radix = axis->outer; known < length;) {
        int gap = length / known / radix;
        for (int k = known; k < known * radix; k++) axis->place[k] = axis->place[k - known] + gap;
        known *= radix;
        radix = gap == axis->inner ? axis->inner : 4;
    }
    for (int k = 0; k < length; k++) axis->opposite[k] = axis->place[k ? length - k : 0];
}

INLINE Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
INLINE Complex minus(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
INLINE Complex scaled(Complex a, float by) { return (Complex){a.re * by, a.im * by}; }
INLINE Complex times_i(Complex a, int sign) {
    return sign > 0 ? (Complex){-a.im, a.re} : (Complex){a.im, -a.re};
}
INLINE Complex turned(Complex a, Turn t, int direction) {
    if (direction == INVERSE)
        return (Complex){a.re * t.re + a.im * t.im, a.im * t.re - a.re * t.im};
    return (Complex){a.re * t.re - a.im * t.im, a.im * t.re + a.re * t.im};
}

/* Transforms of a few values in registers. Each radix and direction must be a constant. */

INLINE void butterfly3(Complex *v, int direction) {
    Complex sum = plus(v[1], v[2]), mean = minus(v[0], scaled(sum, 0.5f));
    Complex side = scaled(times_i(minus(v[1], v[2]), direction), 0.8660254037844386f);
    v[0] = plus(v[0], sum), v[1] = plus(mean, side), v[2] = minus(mean, side);
}

INLINE void butterfly4(Complex *v, int direction) {
    Complex a = plus(v[0], v[2]), b = minus(v[0], v[2]);
    Complex c = plus(v[1], v[3]), d = times_i(minus(v[1], v[3]), direction);
    v[0] = plus(a, c), v[1] = plus(b, d), v[2] = minus(a, c), v[3] = minus(b, d);
}

INLINE void butterfly8(Complex *v, int direction) {
    Complex even[4], odd[4];
    UNROLLED(j, 4) even[j] = v[2 * j], odd[j] = v[2 * j + 1];
    butterfly4(even, direction), butterfly4(odd, direction);
    odd[1] = scaled(plus(times_i(odd[1], direction), odd[1]), 0.7071067811865476f);
    odd[2] = times_i(odd[2], direction);
    odd[3] = scaled(minus(times_i(odd[3], direction), odd[3]), 0.7071067811865476f);
    UNROLLED(j, 4) v[j] = plus(even[j], odd[j]), v[j + 4] = minus(even[j], odd[j]);
}

INLINE void butterfly(Complex *v, int radix, int direction) {
    if (radix == 3) butterfly3(v, direction);
    else if (radix == 4) butterfly4(v, direction);
    else butterfly8(v, direction);
}

/* A butterfly with the twiddle factors of frequency k. */
INLINE void twiddled(Complex *v, int radix, int direction, const Axis *axis, int k) {
    if (direction == FORWARD) butterfly(v, radix, direction);
    UNROLLED(j, radix - 1) v[j + 1] = turned(v[j + 1], axis->turn[(j + 1) * k], direction);
    if (direction == INVERSE) butterfly(v, radix, direction);
}

/* These copy each half by itself, as a compiler may move a whole structure through memory. */
INLINE void load(Complex *v, int radix, const Complex *z, long gap) {
    UNROLLED(j, radix) v[j].re = z[j * gap].re, v[j].im = z[j * gap].im;
}
INLINE void store(const Complex *v, int radix, Complex *z, long gap) {
    UNROLLED(j, radix) z[j * gap].re = v[j].re, z[j * gap].im = v[j].im;
}

/* Passes over memory */

/* Call a function with a radix that is a constant, as its last argument. */
#define WITH_OUTER(axis, call, ...) \
    ((axis)->outer == 3 ? call(__VA_ARGS__, 3) : call(__VA_ARGS__, 4))
#define WITH_INNER(axis, call, ...) \
    ((axis)->inner == 4 ? call(__VA_ARGS__, 4) : call(__VA_ARGS__, 8))

/* One pass over `count` values, in which each run of `span` is a transform of its own. */
INLINE void pass(Complex *z, int count, int span, int direction, const Axis *axis, int radix) {
    const long gap = span / radix, stride = axis->length / span;
    Complex v[4];
    for (Complex *run = z; run < z + count; run += span) {
        load(v, radix, run, gap), butterfly(v, radix, direction), store(v, radix, run, gap);
        for (long k = 1; k < gap; k++) {
            load(v, radix, run + k, gap);
            twiddled(v, radix, direction, axis, k * stride);
            store(v, radix, run + k, gap);
        }
    }
}

INLINE void inner_pass(const Complex *from, Complex *to, int count, int direction, int radix) {
    Complex v[8];
    for (int at = 0; at < count; at += radix)
        load(v, radix, from + at, 1), butterfly(v, radix, direction), store(v, radix, to + at, 1);
}

static void outer_forward(Complex *z, const Axis *axis) {
    WITH_OUTER(axis, pass, z, axis->length, axis->length, FORWARD, axis);
}

static void outer_inverse(Complex *z, const Axis *axis) {
    WITH_OUTER(axis, pass, z, axis->length, axis->length, INVERSE, axis);
}

static void middle_forward(Complex *z, const Axis *axis) {
    for (int span = axis->part; span > axis->inner; span /= 4)
        pass(z, axis->length, span, FORWARD, axis, 4);
}

static void middle_inverse(Complex *z, const Axis *axis) {
    for (int span = 4 * axis->inner; span <= axis->part; span *= 4)
        pass(z, axis->length, span, INVERSE, axis, 4);
}

static void inner_forward(const Complex *from, Complex *to, const Axis *axis) {
    WITH_INNER(axis, inner_pass, from, to, axis->length, FORWARD);
}

static void inner_inverse(Complex *z, const Axis *axis) {
    WITH_INNER(axis, inner_pass, z, z, axis->length, INVERSE);
}

/* Transposition */

#define FOUR(f, i, n) f(i, n), f(i + 1, n), f(i + 2, n), f(i + 3, n)
#if LANES == 4
#define SHUFFLED(x, y, f, n) __builtin_shufflevector(x, y, FOUR(f, 0, n))
#elif LANES == 8
#define SHUFFLED(x, y, f, n) __builtin_shufflevector(x, y, FOUR(f, 0, n), FOUR(f, 4, n))
#else
#define SHUFFLED(x, y, f, n) \
    __builtin_shufflevector(x, y, FOUR(f, 0, n), FOUR(f, 4, n), FOUR(f, 8, n), FOUR(f, 12, n))
#endif

/* Where lane i comes from in a shuffle of two vectors, for the first or the second half of their
 * values. Each is one instruction. The first two stay within groups of four lanes. */
#define SINGLES(i, half) ((i) / 4 * 4 + 2 * half + (i) % 4 / 2 + (i) % 2 * LANES)
#define PAIRS(i, half) ((i) / 4 * 4 + 2 * half + (i) % 2 + (i) % 4 / 2 * LANES)
#define GROUPS(i, half) ((i) / 4 * 8 + 4 * half + (i) % 4)

/* Transpose a square of LANES vectors in registers: each block of 4×4, and then the blocks. */
INLINE void transpose(Vector *v) {
    Vector w[LANES];
    UNROLLED(group, LANES / 4) {
        Vector *rows = v + 4 * group;
        Vector a = SHUFFLED(rows[0], rows[1], SINGLES, 0);
        Vector b = SHUFFLED(rows[2], rows[3], SINGLES, 0);
        Vector c = SHUFFLED(rows[0], rows[1], SINGLES, 1);
        Vector d = SHUFFLED(rows[2], rows[3], SINGLES, 1);
        rows[0] = SHUFFLED(a, b, PAIRS, 0), rows[1] = SHUFFLED(a, b, PAIRS, 1);
        rows[2] = SHUFFLED(c, d, PAIRS, 0), rows[3] = SHUFFLED(c, d, PAIRS, 1);
    }
    UNROLLED(round, __builtin_ctz(LANES / 4)) {
        UNROLLED(i, LANES / 2) {
            Vector x = v[i / 4 * 8 + i % 4], y = v[i / 4 * 8 + i % 4 + 4];
            w[i] = SHUFFLED(x, y, GROUPS, 0), w[i + LANES / 2] = SHUFFLED(x, y, GROUPS, 1);
        }
        UNROLLED(i, LANES) v[i] = w[i];
    }
}
