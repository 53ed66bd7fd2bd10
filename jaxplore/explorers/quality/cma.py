"""CMA-MAE (Fontaine and Nikolaidis 2023, arXiv 2205.10752), and the CMA-ES within it."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.control import blank
from jaxplore.core.magnitudes import deviation
from jaxplore.core.offers import HasCells, offers
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.core.sums import segment_sum
from jaxplore.core.system import System
from jaxplore.explorers.quality.emitters import (
    Draw,
    Results,
    Search,
    count_floats,
    floats_of,
    with_floats,
)

_WORST_CONDITION, _LEAST_STEP, _LEAST_SPREAD = 1e14, 1e-11, 1e-12
_SHARE_OF_A_RANGE, _SAMPLES_FOR_THE_RANGES = 0.25, 256
SIGMA = "first step size, in the parameters' units; 0: a quarter of each one's range"


class Strategy(NamedTuple):
    """One CMA-ES, in the terms of Hansen's tutorial (arXiv 1604.00772)."""

    mean: Array
    step_size: Array
    covariance: Array
    root: Array
    """The covariance's Cholesky factor. The usual eigenvectors would cost more than all else."""
    step_path: Array
    covariance_path: Array
    generation: Array

    @staticmethod
    def at(mean: Float[Array, " n"], step_size: int | float) -> "Strategy":
        eye, zeros = jnp.eye(len(mean), dtype=jnp.float32), jnp.zeros_like(mean)
        return Strategy(mean, jnp.float32(step_size), eye, eye, zeros, zeros, jnp.float32(0))

    def sample(self, normal: Float[Array, "size n"]) -> Float[Array, "size n"]:
        return self.mean[None] + self.step_size * jnp.dot(normal, self.root.T, precision="highest")

    def updated(self, ranked: Float[Array, "size n"]) -> "Strategy":
        """Update the strategy from a generation sorted best first.

        The better half is recombined.
        """
        n, parents = len(self.mean), len(ranked) // 2
        weights = math.log(parents + 0.5) - np.log(np.arange(1, parents + 1))
        weights = (weights / weights.sum()).astype(np.float32)
        mu = 1 / float(np.sum(weights**2))
        c_c, c_s = (4 + mu / n) / (n + 4 + 2 * mu / n), (mu + 2) / (n + mu + 5)
        c_1 = 2 / ((n + 1.3) ** 2 + mu)
        c_mu = min(1 - c_1, 2 * (mu - 2 + 1 / mu) / ((n + 2) ** 2 + mu))
        damping = 1 + 2 * max(0, math.sqrt((mu - 1) / (n + 1)) - 1) + c_s

        steps = (ranked[:parents] - self.mean[None]) / self.step_size
        shift, generation = jnp.sum(weights[:, None] * steps, axis=0), self.generation + 1
        whitened = jax.scipy.linalg.solve_triangular(self.root, shift, lower=True)
        step_path = (1 - c_s) * self.step_path + math.sqrt(c_s * (2 - c_s) * mu) * whitened
        length = jnp.mean(step_path**2)
        is_calm = length / (1 - (1 - c_s) ** (2 * generation)) < 2 + 4 / (n + 1)
        push = jnp.where(is_calm, math.sqrt(c_c * (2 - c_c) * mu) * shift, 0)
        path = (1 - c_c) * self.covariance_path + push
        kept = 1 - c_1 - c_mu + jnp.where(is_calm, 0, c_1 * c_c * (2 - c_c))
        rank_mu = jnp.dot(steps.T, weights[:, None] * steps, precision="highest")
        covariance = kept * self.covariance + c_1 * jnp.outer(path, path) + c_mu * rank_mu
        step_size = self.step_size * jnp.exp(jnp.minimum(1, c_s / damping * (length - 1) / 2))
        root = jax.lax.linalg.cholesky(covariance, symmetrize_input=False)
        mean = self.mean + self.step_size * shift
        return Strategy(mean, step_size, covariance, root, step_path, path, generation)

    @property
    def is_sound(self) -> Bool[Array, ""]:
        """Whether the strategy can go on: false once it has collapsed, or is NaN."""
        scales = jnp.diagonal(self.root)
        is_round = (scales.max() / scales.min()) ** 2 < _WORST_CONDITION
        return is_round & (self.step_size * scales.max() > _LEAST_STEP)


class CMAState(NamedTuple):
    strategies: Strategy
    origins: PyTree
    """The elite at which each strategy last started. Its non-float parameters are kept."""
    thresholds: Array | None
    """The fitness that a candidate must exceed in each cell."""
    ranges: Array | None = None
    """The width of each float's range, which is the strategies' unit if no `sigma` is given."""


@dataclasses.dataclass(frozen=True)
class CMAMAE(Validated):
    """Several CMA-ES over the parameters that are floats. Each has an equal share of a batch.

    A candidate is ranked by its fitness beyond its cell's threshold, which rises as the cell is
    visited. In a container without cells, it is ranked by its gain. A strategy that has collapsed,
    or whose gains are all alike, starts again at an elite.

    Unless `sigma` is given, each parameter's step follows the spread of the system's samples.

    Examples:
        >>> emitter = jx.CMAMAE(emitters=5)
        >>> grid = jx.Grid(low=[0, 0], high=[600, 600], bins=50)
        >>> search = jx.QualityDiversity(jx.Maze(), jx.Measured("position"), grid, emitter=emitter)
    """

    sigma: float = setting(0.0, SIGMA, adapts=True)
    emitters: int = setting(5, "how many CMA-ES strategies run; they share a batch equally", low=1)
    learning_rate: float = setting(
        0.01, "how fast a cell's threshold rises towards its candidates' fitness", high=1
    )

    def init(self, key: PRNGKeyArray, search: Search) -> CMAState:
        if search.batch_size % self.emitters or search.batch_size < 2 * self.emitters:
            raise JaxploreError(
                f"batch_size must be a multiple of emitters ({self.emitters}), and at least twice "
                f"that, not {search.batch_size}"
            )
        means = jnp.zeros((self.emitters, count_floats(search.system)), jnp.float32)
        origins = blank(jax.eval_shape(search.system.sample, key), self.emitters)
        thresholds = jnp.full(search.container.slots, search.fitness_floor, jnp.float32)
        has_cells = offers(search.container, HasCells)
        ranges = None if self.sigma else _ranges(key, search.system)
        return CMAState(self._started(means), origins, thresholds if has_cells else None, ranges)

    def ask(
        self, key: PRNGKeyArray, state: CMAState, search: Search, draw: Draw
    ) -> tuple[PyTree, Array]:
        share, floats = search.batch_size // self.emitters, state.strategies.mean.shape[1]
        normal = draws.many_normal(key, self.emitters, share, floats)
        samples = jax.vmap(Strategy.sample)(state.strategies, normal).reshape(-1, floats)
        samples = samples if state.ranges is None else samples * state.ranges[None]
        origins = jax.tree.map(lambda rows: jnp.repeat(rows, share, axis=0), state.origins)
        params = jax.vmap(lambda *one: with_floats(search.system, *one))(origins, samples)
        return params, jnp.full(search.batch_size, -1, jnp.int32)

    def tell(
        self, key: PRNGKeyArray, state: CMAState, search: Search, draw: Draw, results: Results
    ) -> CMAState:
        def as_points(params: PyTree) -> Float[Array, "individuals n"]:
            floats = jax.vmap(floats_of)(params)
            return floats if state.ranges is None else floats / state.ranges[None]

        gains, thresholds = results.gain, state.thresholds
        if thresholds is not None and results.cell is not None:
            thresholds -= results.floor_fall
            gains = results.fitness - thresholds[results.cell]
            thresholds = annealed(thresholds, results.cell, results.fitness, self.learning_rate)
        gains = gains.reshape(self.emitters, -1)
        tried = as_points(results.params).reshape(*gains.shape, -1)
        ranked = jnp.take_along_axis(tried, jnp.argsort(-gains, axis=1)[..., None], axis=1)
        # The strategies update one at a time. A batched Cholesky factorisation waits for spare
        # threads, and on a mesh of all cores it would wait for ever.
        updated = jax.vmap(sequential_vmap(Strategy.updated))(state.strategies, ranked)

        goes_on = results.is_own & (jnp.ptp(gains, axis=1) > _LEAST_SPREAD)
        goes_on &= jax.vmap(lambda strategy: strategy.is_sound)(updated)
        elites, _ = draw(key, self.emitters)
        restarted = self._started(as_points(elites)), elites
        strategies, origins = jax.vmap(optax.tree.where)(
            goes_on, (updated, state.origins), restarted
        )
        return CMAState(strategies, origins, thresholds, state.ranges)

    def _started(self, means: Float[Array, "emitters n"]) -> Strategy:
        return jax.vmap(lambda mean: Strategy.at(mean, self.sigma or _SHARE_OF_A_RANGE))(means)


def _ranges(key: PRNGKeyArray, system: System) -> Float[Array, " n"]:
    """Estimate each float's range, as the width of a uniform distribution with its deviation.

    A float that never varies gets 1.
    """
    keys = jax.random.split(key, _SAMPLES_FOR_THE_RANGES)
    floats = jax.vmap(lambda key: floats_of(system.sample(key)))(keys)
    widths = math.sqrt(12) * deviation(floats - floats[:1])
    return jnp.where(widths > 0, widths, 1)


def annealed(
    thresholds: Float[Array, " cells"], cells: Array, fitness: Array, rate: int | float
) -> Float[Array, " cells"]:
    """`t ← (1 − α)ⁿ t + (1 − (1 − α)ⁿ) f̄`, for the n candidates of a cell that exceed its t."""
    exceeds = fitness > thresholds[cells]
    visitors = segment_sum(exceeds.astype(jnp.float32), cells, len(thresholds))[cells]
    excess = jnp.where(exceeds, fitness - thresholds[cells], 0) / jnp.maximum(visitors, 1)
    return thresholds + segment_sum((1 - (1 - rate) ** visitors) * excess, cells, len(thresholds))
