"""An experiment by name: a system, a method, a preset, and any settings that differ from it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from jax.sharding import Mesh

from jaxplore.core.protocols import Explorer, Space
from jaxplore.core.settings import JaxploreError, Setting, Validated, setting, settings_of
from jaxplore.explorers.guidance import Count
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.novelty import NoveltySearch
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.presets import BY_SYSTEM, PRESETS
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


_CLASSES, _POSITION = "Lenia's classes of pattern", "a robot's true position"

SYSTEMS = {
    "lenia": SystemKind(lenia.Lenia, Fixed(lenia.shape_statistics), _CLASSES),
    "maze": SystemKind(Maze, Measured("position"), _POSITION),
    "billiard": SystemKind(Billiard, Measured("position"), _POSITION),
    "ant": SystemKind(Ant, Measured("position"), _POSITION),
    "kuka": SystemKind(Kuka, Measured("position"), _POSITION),
    "brax": SystemKind(Brax, Measured("position"), _POSITION),
}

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
        changes: settings of the parts, by name, that replace the preset's.
    """

    system: str = setting("lenia", "what to explore", choices=SYSTEMS)
    method: str = setting("holmes", "how to explore it", choices=METHODS)
    preset: str = setting("quick", "the settings to start from", choices=PRESETS)
    seed: int = setting(0, "of every random draw")
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        needs = METHODS[self.method].needs
        if needs not in (None, SYSTEMS[self.system].has):
            raise JaxploreError(
                f"method {self.method} needs {needs}, which {self.system} does not have"
            )
        known = self.declared
        for name in self.changes:
            if name not in known:
                raise JaxploreError(
                    f"{name} is not a setting of {self.system} {self.method}, "
                    f"which has: {', '.join(known)}"
                )

    @property
    def parts(self) -> tuple[type, ...]:
        """The classes whose settings apply."""
        method = METHODS[self.method]
        spaces = [method.space] if method.space else []
        spaces += [Training] if method.space in (VAE, Holmes) else []
        return SYSTEMS[self.system].build, method.explorer, *spaces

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
        return {name: values[name] for name in settings_of(part)}

    def describe(self) -> dict[str, Any]:
        """The names, the seed, and the value of every setting."""
        own = {name: getattr(self, name) for name in settings_of(self)}
        return own | {
            name: value for part in self.parts for name, value in self.settings(part).items()
        }

    def explorer(self, mesh: Mesh | None = None) -> Explorer:
        """Build the parts."""

        def make(part: type, **arguments: Any) -> Any:
            return part(**arguments | self.settings(part))

        system, explorer, *spaces = self.parts
        arguments = {"system": make(system), "mesh": mesh}
        if explorer is not RandomSearch:
            arguments["space"] = SYSTEMS[self.system].hand_defined
        if spaces:
            training = {"training": make(Training)} if Training in spaces else {}
            arguments["space"] = make(spaces[0], **training)
        given = METHODS[self.method].given
        arguments |= {name: given[name] for name in ("space", "score") if name in given}
        return make(explorer, **arguments)
