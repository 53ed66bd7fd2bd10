"""The ant of TAXONS (Paolo et al. 2020, arXiv 1909.05508), with the body of Brax's."""

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, PyTree

from jaxplore.core.settings import setting
from jaxplore.systems.brax import library
from jaxplore.systems.brax.adapter import Brax
from jaxplore.systems.brax.camera import Camera
from jaxplore.systems.brax.policies import TICK

EDGE = 3.0


@functools.cache
def _environment(torque: int | float) -> Any:
    """Brax's ant, always from the same start, in steps of one tick."""
    env = copy.copy(library.environment("ant", reset_noise_scale=0.0, n_frames=1))
    model = copy.copy(env.sys.mj_model)
    # In Brax only the feet touch the ground, and an ant that had fallen would hang beneath it.
    model.geom("torso_geom").contype = 1
    model.geom_rgba[model.geom_bodyid > 0] = 1, 0.7, 0.3, 1
    changes = {
        "mj_model": model,
        "geom_contype": model.geom_contype.copy(),
        "opt.timestep": jnp.full_like(env.dt, TICK),
        "actuator_gear": env.sys.actuator_gear.at[:, 0].set(torque),
    }
    env.sys = env.sys.tree_replace(changes)
    return env


@dataclasses.dataclass(frozen=True)
class Ant(Brax):
    """Four legs with eight driven joints, seen from above. It needs the extra `brax`.

    An episode ends early when the torso's x or y reaches ±3, and not at a fall. With Brax's own
    motors the ant hops so wildly that a mutant lands nowhere near its parent, so these are weaker.

    Examples:
        >>> jx.Ant(episode_steps=100).spec.shape
        (64, 64, 3)
    """

    environment: Any = dataclasses.field(default="ant", init=False)
    observer: Callable[[Any, Any], Array] | None = Camera((0, 0, 8), up=(0, 1, 0))
    _: dataclasses.KW_ONLY
    episode_steps: int = setting(300, "most steps of 0.0165 s in an episode", low=1)
    torque: float = setting(
        30.0, "torque of a motor at full power, in N m; Brax's own is 150", high=1000
    )
    position_bounds: Any = ((-3.5, 3.5), (-3.5, 3.5))

    _counts_energy = True

    @functools.cached_property
    def env(self) -> Any:
        return _environment(self.torque)

    def _has_ended(self, state: PyTree) -> Bool[Array, ""]:
        return jnp.abs(state.pipeline_state.qpos[:2]).max() >= EDGE
