/* Many updates of Lenia in one call on a CPU. kernels.py is the definition, and fused.py the caller.
 * This file is compiled once for each width of vector, with LANES defined as 4, 8 or 16.
 *
 * An update is  A[target] ← clip(A[target] + Σ step · G(K ∗ A[source]), 0, ceiling),  where the sum
 * is over the kernels and ∗ wraps round. The convolution is a product of Fourier transforms:
 *
 * - A vector holds one row of LANES columns, so a transform down the columns needs no shuffle.
 * - Two such real strips go in as one complex strip, z = a + ib. They come apart as
 *   2A[k] = Z[k] + Z*[−k] and 2iB[k] = Z[k] − Z*[−k], of which only k < height/2 is needed.
 * - Squares are transposed, so that a vector holds LANES of those frequencies (a band), and the
 *   transform along the rows is the same code.
 * - Frequencies 0 and height/2 are real, and share lane 0 of band 0 as one complex row.
 * - A kernel is even along each axis, so its spectrum is real.
 * - A strip grows, is clipped and is transformed again while it is still in cache. That work, and
 *   the product with the spectrum, is done within the passes of the transforms.
 *
 * Two kinds of work are skipped, and neither changes a bit of the result. An empty strip whose
 * potential is too low for growth stays empty, and is not transformed. And a world that is just as it
 * was two updates ago will only repeat itself, so whole periods are left out.
 */

#include <string.h>

#include "fourier.h"
#include "fused.h"

enum { STRIP = 2 * LANES, UPDATES_A_CHECK = 6 };

/* Between strips and bands */

/* Finish the transform of a strip that has had its outer pass, and write twice the result to its
 * columns of each band. The strip is spoilt. */
static void strip_to_bands(Complex *z, Complex *columns, const Axis *down, int width) {
    const int half = down->length / 2;
    middle_forward(z, down), inner_forward(z, z, down);

    /* Frequency height/2 stands in for −0. The two are mixed so that they come apart as the rest do. */
    Complex *last = z + down->place[half], zero = *z, turned_last = times_i(*last, 1);
    *z = plus(zero, turned_last), *last = minus(zero, turned_last);

    for (int first = 0; first < half; first += LANES, columns += width) {
        const int *place = down->place + first, *opposite = down->opposite + first;
        UNROLLED(part, 4) {
            Vector v[LANES];
            UNROLLED(lane, LANES) {
                const Complex *p = z + place[lane], *q = first + lane ? z + opposite[lane] : last;
                v[lane] = part == 0 ? p->re + q->re : part == 1 ? p->im - q->im
                        : part == 2 ? p->im + q->im : q->re - p->re;
            }
            transpose(v);
            UNROLLED(x, LANES) ((Vector *)(columns + part / 2 * LANES + x))[part % 2] = v[x];
        }
    }
}

/* The reverse of that: the strip then lacks only its outer pass. */
static void bands_to_strip(const Complex *columns, Complex *z, const Axis *down, int width) {
    const int half = down->length / 2;
    Complex *last = z + down->place[half];
    for (int first = 0; first < half; first += LANES, columns += width) {
        const int *place = down->place + first, *opposite = down->opposite + first;
        UNROLLED(part, 4) {
            Vector v[LANES];
            UNROLLED(x, LANES) {
                const Complex *a = columns + x, *b = a + LANES;
                v[x] = part == 0 ? a->re - b->im : part == 1 ? a->im + b->re
                     : part == 2 ? a->re + b->im : b->re - a->im;
            }
            transpose(v);
            UNROLLED(lane, LANES) {
                Complex *row = part < 2 ? z + place[lane] : first + lane ? z + opposite[lane] : last;
                ((Vector *)row)[part % 2] = v[lane];
            }
        }
    }
    Complex p = scaled(*z, 0.5f), q = scaled(*last, 0.5f);
    *z = plus(p, q), *last = times_i(minus(q, p), 1);
    inner_inverse(z, down), middle_inverse(z, down);
}

/* The product with a spectrum */

/* The inner pass of a band's transform, the product, and the inner pass of the inverse. */
INLINE void filter(const Complex *band, const Vector *spectrum, Complex *product, int width, int radix) {
    Complex v[8];
    for (int x = 0; x < width; x += radix) {
        load(v, radix, band + x, 1), butterfly(v, radix, FORWARD);
        UNROLLED(j, radix) v[j].re *= spectrum[x + j], v[j].im *= spectrum[x + j];
        butterfly(v, radix, INVERSE), store(v, radix, product + x, 1);
    }
}

/* Lane 0 of band 0 holds two real rows, F + iN, whose spectra are f and n. The product
 * fF + inN is (f + n)/2 · Z[k] + (f − n)/2 · Z*[−k]. The first factor is in the spectrum, and the
 * second is the odd part. Here the band has had its inner pass. */
static void filter_first_band(
    const Complex *band, const Vector *spectrum, const float *odd_part, Complex *product,
    const Axis *across
) {
    for (int k = 0; k < across->length; k++) {
        int here = across->place[k], there = across->opposite[k];
        Vector odd = {odd_part[here]};
        product[here].re = band[here].re * spectrum[here] + band[there].re * odd;
        product[here].im = band[here].im * spectrum[here] - band[there].im * odd;
    }
    inner_inverse(product, across);
}

/* Growth. A comparison with NaN is false, so each choice is written to let a NaN through. */

#define WHERE(mask, a, b) ((Vector)(((mask) & (Mask)(a)) | (~(mask) & (Mask)(b))))
#define ALL(value) ((value) - (Vector){0})

typedef struct { float centre, spread, per_square, step; } Growth;

/* `step · G(potential)` */
INLINE Vector change(Vector potential, Growth growth, int shape) {
    Vector gap = potential - growth.centre;
    float step = growth.step;
    if (shape == POLYNOMIAL) {
        Vector bump = 1 - gap * gap * (growth.per_square / 9);
        bump = WHERE(bump < 0, ALL(0.f), bump * bump);
        return bump * bump * (2 * step) - step;
    }
    if (shape == GAUSSIAN) {
        /* 2^power: adding 1.5·2²³ rounds it, and a series gives 2 to the remaining ±½. */
        Vector power = gap * gap * (-0.7213475204f * growth.per_square);
        power = WHERE(power < -60, ALL(-60.f), power);
        Vector rounded = power + 12582912.f, x = power - (rounded - 12582912.f);
        Vector series = 1.5403530e-4f * x + 1.3400432e-3f;
        series = (((series * x + 9.6181291e-3f) * x + 5.5503272e-2f) * x + 0.24022651f) * x;
        series = (series + 0.69314720f) * x + 1;
        return series * (Vector)((((Mask)rounded + 127) & 255) << 23) * (2 * step) - step;
    }
    return WHERE((gap <= growth.spread) & (gap >= -growth.spread), ALL(step), ALL(-step));
}

/* The outer pass that makes a strip its potential, and the growth of the cells by that. */
INLINE void grow_by(Complex *cells, const Complex *z, const Axis *down, Growth growth, int shape, int radix) {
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

INLINE Vector clipped(Vector cells, float ceiling) {
    Vector low = WHERE(cells < 0, ALL(0.f), cells);
    return WHERE(low > ceiling, ALL(ceiling), low);
}

/* Clip the cells of a strip, and write the outer pass of their transform. */
INLINE void clip(Complex *cells, Complex *z, const Axis *down, float ceiling, int radix) {
    const long gap = down->part;
    Complex v[4];
    for (long k = 0; k < gap; k++) {
        load(v, radix, cells + k, gap);
        UNROLLED(j, radix) v[j].re = clipped(v[j].re, ceiling), v[j].im = clipped(v[j].im, ceiling);
        store(v, radix, cells + k, gap);
        twiddled(v, radix, FORWARD, down, k), store(v, radix, z + k, gap);
    }
}

/* Empty strips */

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

static void clear_columns(Complex *columns, size_t plane, int width) {
    for (size_t at = 0; at < plane; at += width) memset(columns + at, 0, STRIP * sizeof(Complex));
}

INLINE Vector magnitude(Vector values) { return (Vector)((Mask)values & INT32_MAX); }

/* Whether a kernel is sure to add nothing to a strip, judged from the bands of its potential.
 * No value of a column exceeds the sum of the magnitudes of its frequencies, and every growth
 * function is negative at more than 1.2 spreads from its centre. */
static int cannot_grow(const Complex *columns, size_t plane, const Rule *rule, int kernel) {
    Mask most = {0}; /* as integers, magnitudes keep their order, and a NaN is the largest */
    for (int x = 0; x < STRIP; x += 4) {
        Vector sums[4] = {0};
        for (const Complex *z = columns + x; z < columns + plane; z += rule->width)
            UNROLLED(j, 4) sums[j] += magnitude(z[j].re) + magnitude(z[j].im);
        UNROLLED(j, 4) most = (Mask)WHERE((Mask)sums[j] > most, sums[j], most);
    }
    float highest = 0;
    UNROLLED(lane, LANES) highest += 2.01f * ((Vector)most)[lane]; /* k and −k, and some rounding */
    float least_that_grows = rule->centre[kernel] - 1.25f * fabsf(rule->spread[kernel]);
    return rule->step[kernel] >= 0 && highest < least_that_grows;
}

/* The updates */

typedef struct {
    Axis down, across;
    size_t plane;             /* complex vectors in one channel, as strips or as bands */
    Complex *z;               /* one strip or one band */
    Complex *world;           /* the strips of each channel */
    Complex *bands;           /* the transform of each channel */
    Complex *potentials;      /* the bands of each kernel's potential */
    Vector *spectra;          /* of each kernel */
    float *odd_parts;         /* a row for each kernel */
    char is_empty[LONGEST / STRIP]; /* for each strip, in all channels */
} Work;

static void lay_out(Work *work, const Rule *rule, float *room) {
    plan(&work->down, rule->height), plan(&work->across, rule->width);
    size_t plane = work->plane = (size_t)rule->height * rule->width / STRIP;
    work->z = (Complex *)room;
    work->world = work->z + (rule->height > rule->width ? rule->height : rule->width);
    work->bands = work->world + rule->channels * plane;
    work->potentials = work->bands + rule->channels * plane;
    work->spectra = (Vector *)(work->potentials + rule->kernels * plane);
    work->odd_parts = (float *)(work->spectra + rule->kernels * plane);
    if (rule->kernels == 1 && rule->channels == 1) work->potentials = work->bands;
}

/* The strip of a kernel that starts at a column, from its quadrant, which starts at its centre. */
static void kernel_strip(Complex *z, const float *quadrant, int column, const Rule *rule) {
    memset(z, 0, sizeof(Complex) * rule->height);
    for (int lane = 0; lane < STRIP; lane++) {
        int x = column + lane, dx = 2 * x > rule->width ? rule->width - x : x;
        for (int dy = 0; dx < rule->reach && dy < rule->reach && 2 * dy <= rule->height; dy++) {
            float weight = quadrant[dy * rule->reach + dx];
            ((float *)(z + dy))[lane] = ((float *)(z + (dy ? rule->height - dy : 0)))[lane] = weight;
        }
    }
}

static void make_spectrum(const Work *work, const Rule *rule, int kernel) {
    const int width = rule->width;
    const float *quadrant = rule->quadrants + (size_t)kernel * rule->reach * rule->reach;
    Complex *bands = work->bands;
    for (int column = 0; column < width; column += STRIP) {
        if (column >= rule->reach && width - (column + STRIP - 1) >= rule->reach) {
            clear_columns(bands + column, work->plane, width);
            continue;
        }
        kernel_strip(work->z, quadrant, column, rule);
        outer_forward(work->z, &work->down);
        strip_to_bands(work->z, bands + column, &work->down, width);
    }
    const float scale = 0.25f / (float)rule->height / (float)width;
    Vector *spectrum = work->spectra + kernel * work->plane;
    for (size_t at = 0; at < work->plane; at += width) {
        outer_forward(bands + at, &work->across), middle_forward(bands + at, &work->across);
        inner_forward(bands + at, bands + at, &work->across);
        for (int x = 0; x < width; x++) spectrum[at + x] = bands[at + x].re * scale;
    }
    for (int x = 0; x < width; x++) {
        spectrum[x][0] = (bands[x].re[0] + bands[x].im[0]) * scale / 2;
        work->odd_parts[kernel * width + x] = (bands[x].re[0] - bands[x].im[0]) * scale / 2;
    }
}

/* From the bands of each channel, which are spoilt, to those of each kernel's potential. */
static void convolve_bands(const Work *work, const Rule *rule) {
    const Axis *across = &work->across;
    const size_t plane = work->plane;
    for (size_t at = 0; at < plane; at += rule->width) {
        for (int channel = 0; channel < rule->channels; channel++) {
            Complex *band = work->bands + channel * plane + at;
            outer_forward(band, across), middle_forward(band, across);
        }
        for (int kernel = 0; kernel < rule->kernels; kernel++) {
            const Complex *band = work->bands + rule->source[kernel] * plane + at;
            const Vector *spectrum = work->spectra + kernel * plane + at;
            Complex *product = work->potentials + kernel * plane + at;
            if (at == 0) {
                const float *odd_part = work->odd_parts + kernel * rule->width;
                inner_forward(band, work->z, across);
                filter_first_band(work->z, spectrum, odd_part, product, across);
            } else {
                WITH_INNER(across, filter, band, spectrum, product, rule->width);
            }
            middle_inverse(product, across), outer_inverse(product, across);
        }
    }
}

/* Write the bands of a channel's strip, whose outer pass is in `z`. Returns whether it is empty. */
static int write_bands(const Work *work, const Rule *rule, int channel, int column) {
    const Complex *cells = work->world + channel * work->plane + column / STRIP * rule->height;
    Complex *columns = work->bands + channel * work->plane + column;
    int empty = is_empty(cells, rule->height);
    if (empty) clear_columns(columns, work->plane, rule->width);
    else strip_to_bands(work->z, columns, &work->down, rule->width);
    return empty;
}

static int stays_empty(const Work *work, const Rule *rule, int column) {
    int stays = work->is_empty[column / STRIP];
    for (int kernel = 0; stays && kernel < rule->kernels; kernel++)
        stays = cannot_grow(work->potentials + kernel * work->plane + column, work->plane, rule, kernel);
    return stays;
}

/* From the potentials to the next world, and unless it is the last, on to its bands. */
static void grow_strips(Work *work, const Rule *rule, int is_last) {
    const Axis *down = &work->down;
    const size_t plane = work->plane;
    for (int column = 0; column < rule->width; column += STRIP) {
        if (stays_empty(work, rule, column)) {
            for (int channel = 0; channel < rule->channels; channel++)
                clear_columns(work->bands + channel * plane + column, plane, rule->width);
            continue;
        }
        Complex *strip = work->world + column / STRIP * rule->height;
        for (int kernel = 0; kernel < rule->kernels; kernel++) {
            bands_to_strip(work->potentials + kernel * plane + column, work->z, down, rule->width);
            grow(strip + rule->target[kernel] * plane, work->z, down, rule, kernel);
        }
        work->is_empty[column / STRIP] = 1;
        for (int channel = 0; channel < rule->channels; channel++) {
            WITH_OUTER(down, clip, strip + channel * plane, work->z, down, rule->ceiling);
            if (!is_last) work->is_empty[column / STRIP] &= write_bands(work, rule, channel, column);
        }
    }
}

static void read_world(Work *work, const Rule *rule, const float *world) {
    const int height = rule->height, width = rule->width;
    Complex *cells = work->world;
    memset(work->is_empty, 1, width / STRIP);
    for (int channel = 0; channel < rule->channels; channel++, world += height * width)
        for (int column = 0; column < width; column += STRIP, cells += height) {
            for (int y = 0; y < height; y++) {
                Complex row;
                load(&row, 1, (const Complex *)(world + y * width + column), 1);
                store(&row, 1, cells + y, 1), store(&row, 1, work->z + y, 1);
            }
            outer_forward(work->z, &work->down);
            work->is_empty[column / STRIP] &= write_bands(work, rule, channel, column);
        }
}

static void write_world(const Work *work, const Rule *rule, float *world) {
    const int height = rule->height, width = rule->width;
    const Complex *cells = work->world;
    for (int channel = 0; channel < rule->channels; channel++, world += height * width)
        for (int column = 0; column < width; column += STRIP, cells += height)
            for (int y = 0; y < height; y++)
                store(cells + y, 1, (Complex *)(world + y * width + column), 1);
}

#define NAME_OF(lanes) with_##lanes##_lanes
#define BUILD(lanes) NAME_OF(lanes)

void BUILD(LANES)(const Rule *rule, const float *before, float *after, float *room) {
    Work work;
    lay_out(&work, rule, room);
    for (int kernel = 0; kernel < rule->kernels; kernel++) make_spectrum(&work, rule, kernel);
    read_world(&work, rule, before);

    /* Until the end, `after` holds the earlier world that a later one is compared with. */
    const size_t bytes = sizeof(Complex) * rule->channels * work.plane;
    for (int left = rule->updates, done = 0; left > 0; left--, done++) {
        int phase = done % UPDATES_A_CHECK;
        if (phase == UPDATES_A_CHECK - 2) memcpy(after, work.world, bytes);
        if (phase == 0 && done && !memcmp(after, work.world, bytes) && !(left %= 2)) break;
        convolve_bands(&work, rule);
        grow_strips(&work, rule, left == 1);
    }
    write_world(&work, rule, after);
}
