"""Lenia with three channels and nine kernels, from given first frames to the last."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from benchmarks.layout import timed
from benchmarks.lenia import UPDATES, evolve_planes
from benchmarks.trial import Trial, Work
from jaxplore import Lenia, use_all_cores
from jaxplore.core.hardware import Hardware
from jaxplore.systems.lenia.kernels import Kernels

LENIA, COUNT = Lenia(world_channels=3), 10


def work() -> Work:
    """Random rules and worlds. They are compared after ten updates, before chaos sets in."""

    def one(key: Array) -> tuple[Kernels, Array]:
        params = LENIA.sample(key)
        return params.rule, LENIA.dynamics.start(key, params).world

    keys = jax.random.split(jax.random.key(0), COUNT)
    rules, worlds = jax.device_get(jax.jit(partial(jax.lax.map, one))(keys))
    numbers = {name: values for name, values in rules._asdict().items() if values is not None}
    return numbers | {"worlds": worlds, "items": np.array(COUNT)}


def trial(work: Work, all_of_them: object) -> Trial:
    """Of a function from worlds, rules and numbers of updates to the last frames."""
    given = work["worlds"], Kernels(*(work.get(name) for name in Kernels._fields))
    whole, short = (timed(all_of_them, *given, jnp.full(COUNT, n)) for n in (UPDATES, 10))
    return Trial(whole, lambda _: np.asarray(short()))


def ours(work: Work, method: str = "auto") -> Trial:
    def last_frame(world: Array, rule: Kernels, updates: Array) -> Array:
        return evolve_planes(world, rule, updates, method)[1]

    return trial(work, partial(Hardware(use_all_cores()).map, last_frame))
