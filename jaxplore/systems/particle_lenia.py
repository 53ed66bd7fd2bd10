"""Particle Lenia (Mordvintsev, Niklasson and Randazzo 2022): particles that descend an energy.

With `r` the distances from a place to all particles, the field is `U = w Σ exp(−(r − μ_K)²/σ_K²)`,
the growth `G = exp(−(U − μ_G)²/σ_G²)`, the repulsion `R = c/2 Σ max(1 − r, 0)²`, and `E = R − G`.
"""

import dataclasses
import functools
import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.dynamics import SNAPSHOTS, Dynamics, check_snapshots
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.ranges import MEANING, as_text, parsed
from jaxplore.core.settings import setting
from jaxplore.systems.morphology import morphology
from jaxplore.systems.parameters import LogUniform
from jaxplore.systems.ranges import Ranges, WithRanges

Places = Float[Array, "axes particles"]
Params = dict[str, PyTree]

ARTICLE = {
    "kernel_centre": 4.0,
    "kernel_width": 1.0,
    "kernel_weight": 0.022,
    "growth_centre": 0.6,
    "growth_width": 0.15,
    "repulsion": 1.0,
}
"""The article's μ_K, σ_K, w, μ_G, σ_G and c, with which 200 particles become a rotor."""
TIME_STEP = 0.1
_FACTOR = math.exp(math.sqrt(3))  # so that each logarithm has a variance of 1, as in ASAL
_LIMITS = dict.fromkeys(ARTICLE, (1e-6, 1e3))
_MUTATION, _VIEW, _DOT = 0.05, 3.5, 0.4


def energy_and_velocity(
    params: Params, places: Places
) -> tuple[Float[Array, " particles"], Places]:
    """`E` at each particle, and `−∇E` there with all sources held fixed.

    The gradient is written out: by the chain rule it is a sum of the directions to the others.
    """
    offsets = [along[:, None] - along[None] for along in places]
    distance = jnp.sqrt(jnp.maximum(sum(offset**2 for offset in offsets), 1e-10))
    off_peak = (distance - params["kernel_centre"]) / params["kernel_width"]
    kernel, overlap = jnp.exp(-(off_peak**2)), jnp.maximum(1 - distance, 0)
    field = params["kernel_weight"] * kernel.sum(axis=1)
    off_best = (field - params["growth_centre"]) / params["growth_width"]
    growth = jnp.exp(-(off_best**2))
    gain = 4 * growth * off_best * params["kernel_weight"]
    gain /= params["growth_width"] * params["kernel_width"]
    push = (gain[:, None] * kernel * off_peak + params["repulsion"] * overlap) / distance
    energy = params["repulsion"] / 2 * jnp.sum(overlap**2, axis=1) - growth
    return energy, jnp.stack([jnp.sum(push * offset, axis=1) for offset in offsets])


@dataclasses.dataclass(frozen=True)
class ParticleLenia(WithRanges):
    """Particle Lenia in the plane, from particles that lie at random in a square.

    The parameters are a dict with the names of `ranges`. Each is drawn on a logarithmic scale,
    within a factor of 5.7 of the article's. The observation is a picture, 3.5 times as wide as the
    first square and centred on the particles. The measures are their mean `energy` and `speed`, and
    their `spread` about their centre.

    Examples:
        >>> explorer = jx.RandomSearch(jx.ParticleLenia(ranges={"repulsion": 1}))
    """

    particles: int = setting(200, "the number of particles", low=2, high=4096)
    frames: int = setting(1001, "frames in a rollout, the first included", low=2)
    size: int = setting(64, "side of the picture, in pixels", low=16, high=2048)
    ranges: Any = setting("", MEANING, or_object=True)
    snapshots: int = setting(0, SNAPSHOTS)

    descriptors = {"morphology": morphology}
    fitnesses = {"speed": 0}
    grid_axes = {"spread": (0, 20), "energy": (-1, 2)}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_snapshots(self.snapshots, self.frames - 1)
        object.__setattr__(self, "ranges", as_text(parsed(self.ranges, _LIMITS)))

    @property
    def spec(self) -> Spec:
        return Spec((self.size, self.size, 1), symmetric=True).over_time(self.snapshots)

    @functools.cached_property
    def dynamics(self) -> Dynamics:
        functions = self._start, self._advance, self._observe
        return Dynamics(*functions, self.frames - 1, snapshots=self.snapshots)

    @functools.cached_property
    def _ranges(self) -> Ranges:
        usual = {name: (value / _FACTOR, value * _FACTOR) for name, value in ARTICLE.items()}
        ends = usual | parsed(self.ranges, _LIMITS)
        return Ranges.named({name: LogUniform(*pair) for name, pair in ends.items()}, _MUTATION)

    @property
    def _half_side(self) -> float:
        """Half the side of the first square, where particles are as dense as the article's 200."""
        return 6 * math.sqrt(self.particles / 200)

    def _start(self, key: PRNGKeyArray, params: Params) -> Places:
        return self._half_side * (2 * draws.uniform(key, 2, self.particles) - 1)

    def _advance(self, params: Params, places: Places) -> Places:
        return places + TIME_STEP * energy_and_velocity(params, places)[1]

    def _observe(self, params: Params, places: Places) -> Outcome:
        energy, velocity = energy_and_velocity(params, places)
        offsets = places - places.mean(axis=1, keepdims=True)
        pixels = _VIEW * self._half_side * jnp.linspace(-1, 1, self.size, dtype=jnp.float32)
        rows, columns = jnp.exp(-(((pixels[None, :, None] - offsets[:, None]) / _DOT) ** 2))
        picture = jnp.tanh(jnp.matmul(rows, columns.T, precision="highest"))[..., None]
        measures = {
            "energy": energy.mean(),
            "speed": jnp.linalg.norm(velocity, axis=0).mean(),
            "spread": jnp.sqrt(2 * jnp.mean(offsets**2)),
        }
        return Outcome(picture, measures, jnp.array(True), picture.max() > 0.1)
