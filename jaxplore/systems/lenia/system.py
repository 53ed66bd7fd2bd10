"""Lenia as a system to explore."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt8

from jaxplore.core.dynamics import Dynamics
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import JaxploreError, Validated, setting, settings_of
from jaxplore.systems.lenia import cppn, creatures, fused, genome, kernels
from jaxplore.systems.lenia.classes import ANIMAL, CLASSES
from jaxplore.systems.lenia.convolution import MEANING, METHODS, by_platform
from jaxplore.systems.lenia.creatures import MOST_CHANNELS, Creature
from jaxplore.systems.lenia.families import Descendant, Descendants, MultiKernel, MultiKernelGenome
from jaxplore.systems.lenia.genome import Genome
from jaxplore.systems.lenia.kernels import Kernels, Planes, usual_wiring
from jaxplore.systems.lenia.rule import CORES, GROWTHS, Rule
from jaxplore.systems.lenia.statistics import shape_statistics, texture_statistics
from jaxplore.systems.lenia.torus import augment, centred, trimmed

Params = Genome | MultiKernelGenome | Descendant


@dataclasses.dataclass(frozen=True)
class Lenia(Validated):
    """A continuous cellular automaton on a torus. The defaults are those of the HOLMES paper.

    The observation is the last frame, of shape `(size, size, channels)`. A dead world is not
    trainable. The measures are `label`, the class that `classify` gives; `mass` and `contrast`, the
    mean and the deviation of the cells; and `stillness`, 1 less their mean change in an update.

    Attributes:
        start_from: creatures, which a search tries first and then mutates, in place of random rules
            and worlds. Each brings its own channels, kernels, core and growth function.
    """

    size: int = setting(256, "side of the world, in cells", low=8, high=2048)
    frames: int = setting(200, "frames in a rollout, the initial world included", low=2)
    core: str = setting("polynomial", "shape of a kernel's ring", choices=CORES)
    growth: str = setting("gaussian", "growth function", choices=GROWTHS)
    convolution: str = setting("auto", MEANING, choices=METHODS)
    world_channels: int = setting(1, "channels of the world", low=1, high=MOST_CHANNELS)
    kernels: int = setting(1, "kernels from each channel to itself", low=1, high=8)
    cross_kernels: int = setting(1, "kernels from each channel to each other one", high=3)
    start_from: Sequence[Creature] = dataclasses.field(default=(), repr=False)

    descriptors: ClassVar = {"shape": shape_statistics, "texture": texture_statistics}
    fitnesses: ClassVar = {"stillness": 0, "mass": 0, "contrast": 0}
    grid_axes: ClassVar = {"mass": (0, 1), "contrast": (0, 0.5)}
    later_measures = tuple(fitnesses)
    class_names = CLASSES
    featured_class = CLASSES[ANIMAL]

    def __post_init__(self) -> None:
        super().__post_init__()
        given = creatures.checked_list("start_from", self.start_from)
        object.__setattr__(self, "start_from", given)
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

    def clipped(self, params: Params) -> Params:
        return (self._family or genome).clipped(params)

    @property
    def dynamics(self) -> Dynamics:
        return self.enlarged(self.size)

    def enlarged(self, size: int, method: str = "") -> Dynamics:
        """The dynamics with the first frame in the middle of a world of this side."""
        settings_of(Lenia)["size"].check("size", size)
        if (spare := size - self.size) < 0:
            raise JaxploreError(f"size must be at least the run's, {self.size}, not {size}")
        margins = [(0, 0), *2 * [(spare // 2, spare - spare // 2)]]

        def first_frame(key: PRNGKeyArray, params: Params) -> Array:
            return jnp.pad(self._first_frame(params), margins)

        if not method:  # a film need only round as the run does where that uses the C kernel
            is_fused = self.arithmetic() == fused.on_this_machine("auto", size) == "fused"
            method = "fused" if is_fused else "fft"
        plain = kernels.dynamics(self._rule, first_frame, self.frames - 1, method)
        return fused.dynamics(plain, self._rule, first_frame) if method == "fused" else plain

    def rollout(self, key: PRNGKeyArray, params: Params) -> Outcome:
        method = fused.resolved(self.convolution, self.size, self.size)
        return by_platform(method, lambda way: self.enlarged(self.size, way).rollout(key, params))

    def arithmetic(self) -> str:
        return fused.on_this_machine(self.convolution, self.size)

    def with_arithmetic(self, name: str) -> Any:
        """What a run resumes with. One from before the C kernel has no name, and used XLA."""
        is_xla = name != "fused" and self.convolution == "auto" and self.arithmetic() == "fused"
        return dataclasses.replace(self, convolution=name or "fft") if is_xla else self

    def film(
        self, key: PRNGKeyArray, params: Params, count: int, size: int = 0
    ) -> Float[Array, "pictures side side channels"]:
        """Up to `count` frames, from the first to the last, perhaps in a world of a larger side."""
        return self.enlarged(max(size, self.size)).film(key, params, count)

    def shown(self, observation: Array, measures: dict[str, Array]) -> Array:
        """An animal is centred, as it may lie across an edge."""
        return jax.lax.cond(measures["label"] == ANIMAL, centred, jnp.asarray, observation)

    def shown_params(self, params: Params) -> Rule | Kernels:
        """A report lists only the numbers of the rule."""
        return params.rule

    @property
    def triage_world(self) -> tuple[int, int]:
        """The updates and the side with which a discovery is triaged: ten rollouts in all."""
        return 9 * self.frames, self.size

    def creature(self, params: Params, observation: UInt8[ArrayLike, "size size c"]) -> Creature:
        """One row of an archive as a creature: its rule, and its last frame without the margins."""
        return creatures.creature_of(self._rule(params), trimmed(np.asarray(observation)))

    def _first_frame(self, params: Params) -> Planes:
        if isinstance(params, Genome):
            return cppn.draw(params.cppn, self.size)[None]
        return self._family.first_frame(params, self.size)

    def _rule(self, params: Params) -> Kernels:
        if isinstance(params, Genome):
            return kernels.general(params.rule, self.core, self.growth)
        return params.rule
