/* Many updates of Lenia in one call on a CPU. kernels.py is the definition, and fused.py the caller.
 *
 * An update is  A[target] ← clip(A[target] + Σ step · G(K ∗ A[source]), 0, ceiling),  where the sum
 * is over the kernels and ∗ wraps round. The convolution is a product of Fourier transforms:
 *
 * - A vector holds one row of eight columns, so a transform down the columns needs no shuffle.
 * - Two real strips of eight columns go in as one complex strip, z = a + ib. They come apart as
 *   2A[k] = Z[k] + Z*[−k] and 2iB[k] = Z[k] − Z*[−k], of which only k < height/2 is needed.
 * - Blocks of 8×8 are transposed, so that a vector holds eight of those frequencies (a band), and
 *   the transform along the rows is the same code.
 * - Frequencies 0 and height/2 are real, and share lane 0 of band 0 as one complex row.
 * - A kernel is even along each axis, so its spectrum is real.
 * - The forward transform decimates in frequency and the inverse in time, so nothing is ever put
 *   back in order. A side is 2ⁿ or 3·2ⁿ, and a multiple of 16.
 * - A strip grows, is clipped and is transformed again while it is still in cache.
 *
 * A world that is just as it was two updates ago will only repeat itself, so whole periods are skipped.
 */

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "xla/ffi/api/c_api.h"

#define INLINE static inline __attribute__((always_inline))
#if !defined(FOR_EACH_CPU) && defined(__x86_64__) && defined(__GLIBC__)
#define FOR_EACH_CPU __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif !defined(FOR_EACH_CPU)
#define FOR_EACH_CPU
#endif

enum { LANES = 8, STRIP = 2 * LANES, LONGEST = 2048, UPDATES_A_CHECK = 6 };
enum { POLYNOMIAL, GAUSSIAN, STEP };

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES), aligned(4)));
typedef struct { Vector re, im; } Complex;
typedef struct { float re, im; } Turn;

typedef struct {
    int length, odd;          /* length = odd · 2ⁿ, where odd is 1 or 3 */
    Turn turn[LONGEST];       /* exp(−2πi k / length) */
    int place[LONGEST];       /* where the forward transform leaves frequency k */
} Axis;

typedef struct {
    int channels, height, width, kernels, reach, growth, updates;
    float ceiling;
    const float *quadrants, *centre, *spread, *step;
    const int32_t *source, *target;
} Rule;

/* Transforms of one axis */

INLINE Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
INLINE Complex minus(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
INLINE Complex scaled(Complex a, float by) { return (Complex){a.re * by, a.im * by}; }
INLINE Complex times_i(Complex a) { return (Complex){-a.im, a.re}; }
INLINE Complex turned(Complex a, Turn t) {
    return (Complex){a.re * t.re - a.im * t.im, a.im * t.re + a.re * t.im};
}
INLINE Complex unturned(Complex a, Turn t) { return turned(a, (Turn){t.re, -t.im}); }

static void plan(Axis *axis, int length) {
    int odd = axis->odd = length % 3 ? 1 : 3, even = length / odd;
    double angle = -2 * 3.14159265358979323846 / length, c = cos(angle), s = sin(angle);
    double re = 1, im = 0;
    axis->length = length;
    for (int k = 0; k < length; k++) {
        axis->turn[k] = (Turn){(float)re, (float)im};
        double next = re * c - im * s;
        im = im * c + re * s, re = next;
        int reversed = 0;
        for (int bit = 1; bit < even; bit *= 2) reversed = 2 * reversed + !!(k / odd & bit);
        axis->place[k] = k % odd * even + reversed;
    }
}

/* Transforms of three points and of four, `gap` apart. The latter leaves the order 0, 2, 1, 3. */
INLINE void forward3(Complex *z, int gap, const Turn *turn, int k) {
    Complex a = z[0], sum = plus(z[gap], z[2 * gap]), mean = minus(a, scaled(sum, 0.5f));
    Complex side = times_i(scaled(minus(z[gap], z[2 * gap]), 0.8660254037844386f));
    z[0] = plus(a, sum);
    z[gap] = turned(minus(mean, side), turn[k]);
    z[2 * gap] = turned(plus(mean, side), turn[2 * k]);
}

INLINE void inverse3(Complex *z, int gap, const Turn *turn, int k) {
    Complex a = z[0], b = unturned(z[gap], turn[k]), c = unturned(z[2 * gap], turn[2 * k]);
    Complex sum = plus(b, c), mean = minus(a, scaled(sum, 0.5f));
    Complex side = times_i(scaled(minus(b, c), 0.8660254037844386f));
    z[0] = plus(a, sum), z[gap] = plus(mean, side), z[2 * gap] = minus(mean, side);
}

INLINE void forward4(Complex *z, int gap, const Turn *turn, int k, int is_first) {
    Complex a = plus(z[0], z[2 * gap]), b = minus(z[0], z[2 * gap]);
    Complex c = plus(z[gap], z[3 * gap]), d = times_i(minus(z[gap], z[3 * gap]));
    z[0] = plus(a, c);
    z[gap] = is_first ? minus(a, c) : turned(minus(a, c), turn[2 * k]);
    z[2 * gap] = is_first ? minus(b, d) : turned(minus(b, d), turn[k]);
    z[3 * gap] = is_first ? plus(b, d) : turned(plus(b, d), turn[3 * k]);
}

INLINE void inverse4(Complex *z, int gap, const Turn *turn, int k, int is_first) {
    Complex two = is_first ? z[gap] : unturned(z[gap], turn[2 * k]);
    Complex one = is_first ? z[2 * gap] : unturned(z[2 * gap], turn[k]);
    Complex three = is_first ? z[3 * gap] : unturned(z[3 * gap], turn[3 * k]);
    Complex a = plus(z[0], two), c = minus(z[0], two);
    Complex b = plus(one, three), d = times_i(minus(one, three));
    z[0] = plus(a, b), z[gap] = plus(c, d), z[2 * gap] = minus(a, b), z[3 * gap] = minus(c, d);
}

INLINE void pairs(Complex *z, int length) {
    for (int at = 0; at < length; at += 2) {
        Complex a = z[at], b = z[at + 1];
        z[at] = plus(a, b), z[at + 1] = minus(a, b);
    }
}

INLINE void forward(Complex *z, const Axis *axis) {
    int length = axis->length, span = length / axis->odd;
    if (span < length)
        for (int k = 0; k < span; k++) forward3(z + k, span, axis->turn, k);
    for (int stride = axis->odd; span >= 4; span /= 4, stride *= 4)
        for (Complex *part = z; part < z + length; part += span) {
            forward4(part, span / 4, axis->turn, 0, 1);
            for (int k = 1; k < span / 4; k++) forward4(part + k, span / 4, axis->turn, k * stride, 0);
        }
    if (span == 2) pairs(z, length);
}

/* The reverse of `forward`, times the length. */
INLINE void inverse(Complex *z, const Axis *axis) {
    int length = axis->length, even = length / axis->odd, span = __builtin_ctz(even) % 2 ? 8 : 4;
    if (span == 8) pairs(z, length);
    for (int stride = length / span; span <= even; span *= 4, stride /= 4)
        for (Complex *part = z; part < z + length; part += span) {
            inverse4(part, span / 4, axis->turn, 0, 1);
            for (int k = 1; k < span / 4; k++) inverse4(part + k, span / 4, axis->turn, k * stride, 0);
        }
    if (even < length)
        for (int k = 0; k < even; k++) inverse3(z + k, even, axis->turn, k);
}

/* Between strips and bands */

/* Each index counts vectors, `from_gap` and `to_gap` apart. */
INLINE void transpose(Vector *to, int to_gap, const Vector *from, int from_gap) {
    Vector a[LANES], b[LANES];
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 2) {
        Vector x = from[i * from_gap], y = from[(i + 1) * from_gap];
        a[i] = __builtin_shufflevector(x, y, 0, 8, 1, 9, 4, 12, 5, 13);
        a[i + 1] = __builtin_shufflevector(x, y, 2, 10, 3, 11, 6, 14, 7, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        Vector x = a[i / 2 * 4 + i % 2], y = a[i / 2 * 4 + i % 2 + 2];
        b[2 * i] = __builtin_shufflevector(x, y, 0, 1, 8, 9, 4, 5, 12, 13);
        b[2 * i + 1] = __builtin_shufflevector(x, y, 2, 3, 10, 11, 6, 7, 14, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        to[i * to_gap] = __builtin_shufflevector(b[i], b[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        to[(i + 4) * to_gap] = __builtin_shufflevector(b[i], b[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

/* Transform a strip, which is spoilt, and write twice the result to its columns of each band. */
INLINE void strip_to_bands(Complex *z, Complex *columns, const Axis *down, int width) {
    int height = down->length;
    forward(z, down);
    for (int first = 0; first < height / 2; first += LANES, columns += width) {
        Vector parts[4][LANES];
        for (int lane = 0, k = first; lane < LANES; lane++, k++) {
            Complex p = z[down->place[k]], q = z[down->place[k ? height - k : height / 2]];
            if (k) {
                parts[0][lane] = p.re + q.re, parts[1][lane] = p.im - q.im;
                parts[2][lane] = p.im + q.im, parts[3][lane] = q.re - p.re;
            } else {
                parts[0][lane] = 2 * p.re, parts[1][lane] = 2 * q.re;
                parts[2][lane] = 2 * p.im, parts[3][lane] = 2 * q.im;
            }
        }
        for (int part = 0; part < 4; part++)
            transpose((Vector *)(columns + part / 2 * LANES) + part % 2, 2, parts[part], 1);
    }
}

INLINE void bands_to_strip(const Complex *columns, Complex *z, const Axis *down, int width) {
    int height = down->length;
    for (int first = 0; first < height / 2; first += LANES, columns += width) {
        Vector parts[4][LANES];
        for (int part = 0; part < 4; part++)
            transpose(parts[part], 1, (const Vector *)(columns + part / 2 * LANES) + part % 2, 2);
        for (int lane = 0, k = first; lane < LANES; lane++, k++) {
            Complex a = {parts[0][lane], parts[1][lane]}, b = {parts[2][lane], parts[3][lane]};
            if (k) {
                z[down->place[k]] = (Complex){a.re - b.im, a.im + b.re};
                z[down->place[height - k]] = (Complex){a.re + b.im, b.re - a.im};
            } else {
                z[0] = (Complex){a.re, b.re};
                z[down->place[height / 2]] = (Complex){a.im, b.im};
            }
        }
    }
    inverse(z, down);
}

/* Lane 0 of band 0 holds two real rows, F + iN, whose spectra are f and n. The product
 * fF + inN is (f + n)/2 · Z[k] + (f − n)/2 · Z*[−k]. The first factor is in the spectrum, and this
 * works out the second term before the band is overwritten. */
INLINE void shared_lane(const Complex *band, const float *odd_part, const Axis *across, Turn *terms) {
    for (int k = 0; k < across->length; k++) {
        int here = across->place[k], there = across->place[k ? across->length - k : 0];
        terms[here] = (Turn){odd_part[here] * band[there].re[0], -odd_part[here] * band[there].im[0]};
    }
}

/* Growth. A comparison with NaN is false, so each choice is written to let a NaN through. */

#define WHERE(mask, a, b) ((Vector)(((mask) & (Mask)(a)) | (~(mask) & (Mask)(b))))
#define ALL(value) ((value) - (Vector){0})

/* Add `step · G(potential)` to some vectors. */
INLINE void grow(Vector *cells, const Vector *potential, int count, const Rule *rule, int kernel) {
    float centre = rule->centre[kernel], spread = rule->spread[kernel], step = rule->step[kernel];
    float per_square = 1 / (spread * spread);
    if (rule->growth == POLYNOMIAL)
        for (int i = 0; i < count; i++) {
            Vector gap = potential[i] - centre, bump = 1 - gap * gap * (per_square / 9);
            bump = WHERE(bump < 0, ALL(0.f), bump * bump);
            cells[i] += bump * bump * (2 * step) - step;
        }
    else if (rule->growth == GAUSSIAN)
        for (int i = 0; i < count; i++) {
            /* 2^power: adding 1.5·2²³ rounds it, and a series gives 2 to the remaining ±½. */
            Vector gap = potential[i] - centre, power = gap * gap * (-0.7213475204f * per_square);
            power = WHERE(power < -60, ALL(-60.f), power);
            Vector rounded = power + 12582912.f, x = power - (rounded - 12582912.f);
            Vector series = 1.5403530e-4f * x + 1.3400432e-3f;
            series = (((series * x + 9.6181291e-3f) * x + 5.5503272e-2f) * x + 0.24022651f) * x;
            series = (series + 0.69314720f) * x + 1;
            cells[i] += series * (Vector)((((Mask)rounded + 127) & 255) << 23) * (2 * step) - step;
        }
    else
        for (int i = 0; i < count; i++) {
            Vector gap = potential[i] - centre;
            cells[i] += WHERE((gap <= spread) & (gap >= -spread), ALL(step), ALL(-step));
        }
}

INLINE void clip(Vector *cells, Vector *copy, int count, float ceiling) {
    for (int i = 0; i < count; i++) {
        Vector low = WHERE(cells[i] < 0, ALL(0.f), cells[i]);
        copy[i] = cells[i] = WHERE(low > ceiling, ALL(ceiling), low);
    }
}

/* The updates */

/* The strip of a kernel that starts at a column, from its quadrant, which starts at its centre. */
INLINE void kernel_strip(Complex *z, const float *quadrant, int column, const Rule *rule) {
    memset(z, 0, sizeof(Complex) * rule->height);
    for (int lane = 0; lane < STRIP; lane++) {
        int x = column + lane, dx = 2 * x > rule->width ? rule->width - x : x;
        for (int dy = 0; dx < rule->reach && dy < rule->reach && 2 * dy <= rule->height; dy++) {
            float weight = quadrant[dy * rule->reach + dx];
            ((float *)(z + dy))[lane] = ((float *)(z + (dy ? rule->height - dy : 0)))[lane] = weight;
        }
    }
}

/* `room` has `plane` floats for the strips of each channel, again for its bands, and again for each
 * kernel's potential; half of that and a row for each spectrum; and one more strip. */
FOR_EACH_CPU static void run(const Rule *rule, const float *before, float *after, float *room) {
    const int height = rule->height, width = rule->width, strips = width / STRIP;
    const size_t plane = (size_t)height * width / STRIP;
    Axis down, across;
    Turn terms[LONGEST];
    plan(&down, height), plan(&across, width);

    Complex *z = (Complex *)room, *world = z + height, *bands = world + rule->channels * plane;
    Complex *potentials = bands + rule->channels * plane;
    Vector *spectra = (Vector *)(potentials + rule->kernels * plane);
    float *odd_parts = (float *)(spectra + rule->kernels * plane);
    if (rule->kernels == 1 && rule->channels == 1) potentials = bands;

    float scale = 0.25f / (float)height / (float)width;
    for (int kernel = 0; kernel < rule->kernels; kernel++) {
        for (int strip = 0; strip < strips; strip++) {
            const float *quadrant = rule->quadrants + (size_t)kernel * rule->reach * rule->reach;
            kernel_strip(z, quadrant, strip * STRIP, rule);
            strip_to_bands(z, bands + strip * STRIP, &down, width);
        }
        Vector *spectrum = spectra + kernel * plane;
        for (size_t at = 0; at < plane; at += width) forward(bands + at, &across);
        for (size_t at = 0; at < plane; at++) spectrum[at] = bands[at].re * scale;
        for (int x = 0; x < width; x++) {
            spectrum[x][0] = (bands[x].re[0] + bands[x].im[0]) * scale / 2;
            odd_parts[kernel * width + x] = (bands[x].re[0] - bands[x].im[0]) * scale / 2;
        }
    }

    for (int channel = 0; channel < rule->channels; channel++)
        for (int strip = 0; strip < strips; strip++) {
            Complex *cells = world + channel * plane + strip * height;
            const float *row = before + channel * plane * STRIP + strip * STRIP;
            for (int y = 0; y < height; y++) z[y] = cells[y] = *(const Complex *)(row + y * width);
            strip_to_bands(z, bands + channel * plane + strip * STRIP, &down, width);
        }

    const size_t bytes = sizeof(Complex) * rule->channels * plane;
    for (int left = rule->updates, done = 0; left > 0; left--, done++) {
        if (done % UPDATES_A_CHECK == UPDATES_A_CHECK - 2) memcpy(after, world, bytes);
        if (done % UPDATES_A_CHECK == 0 && done && !memcmp(after, world, bytes) && !(left %= 2)) break;

        for (size_t at = 0; at < plane; at += width) {
            for (int channel = 0; channel < rule->channels; channel++)
                forward(bands + channel * plane + at, &across);
            for (int kernel = 0; kernel < rule->kernels; kernel++) {
                const Complex *band = bands + rule->source[kernel] * plane + at;
                const Vector *spectrum = spectra + kernel * plane + at;
                Complex *product = potentials + kernel * plane + at;
                if (at == 0) shared_lane(band, odd_parts + kernel * width, &across, terms);
                for (int x = 0; x < width; x++) {
                    Complex value = {band[x].re * spectrum[x], band[x].im * spectrum[x]};
                    if (at == 0) value = plus(value, (Complex){{terms[x].re}, {terms[x].im}});
                    product[x] = value;
                }
                inverse(product, &across);
            }
        }
        for (int strip = 0; strip < strips; strip++) {
            for (int kernel = 0; kernel < rule->kernels; kernel++) {
                Complex *cells = world + rule->target[kernel] * plane + strip * height;
                bands_to_strip(potentials + kernel * plane + strip * STRIP, z, &down, width);
                grow((Vector *)cells, (Vector *)z, 2 * height, rule, kernel);
            }
            for (int channel = 0; channel < rule->channels; channel++) {
                Complex *cells = world + channel * plane + strip * height;
                clip((Vector *)cells, (Vector *)z, 2 * height, rule->ceiling);
                if (left > 1) strip_to_bands(z, bands + channel * plane + strip * STRIP, &down, width);
            }
        }
    }

    for (int channel = 0; channel < rule->channels; channel++)
        for (int strip = 0; strip < strips; strip++) {
            const Complex *cells = world + channel * plane + strip * height;
            float *row = after + channel * plane * STRIP + strip * STRIP;
            for (int y = 0; y < height; y++) *(Complex *)(row + y * width) = cells[y];
        }
}

/* XLA's entry. fused.py gives the buffers their shapes and types, and keeps each index in range. */
XLA_FFI_Error *lenia_updates(XLA_FFI_CallFrame *frame) {
    __auto_type extension = frame->extension_start; /* whose type is named otherwise by each jaxlib */
    if (extension && extension->type == XLA_FFI_Extension_Metadata) {
        /* The oldest version that has all that is used here, so that any JAX takes this build. */
        XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)extension)->metadata;
        metadata->api_version = (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL, 0, 1};
        metadata->traits = 0;
        return NULL;
    }
    XLA_FFI_Buffer **in = (XLA_FFI_Buffer **)frame->args.args;
    XLA_FFI_Buffer **out = (XLA_FFI_Buffer **)frame->rets.rets;
    Rule rule = {
        .channels = (int)in[0]->dims[0], .height = (int)in[0]->dims[1], .width = (int)in[0]->dims[2],
        .kernels = (int)in[1]->dims[0], .reach = (int)in[1]->dims[1], .quadrants = in[1]->data,
        .centre = in[2]->data, .spread = in[3]->data, .step = in[4]->data,
        .ceiling = *(float *)in[5]->data, .source = in[6]->data, .target = in[7]->data,
        .growth = *(int32_t *)in[8]->data, .updates = *(int32_t *)in[9]->data,
    };
    run(&rule, in[0]->data, out[0]->data, out[1]->data);
    return NULL;
}
