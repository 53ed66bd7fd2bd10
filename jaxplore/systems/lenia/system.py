"""Lenia as a system to explore."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import Validated, setting
from jaxplore.systems.lenia import cppn, genome
from jaxplore.systems.lenia.classes import DEAD, classify
from jaxplore.systems.lenia.genome import Genome
from jaxplore.systems.lenia.rule import CORES, GROWTHS, evolve
from jaxplore.systems.lenia.torus import augment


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

    @property
    def spec(self) -> Spec:
        return Spec((self.size, self.size, 1), augment)

    def sample(self, key: PRNGKeyArray) -> Genome:
        return genome.sample(key)

    def mutate(self, key: PRNGKeyArray, params: Genome) -> Genome:
        return genome.mutate(key, params)

    def rollout(self, key: PRNGKeyArray, params: Genome) -> Outcome:
        world = cppn.draw(params.cppn, self.size)
        previous, final = evolve(world, params.rule, self.frames - 1, self.core, self.growth)
        label = classify(previous, final, params.rule.radius)
        return Outcome(final[..., None], {"label": label}, jnp.array(True), label != DEAD)
