"""A hunt's previews, of the mutants that a short hunt would try next."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array

import jaxplore as jx
from benchmarks.layout import timed
from benchmarks.trial import Trial, Work
from jaxplore.cli import Experiment
from jaxplore.core.hardware import Hardware


def work() -> Work:
    changes = {"budget": 5000, "random_rollouts": 2000}
    hunt = Experiment("lenia-creatures", "hunt", changes=changes).explorer(jx.use_all_cores())
    params = jax.jit(hunt.ask)(jax.random.key(0), jx.run(hunt, progress=False).state).params
    leaves = {str(index): np.asarray(leaf) for index, leaf in enumerate(jax.tree.leaves(params))}
    return leaves | {"items": np.array(hunt.batch_size)}


def ours(work: Work, method: str = "auto") -> Trial:
    hardware, system = Hardware(jx.use_all_cores()), jx.LeniaCreatures(convolution=method)
    form = jax.tree.structure(jax.eval_shape(system.sample, key := jax.random.key(0)))
    params = form.unflatten(work[str(index)] for index in range(form.num_leaves))

    def mass(params: object) -> Array:
        return system.preview.rollout(key, params).measures["mass"]

    return Trial(timed(partial(hardware.map, mass), params), np.asarray)
