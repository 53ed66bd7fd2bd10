"""What the search varies: a rule and the CPPN of the initial world, within the paper's ranges."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxplore.core import draws
from jaxplore.core.ranges import Bounds
from jaxplore.core.settings import JaxploreError
from jaxplore.systems.lenia import cppn
from jaxplore.systems.lenia.rule import Rule

MAX_RINGS = 3
_USUAL_SHARE = 0.05


class Gene(NamedTuple):
    """A number, or one for each ring: drawn uniformly from a range, mutated by Gaussian noise."""

    low: int | float
    high: int | float
    noise: int | float
    whole: bool = False
    per_ring: bool = False

    def sample(self, uniform: Float[Array, " rings"]) -> Array:
        margin = 0.5 if self.whole else 0  # so that rounding gives the ends their full share
        width = self.high - self.low + 2 * margin
        return self.within_range(self.low - margin + width * self._needed(uniform))

    def mutate(self, normal: Float[Array, " rings"], value: Array) -> Array:
        return self.within_range(value.astype(jnp.float32) + self.noise * self._needed(normal))

    def _needed(self, numbers: Array) -> Array:
        return numbers if self.per_ring else numbers[0]

    def within_range(self, value: Array) -> Array:
        value = jnp.clip(value, self.low, self.high)
        return jnp.round(value).astype(jnp.int32) if self.whole else value


GENES = {
    "radius": Gene(2, 20, noise=0.5, whole=True),
    "time_scale": Gene(1, 20, noise=0.5, whole=True),
    "rings": Gene(0, 1, noise=0.1, per_ring=True),
    "ring_count": Gene(1, MAX_RINGS, noise=0, whole=True),
    "growth_centre": Gene(0, 1, noise=0.1),
    "growth_width": Gene(0.001, 0.3, noise=0.05),
}


class Genome(NamedTuple):
    """The parameters of one Lenia rollout."""

    rule: Rule
    cppn: cppn.CPPN


def with_ranges(genes: dict[str, Gene], bounds: Bounds) -> dict[str, Gene]:
    """The genes with other ranges. The size of a mutation stays the same share of its range."""

    def changed(name: str, low: float, high: float) -> Gene:
        old = genes[name]
        if old.whole and (low % 1 or high % 1):
            raise JaxploreError(f"the range of {name} must be of whole numbers")
        share = old.noise / (old.high - old.low) if old.high > old.low else _USUAL_SHARE
        noise = old.noise if old.whole else share * (high - low)  # a smaller one would round to 0
        return old._replace(low=low, high=high, noise=noise)

    return genes | {name: changed(name, *ends) for name, ends in bounds.items()}


def sample(key: PRNGKeyArray, genes: dict[str, Gene] = GENES) -> Genome:
    rule_key, cppn_key = jax.random.split(key)
    uniform = dict(zip(GENES, draws.uniform(rule_key, len(GENES), MAX_RINGS), strict=True))
    values = {name: gene.sample(uniform[name]) for name, gene in genes.items()}
    return Genome(Rule(**values), cppn.sample(cppn_key))


def mutate(key: PRNGKeyArray, genome: Genome, genes: dict[str, Gene] = GENES) -> Genome:
    rule_key, cppn_key = jax.random.split(key)
    normal = dict(zip(GENES, draws.normal(rule_key, len(GENES), MAX_RINGS), strict=True))
    old = genome.rule._asdict()
    values = {name: gene.mutate(normal[name], old[name]) for name, gene in genes.items()}
    return Genome(Rule(**values), cppn.mutate(cppn_key, genome.cppn))


def clipped(params: Any, genes: dict[str, Gene] = GENES) -> Any:
    """A rule and its CPPN, within the ranges of these genes."""
    old = params.rule._asdict()
    values = {
        name: gene.within_range(old[name]).astype(old[name].dtype) for name, gene in genes.items()
    }
    weights = jnp.clip(params.cppn.weights, -cppn.MAX_WEIGHT, cppn.MAX_WEIGHT)
    return type(params)(params.rule._replace(**values), params.cppn._replace(weights=weights))
