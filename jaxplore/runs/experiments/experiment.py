"""An experiment by name: a system, a method, a preset, and any settings that differ from it."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from jax.sharding import Mesh

from jaxplore.core import ranges
from jaxplore.core.classes import classes_of
from jaxplore.core.hardware import Hardware, use_all_cores
from jaxplore.core.offers import HasKinds, offers
from jaxplore.core.protocols import System
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import (
    JaxploreError,
    Setting,
    Validated,
    nearest_name,
    setting,
    settings_of,
    wait_within,
)
from jaxplore.explorers.guidance import Count
from jaxplore.runs.experiments import catalogue
from jaxplore.runs.experiments.catalogue import CUSTOM, METHOD_NAMES, SYSTEM_NAMES, SYSTEMS, Method
from jaxplore.runs.experiments.own_system import import_system
from jaxplore.runs.experiments.presets import BY_METHOD, BY_SYSTEM, ON_AN_ACCELERATOR, PRESETS


@dataclasses.dataclass(frozen=True)
class Experiment(Validated):
    """Everything that decides what a run finds.

    Attributes:
        system: a name, or `module:object` for a system of your own.
        changes: settings of the parts, by name, that replace the preset's.
        creatures: those that a search of Lenia starts from.
    """

    system: str = setting("lenia", "what to explore")
    method: str = setting("holmes", "how to explore it")
    preset: str = setting("quick", "the settings to start from", choices=PRESETS)
    seed: int = setting(0, "of every random draw")
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    creatures: tuple[Any, ...] = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.system not in (*SYSTEMS, CUSTOM) and ":" not in self.system:
            raise JaxploreError(f"system must be {SYSTEM_NAMES}, not {self.system!r}")
        if self.creatures and not hasattr(SYSTEMS.get(self.system), "start_from"):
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
    def from_settings(values: Mapping[str, Any], creatures: Iterable[Any] = ()) -> "Experiment":
        """The reverse of `describe`. What is left out comes from the preset."""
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
        return catalogue.method_named(self.method)

    @property
    def parts(self) -> tuple[type, ...]:
        """The classes whose settings apply."""
        return (
            *([SYSTEMS[self.system]] if self.system in SYSTEMS else []),
            *self.recipe.parts,
            *self.recipe.groups,
        )

    @property
    def declared(self) -> dict[str, Setting]:
        """The settings that the method leaves open. No two parts use the same name."""
        every = {name: known for part in self.parts for name, known in settings_of(part).items()}
        return {name: every[name] for name in every if name not in self.recipe.given}

    def settings(self, part: type) -> dict[str, Any]:
        """The value of each of a part's settings: as changed, else the preset's, else its own."""
        values = {name: known.default for name, known in settings_of(part).items()}
        system = SYSTEMS.get(self.system, object)
        by_system = [BY_SYSTEM.get(base, {}) for base in reversed(system.__mro__)]
        for table in (
            tables.get(self.preset, {})
            for tables in (PRESETS, *by_system, BY_METHOD.get(self.method, {}))
        ):
            for base in reversed(part.__mro__):
                values |= table.get(base, {})
        values |= getattr(system, "presets", {}).get(self.preset, {})
        for name, known in settings_of(part).items():
            if known.is_wait:
                budget = self.changes.get("budget", values["budget"])
                values[name] = wait_within(values[name], budget)
        values |= {**self.changes, **self.recipe.given}
        start = {"start_from": self.creatures} if self.creatures and part is system else {}
        return {name: values[name] for name in settings_of(part)} | start

    @property
    def on_an_accelerator(self) -> dict[str, Any]:
        """The settings that the preset has otherwise on an accelerator, unless they are changed."""
        values = ON_AN_ACCELERATOR.get((self.method, self.preset), {})
        return {name: values[name] for name in values if name not in self.changes}

    def suited_to_the_devices(self) -> "Experiment":
        """The experiment with those settings, if it is to take an accelerator's path here."""
        values = self.on_an_accelerator
        if values and Hardware(use_all_cores(), self.describe()["path"]).wide:
            return dataclasses.replace(self, changes={**self.changes, **values})
        return self

    def describe(self) -> dict[str, Any]:
        """The names, the seed, and the value of every setting that the method leaves open."""
        own = {name: getattr(self, name) for name in settings_of(self)}
        values = {name: value for part in self.parts for name, value in self.settings(part).items()}
        return own | {name: values[name] for name in self.declared}

    def build_system(self) -> System:
        if self.system == CUSTOM:
            raise JaxploreError(f"system must be {SYSTEM_NAMES}, not {CUSTOM!r}")
        if self.system not in SYSTEMS:
            return import_system(self.system)
        return self._built(SYSTEMS[self.system])

    def explorer(self, mesh: Mesh | None = None, system: Any = None) -> Any:
        """Build the parts, or all but a `system` that is given."""
        if not (recipe := self.recipe).parts:
            raise JaxploreError(f"method must be {METHOD_NAMES}, not {CUSTOM!r}")
        system, (explorer, *space) = system or self.build_system(), recipe.parts
        arguments = {name: recipe.given[name] for name in recipe.given.keys() & {"space"}}
        if recipe.measure and recipe.measure not in example_of(system)[1].measures:
            raise self._lacks(f"a measure named {recipe.measure}")
        if recipe.needs_kinds and not offers(system, HasKinds):
            raise self._lacks("kinds of outcome, like those of lenia-creatures")
        for group in recipe.groups:
            arguments |= self._built(group).arguments(system)
        if recipe.towards:
            arguments["score"] = Count("label", self._label(recipe.towards, system))
        if space:
            training = {"training": self._built(space[1])} if space[1:] else {}
            arguments["space"] = self._built(space[0], **training)
        elif arguments.get("space", "") is None:
            raise self._lacks("descriptors, or a vector for an observation")
        return self._built(explorer, system=system, mesh=mesh, **arguments)

    def _built(self, part: type, **arguments: Any) -> Any:
        return part(**arguments | self.settings(part))

    def _label(self, words: str, system: System) -> int:
        """The label of the class that `holmes-CLASS` names, in the singular or the plural."""
        classes = classes_of(system)
        for name in (singular := words.replace("-", "_")), singular.removesuffix("s"):
            if name in classes:
                return classes.index(name)
        among = f" among {', '.join(classes)}" * bool(classes)
        raise self._lacks(f"a class of {words}", among)

    def _lacks(self, need: str, more: str = "") -> JaxploreError:
        return JaxploreError(
            f"method {self.method} needs {need}, which {self.system} does not have{more}"
        )
