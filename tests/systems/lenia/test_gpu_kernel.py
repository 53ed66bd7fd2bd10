"""The CUDA kernel against a direct convolution in float64, with a CPU standing in for the card.

On a machine with an NVIDIA GPU, the tests of `test_fused.py` run the kernel on the card itself.
"""

import ctypes
import functools
import shutil
import subprocess

import jax
import numpy as np
import pytest

from jaxplore.core.control import take
from jaxplore.systems.lenia import Creature, Kernel, fused, gpu_kernel
from jaxplore.systems.lenia.creatures import stacked_rules
from tests.systems.lenia.plain import example, plain_update

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")

# A block of one thread does all of the block's work, and has no others to wait for.
ONE_THREAD = """
#include <math.h>
#define __device__
#define __global__
#define __shared__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __syncthreads()
#define __syncthreads_or(flag) (flag)
struct { int x; } threadIdx, blockIdx;
void sincospif(float x, float *sine, float *cosine) {
    *sine = sin(M_PI * x);
    *cosine = cos(M_PI * x);
}
#include "fused.cu"
Complex shared[SHARED_BYTES / sizeof(Complex) + 1];
static_assert(sizeof(Room) == ROOM * sizeof(float));
extern "C" void choose_block(int block) { blockIdx.x = block; }
extern "C" int has_overrun() { return shared[SHARED_BYTES / sizeof(Complex)].re != 0; }
"""
REACH = 8


@pytest.fixture(scope="module")
def updated(tmp_path_factory):
    """What the kernel makes of some worlds, each with a rule and a count of updates."""

    @functools.cache
    def built(shape):
        tiling = gpu_kernel.tiling_of(shape, tile_values=512)._replace(threads=1)
        library = tmp_path_factory.mktemp("kernel") / "kernel.so"
        flags = [
            *gpu_kernel.definitions(shape, tiling),
            f"-DSHARED_BYTES={gpu_kernel.shared_bytes(shape, tiling)}",
            f"-DROOM={gpu_kernel.room_for(shape)}",
            f"-I{gpu_kernel.SOURCE.parent}",
        ]
        command = ["c++", "-std=c++17", "-shared", "-fPIC", *flags, "-xc++", "-", "-o", library]
        subprocess.run(command, input=ONE_THREAD, text=True, check=True)
        return ctypes.CDLL(library)

    def row(world, rule, count):
        return fused.buffers_of(world, rule, fused.stencils(rule, REACH), count)

    one_row = jax.jit(row)

    def run(*cases):
        rows = [one_row(*case) for case in cases]
        buffers = [np.stack(column) for column in zip(*rows, strict=True)]
        shape = gpu_kernel.Shape(*buffers[0].shape[1:], buffers[1].shape[1], REACH)
        results = np.full_like(buffers[0], np.nan)
        rooms = np.full((len(cases), gpu_kernel.room_for(shape)), np.nan, np.float32)
        library = built(shape)
        for block in range(len(cases)):
            library.choose_block(block)
            library.lenia_updates(*(array.ctypes for array in (*buffers, results, rooms)))
        assert not library.has_overrun()
        return results

    return run


@pytest.mark.parametrize("shape", [(3, 16, 48), (1, 16, 16), (1, 192, 256), (1, 96, 32)], ids=str)
def test_each_world_of_a_launch_has_its_own_rule_and_count(random, updated, shape):
    counts = [("polynomial", 3), ("gaussian", 0), ("gaussian", 2), ("step", 1)]
    cases = [(*example(random, shape, growth=growth), count) for growth, count in counts]
    found = updated(*((world, rule, count) for world, rule, _, count in cases))
    for (world, _, creature, count), result in zip(cases, found, strict=True):
        expected = functools.reduce(plain_update, [creature] * count, world.astype(np.float64))
        # At the edge of a step, rounding may tip a cell either way.
        allowed = world.size // 1000 if creature.growth == "step" else 0
        assert np.sum(~(np.abs(result - expected) < 2e-5)) <= allowed


def test_a_world_that_repeats_stops_early_in_the_right_phase(updated):
    # With T = 1, an empty world fills at once, and a full one empties.
    blinker = Creature(np.zeros((1, 1)), 5, 1, [Kernel((1,), 0.0, 0.1)], "step")
    rule, empty = take(stacked_rules([blinker]), 0), np.zeros((1, 16, 16), np.float32)
    counts = *range(28), 10**9, 10**9 + 1
    found = updated(*((empty, rule, count) for count in counts))
    np.testing.assert_array_equal(found, [empty + count % 2 for count in counts])


def test_a_nan_stays(random, updated):
    world, rule, _ = example(random, (1, 16, 16))
    world[0, 3, 5] = np.nan
    assert np.isnan(updated((world, rule, 1))).all()


@pytest.mark.parametrize("side", [side for side in fused.SIDES if side <= gpu_kernel.LONGEST_SIDE])
def test_the_smaller_tiles_fit_in_the_shared_memory_of_any_card(side):
    shape = gpu_kernel.Shape(1, side, side, 1, REACH)
    assert gpu_kernel.shared_bytes(shape, gpu_kernel.tiling_of(shape, 4096)) <= 48 * 1024
