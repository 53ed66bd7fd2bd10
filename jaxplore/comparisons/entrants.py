"""Who takes part in a comparison, and the checks that make it fair."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jax.sharding import Mesh

from jaxplore.core.protocols import Explorer, System
from jaxplore.core.rollout import check_parts
from jaxplore.core.settings import JaxploreError, nearest_name, settings_of
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.runs.experiment import SYSTEMS, Experiment

Method = str | tuple[str, Any]
"""One of ours by name; or a name, and an explorer or a function from the system to one."""

# It is to be a folder, and stay plain text in Markdown, in a legend and in a spreadsheet.
_NAME = re.compile(r"[^\W\d_]([\w -]{0,38}\w)?")


@dataclasses.dataclass(frozen=True)
class Entrant:
    """One method, ready to run."""

    name: str
    experiment: Experiment | None
    """If settings alone describe it. It then runs as under `jaxplore run`."""
    built: Any = None
    """Or else the explorer."""

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """What a kept result must have been made with."""
        if self.experiment:
            return self.experiment.describe()
        return flattened(self.built, "explorer") | {"batch_size": self.built.batch_size}


def enter(
    system: str | System,
    methods: Iterable[Method],
    preset: str,
    settings: Mapping[str, Any],
    mesh: Mesh | None,
) -> tuple[list[Entrant], int]:
    """The entrants, and the number of rollouts that each is to make."""
    given = _by_name(methods)
    plain = Experiment(_name_of(system), "random", preset)
    ours = {name: dataclasses.replace(plain, method=name) for name in given if not given[name]}
    _check_settings(settings, [plain, *ours.values()], system)
    ours = {name: _changed(experiment, settings) for name, experiment in ours.items()}

    is_named = isinstance(system, str)
    if is_named and len(ours) < len(given):
        system = _changed(plain, settings).build_system()
    own = {name: _own(name, given[name], system) for name in given if name not in ours}

    budgets = [experiment.describe()["budget"] for experiment in ours.values()]
    budgets = budgets or [explorer.steps * explorer.batch_size for explorer in own.values()]
    budget = settings.get("budget", min(budgets))

    def entrant(name: str) -> Entrant:
        if name in own:
            return Entrant(name, None, _with_budget(name, own[name], budget, mesh))
        experiment = _changed(ours[name], {"budget": budget})
        if is_named:
            return Entrant(name, experiment)
        return Entrant(name, None, experiment.explorer(mesh, system))

    entrants = [entrant(name) for name in given]
    sizes = {each.settings["batch_size"] for each in entrants}
    if len(rollouts := {budget + -budget % size for size in sizes}) > 1:
        raise JaxploreError(
            f"budget must be a multiple of {math.lcm(*sizes)}, not {budget}, for methods with "
            f"batches of {' and '.join(map(str, sorted(sizes)))} to make as many rollouts"
        )
    return entrants, rollouts.pop()


def check_name(kind: str, name: object) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise JaxploreError(
            f"the name of a {kind} must be a letter and then up to 39 letters, digits, spaces, "
            f"- or _, not {name!r:.60}"
        )


def flattened(part: Any, path: str) -> dict[str, Any]:
    """An object's class and fields as plain values, by paths such as `explorer.space.latents`."""
    if not dataclasses.is_dataclass(part) or isinstance(part, type):
        is_plain = type(part) in (bool, int, str, type(None))
        return {path: part if is_plain else re.sub(r" at 0x\w+", "", repr(part))}
    values = {path: type(part).__name__}
    for field in dataclasses.fields(part):
        if not isinstance(value := getattr(part, field.name), Mesh) and field.name != "mesh":
            values |= flattened(value, f"{path}.{field.name}")
    return values


def _by_name(methods: Iterable[Method]) -> dict[str, Any]:
    """What was given for each name: `None` for one of ours."""
    if isinstance(methods, Mapping):
        methods = methods.items()
    given: dict[str, Any] = {}
    for method in [methods] if isinstance(methods, str) else methods:
        if not (isinstance(method, str) or (isinstance(method, tuple) and len(method) == 2)):
            raise JaxploreError(
                f'a method must be a name, or a pair such as ("mine", explorer), not {method!r:.60}'
            )
        name, own = (method, None) if isinstance(method, str) else method
        check_name("method", name)
        if name.casefold() in map(str.casefold, given):
            raise JaxploreError(f"method {name} is given twice")
        given[name] = own
    if not given:
        raise JaxploreError("methods must not be empty")
    return given


def _name_of(system: str | System) -> str:
    """An object gets the presets of the system that it is an instance of."""
    if isinstance(system, str):
        return system
    check_parts(system)
    kinds = (name for name, kind in SYSTEMS.items() if isinstance(system, kind.build))
    return next(kinds, f"{type(system).__module__}:{type(system).__name__}")


def _check_settings(
    settings: Mapping[str, Any], experiments: list[Experiment], system: str | System
) -> None:
    """Each must apply to something. The first experiment stands for the system alone."""
    plain, *ours = experiments
    of_system = settings_of(plain.parts[0]) if plain.system in SYSTEMS else {}
    known = {"budget": plain.declared["budget"], **of_system}
    for experiment in ours:
        known |= experiment.declared
    for name, value in settings.items():
        if name not in known:
            raise JaxploreError(
                f"{name} is not a setting of {plain.system} or of any named method; "
                f"the nearest is {nearest_name(name, known)}"
            )
        if name in of_system and not isinstance(system, str):
            raise JaxploreError(f"{name} must be given to the system itself, as that is an object")
        known[name].check(name, value)


def _changed(experiment: Experiment, settings: Mapping[str, Any]) -> Experiment:
    own = {name: value for name, value in settings.items() if name in experiment.declared}
    return dataclasses.replace(experiment, changes={**experiment.changes, **own})


def _own(name: str, given: Any, system: Any) -> Explorer:
    explorer = given(system) if callable(given) else given
    if not isinstance(explorer, Explorer):
        raise JaxploreError(
            f"method {name} must be an Explorer, or a function from the system to one, "
            f"not {explorer!r:.60}"
        )
    if explorer.system != system:
        raise JaxploreError(
            f"method {name} must explore {system!r:.200}, not {explorer.system!r:.200}: "
            "give a function from the system to the explorer"
        )
    return explorer


def _with_budget(name: str, explorer: Explorer, budget: int, mesh: Mesh | None) -> Explorer:
    if isinstance(explorer, BatchedExplorer):
        return dataclasses.replace(explorer, budget=budget, mesh=explorer.mesh or mesh)
    if explorer.steps != -(-budget // explorer.batch_size):
        raise JaxploreError(
            f"method {name} must have the budget of {budget} rollouts that the others have, "
            f"not {explorer.steps * explorer.batch_size}"
        )
    return explorer
