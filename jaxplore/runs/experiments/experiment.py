"""An experiment by name: a system, a method, a preset, and any settings that differ from it."""

import dataclasses
from collections.abc import Iterable
from typing import TypeVar

from jax.sharding import Mesh

from jaxplore.core import ranges
from jaxplore.core.explorer import BaseExplorer
from jaxplore.core.hardware import Hardware
from jaxplore.core.plain_system import as_system
from jaxplore.core.settings import (
    JaxploreError,
    Json,
    Setting,
    Validated,
    nearest_name,
    setting,
    settings_of,
    wait_within,
)
from jaxplore.core.system import System
from jaxplore.runs.experiments import catalogue
from jaxplore.runs.experiments.catalogue import SYSTEM_NAMES, SYSTEMS, Creature, Creatures
from jaxplore.runs.experiments.methods import Method, UnsuitedError, method_named
from jaxplore.runs.experiments.own_system import import_system
from jaxplore.runs.experiments.presets import ON_AN_ACCELERATOR, PRESETS, preset_settings

T = TypeVar("T")


def method(
    name: str,
    system: object,
    preset: str = "quick",
    *,
    mesh: Mesh | None = None,
    **settings: object,
) -> BaseExplorer:
    """The explorer that the command line builds for a method and a preset.

    Args:
        name: the name of a method, as for `jaxplore run`, such as `holmes` or `frontier`.
        system: any system. For the name of one of ours, the preset sets up the system too.
        preset: `smoke`, `quick`, `standard` or `paper`.
        mesh: devices to share the work among, such as those of `use_all_cores()`.
        settings: any of the method's flags, with `_` for `-`, which override the preset.

    Examples:
        >>> explorer = jx.method("holmes", jx.Lenia(size=64), budget=1000, max_splits=3)
        >>> explorer.space.max_splits
        3
    """
    if isinstance(system, str):
        return Experiment(system, name, preset, changes=settings).suited_to(mesh).explorer(mesh)
    given = as_system(system)
    experiment = Experiment(catalogue.name_of(given), name, preset, changes=settings)
    experiment.refuse_settings_of_the_system(settings)
    return experiment.suited_to(mesh).explorer(mesh, given)


@dataclasses.dataclass(frozen=True)
class Experiment(Validated):
    """Everything that decides what a run finds.

    Attributes:
        system: a name, or `module:object` for a system of your own.
        changes: settings of the parts, by name, that replace the preset's.
        creatures: the creatures that a search of Lenia starts from.
    """

    system: str = setting("lenia", "what to explore")
    method: str = setting("holmes", "how to explore it")
    preset: str = setting("quick", "the settings to start from", choices=PRESETS)
    seed: int = setting(0, "the seed of every random draw")
    changes: Json = dataclasses.field(default_factory=dict)
    creatures: Creatures = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.system not in SYSTEMS and not self.imports_code:
            raise JaxploreError(f"system must be {SYSTEM_NAMES}, not {self.system!r}")
        if self.creatures and not catalogue.takes_creatures(self.system_class):
            raise JaxploreError(
                f"start_from is for lenia and lenia-creatures, not for {self.system}"
            )
        if "ranges" in self.changes:
            text = ranges.as_text(self.changes["ranges"])
            object.__setattr__(self, "changes", {**self.changes, "ranges": text})
        known = self.declared
        for name, value in self.changes.items():
            if name not in known:
                raise JaxploreError(
                    f"{name} is not a setting of {self.system} {self.method}; "
                    f"the nearest is {nearest_name(name, [*known, *settings_of(self)])}"
                )
            known[name].check(name, value)

    @staticmethod
    def from_settings(values: Json, creatures: Iterable[Creature] = ()) -> "Experiment":
        """Build an experiment from what `describe` gives. Missing settings come from the preset."""
        own = settings_of(Experiment)
        if missing := [name for name in ("system", "method") if values.get(name) is None]:
            raise JaxploreError(f"required: {' and '.join(map(str.upper, missing))}; see --help")
        changes = {name: value for name, value in values.items() if name not in own}
        names = {name: values[name] for name in own if name in values}
        return Experiment(**names, changes=changes, creatures=tuple(creatures))

    @property
    def imports_code(self) -> bool:
        """Whether the system is a `module:object`, so that building it runs that module."""
        return ":" in self.system

    @property
    def recipe(self) -> Method:
        return method_named(self.method)

    @property
    def system_class(self) -> type[System]:
        return SYSTEMS.get(self.system, System)

    @property
    def parts(self) -> tuple[type, ...]:
        """The classes whose settings apply."""
        return self.recipe.parts if self.imports_code else (self.system_class, *self.recipe.parts)

    @property
    def declared(self) -> dict[str, Setting]:
        """The settings that the method leaves open. No two parts use the same name."""
        every = {name: known for part in self.parts for name, known in settings_of(part).items()}
        return {name: every[name] for name in every if name not in self.recipe.fixed}

    def settings(self, part: type) -> Json:
        """The value of each of a part's settings: as changed, else the preset's, else its own."""
        values = preset_settings(part, self.system_class, self.method, self.preset)
        for name, known in settings_of(part).items():
            if known.is_wait:
                budget = (values | self.changes)["budget"]
                values[name] = wait_within(values[name], budget)
        given = {**self.changes, **self.recipe.fixed}
        values |= {name: given[name] for name in given.keys() & values.keys()}
        if self.creatures and part is self.system_class:
            values["start_from"] = self.creatures
        return values

    def refuse_settings_of_the_system(self, names: Iterable[str]) -> None:
        """Refuse settings of the system, which cannot apply when it was given as an object."""
        own = {} if self.imports_code else settings_of(self.system_class)
        if taken := sorted(own.keys() & set(names)):
            raise JaxploreError(
                f"{taken[0]} must be given to the system itself, as that is an object"
            )

    def with_changes(self, **changes: object) -> "Experiment":
        return dataclasses.replace(self, changes={**self.changes, **changes})

    @property
    def on_an_accelerator(self) -> Json:
        """The preset's settings that differ on an accelerator, except those that were changed."""
        values = ON_AN_ACCELERATOR.get((self.method, self.preset), {})
        return {name: values[name] for name in values if name not in self.changes}

    def suited_to(self, mesh: Mesh | None) -> "Experiment":
        """The experiment with `on_an_accelerator` applied, if this mesh takes that path."""
        values = self.on_an_accelerator
        if values and Hardware(mesh, self.describe()["path"]).wide:
            return self.with_changes(**values)
        return self

    def describe(self) -> Json:
        """The names, the seed, and the value of every setting that the method leaves open."""
        own = {name: vars(self)[name] for name in settings_of(self)}
        values = {name: value for part in self.parts for name, value in self.settings(part).items()}
        return own | {name: values[name] for name in self.declared}

    def build_system(self) -> System:
        if self.imports_code:
            return import_system(self.system)
        return self.system_class(**self.settings(self.system_class))

    def explorer(self, mesh: Mesh | None = None, system: object = None) -> BaseExplorer:
        """Build the explorer, and its system too unless one is given."""

        def make(part: type[T], /, *arguments: object, **more: object) -> T:
            devices = {"mesh": mesh} if issubclass(part, BaseExplorer) else {}
            return part(*arguments, **more, **devices, **self.settings(part))

        explored = self.build_system() if system is None else as_system(system)
        try:
            return self.recipe.build(explored, make)
        except UnsuitedError as need:
            name = self.system if system is None else explored.title
            raise JaxploreError(
                f"method {self.method} needs {need}, which {name} does not have"
            ) from None
