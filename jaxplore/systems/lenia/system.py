"""Lenia as a system to explore."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt8

from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.systems.lenia import cppn, creatures, genome, kernels
from jaxplore.systems.lenia.classes import DEAD, classify
from jaxplore.systems.lenia.convolution import METHODS
from jaxplore.systems.lenia.creatures import MOST_CHANNELS, Creature
from jaxplore.systems.lenia.families import Descendant, Descendants, MultiKernel, MultiKernelGenome
from jaxplore.systems.lenia.genome import Genome
from jaxplore.systems.lenia.kernels import Kernels, Planes, usual_wiring
from jaxplore.systems.lenia.rule import CORES, GROWTHS, evolve
from jaxplore.systems.lenia.torus import augment, trimmed

Params = Genome | MultiKernelGenome | Descendant


@dataclasses.dataclass(frozen=True)
class Lenia(Validated):
    """A continuous cellular automaton on a torus. The defaults are those of the HOLMES paper.

    The observation is the last frame, of shape `(size, size, channels)`. The one measure is
    `label`, the class that `classify` gives. A dead world is not trainable.

    Attributes:
        start_from: creatures, which a search tries first and then mutates, in place of random rules
            and worlds. Each brings its own channels, kernels, core and growth function.
    """

    size: int = setting(256, "side of the world, in cells", low=8, high=2048)
    frames: int = setting(200, "frames in a rollout, the initial world included", low=2)
    core: str = setting("polynomial", "shape of a kernel's ring", choices=CORES)
    growth: str = setting("gaussian", "growth function", choices=GROWTHS)
    convolution: str = setting(
        "auto", "by FFT or by matrix products; auto takes the second on a TPU", choices=METHODS
    )
    world_channels: int = setting(1, "channels of the world", low=1, high=MOST_CHANNELS)
    kernels: int = setting(1, "kernels from each channel to itself", low=1, high=8)
    cross_kernels: int = setting(1, "kernels from each channel to each other one", high=3)
    start_from: Sequence[Creature] = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.start_from
        if not isinstance(given, list | tuple) or not all(isinstance(c, Creature) for c in given):
            raise JaxploreError(
                f"start_from must be a list of creatures, as from read_creatures, not {given!r:.60}"
            )
        object.__setattr__(self, "start_from", tuple(given))
        for creature in given:
            creatures.placed(creature, self.size, creature.channels)
        for name in ("core", "growth", "world_channels", "kernels", "cross_kernels"):
            if given and getattr(self, name) != getattr(Lenia, name):
                raise JaxploreError(f"{name} cannot be set with start_from: creatures bring theirs")

    @functools.cached_property
    def _family(self) -> Any:
        """What is sampled and mutated, unless that is the paper's genome."""
        if self.start_from:
            return Descendants(tuple(self.start_from))
        wiring = usual_wiring(self.world_channels, self.kernels, self.cross_kernels)
        forms = list(CORES).index(self.core), list(GROWTHS).index(self.growth)
        return MultiKernel(self.world_channels, tuple(wiring), *forms) if len(wiring) > 1 else None

    @property
    def spec(self) -> Spec:
        channels = self._family.channels if self._family else 1
        return Spec((self.size, self.size, channels), augment, periodic=True)

    @property
    def starts(self) -> Descendant | None:
        return self._family.starts if self.start_from else None

    def sample(self, key: PRNGKeyArray) -> Params:
        return (self._family or genome).sample(key)

    def mutate(self, key: PRNGKeyArray, params: Params) -> Params:
        return (self._family or genome).mutate(key, params)

    def rollout(self, key: PRNGKeyArray, params: Params) -> Outcome:
        world, updates = self._first_frame(params), self.frames - 1
        if isinstance(params, Genome):
            forms = self.core, self.growth, self.convolution
            frames = [a[..., None] for a in evolve(world[0], params.rule, updates, *forms)]
        else:
            planes = kernels.evolve(world, params.rule, updates, self.convolution)
            frames = [a.transpose(1, 2, 0) for a in planes]
        label = classify(frames[0], frames[1], params.rule.radius)
        return Outcome(frames[1], {"label": label}, jnp.array(True), label != DEAD)

    def film(
        self, key: PRNGKeyArray, params: Params, count: int, size: int = 0
    ) -> Float[Array, "pictures side side channels"]:
        """Up to `count` frames, from the first to the last.

        Given a larger `size`, the first frame lies in the middle of a world of that side.
        """
        spare = max(size - self.size, 0)
        margins = 2 * [(spare // 2, spare - spare // 2)]
        world = jnp.pad(self._first_frame(params).transpose(1, 2, 0), [*margins, (0, 0)])
        shown = np.linspace(0, self.frames - 1, min(count, self.frames)).astype(np.int32)
        return creatures.frames_of(world, self._rule(params), jnp.diff(jnp.array(shown), prepend=0))

    def creature(self, params: Params, observation: UInt8[ArrayLike, "size size c"]) -> Creature:
        """One row of an archive as a creature: its rule, and its last frame without the margins."""
        return creatures.creature_of(self._rule(params), trimmed(np.asarray(observation)))

    def _first_frame(self, params: Params) -> Planes:
        if isinstance(params, Genome):
            return cppn.draw(params.cppn, self.size)[None]
        return self._family.first_frame(params, self.size)

    def _rule(self, params: Params) -> Kernels:
        """Any rule in the general form."""
        if not isinstance(params, Genome):
            return params.rule
        radius, time_scale = (value.astype(np.float32) for value in params.rule[:2])
        one, zero = np.ones(1, np.float32), np.zeros(1, np.int32)
        growth, core = np.int32(list(GROWTHS).index(self.growth)), list(CORES).index(self.core)
        rows = [value[None] for value in params.rule[2:]]
        values: Any = radius, time_scale, growth, *rows, one, one, zero + core, zero, zero
        return Kernels(*values)
