"""Lenia as a system to explore."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt8

from jaxplore.core.dynamics import SNAPSHOTS, Dynamics, check_snapshots
from jaxplore.core.outcome import Outcome, Spec, last_frame
from jaxplore.core.ranges import MEANING as RANGES_MEANING
from jaxplore.core.ranges import Bounds, as_text, parsed
from jaxplore.core.settings import JaxploreError, setting, settings_of
from jaxplore.systems.lenia import cppn, creatures, families, fused, genome, kernels
from jaxplore.systems.lenia.classes import ANIMAL, CLASSES
from jaxplore.systems.lenia.convolution import MEANING, METHODS, by_platform
from jaxplore.systems.lenia.creatures import MOST_CHANNELS, Creature
from jaxplore.systems.lenia.families import (
    Descendant,
    Descendants,
    MultiKernel,
    MultiKernelGenome,
    OneKernel,
)
from jaxplore.systems.lenia.genome import Genome
from jaxplore.systems.lenia.kernels import Kernels, Planes, usual_wiring
from jaxplore.systems.lenia.rule import CORES, GROWTHS
from jaxplore.systems.lenia.statistics import shape_statistics, texture_statistics
from jaxplore.systems.lenia.torus import augment, centred, trimmed
from jaxplore.systems.lenia.with_creatures import WithCreatures

Params = Genome | MultiKernelGenome | Descendant


@dataclasses.dataclass(frozen=True)
class Lenia(WithCreatures):
    """A continuous cellular automaton on a torus. The defaults are those of the HOLMES paper.

    The observation is the last frame, of shape `(size, size, channels)`. A dead world is not
    trainable. The measures are `label`, the class that `classify` gives; `mass` and `contrast`, the
    mean and the deviation of the cells; and `stillness`, 1 less their mean change in an update.

    Attributes:
        start_from: creatures, which a search tries first and then mutates, in place of random rules
            and worlds. Each brings its own channels, kernels, core and growth function.
        ranges: by a parameter's name or Chan's symbol, a value that fixes it or a pair that bounds
            it, as in `{"radius": 13, "m": (0.1, 0.2)}`.
        snapshots: if above 0, the observation is a video, which is centred on its last frame.

    Examples:
        >>> jx.Lenia(size=128, world_channels=3, ranges={"R": 13}).spec.shape
        (128, 128, 3)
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
    ranges: Any = setting("", RANGES_MEANING, or_object=True)
    snapshots: int = setting(0, SNAPSHOTS)

    descriptors = {"shape": shape_statistics, "texture": texture_statistics}
    fitnesses = {"stillness": 0, "mass": 0, "contrast": 0}
    grid_axes = {"mass": (0, 1), "contrast": (0, 0.5)}
    bulky_params = ("cppn",)
    class_names = CLASSES
    featured_class = CLASSES[ANIMAL]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_snapshots(self.snapshots, self.frames - 1)
        object.__setattr__(self, "ranges", as_text(self._bounds))
        given = creatures.checked_list("start_from", self.start_from)
        object.__setattr__(self, "start_from", given)
        for creature in given:
            creatures.placed(creature, self.size, creature.channels)
        for name in ("core", "growth", "world_channels", "kernels", "cross_kernels", "ranges"):
            if given and vars(self)[name] != settings_of(self)[name].default:
                raise JaxploreError(f"{name} cannot be set with start_from: creatures bring theirs")
        _ = self._family  # building it checks the ranges

    @functools.cached_property
    def _family(self) -> Any:
        """The family of parameters that is sampled and mutated."""
        if self.start_from:
            return Descendants(tuple(self.start_from))
        genes = genome.with_ranges(self._usual_genes, self._bounds)
        if len(self._wiring) == 1:
            return OneKernel(genes)
        forms = list(CORES).index(self.core), list(GROWTHS).index(self.growth)
        return MultiKernel(self.world_channels, self._wiring, *forms, genes)

    @property
    def _wiring(self) -> tuple[tuple[int, int], ...]:
        return tuple(usual_wiring(self.world_channels, self.kernels, self.cross_kernels))

    @property
    def _usual_genes(self) -> genome.Genes:
        return genome.GENES if len(self._wiring) == 1 else families.GENES

    @property
    def _bounds(self) -> Bounds:
        limits = creatures.RANGES | {"ring_count": (1, genome.MAX_RINGS)}
        symbols = {symbol: name for name, symbol in creatures.SYMBOLS.items()}
        return parsed(self.ranges, {name: limits[name] for name in self._usual_genes}, symbols)

    @property
    def spec(self) -> Spec:
        shape = self.size, self.size, self._family.channels
        return Spec(shape, augment, periodic=True, symmetric=True).over_time(self.snapshots)

    @property
    def starts(self) -> Descendant | None:
        return self._family.starts if self.start_from else None

    def sample(self, key: PRNGKeyArray) -> Params:
        return self._family.sample(key)

    def mutate(self, key: PRNGKeyArray, params: Params) -> Params:
        return self._family.mutate(key, params)

    def clipped(self, params: Params) -> Params:
        return self._family.clipped(params)

    @functools.cached_property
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

        if not method:  # a film must round as the run does only if the run uses the C kernel
            is_fused = self.arithmetic() == fused.on_this_machine("auto", size) == "fused"
            method = "fused" if is_fused else "fft"
        plain = kernels.dynamics(self._rule, first_frame, self.frames - 1, method)
        plain = dataclasses.replace(plain, snapshots=self.snapshots, edit=centred)
        return fused.dynamics(plain, self._rule, first_frame) if method == "fused" else plain

    def rollout(self, key: PRNGKeyArray, params: Params) -> Outcome:
        method = fused.resolved(self.convolution, self.size, self.size)
        return by_platform(method, lambda way: self.enlarged(self.size, way).rollout(key, params))

    def arithmetic(self) -> str:
        return fused.on_this_machine(self.convolution, self.size)

    def film(
        self, key: PRNGKeyArray, params: Params, count: int, size: int = 0
    ) -> Float[Array, "pictures side side channels"]:
        """Up to `count` frames, from the first to the last, perhaps in a world of a larger side."""
        return self.enlarged(max(size, self.size)).film(key, params, count)

    def shown(self, observation: Array, measures: dict[str, Array]) -> Array:
        """The observation, centred if it is an animal, as that may lie across an edge."""
        return jax.lax.cond(measures["label"] == ANIMAL, centred, jnp.asarray, observation)

    @property
    def triage_world(self) -> tuple[int, int]:
        """The updates and the side with which a discovery is triaged: ten rollouts in all."""
        return min(9 * self.frames, creatures.MOST_UPDATES), self.size

    def creature(
        self, params: Params, observation: UInt8[ArrayLike, "*frames size size c"]
    ) -> Creature:
        """One row of an archive as a creature: its rule, and its last frame without the margins."""
        return creatures.creature_of(
            self._rule(params), trimmed(last_frame(np.asarray(observation)))
        )

    def _first_frame(self, params: Params) -> Planes:
        if isinstance(params, Genome):
            return cppn.draw(params.cppn, self.size)[None]
        return self._family.first_frame(params, self.size)

    def _rule(self, params: Params) -> Kernels:
        if isinstance(params, Genome):
            return kernels.general(params.rule, self.core, self.growth)
        return params.rule
