"""The methods of a comparison, and the checks that make it fair."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from jax.sharding import Mesh

from jaxplore.comparisons.identity import flattened
from jaxplore.core import ranges
from jaxplore.core.classes import classes_of
from jaxplore.core.offers import Rebudgetable, offers
from jaxplore.core.protocols import Explorer, System
from jaxplore.core.rollout import check_parts, example_of, has_rollout
from jaxplore.core.settings import JaxploreError, nearest_name, settings_of
from jaxplore.runs.experiments.catalogue import SYSTEMS, name_of
from jaxplore.runs.experiments.experiment import Experiment

Method = str | tuple[str, Any] | tuple[str, str, Mapping[str, Any]]

# It is to be a folder, and stay plain text in Markdown, in a legend and in a spreadsheet.
_NAME = re.compile(r"[^\W\d_]([\w -]{0,38}\w)?")


@dataclasses.dataclass(frozen=True)
class ComparedMethod:
    """One method, ready to run."""

    name: str
    experiment: Experiment | None
    """Of one of our methods."""
    built: Any = None
    """The explorer, if it or its system came as an object. If not, it runs as under `run`."""

    def explorer(self, mesh: Mesh | None) -> Any:
        return self.experiment.explorer(mesh) if self.experiment and not self.built else self.built

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """What a kept result must have been made with."""
        if self.experiment and not self.built:
            return self.experiment.describe()
        sizes = {"batch_size": self.built.batch_size, "steps": self.built.steps}
        return flattened(self.built, "explorer") | flattened(self.built.system, "system") | sizes


def prepare(
    system: str | System,
    methods: Iterable[Method],
    preset: str,
    settings: Mapping[str, Any],
    mesh: Mesh | None,
) -> tuple[Any, list[ComparedMethod], int]:
    """The system that fixes the measures, the methods, and how many rollouts each is to make."""
    given, plain = _by_name(methods), Experiment(_name_of(system), "random", preset)
    of_system = settings_of(plain.parts[0]) if plain.system in SYSTEMS else {}
    if not (is_named := isinstance(system, str)):
        if not has_rollout(system):
            raise JaxploreError(
                "compare needs a system with a rollout in JAX: use run for each method"
            )
        variants = (words[1] for words in given.values() if len(words) > 1)
        for name in of_system.keys() & set(settings).union(*variants):
            raise JaxploreError(f"{name} must be given to the system itself, as that is an object")
    ours = {
        name: _recipe(plain, settings, *words)
        for name, words in given.items()
        if isinstance(words[0], str)
    }
    if is_named:
        system = _recipe(plain, settings, "random").build_system()
    own = {name: _own(name, given[name][0], system, settings) for name in given if name not in ours}

    known = {"budget": plain.declared["budget"], **of_system}
    for declared in *(each.declared for each in ours.values()), *map(_declared, own.values()):
        known |= declared
    for name, value in settings.items():
        if name not in known:
            raise JaxploreError(
                f"{name} is not a setting of {plain.system} or of any of these methods; "
                f"the nearest is {nearest_name(name, known)}"
            )
        known[name].check(name, ranges.as_text(value) if name == "ranges" else value)

    budgets = [recipe.describe()["budget"] for recipe in ours.values()]
    budgets = budgets or [explorer.steps * explorer.batch_size for explorer in own.values()]
    budget = settings.get("budget", min(budgets))

    def compared(name: str) -> ComparedMethod:
        if name in own:
            return ComparedMethod(name, None, _with_budget(name, own[name], budget, mesh))
        recipe = dataclasses.replace(ours[name], changes={**ours[name].changes, "budget": budget})
        other = given[name][1].get("system") if given[name][1:] else None
        if other is not None:
            check_parts(other)
        is_built = other is not None or not is_named
        method = ComparedMethod(
            name, recipe, recipe.explorer(mesh, other or system) if is_built else None
        )
        if len(given[name]) > 1 and _form(other or method.explorer(mesh).system) != _form(system):
            raise JaxploreError(
                f"the system of {name} must have the observations and the measures that the others "
                "have, to be measured beside them"
            )
        return method

    prepared = [compared(name) for name in given]
    sizes = {each.settings["batch_size"] for each in prepared}
    if len(rollouts := {budget + -budget % size for size in sizes}) > 1:
        raise JaxploreError(
            f"budget must be a multiple of {math.lcm(*sizes)}, not {budget}, for methods with "
            f"batches of {' and '.join(map(str, sorted(sizes)))} to make as many rollouts"
        )
    return system, prepared, rollouts.pop()


def _form(system: Any) -> Any:
    return system.spec.shape, example_of(system)[1].measures.keys(), classes_of(system)


def differences(methods: list[ComparedMethod]) -> Iterator[str]:
    """Where a user's explorer, which no preset changes, differs from the method it extends."""
    for own in (each for each in methods if not each.experiment):
        has = {path.rpartition(".")[2]: value for path, value in own.settings.items()}
        for other in methods:
            if other.experiment and isinstance(own.built, other.experiment.recipe.parts[0]):
                theirs = other.experiment.describe()
                names = [n for n in other.experiment.declared if has.get(n, theirs[n]) != theirs[n]]
                if words := "; ".join(f"`{n}` {has[n]}, not {theirs[n]}" for n in names):
                    yield f"Unlike `{other.name}`, `{own.name}` has {words}."
                break


def check_name(kind: str, name: object) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise JaxploreError(
            f"the name of a {kind} must be a letter and then up to 39 letters, digits, spaces, "
            f"- or _, not {name!r:.60}"
        )


def _by_name(methods: Iterable[Method]) -> dict[str, tuple]:
    given: dict[str, tuple] = {}
    for method in [methods] if isinstance(methods, str) else methods:
        match (method, method) if isinstance(method, str) else method:
            case (name, _) | (name, str(), {}) as words:
                check_name("method", name)
            case _:
                raise JaxploreError(
                    'a method must be a name, or like ("mine", explorer) or '
                    f'("small", "taxons", {{"latents": 2}}), not {method!r:.60}'
                )
        if name.casefold() in map(str.casefold, given):
            raise JaxploreError(f"method {name} is given twice")
        given[name] = tuple(words[1:])
    if not given:
        raise JaxploreError("methods must not be empty")
    return given


def _name_of(system: str | System) -> str:
    """An object gets the presets of the system that it is an instance of."""
    if isinstance(system, str):
        return system
    check_parts(system)
    return name_of(system) or f"{type(system).__module__}:{type(system).__name__}"


def _recipe(
    plain: Experiment,
    shared: Mapping[str, Any],
    method: str,
    own: Mapping[str, Any] = {},
) -> Experiment:
    if "budget" in own:
        raise JaxploreError("budget must be the same for all methods, so give it to compare")
    own = {name: value for name, value in own.items() if name != "system"}
    recipe = dataclasses.replace(plain, method=method)
    changes = {name: value for name, value in shared.items() if name in recipe.declared}
    return dataclasses.replace(recipe, changes={**changes, **own})


def _declared(explorer: Explorer) -> dict[str, Any]:
    return settings_of(explorer) if dataclasses.is_dataclass(explorer) else {}


def _own(name: str, given: Any, system: Any, settings: Mapping[str, Any]) -> Explorer:
    try:
        explorer = given(system) if callable(given) else given
    except TypeError as error:
        raise JaxploreError(f"method {name} cannot be made from the system: {error}") from error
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
    changes = {key: settings[key] for key in _declared(explorer).keys() & settings.keys()}
    return dataclasses.replace(cast(Any, explorer), **changes) if changes else explorer


def _with_budget(name: str, explorer: Explorer, budget: int, mesh: Mesh | None) -> Explorer:
    if offers(explorer, Rebudgetable):
        return explorer.with_budget(budget, getattr(explorer, "mesh", None) or mesh)
    if explorer.steps != -(-budget // explorer.batch_size):
        raise JaxploreError(
            f"method {name} must have the budget of {budget} rollouts that the others have, "
            f"not {explorer.steps * explorer.batch_size}"
        )
    return explorer
