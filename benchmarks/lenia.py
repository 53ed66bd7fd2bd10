"""Lenia rollouts of random parameters, against a plain `vmap` of the same update."""

import jax
import numpy as np
from jax import lax
from jaxtyping import Array

from benchmarks.timing import Race, plain_jit
from jaxplore import Lenia
from jaxplore.core.hardware import Hardware
from jaxplore.systems.lenia import cppn
from jaxplore.systems.lenia.genome import Genome
from jaxplore.systems.lenia.rule import kernel, update
from jaxplore.systems.lenia.torus import spectrum_of


def race(hardware: Hardware, worlds: int = 50) -> Race:
    """The fast side is the system's whole rollout, so it also classifies; the twin does not."""
    lenia = Lenia()

    def plain_rollout(genome: Genome) -> Array:
        spectrum = spectrum_of(kernel(genome.rule, lenia.core, lenia.size, lenia.size))

        def advance(_: Array, world: Array) -> Array:
            return update(world, genome.rule, spectrum, lenia.growth)

        return lax.fori_loop(0, lenia.frames - 1, advance, cppn.draw(genome.cppn, lenia.size))

    keys = jax.random.split(jax.random.key(0), worlds)
    genomes = jax.jit(jax.vmap(lenia.sample))(keys)
    fast = jax.jit(lambda keys, genomes: hardware.map(lenia.rollout, keys, genomes))
    plain = plain_jit(jax.vmap(plain_rollout))

    # A chaotic world magnifies rounding, so only most worlds can be asked to agree.
    gaps = np.abs(np.asarray(fast(keys, genomes).observation[..., 0]) - np.asarray(plain(genomes)))
    np.testing.assert_array_less(np.median(gaps.max(axis=(1, 2))), 1e-3)
    return Race(
        name="Lenia, 256², 200 frames",
        unit="rollouts",
        items=worlds,
        fast=lambda: fast(keys, genomes),
        plain=lambda: plain(genomes),
        cpu_target=1.5,
    )
