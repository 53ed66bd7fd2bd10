/* Many updates of Lenia in one call on a CPU. kernels.py is the definition, and fused.py calls it.
 * This file is compiled once for each width of vector, with LANES defined as 4, 8 or 16.
 *
 * An update is  A[target] ← clip(A[target] + Σ step · G(K ∗ A[source]), 0, ceiling),  where the sum
 * is over the kernels and ∗ wraps round. The convolution is a product of Fourier transforms:
 *
 * - A vector holds one row of LANES columns, so a transform down the columns needs no shuffle.
 * - Two such real strips go in as one complex strip, z = a + ib. They come apart as
 *   2A[k] = Z[k] + Z*[−k] and 2iB[k] = Z[k] − Z*[−k], of which only k < height/2 is needed.
 * - The two are equally far from the middle, so round a centred pattern both are empty together.
 * - Squares are transposed, so that a vector holds LANES of those frequencies (a band), and the
 *   transform along the rows is the same code.
 * - Frequencies 0 and height/2 are real, and share lane 0 of band 0 as one complex row.
 * - A kernel is even along each axis, so its spectrum is real.
 * - A strip grows, is clipped and is transformed again while it is still in cache. That work, and
 *   the product with the spectrum, is done within the passes of the transforms.
 *
 * Two kinds of work are skipped, and neither changes a bit of the result. An empty strip whose
 * potential is too low for growth stays empty, and is not transformed. And a world that is just as
 * it was two updates ago will only repeat itself, so whole periods are left out.
 */

#include <string.h>

#include "bands.h"
#include "fourier.h"
#include "fused.h"
#include "growth.h"

enum { UPDATES_A_CHECK = 6 };

/* The product with a spectrum */

/* The inner pass of a band's transform, the product, and the inner pass of the inverse. */
INLINE void filter(
    const Complex *band, const Vector *spectrum, Complex *product, int width, int radix
) {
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

/* A strip of a kernel, from its quadrant, which starts at its centre. */
static void kernel_strip(Complex *z, const float *quadrant, int strip, const Rule *rule) {
    memset(z, 0, sizeof(Complex) * rule->height);
    for (int lane = 0; lane < STRIP; lane++) {
        int x = column_of(strip, lane / LANES, rule->width) + lane % LANES;
        int dx = 2 * x > rule->width ? rule->width - x : x;
        for (int dy = 0; dx < rule->reach && dy < rule->reach && 2 * dy <= rule->height; dy++) {
            float *below = (float *)(z + dy), *above = (float *)(z + (dy ? rule->height - dy : 0));
            below[lane] = above[lane] = quadrant[dy * rule->reach + dx];
        }
    }
}

static void make_spectrum(const Work *work, const Rule *rule, int kernel) {
    const int width = rule->width;
    const float *quadrant = rule->quadrants + (size_t)kernel * rule->reach * rule->reach;
    Complex *bands = work->bands;
    for (int strip = 0; strip < width / STRIP; strip++) {
        if (column_of(strip, 0, width) >= rule->reach) {
            clear_columns(bands, strip, work->plane, width);
            continue;
        }
        kernel_strip(work->z, quadrant, strip, rule);
        outer_forward(work->z, &work->down);
        strip_to_bands(work->z, bands, strip, &work->down, width);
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

INLINE Complex *cells_of(const Work *work, int channel, int strip) {
    return work->world + channel * work->plane + strip * work->down.length;
}

/* Write the bands of a channel's strip, whose outer pass is in `z`. Returns whether it is empty. */
static int write_bands(const Work *work, const Rule *rule, int channel, int strip) {
    Complex *bands = work->bands + channel * work->plane;
    int empty = is_empty(cells_of(work, channel, strip), rule->height);
    if (empty) clear_columns(bands, strip, work->plane, rule->width);
    else strip_to_bands(work->z, bands, strip, &work->down, rule->width);
    return empty;
}

static int stays_empty(const Work *work, const Rule *rule, int strip) {
    const size_t plane = work->plane;
    int stays = work->is_empty[strip];
    for (int kernel = 0; stays && kernel < rule->kernels; kernel++)
        stays = cannot_grow(work->potentials + kernel * plane, strip, plane, rule, kernel);
    return stays;
}

/* From the potentials to the next world, and unless it is the last, on to its bands. */
static void grow_strips(Work *work, const Rule *rule, int is_last) {
    const Axis *down = &work->down;
    const size_t plane = work->plane;
    for (int strip = 0; strip < rule->width / STRIP; strip++) {
        if (stays_empty(work, rule, strip)) {
            for (int channel = 0; channel < rule->channels && !is_last; channel++)
                clear_columns(work->bands + channel * plane, strip, plane, rule->width);
            continue;
        }
        for (int kernel = 0; kernel < rule->kernels; kernel++) {
            bands_to_strip(work->potentials + kernel * plane, strip, work->z, down, rule->width);
            grow(cells_of(work, rule->target[kernel], strip), work->z, down, rule, kernel);
        }
        work->is_empty[strip] = 1;
        for (int channel = 0; channel < rule->channels; channel++) {
            clip(cells_of(work, channel, strip), work->z, down, 0, rule->ceiling);
            if (!is_last) work->is_empty[strip] &= write_bands(work, rule, channel, strip);
        }
    }
}

static void read_world(Work *work, const Rule *rule, const float *world) {
    const int height = rule->height, width = rule->width;
    memset(work->is_empty, 1, width / STRIP);
    for (int channel = 0; channel < rule->channels; channel++)
        for (int strip = 0; strip < width / STRIP; strip++) {
            Complex *cells = cells_of(work, channel, strip);
            const float *row = world + (size_t)channel * height * width;
            for (int y = 0; y < height; y++, row += width) {
                cells[y].re = *(const Vector *)(row + column_of(strip, 0, width));
                cells[y].im = *(const Vector *)(row + column_of(strip, 1, width));
            }
            clip(cells, work->z, &work->down, -INFINITY, INFINITY);
            work->is_empty[strip] &= write_bands(work, rule, channel, strip);
        }
}

static void write_world(const Work *work, const Rule *rule, float *world) {
    const int height = rule->height, width = rule->width;
    for (int channel = 0; channel < rule->channels; channel++)
        for (int strip = 0; strip < width / STRIP; strip++) {
            const Complex *cells = cells_of(work, channel, strip);
            float *row = world + (size_t)channel * height * width;
            for (int y = 0; y < height; y++, row += width) {
                *(Vector *)(row + column_of(strip, 0, width)) = cells[y].re;
                *(Vector *)(row + column_of(strip, 1, width)) = cells[y].im;
            }
        }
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
