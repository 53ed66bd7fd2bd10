"""What a search varies: rules with one kernel or several, drawn anew or from creatures.

docs/creatures.md gives the reasons for the ranges and the steps.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from jaxplore.core import draws
from jaxplore.core.control import take
from jaxplore.systems.lenia import cppn, creatures, genome
from jaxplore.systems.lenia.creatures import Creature
from jaxplore.systems.lenia.genome import MAX_RINGS, Genes, Genome, floats, whole_numbers
from jaxplore.systems.lenia.kernels import Kernels, Planes

GENES: Genes = {
    "radius": whole_numbers(10, 38, noise=0.5),
    "time_scale": floats(10, 10, noise=0),
    "rings": floats(0, 1, noise=0.05),
    "ring_count": whole_numbers(1, MAX_RINGS, noise=0),
    "growth_centre": floats(0.1, 0.44, noise=0.02),
    "growth_width": floats(0.01, 0.1, noise=0.005),
    "weight": floats(0.1, 1, noise=0.05),
    "reach": floats(0.5, 1, noise=0.025),
}
RELATIVE_STEPS = {
    "time_scale": 0.05,
    "rings": 0.05,
    "growth_centre": 0.03,
    "growth_width": 0.05,
    "weight": 0.05,
    "reach": 0.02,
}
_SHARED = "radius", "time_scale"
_CELL_STEP, _NOISE_GRAIN = 0.1, 6


class MultiKernelGenome(NamedTuple):
    rule: Kernels
    cppn: cppn.CPPN
    """A CPPN for each channel."""


class Descendant(NamedTuple):
    rule: Kernels
    cells: Any
    """The cells as uint8 over 255, in a square that lies in the middle of the world."""


class OneKernel(NamedTuple):
    """The paper's genomes."""

    genes: Genes
    channels: int = 1

    def sample(self, key: PRNGKeyArray) -> Genome:
        return genome.sample(key, self.genes)

    def mutate(self, key: PRNGKeyArray, params: Genome) -> Genome:
        return genome.mutate(key, params, self.genes)

    def clipped(self, params: Genome) -> Genome:
        return genome.clipped(params, self.genes)


@dataclasses.dataclass(frozen=True)
class MultiKernel:
    """Random rules whose kernels join fixed channels."""

    channels: int
    wiring: tuple[tuple[int, int], ...]
    core: int
    growth: int
    genes: Genes = dataclasses.field(default_factory=GENES.copy, hash=False)

    def sample(self, key: PRNGKeyArray) -> MultiKernelGenome:
        rule_key, cppn_key = jax.random.split(key)
        uniform = draws.uniform(rule_key, len(GENES), len(self.wiring), MAX_RINGS)
        values = {}
        for (name, gene), numbers in zip(self.genes.items(), uniform, strict=True):
            draw = functools.partial(genome.drawn, name, gene)
            values[name] = draw(numbers[0]) if name in _SHARED else jax.vmap(draw)(numbers)
        source, target = jnp.array(self.wiring, jnp.int32).T
        rule = Kernels(
            **values | {"radius": values["radius"].astype(jnp.float32)},
            growth=jnp.int32(self.growth),
            core=jnp.full_like(source, self.core),
            source=source,
            target=target,
        )
        return MultiKernelGenome(
            rule, jax.lax.map(cppn.sample, jax.random.split(cppn_key, self.channels))
        )

    def mutate(self, key: PRNGKeyArray, params: MultiKernelGenome) -> MultiKernelGenome:
        rule_key, cppn_key = jax.random.split(key)
        normal = draws.normal(rule_key, len(GENES), len(self.wiring), MAX_RINGS)
        values = {}
        for (name, gene), numbers in zip(self.genes.items(), normal, strict=True):
            old, mutate = params.rule._asdict()[name], functools.partial(genome.mutated, name, gene)
            new = mutate(numbers[0], old) if name in _SHARED else jax.vmap(mutate)(numbers, old)
            values[name] = new.astype(old.dtype)
        networks = jax.random.split(cppn_key, self.channels), params.cppn
        mutants = jax.lax.map(lambda pair: cppn.mutate(*pair), networks)
        return MultiKernelGenome(params.rule._replace(**values), mutants)

    def clipped(self, params: MultiKernelGenome) -> MultiKernelGenome:
        return genome.clipped(params, self.genes)

    def first_frame(self, params: MultiKernelGenome, size: int) -> Planes:
        return jax.lax.map(lambda network: cppn.draw(network, size), params.cppn)


@dataclasses.dataclass(frozen=True)
class Descendants:
    """Mutants of some creatures. Each keeps its ancestor's kernels, channels, `kn` and `gn`."""

    ancestors: tuple[Creature, ...]

    @property
    def channels(self) -> int:
        return max(creature.channels for creature in self.ancestors)

    @functools.cached_property
    def starts(self) -> Descendant:
        """The ancestors as they are, a row each, in NumPy arrays."""
        side = max(max(creature.cells.shape[:2]) for creature in self.ancestors)
        cells = [creatures.placed(creature, side, self.channels) for creature in self.ancestors]
        return Descendant(creatures.stacked_rules(self.ancestors), np.stack(cells))

    def sample(self, key: PRNGKeyArray) -> Descendant:
        choice_key, mutation_key = jax.random.split(key)
        row = jax.random.randint(choice_key, (), 0, len(self.ancestors), jnp.int32)
        return self.mutate(mutation_key, take(jax.tree.map(jnp.asarray, self.starts), row))

    def mutate(self, key: PRNGKeyArray, params: Descendant) -> Descendant:
        """Mutate by relative steps, as a creature's `s` may be a thirtieth of another's."""
        cells_key, radius_key, *keys = jax.random.split(key, 2 + len(RELATIVE_STEPS))
        old = params.rule._asdict()
        new = {
            name: old[name] * jnp.exp(step * draws.normal(key, *old[name].shape))
            for (name, step), key in zip(RELATIVE_STEPS.items(), keys, strict=True)
        }
        new["radius"] = old["radius"] + jnp.round(0.3 * draws.normal(radius_key))
        new["time_scale"] = jnp.maximum(new["time_scale"], jnp.minimum(old["time_scale"], 1))
        for name in ("rings", "growth_centre", "growth_width", "weight", "reach"):
            new[name] = jnp.minimum(new[name], jnp.maximum(old[name], 1))
        return self.clipped(
            Descendant(params.rule._replace(**new), _rippled(cells_key, params.cells))
        )

    def clipped(self, params: Descendant) -> Descendant:
        old = params.rule._asdict()
        new = {name: jnp.clip(old[name], *bounds) for name, bounds in creatures.RANGES.items()}
        return params._replace(rule=params.rule._replace(**new))

    def first_frame(self, params: Descendant, size: int) -> Planes:
        spare = size - len(params.cells)
        margins = 2 * [(spare // 2, spare - spare // 2)]
        return jnp.pad(
            params.cells.transpose(2, 0, 1).astype(jnp.float32) / 255, [(0, 0), *margins]
        )


def _rippled(
    key: PRNGKeyArray, cells: UInt8[Array, "side side channels"]
) -> UInt8[Array, "side side channels"]:
    """The cells times smooth noise, which leaves the empty ones empty."""
    coarse = 2 + len(cells) // _NOISE_GRAIN
    noise: Float[Array, "side side channels"] = jax.image.resize(
        draws.normal(key, coarse, coarse, cells.shape[2]), cells.shape, "cubic"
    )
    scaled = cells.astype(jnp.float32) * jnp.exp(_CELL_STEP * noise)
    return jnp.round(jnp.minimum(scaled, 255)).astype(jnp.uint8)
