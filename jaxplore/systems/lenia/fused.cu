/* Many updates of Lenia in one launch on an NVIDIA GPU. kernels.py is the definition, and
 * gpu_kernel.py compiles this file for each shape of world.
 *
 * One block of threads takes one world through all of its updates. So each world has its own
 * count, and one that repeats itself makes way for the next. The convolution is a product of
 * Fourier transforms, in two phases:
 *
 * - Down the columns. The left and right halves of the world go in as one complex plane,
 *   z = a + ib. A tile of its columns is transformed back, grows, is clipped and is transformed
 *   again, with one trip to the card's memory.
 * - Along the rows. Frequency k of the two halves comes from rows k and −k of that plane, as
 *   2A = Z[k] + Z*[−k] and 2iB = Z[k] − Z*[−k]. A tile of such rows is transformed, multiplied by
 *   the kernel's spectrum, and transformed back. The spectrum is real, as a kernel is even.
 *
 * A transform of length OUTER × INNER takes two passes. In each, a thread does one short transform
 * in its registers, and between them the threads exchange values through shared memory.
 *
 * The compiler is given CHANNELS, HEIGHT, WIDTH, KERNELS and REACH for the world and its rule,
 * DOWN_INNER and ACROSS_INNER for the two transforms, TILE_COLUMNS, TILE_ROWS and THREADS.
 */

#define INLINE __device__ __forceinline__
#define FOR_EACH_SHARED_OUT(item, count) \
    for (int item = threadIdx.x; item < (count); item += THREADS)
#define FOR_EACH_UNROLLED(index, count) \
    _Pragma("unroll") for (int index = 0; index < (count); index++)

constexpr int DOWN_OUTER = HEIGHT / DOWN_INNER, ACROSS_OUTER = WIDTH / ACROSS_INNER;
constexpr int HALF = WIDTH / 2, PLANE = HEIGHT * WIDTH, FREQUENCIES = HEIGHT / 2 + 1;
constexpr int UPDATES_A_CHECK = 12;
enum Growth { POLYNOMIAL, GAUSSIAN, STEP };
enum Direction { FORWARD = -1, INVERSE = 1 };

struct alignas(8) Complex {
    float re, im;
};

INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE Complex operator*(Complex a, float by) { return {a.re * by, a.im * by}; }
INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.im * b.re + a.re * b.im};
}
INLINE Complex conjugate(Complex a) { return {a.re, -a.im}; }
INLINE Complex times_i(Complex a) { return {-a.im, a.re}; }

/* Short transforms, in one thread's registers */

/* exp(±2πi k / N) for the first half of the circle, by a series that the compiler works out. */
template <int N, Direction direction> struct Turns {
    Complex at[N / 2];
    __device__ constexpr Turns() : at() {
        for (int k = 0; k < N / 2; k++) {
            double angle = 2 * 3.14159265358979323846 * int(direction) * k / N;
            double term = 1, parts[4] = {};
            for (int power = 0; power < 32; power++) {
                parts[power % 4] += term;
                term *= angle / (power + 1);
            }
            at[k] = {float(parts[0] - parts[2]), float(parts[1] - parts[3])};
        }
    }
};

/* The Fourier transform of 2ⁿ or 3·2ⁿ values, in place and in order. */
template <Direction direction, int N> INLINE void transform(Complex (&z)[N]) {
    if constexpr (N == 3) {
        Complex sum = z[1] + z[2], mean = z[0] - sum * 0.5f;
        Complex side = times_i(z[1] - z[2]) * (int(direction) * 0.8660254037844386f);
        z[0] = z[0] + sum;
        z[1] = mean + side;
        z[2] = mean - side;
    } else if constexpr (N > 1) {
        constexpr Turns<N, direction> turns;
        Complex even[N / 2], odd[N / 2];
        FOR_EACH_UNROLLED(k, N / 2) {
            even[k] = z[2 * k];
            odd[k] = z[2 * k + 1];
        }
        transform<direction>(even);
        transform<direction>(odd);
        FOR_EACH_UNROLLED(k, N / 2) {
            Complex turned = odd[k];
            if (4 * k == N) turned = times_i(turned) * float(direction);
            else if (k > 0) turned = turned * turns.at[k];
            z[k] = even[k] + turned;
            z[k + N / 2] = even[k] - turned;
        }
    }
}

/* The outer pass of a long transform. Its value k lies at `tile[k * gap]`, and is turned by
 * `twiddles[k * INNER]`. */
template <int INNER, int OUTER>
INLINE void outer_forward(Complex (&z)[OUTER], Complex *tile, int gap, const Complex *twiddles) {
    transform<FORWARD>(z);
    FOR_EACH_UNROLLED(k, OUTER) tile[k * gap] = k ? z[k] * twiddles[k * INNER] : z[k];
}

template <int INNER, int OUTER>
INLINE void outer_inverse(
    Complex (&z)[OUTER], const Complex *tile, int gap, const Complex *twiddles
) {
    FOR_EACH_UNROLLED(k, OUTER) z[k] = k ? tile[k * gap] * conjugate(twiddles[k * INNER]) : tile[0];
    transform<INVERSE>(z);
}

/* The block's shared memory: the twiddle factors of each axis, and then a tile. */
extern __shared__ Complex shared[];
#define DOWN_TWIDDLES (shared)
#define ACROSS_TWIDDLES (shared + HEIGHT)
#define TILE (shared + HEIGHT + WIDTH)

INLINE void fill_twiddles(Complex *twiddles, int length, int inner) {
    FOR_EACH_SHARED_OUT(at, length) {
        float half_turns = -2.f * (at / inner * (at % inner)) / length;
        sincospif(half_turns, &twiddles[at].im, &twiddles[at].re);
    }
}

/* Down the columns. `cells` and `spectra` point at the tile's first column in their planes. */

constexpr int DOWN_GAP = DOWN_INNER * TILE_COLUMNS;

/* The inner pass, from the tile to the plane of spectra or back. */
template <Direction direction> INLINE void inner_down(Complex *spectra) {
    __syncthreads();
    FOR_EACH_SHARED_OUT(item, DOWN_OUTER * TILE_COLUMNS) {
        int outer = item / TILE_COLUMNS, column = item % TILE_COLUMNS;
        Complex z[DOWN_INNER];
        Complex *near = TILE + outer * DOWN_GAP + column, *far = spectra + outer * HALF + column;
        FOR_EACH_UNROLLED(k, DOWN_INNER) {
            z[k] = direction == FORWARD ? near[k * TILE_COLUMNS] : far[k * DOWN_OUTER * HALF];
        }
        transform<direction>(z);
        FOR_EACH_UNROLLED(k, DOWN_INNER) {
            (direction == FORWARD ? far[k * DOWN_OUTER * HALF] : near[k * TILE_COLUMNS]) = z[k];
        }
    }
    __syncthreads();
}

/* The cells that one thread has in the outer pass: some rows of a column in each half. */
struct Cells {
    float *first;
    INLINE Cells(float *cells, int item)
        : first(cells + item / TILE_COLUMNS * WIDTH + item % TILE_COLUMNS) {}
    INLINE Complex get(int k) const {
        return {first[k * DOWN_INNER * WIDTH], first[k * DOWN_INNER * WIDTH + HALF]};
    }
    INLINE void set(int k, Complex pair) const {
        first[k * DOWN_INNER * WIDTH] = pair.re;
        first[k * DOWN_INNER * WIDTH + HALF] = pair.im;
    }
};

INLINE void outer_down_forward(Complex (&z)[DOWN_OUTER], int item) {
    outer_forward<DOWN_INNER>(z, TILE + item, DOWN_GAP, DOWN_TWIDDLES + item / TILE_COLUMNS);
}

/* Transform a whole plane down its columns. */
__device__ __noinline__ void transform_columns(float *cells, Complex *spectra) {
    for (int first = 0; first < HALF; first += TILE_COLUMNS) {
        FOR_EACH_SHARED_OUT(item, DOWN_GAP) {
            Complex z[DOWN_OUTER];
            FOR_EACH_UNROLLED(k, DOWN_OUTER) z[k] = Cells(cells + first, item).get(k);
            outer_down_forward(z, item);
        }
        inner_down<FORWARD>(spectra + first);
    }
}

/* Along the rows */

/* One spare value keeps the threads of the inner pass on different banks of shared memory. */
constexpr int ACROSS_GAP = ACROSS_INNER + 1, ROW_GAP = ACROSS_OUTER * ACROSS_GAP;

/* Convolve a plane that has been transformed down its columns with a kernel, given its spectrum.
 * With no `result`, the plane is that of the kernel, and this finds the spectrum. */
INLINE void convolve_rows(const Complex *source, float *spectrum, Complex *result) {
    for (int first = 0; first < FREQUENCIES; first += TILE_ROWS) {
        int rows = FREQUENCIES - first < TILE_ROWS ? FREQUENCIES - first : TILE_ROWS;
        FOR_EACH_SHARED_OUT(item, rows * ACROSS_INNER) {
            int row = item / ACROSS_INNER, inner = item % ACROSS_INNER;
            const Complex *own = source + (first + row) * HALF + inner;
            const Complex *mirror = source + (HEIGHT - first - row) % HEIGHT * HALF + inner;
            Complex z[ACROSS_OUTER];
            FOR_EACH_UNROLLED(k, ACROSS_OUTER / 2) {
                Complex p = own[k * ACROSS_INNER], q = conjugate(mirror[k * ACROSS_INNER]);
                z[k] = p + q;
                z[k + ACROSS_OUTER / 2] = times_i(q - p);
            }
            Complex *tile = TILE + row * ROW_GAP + inner;
            outer_forward<ACROSS_INNER>(z, tile, ACROSS_GAP, ACROSS_TWIDDLES + inner);
        }
        __syncthreads();
        FOR_EACH_SHARED_OUT(item, rows * ACROSS_OUTER) {
            Complex z[ACROSS_INNER], *tile = TILE + item * ACROSS_GAP;
            float *gains = spectrum + (first + item / ACROSS_OUTER) * WIDTH + item % ACROSS_OUTER;
            FOR_EACH_UNROLLED(k, ACROSS_INNER) z[k] = tile[k];
            transform<FORWARD>(z);
            if (result) {
                FOR_EACH_UNROLLED(k, ACROSS_INNER) z[k] = z[k] * gains[k * ACROSS_OUTER];
                transform<INVERSE>(z);
                FOR_EACH_UNROLLED(k, ACROSS_INNER) tile[k] = z[k];
            } else {
                /* Both the kernel's rows and the world's come out doubled. */
                constexpr float scale = 0.25f / PLANE;
                FOR_EACH_UNROLLED(k, ACROSS_INNER) gains[k * ACROSS_OUTER] = z[k].re * scale;
            }
        }
        __syncthreads();
        FOR_EACH_SHARED_OUT(item, result ? rows * ACROSS_INNER : 0) {
            int row = item / ACROSS_INNER, inner = item % ACROSS_INNER;
            Complex *own = result + (first + row) * HALF + inner;
            Complex *mirror = result + (HEIGHT - first - row) % HEIGHT * HALF + inner;
            Complex z[ACROSS_OUTER], *tile = TILE + row * ROW_GAP + inner;
            outer_inverse<ACROSS_INNER>(z, tile, ACROSS_GAP, ACROSS_TWIDDLES + inner);
            FOR_EACH_UNROLLED(k, ACROSS_OUTER / 2) {
                Complex left = z[k], right = times_i(z[k + ACROSS_OUTER / 2]);
                own[k * ACROSS_INNER] = left + right;
                mirror[k * ACROSS_INNER] = conjugate(left - right);
            }
        }
        /* A thread's next values go where it has just read, so it need not wait for the others. */
    }
    __syncthreads();
}

/* Growth. A comparison with NaN is false, so each choice is written to let a NaN through. */

struct Rule {
    const float *quadrants, *centres, *spreads, *steps;
    const int *sources, *targets;
    float ceiling;
    int growth;
};

/* Turn each potential into `step · G(potential)`. */
INLINE void grow(Complex (&z)[DOWN_OUTER], const Rule &rule, int kernel) {
    float centre = rule.centres[kernel], spread = rule.spreads[kernel], step = rule.steps[kernel];
    float per_square = 1 / (spread * spread);
    auto apply = [&](auto bump) {
        FOR_EACH_UNROLLED(k, DOWN_OUTER) {
            z[k].re = bump(z[k].re - centre) * (2 * step) - step;
            z[k].im = bump(z[k].im - centre) * (2 * step) - step;
        }
    };
    if (rule.growth == POLYNOMIAL) {
        apply([&](float gap) {
            float root = 1 - gap * gap * (per_square / 9), square = root < 0 ? 0 : root * root;
            return square * square;
        });
    } else if (rule.growth == GAUSSIAN) {
        apply([&](float gap) { return exp2f(gap * gap * (-0.7213475204f * per_square)); });
    } else {
        apply([&](float gap) { return float(gap <= spread && gap >= -spread); });
    }
}

INLINE float clip(float cell, float ceiling) {
    return cell < 0 ? 0 : cell > ceiling ? ceiling : cell;
}

/* Clip a thread's cells, store them, and begin their transform for the next update. */
INLINE void finish(Complex (&z)[DOWN_OUTER], Cells cells, int item, float ceiling) {
    FOR_EACH_UNROLLED(k, DOWN_OUTER) {
        z[k] = {clip(z[k].re, ceiling), clip(z[k].im, ceiling)};
        cells.set(k, z[k]);
    }
    outer_down_forward(z, item);
}

/* The updates */

/* Lenia's first rule has one channel and one kernel. Its potential can then take the place of the
 * channel's transform, and its cells can stay in the registers from growth to clipping. */
constexpr bool IS_SIMPLE = CHANNELS == 1 && KERNELS == 1;

/* The working memory of one world. `room_for` in gpu_kernel.py gives its size. */
struct Room {
    Complex transforms[CHANNELS][PLANE / 2];
    Complex potentials[IS_SIMPLE ? 1 : KERNELS][IS_SIMPLE ? 1 : PLANE / 2];
    float spectra[KERNELS][FREQUENCIES * WIDTH], earlier[CHANNELS * PLANE];

    INLINE Complex *potential(int kernel) {
        return IS_SIMPLE ? transforms[0] : potentials[kernel];
    }
};

INLINE void find_spectra(const Rule &rule, Room &room) {
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        FOR_EACH_SHARED_OUT(at, PLANE) {
            int y = at / WIDTH, x = at % WIDTH;
            int dy = 2 * y > HEIGHT ? HEIGHT - y : y, dx = 2 * x > WIDTH ? WIDTH - x : x;
            bool is_inside = dy < REACH && dx < REACH;
            room.earlier[at] = is_inside ? rule.quadrants[(kernel * REACH + dy) * REACH + dx] : 0;
        }
        __syncthreads();
        transform_columns(room.earlier, room.transforms[0]);
        convolve_rows(room.transforms[0], room.spectra[kernel], nullptr);
    }
}

INLINE void update(float *world, const Rule &rule, Room &room) {
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        Complex *source = room.transforms[IS_SIMPLE ? 0 : rule.sources[kernel]];
        convolve_rows(source, room.spectra[kernel], room.potential(kernel));
    }
    for (int first = 0; first < HALF; first += TILE_COLUMNS) {
        for (int kernel = 0; kernel < KERNELS; kernel++) {
            inner_down<INVERSE>(room.potential(kernel) + first);
            FOR_EACH_SHARED_OUT(item, DOWN_GAP) {
                Cells cells(world + (IS_SIMPLE ? 0 : rule.targets[kernel]) * PLANE + first, item);
                Complex z[DOWN_OUTER];
                const Complex *twiddles = DOWN_TWIDDLES + item / TILE_COLUMNS;
                outer_inverse<DOWN_INNER>(z, TILE + item, DOWN_GAP, twiddles);
                grow(z, rule, kernel);
                FOR_EACH_UNROLLED(k, DOWN_OUTER) z[k] = cells.get(k) + z[k];
                if (IS_SIMPLE) finish(z, cells, item, rule.ceiling);
                else FOR_EACH_UNROLLED(k, DOWN_OUTER) cells.set(k, z[k]);
            }
        }
        for (int channel = 0; channel < CHANNELS; channel++) {
            FOR_EACH_SHARED_OUT(item, IS_SIMPLE ? 0 : DOWN_GAP) {
                Cells cells(world + channel * PLANE + first, item);
                Complex z[DOWN_OUTER];
                FOR_EACH_UNROLLED(k, DOWN_OUTER) z[k] = cells.get(k);
                finish(z, cells, item, rule.ceiling);
            }
            inner_down<FORWARD>(room.transforms[channel] + first);
        }
    }
}

INLINE void copy_world(float *__restrict__ to, const float *__restrict__ from) {
#pragma unroll 8
    FOR_EACH_SHARED_OUT(at, CHANNELS * PLANE) to[at] = from[at];
    __syncthreads();
}

INLINE bool are_equal(const float *world, const float *other) {
    int differs = 0;
#pragma unroll 8
    FOR_EACH_SHARED_OUT(at, CHANNELS * PLANE) differs |= world[at] != other[at];
    return !__syncthreads_or(differs);
}

/* Each array has a row for each world. fused.py keeps each source and target in range. */
extern "C" __global__ void __launch_bounds__(THREADS) lenia_updates(
    const float *worlds, const float *quadrants, const float *centres, const float *spreads,
    const float *steps, const float *ceilings, const int *sources, const int *targets,
    const int *growths, const int *counts, float *results, Room *rooms
) {
    unsigned long long own = blockIdx.x, first = own * KERNELS;
    Rule rule = {
        quadrants + first * REACH * REACH, centres + first, spreads + first, steps + first,
        sources + first, targets + first, ceilings[own], growths[own],
    };
    Room &room = rooms[own];
    float *world = results + own * CHANNELS * PLANE;
    copy_world(world, worlds + own * CHANNELS * PLANE);
    if (counts[own] <= 0) return;

    fill_twiddles(DOWN_TWIDDLES, HEIGHT, DOWN_INNER);
    fill_twiddles(ACROSS_TWIDDLES, WIDTH, ACROSS_INNER);
    find_spectra(rule, room);
    for (int channel = 0; channel < CHANNELS; channel++) {
        transform_columns(world + channel * PLANE, room.transforms[channel]);
    }

    /* A world that is just as it was two updates ago will only repeat itself from there on. */
    for (int left = counts[own], done = 0; left > 0; left--, done++) {
        int turn = done % UPDATES_A_CHECK;
        if (turn == UPDATES_A_CHECK - 2) copy_world(room.earlier, world);
        if (turn == 0 && done > 0 && are_equal(world, room.earlier)) left %= 2;
        if (left > 0) update(world, rule, room);
    }
}
