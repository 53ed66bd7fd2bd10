"""Figures of whole HOLMES runs, which no peer makes. Each function needs a process of its own."""

import dataclasses
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jaxplore as jx
from benchmarks.trial import peak_bytes
from jaxplore.cli import Experiment, main
from jaxplore.core.control import take
from jaxplore.explorers import base
from jaxplore.runs import machine


def run(preset: str, out: str) -> dict[str, Any]:
    """`jaxplore run`, with the clock read on the way into and out of its two hot loops."""
    start, stamps = time.perf_counter(), {"rollouts": [], "gradient_steps": []}
    base.roll_out = _stamped(base.roll_out, 1, stamps["rollouts"])
    jx.Holmes._train_leaves = _stamped(jx.Holmes._train_leaves, 2, stamps["gradient_steps"])
    if status := main(["run", "lenia", "holmes", "--preset", preset, "--out", out, "--quiet"]):
        raise SystemExit(status)
    return {
        "seconds": time.perf_counter() - start,
        **{name: sum(times[1::2]) - sum(times[::2]) for name, times in stamps.items()},
        "peak_bytes": peak_bytes(),
        "summary": json.loads(Path(out, "summary.json").read_text()),
    }


def _stamped(function: Callable, place: int, times: list[float]) -> Callable:
    """The function, with a stamp before it reads `arguments[place]`, and one after its result."""

    def stamp(tree: Any) -> Any:
        def note(_: object) -> np.bool_:
            times.append(time.perf_counter())
            return np.True_

        tree, ready = lax.optimization_barrier((tree, jnp.array(True)))
        leaves, structure = jax.tree.flatten(tree)
        least = min(range(len(leaves)), key=lambda index: leaves[index].size)
        done = jax.pure_callback(note, jax.ShapeDtypeStruct((), bool), (ready, leaves[least]))
        # A choice that the compiler cannot know makes all that follows wait for the stamp.
        return structure.unflatten(jnp.where(done, leaf, jnp.zeros_like(leaf)) for leaf in leaves)

    def stamped(*arguments: Any) -> Any:
        before, given, after = arguments[:place], arguments[place], arguments[place + 1 :]
        return stamp(function(*before, stamp(given), *after))

    return stamped


def compilation() -> float:
    """Seconds until the first step of a `standard` run can start."""
    machine.cache_compilations()
    explorer = Experiment(preset="standard").explorer(jx.use_all_cores())
    key, start = jax.random.key(0), time.perf_counter()
    jax.jit(explorer.step, donate_argnums=1).lower(key, jax.jit(explorer.init)(key)).compile()
    return time.perf_counter() - start


def archive_sizes(repeats: int) -> dict[str, list[float]]:
    """Seconds for a step without training, on 64² Lenia, by the number of discoveries.

    Both archives are filled with copies of one short run's, so the steps roll out like worlds.
    """
    changes = {"size": 64, "budget": 1000, "random_rollouts": 500, "learn_every": 200}
    changes |= {"stage_steps": 20, "child_steps": 5, "split_population": 100}
    short = Experiment(preset="standard", changes=changes).explorer(jx.use_all_cores())
    key = jax.random.key(0)
    state, step = jax.jit(short.init)(key), jax.jit(short.step, donate_argnums=1)
    for number in range(short.steps):
        state, _ = step(jax.random.fold_in(key, number), state)

    def filled_to(count: int) -> list[Any]:
        explorer = dataclasses.replace(short, budget=count + 2000, learn_every=2**30)

        def tile(state: Any) -> Any:
            rows = jnp.arange(state.archive.capacity, dtype=jnp.int32)
            copies = state.archive.get(rows % short.budget, explorer.hardware)
            archive = state.archive.set(rows, copies, explorer.hardware)
            rest = explorer.hardware.replicate(
                (jnp.int32(count), take(state.encodings, rows % short.budget))
            )
            return state._replace(archive=archive._replace(count=rest[0]), encodings=rest[1])

        return [jax.jit(explorer.step, donate_argnums=1), jax.jit(tile)(explorer.enlarge(state))]

    sides, seconds = {count: filled_to(count) for count in (5000, 50_000)}, {5000: [], 50_000: []}
    for turn in range(1 + min(4 * repeats, 36)):
        for count, side in sides.items():
            start = time.perf_counter()
            side[1], _ = jax.block_until_ready(side[0](jax.random.key(turn), side[1]))
            seconds[count].append(time.perf_counter() - start)
    return {str(count): times[1:] for count, times in seconds.items()}
