"""An experiment by name: a system, a method, a preset, and any settings that differ from it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from jax.sharding import Mesh

from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError, Setting, Validated, setting, settings_of
from jaxplore.explorers.guidance import Count
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.presets import PRESETS
from jaxplore.spaces.fixed import Fixed
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE
from jaxplore.systems import lenia


class Method(NamedTuple):
    explorer: type
    learned_space: type | None = None
    score: Count | None = None


SYSTEMS = {"lenia": lenia.Lenia}

METHODS = {
    "random": Method(RandomSearch),
    "imgep": Method(IMGEP),
    "imgep-vae": Method(IMGEP, VAE),
    "holmes": Method(IMGEP, Holmes),
    "holmes-animals": Method(IMGEP, Holmes, Count("label", lenia.ANIMAL)),
    "holmes-non-animals": Method(IMGEP, Holmes, Count("label", lenia.NON_ANIMAL)),
}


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
        learned = (method.learned_space, Training) if method.learned_space else ()
        return SYSTEMS[self.system], method.explorer, *learned

    @property
    def declared(self) -> dict[str, Setting]:
        """Every setting of the parts. No two parts use the same name."""
        return {name: known for part in self.parts for name, known in settings_of(part).items()}

    def settings(self, part: type) -> dict[str, Any]:
        """The value of each of a part's settings: as changed, else the preset's, else its own."""
        values = {name: known.default for name, known in settings_of(part).items()}
        for base in reversed(part.__mro__):
            values |= PRESETS[self.preset].get(base, {})
        return {name: self.changes.get(name, value) for name, value in values.items()}

    def describe(self) -> dict[str, Any]:
        """The names, the seed, and the value of every setting."""
        own = {name: getattr(self, name) for name in settings_of(self)}
        return own | {
            name: value for part in self.parts for name, value in self.settings(part).items()
        }

    def explorer(self, mesh: Mesh | None = None) -> Explorer:
        """Build the parts."""

        def make(part: type, *arguments: Any, **others: Any) -> Any:
            return part(*arguments, **others, **self.settings(part))

        method, system = METHODS[self.method], make(SYSTEMS[self.system])
        if method.explorer is RandomSearch:
            return make(RandomSearch, system, mesh=mesh)
        if method.learned_space is None:
            space = Fixed(lenia.shape_statistics)
        else:
            space = make(method.learned_space, training=make(Training))
        return make(IMGEP, system, space, score=method.score, mesh=mesh)
