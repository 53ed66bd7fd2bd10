"""Build Lenia's C kernel, and time each of its widths that this CPU can run, beside XLA.

The times are for one update on one core, in calls of 20 updates as a hunt makes them. Each is the
best of several turns that the sides take in rotation. `$CC` names the compiler.
"""

import argparse
import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from benchmarks.tables import table, verdict
from jaxplore import use_all_cores
from jaxplore.core.control import take
from jaxplore.runs.machine import describe_hardware
from jaxplore.systems.lenia import Creature, Kernel, cpu_kernel, fused, kernel_build
from jaxplore.systems.lenia.creatures import stacked_rules
from jaxplore.systems.lenia.kernels import Planes

_UPDATES, _CELLS_A_TURN = 20, 2**18
_RULE = Creature(np.zeros((1, 1)), 13, 100, [Kernel((1,), 0.3, 0.1)], "polynomial")
"""Its steps are small, so that no world settles within a call, and rounding is not magnified."""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernel", description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[48, 64, 96, 128, 192, 256])
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args(arguments)
    if not set(options.sides) <= set(fused.SIDES) or options.turns < 1:
        parser.error(f"it needs at least one turn, and sides among {fused.SIDES}")

    jax.config.update("jax_platforms", "cpu")
    use_all_cores()  # as in a run, XLA then keeps each FFT on one core
    with tempfile.TemporaryDirectory() as folder:
        kernel_build.build(library := Path(folder, "measured.bin"))
        widths = cpu_kernel.widths(library)
        heads = ["world", "XLA, µs", *(f"{lanes} lanes, µs" for lanes in widths)]
        heads += ["slowest over XLA", "16 lanes over 8"]
        rows = _rows(library, options.sides, options.turns)
        print(f"{describe_hardware()}\n\n{table('|'.join(heads), rows)}")


def _rows(library: Path, sides: list[int], turns: int) -> Iterator[tuple[str, ...]]:
    rule = take(stacked_rules([_RULE]), 0)
    made = jax.jit(fused.stencils, static_argnums=1)(rule, 14)
    floats = made.quadrants, rule.growth_centre, rule.growth_width, made.steps, made.ceiling
    numbers = [jnp.asarray(value, jnp.float32) for value in floats]
    numbers += [jnp.asarray(value, jnp.int32) for value in (rule.source, rule.target, rule.growth)]

    def by_xla(world: Planes) -> Planes:
        return fused.updated(world, rule, made, _UPDATES, "fft")

    def by_c(lanes: int, world: Planes) -> Planes:
        count = jnp.int32(_UPDATES)
        return cpu_kernel.updated(world, *numbers, count, lanes=lanes, library=library)

    widths = cpu_kernel.widths(library)
    ways = [by_xla, *(functools.partial(by_c, lanes) for lanes in widths)]
    calls = [jax.jit(functools.partial(lax.map, way)) for way in ways]
    for side in sides:
        for name, worlds in _worlds(side).items():
            xla, *ours = times = _microseconds(calls, worlds, turns)
            over_xla, over_8 = xla / max(ours), ""
            if 16 in widths and side % 32 == 0:
                ratio = ours[1] / ours[0]
                over_8 = f"{ratio:.2f}× ({verdict('1.4×', ratio >= 1.4)})"
            judged = f"{over_xla:.1f}× ({verdict('1×', over_xla >= 1)})"
            yield f"{side}², {name}", *(f"{each:.1f}" for each in times), judged, over_8


def _worlds(side: int) -> dict[str, Array]:
    """Noise that fills the world, and a patch of it that is a third as wide as the world."""
    shape = max(_CELLS_A_TURN // side**2, 1), 1, side, side
    noise = 0.6 * np.random.default_rng(0).random(shape, np.float32)
    is_inside = np.abs(np.arange(side) - side / 2) < side / 6
    return {"full": jnp.array(noise), "a patch": jnp.array(noise * np.outer(is_inside, is_inside))}


def _microseconds(calls: list[Callable[[Array], Array]], worlds: Array, turns: int) -> list[float]:
    """For an update by each call. All must give what the first does."""
    expected, *others = (call(worlds) for call in calls)
    for found in others:
        np.testing.assert_allclose(found, expected, atol=1e-4)

    def seconds(call: Callable[[Array], Array]) -> float:
        start = time.perf_counter()
        call(worlds).block_until_ready()
        return time.perf_counter() - start

    best = np.min([[seconds(call) for call in calls] for _ in range(turns)], axis=0)
    return list(1e6 * best / (len(worlds) * _UPDATES))


if __name__ == "__main__":
    main()
