"""Flow Lenia and Particle Lenia at their default sizes, from given first states to the last."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from benchmarks.layout import timed
from benchmarks.trial import Trial, Work
from jaxplore import FlowLenia, ParticleLenia, use_all_cores
from jaxplore.core.hardware import Hardware

SYSTEMS: dict[str, Any] = {
    "flow": FlowLenia(border="torus", ranges={"s": (0.02, 0.18)}),  # CAX has no walls
    "particles": ParticleLenia(ranges={"repulsion": 1}),  # which CAX cannot batch
}
COUNT, STEPS = 4, {"flow": 50, "particles": 200}


def work(name: str) -> Work:
    keys = jax.random.split(jax.random.key(0), COUNT)
    params = jax.vmap(SYSTEMS[name].sample)(keys)
    first = jax.vmap(SYSTEMS[name].dynamics.start)(keys, params)
    given = {"first": getattr(first, "matter", first), "steps": np.full(COUNT, STEPS[name])}
    return jax.device_get(params | given) | {"items": np.array(COUNT)}


def trial(work: Work, all_of_them: Callable) -> Trial:
    """Of a function from first states, parameters and steps. Sides are compared after 2 steps."""
    params = {name: work[name] for name in work.keys() - {"first", "steps", "items"}}
    counts = work["steps"], jnp.full(COUNT, 2)
    whole, short = (timed(all_of_them, work["first"], params, steps) for steps in counts)
    return Trial(whole, lambda _: np.asarray(short()))


def flow(work: Work) -> Trial:
    def last(first: Array, params: dict[str, Array], steps: Array) -> Array:
        dynamics = SYSTEMS["flow"].dynamics
        state = dynamics.start(jax.random.key(0), params)._replace(matter=first)
        return dynamics.advanced(params, state, steps).matter

    return trial(work, partial(Hardware(use_all_cores()).map, last))


def particles(work: Work) -> Trial:
    def last(first: Array, params: dict[str, Array], steps: Array) -> Array:
        return SYSTEMS["particles"].dynamics.advanced(params, first, steps)

    return trial(work, partial(Hardware(use_all_cores()).map, last))
