"""jaxplore's side."""

import tempfile
import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

import jaxplore as jx
from benchmarks.quality.tasks import BATCH, BINS, EMITTERS, GENES, LEARNING_RATE, TASKS
from benchmarks.trial import peak_bytes


def explorer_for(task: str, method: str, steps: int) -> jx.QualityDiversity:
    evaluate, (low, high), start, iso, line, bounds = TASKS[task]

    def rollout(key: Array, x: Array) -> jx.Outcome:
        fitness, descriptors = evaluate(jnp, x)
        return jx.Outcome(descriptors, {"objective": fitness})

    def mutate(key: Array, x: Array) -> Array:
        return x + iso * jax.random.normal(key, (GENES,))

    system: Any = jx.Custom(
        rollout, lambda key: mutate(key, start), mutate, spec=jx.Spec((2,), chunk=BATCH)
    )
    system.clipped = bounds and (lambda x: jnp.clip(x, *bounds))
    system.fitnesses = {"objective": 0}  # the floor that the other libraries count from
    emitters = {
        "map-elites": {},
        "iso+line": {"emitter": jx.IsoLine(iso, line)},
        "cma-mae": {"emitter": jx.CMAMAE(iso, EMITTERS, LEARNING_RATE)},
    }
    parts = system, jx.Fixed(jnp.asarray), jx.Grid([low, low], [high, high], BINS)
    sizes = {"budget": steps * BATCH, "batch_size": BATCH}
    return jx.QualityDiversity(*parts, fitness="objective", **sizes, **emitters[method])


def search(task: str, method: str, steps: int, seed: int) -> dict[str, Any]:
    """In one scan, as QDax is run."""
    explorer, (init_key, steps_key) = (
        explorer_for(task, method, steps),
        jax.random.split(jax.random.key(seed)),
    )
    given = explorer.init(init_key), jax.random.split(steps_key, steps)
    whole = jax.jit(partial(jax.lax.scan, lambda state, key: explorer.step(key, state)))
    compiled, began = whole.lower(*given).compile(), time.perf_counter()
    state, _ = jax.block_until_ready(compiled(*given))
    return {"rate": steps * BATCH / (time.perf_counter() - began)} | explorer.figures(state)


def by_run(task: str, method: str, steps: int, seed: int, out: str | None = None) -> dict[str, Any]:
    """By `jx.run`, from the end of its first step, and so of compilation, to that of its last.

    The times are those of the run's own log, as a callback would make it return after every step.
    """
    explorer = explorer_for(task, method, steps)
    run = jx.run(explorer, out, seed=seed, progress=False)
    first, *_, last = (row["seconds"] for row in run._origin.metrics)
    return explorer.figures(run.state) | {"rate": (steps - 1) * BATCH / (last - first)}


def by_saved_run(task: str, method: str, steps: int, seed: int) -> dict[str, Any]:
    """The same with a folder, for which the run keeps spare copies. Its last save is not timed."""
    with tempfile.TemporaryDirectory() as out:
        return by_run(task, method, steps, seed, out)


def memory(steps: int) -> int:
    """The peak of a process that makes and saves a run."""
    with tempfile.TemporaryDirectory() as out:
        jx.run(explorer_for("sphere", "iso+line", steps), out, progress=False)
    return peak_bytes()
