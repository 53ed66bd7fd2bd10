"""Lenia as a system to explore."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import Validated, setting
from jaxplore.systems.lenia import cppn, genome
from jaxplore.systems.lenia.classes import DEAD, classify
from jaxplore.systems.lenia.genome import Genome
from jaxplore.systems.lenia.rule import CORES, GROWTHS, evolve, kernel, update
from jaxplore.systems.lenia.torus import augment
from jaxplore.systems.lenia.waves import METHODS, spectrum_of


@dataclasses.dataclass(frozen=True)
class Lenia(Validated):
    """A continuous cellular automaton on a torus. The defaults are those of the HOLMES paper.

    The observation is the last frame, of shape `(size, size, 1)`. The one measure is `label`, the
    class that `classify` gives. A dead world is not trainable.
    """

    size: int = setting(256, "side of the world, in cells", low=8, high=2048)
    frames: int = setting(200, "frames in a rollout, the initial world included", low=2)
    core: str = setting("polynomial", "shape of a kernel's ring", choices=CORES)
    growth: str = setting("gaussian", "growth function", choices=GROWTHS)
    convolution: str = setting(
        "auto", "by FFT or by matrix products; auto takes the second on a TPU", choices=METHODS
    )

    @property
    def spec(self) -> Spec:
        return Spec((self.size, self.size, 1), augment, periodic=True)

    def sample(self, key: PRNGKeyArray) -> Genome:
        return genome.sample(key)

    def mutate(self, key: PRNGKeyArray, params: Genome) -> Genome:
        return genome.mutate(key, params)

    def rollout(self, key: PRNGKeyArray, params: Genome) -> Outcome:
        world = cppn.draw(params.cppn, self.size)
        forms = self.core, self.growth, self.convolution
        previous, final = evolve(world, params.rule, self.frames - 1, *forms)
        label = classify(previous, final, params.rule.radius)
        return Outcome(final[..., None], {"label": label}, jnp.array(True), label != DEAD)

    def film(
        self, key: PRNGKeyArray, params: Genome, count: int, size: int = 0
    ) -> Float[Array, "pictures side side 1"]:
        """Up to `count` frames, from the first to the last.

        Given a larger `size`, the first frame lies in the middle of a world of that side.
        """
        spare = max(size - self.size, 0)
        world = jnp.pad(cppn.draw(params.cppn, self.size), (spare // 2, spare - spare // 2))
        weights = kernel(params.rule, self.core, *world.shape)
        spectrum = spectrum_of(weights)

        def advance(_: Array, world: Array) -> Array:
            return jnp.where(weights.any(), update(world, params.rule, spectrum, self.growth), 0)

        def next_picture(world: Array, updates: Array) -> tuple[Array, Array]:
            world = lax.fori_loop(jnp.int32(0), updates, advance, world)
            return world, world[..., None]

        shown = np.linspace(0, self.frames - 1, min(count, self.frames)).astype(np.int32)
        return lax.scan(next_picture, world, jnp.diff(jnp.array(shown), prepend=0))[1]
