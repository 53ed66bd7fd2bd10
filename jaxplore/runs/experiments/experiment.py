"""An experiment by name: a system, a method, a preset, and any settings that differ from it."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.sharding import Mesh

from jaxplore.core.protocols import Space, System
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import (
    JaxploreError,
    Setting,
    Validated,
    nearest_name,
    setting,
    settings_of,
)
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.explorers.guidance import Count
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.novelty import NoveltySearch
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.experiments.own_system import import_system
from jaxplore.runs.experiments.presets import BY_SYSTEM, PRESETS
from jaxplore.spaces.autoencoder import Autoencoder
from jaxplore.spaces.fixed import Fixed, Measured, Noise, Parameters
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE
from jaxplore.systems import lenia
from jaxplore.systems.billiard import Billiard
from jaxplore.systems.brax import Ant, Brax, Kuka
from jaxplore.systems.maze import Maze


class SystemKind(NamedTuple):
    build: type
    hand_defined: Space
    """The goal space of `imgep`."""
    has: str
    """What methods may rely on: see `Method.needs`."""


class Method(NamedTuple):
    explorer: type
    space: type | None = None
    """A space that has settings."""
    given: Mapping[str, Any] = {}
    """Arguments of the explorer, or settings of any part, that make the method what it is."""
    needs: str | None = None


_CLASSES, _POSITION = "Lenia's classes of pattern", "a robot's measure named position"
_VECTOR = "a vector for an observation, as its hand-defined space"

SYSTEMS = {
    "lenia": SystemKind(lenia.Lenia, Fixed(lenia.shape_statistics), _CLASSES),
    "maze": SystemKind(Maze, Measured("position"), _POSITION),
    "billiard": SystemKind(Billiard, Measured("position"), _POSITION),
    "ant": SystemKind(Ant, Measured("position"), _POSITION),
    "kuka": SystemKind(Kuka, Measured("position"), _POSITION),
    "brax": SystemKind(Brax, Measured("position"), _POSITION),
}
SYSTEM_NAMES = f"one of {', '.join(SYSTEMS)}, or module:object for your own"

METHODS = {
    "random": Method(RandomSearch),
    "imgep": Method(IMGEP),
    "imgep-vae": Method(IMGEP, VAE),
    "holmes": Method(IMGEP, Holmes),
    "holmes-animals": Method(IMGEP, Holmes, {"score": Count("label", lenia.ANIMAL)}, _CLASSES),
    "holmes-non-animals": Method(
        IMGEP, Holmes, {"score": Count("label", lenia.NON_ANIMAL)}, _CLASSES
    ),
    "taxons": Method(NoveltySearch, Autoencoder, {"criterion": "either"}),
    "taxon": Method(NoveltySearch, Autoencoder, {"criterion": "novelty"}),
    "taxos": Method(NoveltySearch, Autoencoder, {"criterion": "surprise"}),
    "nt": Method(NoveltySearch, Autoencoder, {"criterion": "novelty", "epochs": 0}),
    "ns": Method(
        NoveltySearch, None, {"criterion": "novelty", "space": Measured("position")}, _POSITION
    ),
    "pns": Method(NoveltySearch, None, {"criterion": "novelty", "space": Parameters()}),
    "rns": Method(NoveltySearch, None, {"criterion": "novelty", "space": Noise()}),
    "rs": Method(NoveltySearch, None, {"criterion": "none", "space": Noise()}),
}

PARTS = {
    Training,
    *(system.build for system in SYSTEMS.values()),
    *(part for method in METHODS.values() for part in (method.explorer, method.space) if part),
}
"""Every class that has settings."""


@dataclasses.dataclass(frozen=True)
class Experiment(Validated):
    """Everything that decides what a run finds.

    Attributes:
        system: a name, or `module:object` for a system of your own.
        changes: settings of the parts, by name, that replace the preset's.
        creatures: those that a search of Lenia starts from.
    """

    system: str = setting("lenia", "what to explore")
    method: str = setting("holmes", "how to explore it", choices=METHODS)
    preset: str = setting("quick", "the settings to start from", choices=PRESETS)
    seed: int = setting(0, "of every random draw")
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    creatures: tuple[lenia.Creature, ...] = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.system in SYSTEMS:
            self._require(METHODS[self.method].needs, SYSTEMS[self.system].has)
        elif ":" not in self.system:
            raise JaxploreError(f"system must be {SYSTEM_NAMES}, not {self.system!r}")
        if self.creatures and self.system != "lenia":
            raise JaxploreError(f"start_from is for lenia, not for {self.system}")
        known = self.declared
        for name, value in self.changes.items():
            if name not in known:
                raise JaxploreError(
                    f"{name} is not a setting of {self.system} {self.method}; "
                    f"the nearest is {nearest_name(name, [*known, *settings_of(self)])}"
                )
            known[name].check(name, value)

    @staticmethod
    def from_settings(
        values: Mapping[str, Any], creatures: Iterable[lenia.Creature] = ()
    ) -> "Experiment":
        """The reverse of `describe`. What is left out comes from the preset."""
        own = settings_of(Experiment)
        if missing := [name for name in ("system", "method") if values.get(name) is None]:
            raise JaxploreError(f"required: {' and '.join(map(str.upper, missing))}; see --help")
        changes = {name: value for name, value in values.items() if name not in own}
        names = {name: values[name] for name in own if name in values}
        return Experiment(**names, changes=changes, creatures=tuple(creatures))

    @property
    def parts(self) -> tuple[type, ...]:
        """The classes whose settings apply."""
        method = METHODS[self.method]
        spaces = [method.space] if method.space else []
        spaces += [Training] if method.space in (VAE, Holmes) else []
        system = [SYSTEMS[self.system].build] if self.system in SYSTEMS else []
        return *system, method.explorer, *spaces

    @property
    def declared(self) -> dict[str, Setting]:
        """The settings that the method leaves open. No two parts use the same name."""
        every = {name: known for part in self.parts for name, known in settings_of(part).items()}
        return {name: every[name] for name in every if name not in METHODS[self.method].given}

    def settings(self, part: type) -> dict[str, Any]:
        """The value of each of a part's settings: as changed, else the preset's, else its own."""
        values = {name: known.default for name, known in settings_of(part).items()}
        by_system = [BY_SYSTEM.get(base, {}) for base in reversed(self.parts[0].__mro__)]
        for table in (tables.get(self.preset, {}) for tables in (PRESETS, *by_system)):
            for base in reversed(part.__mro__):
                values |= table.get(base, {})
        values |= {**self.changes, **METHODS[self.method].given}
        start = {"start_from": self.creatures} if self.creatures and part is lenia.Lenia else {}
        return {name: values[name] for name in settings_of(part)} | start

    def describe(self) -> dict[str, Any]:
        """The names, the seed, and the value of every setting that the method leaves open."""
        own = {name: getattr(self, name) for name in settings_of(self)}
        values = {name: value for part in self.parts for name, value in self.settings(part).items()}
        return own | {name: values[name] for name in self.declared}

    def build_system(self) -> System:
        if self.system not in SYSTEMS:
            return import_system(self.system)
        build = SYSTEMS[self.system].build
        return build(**self.settings(build))

    def explorer(self, mesh: Mesh | None = None, system: Any = None) -> BatchedExplorer:
        """Build the parts, or all but a `system` that is given."""

        def make(part: type, **arguments: Any) -> Any:
            return part(**arguments | self.settings(part))

        system, method = system or self.build_system(), METHODS[self.method]
        arguments: dict[str, Any] = {"system": system, "mesh": mesh}
        if self.system not in SYSTEMS and method.needs:
            self._require(
                method.needs, _POSITION if "position" in example_of(system)[1].measures else None
            )
        if method.space:
            training = {"training": make(Training)} if Training in self.parts else {}
            arguments["space"] = make(method.space, **training)
        elif method.explorer is IMGEP:
            arguments["space"] = self._hand_defined(system)
        arguments |= {
            name: method.given[name] for name in ("space", "score") if name in method.given
        }
        return make(method.explorer, **arguments)

    def _hand_defined(self, system: System) -> Space:
        if self.system in SYSTEMS:
            return SYSTEMS[self.system].hand_defined
        self._require(_VECTOR, None if system.spec.is_image else _VECTOR)
        return Fixed(jnp.asarray)

    def _require(self, needs: str | None, has: str | None) -> None:
        if needs not in (None, has):
            raise JaxploreError(
                f"method {self.method} needs {needs}, which {self.system} does not have"
            )
