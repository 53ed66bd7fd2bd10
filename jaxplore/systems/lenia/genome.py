"""What the search varies: a rule and the CPPN of the initial world, within the paper's ranges."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.ranges import Bounds
from jaxplore.core.settings import JaxploreError, Number
from jaxplore.systems.lenia import cppn
from jaxplore.systems.lenia.rule import Rule
from jaxplore.systems.parameters import Integer, Uniform

Genes = dict[str, Uniform]

MAX_RINGS = 3
_USUAL_SHARE = 0.05


def floats(low: Number, high: Number, noise: Number) -> Uniform:
    """A gene that is drawn uniformly, and mutated by Gaussian noise of deviation `noise`."""
    return Uniform(low, high, noise / (high - low) if high > low else _USUAL_SHARE)


def whole_numbers(low: Number, high: Number, noise: Number) -> Integer:
    """A gene like `floats`, but rounded to the nearest whole number."""
    return Integer(low, high, noise / (high - low + 1))


GENES: Genes = {
    "radius": whole_numbers(2, 20, noise=0.5),
    "time_scale": whole_numbers(1, 20, noise=0.5),
    "rings": floats(0, 1, noise=0.1),
    "ring_count": whole_numbers(1, MAX_RINGS, noise=0),
    "growth_centre": floats(0, 1, noise=0.1),
    "growth_width": floats(0.001, 0.3, noise=0.05),
}


def drawn(name: str, gene: Uniform, uniform: Float[Array, " rings"]) -> Array:
    """A value of a gene. Only the gene `rings` needs a random number for each ring."""
    return gene.sample(uniform if name == "rings" else uniform[0])


def mutated(name: str, gene: Uniform, normal: Float[Array, " rings"], value: Array) -> Array:
    """A value with noise added. A whole number goes to the nearest, as in the paper."""
    return gene.mutate(value, normal if name == "rings" else normal[0], jnp.float32(0.5))


class Genome(NamedTuple):
    """The parameters of one Lenia rollout."""

    rule: Rule
    cppn: cppn.CPPN


def with_ranges(genes: Genes, bounds: Bounds) -> Genes:
    """The genes with other ranges. The size of a mutation stays the same share of its range."""

    def changed(name: str, low: float, high: float) -> Uniform:
        old = genes[name]
        if not isinstance(old, Integer):
            return Uniform(low, high, old.mutation)
        if low % 1 or high % 1:
            raise JaxploreError(f"the range of {name} must be of whole numbers")
        # Here the noise stays as it is, as a smaller one would round to 0.
        return whole_numbers(low, high, old.mutation * (old.high - old.low + 1))

    return genes | {name: changed(name, *ends) for name, ends in bounds.items()}


def sample(key: PRNGKeyArray, genes: Genes = GENES) -> Genome:
    rule_key, cppn_key = jax.random.split(key)
    uniform = dict(zip(GENES, draws.uniform(rule_key, len(GENES), MAX_RINGS), strict=True))
    values = {name: drawn(name, gene, uniform[name]) for name, gene in genes.items()}
    return Genome(Rule(**values), cppn.sample(cppn_key))


def mutate(key: PRNGKeyArray, genome: Genome, genes: Genes = GENES) -> Genome:
    rule_key, cppn_key = jax.random.split(key)
    normal = dict(zip(GENES, draws.normal(rule_key, len(GENES), MAX_RINGS), strict=True))
    old = genome.rule._asdict()
    values = {name: mutated(name, gene, normal[name], old[name]) for name, gene in genes.items()}
    return Genome(Rule(**values), cppn.mutate(cppn_key, genome.cppn))


def clipped(params: PyTree, genes: Genes = GENES) -> PyTree:
    """A rule and its CPPN, within the ranges of these genes."""
    old = params.rule._asdict()
    values = {name: gene.clipped(old[name]).astype(old[name].dtype) for name, gene in genes.items()}
    weights = jnp.clip(params.cppn.weights, -cppn.MAX_WEIGHT, cppn.MAX_WEIGHT)
    return type(params)(params.rule._replace(**values), params.cppn._replace(weights=weights))
