"""The methods of a comparison, and the checks that make it fair."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator, Mapping

from jax.sharding import Mesh

from jaxplore.core import ranges
from jaxplore.core.classes import classes_of
from jaxplore.core.explorer import BaseExplorer, Explorer, as_explorer
from jaxplore.core.plain_system import as_system
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, Json, Setting, nearest_name, settings_of
from jaxplore.core.system import System
from jaxplore.runs.experiments.catalogue import name_of
from jaxplore.runs.experiments.description import describe, flat_settings
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.storage.warm_start import replaced

Method = str | tuple[str, object] | tuple[str, str, Json]

# A name must be safe as a folder's name, and stay plain text in Markdown, a legend and a
# spreadsheet.
_NAME = re.compile(r"[^\W\d_]([\w -]{0,38}\w)?")


@dataclasses.dataclass(frozen=True)
class ComparedMethod:
    """One method, ready to run."""

    name: str
    explorer: BaseExplorer
    experiment: Experiment | None = None
    """The experiment that built the explorer, if the method is one of jaxplore's own."""
    is_named: bool = False
    """Whether its system came by name too, so that its runs are those of `jaxplore run`."""


def prepare(
    system: object, methods: Iterable[Method], preset: str, settings: Json, mesh: Mesh | None
) -> tuple[System, list[ComparedMethod], int]:
    """Build the methods of a comparison.

    Returns the system that decides the measures, the methods, and how many rollouts each is to
    make.
    """
    given, is_named = _by_name(methods), isinstance(system, str)
    if isinstance(system, str):
        plain = Experiment(system, "random", preset)
        common = _recipe(plain, settings, "random").build_system()
    else:
        common = as_system(system)
        plain = Experiment(name_of(common), "random", preset)
        variants = (words[1] for words in given.values() if len(words) > 1)
        plain.refuse_settings_of_the_system(set(settings).union(*variants))

    ours = {n: _recipe(plain, settings, *given[n]) for n in given if isinstance(given[n][0], str)}
    own = {name: _own(name, given[name][0], common, settings) for name in given if name not in ours}
    _check_settings(
        settings, plain, [*(e.declared for e in ours.values()), *map(_declared, own.values())]
    )
    budgets = [recipe.describe()["budget"] for recipe in ours.values()]
    budgets = budgets or [explorer.steps * explorer.batch_size for explorer in own.values()]
    budget = settings.get("budget", min(budgets))

    def compared(name: str) -> ComparedMethod:
        if name in own:
            return ComparedMethod(name, _with_budget(name, own[name], budget, mesh))
        recipe = ours[name].with_changes(budget=budget)
        other = given[name][1].get("system") if given[name][1:] else None
        is_by_name = is_named and other is None
        explorer = recipe.explorer(mesh, None if is_by_name else other or common)
        if len(given[name]) > 1 and _form(explorer.system) != _form(common):
            raise JaxploreError(
                f"the system of {name} must have the observations and the measures that the others "
                "have, to be measured beside them"
            )
        return ComparedMethod(name, explorer, recipe, is_by_name)

    prepared = [compared(name) for name in given]
    sizes = {each.explorer.batch_size for each in prepared}
    if len(rollouts := {budget + -budget % size for size in sizes}) > 1:
        raise JaxploreError(
            f"budget must be a multiple of {math.lcm(*sizes)}, not {budget}, for methods with "
            f"batches of {' and '.join(map(str, sorted(sizes)))} to make as many rollouts"
        )
    return common, prepared, rollouts.pop()


def _check_settings(settings: Json, plain: Experiment, declared: list[dict[str, Setting]]) -> None:
    """Refuse a setting that neither the system nor any method has, or whose value is wrong."""
    known = {} if plain.imports_code else settings_of(plain.system_class)
    known["budget"] = plain.declared["budget"]
    for of_a_method in declared:
        known |= of_a_method
    for name, value in settings.items():
        if name not in known:
            raise JaxploreError(
                f"{name} is not a setting of {plain.system.removeprefix('your:')} or of any of "
                f"these methods; the nearest is {nearest_name(name, known)}"
            )
        known[name].check(name, ranges.as_text(value) if name == "ranges" else value)


def _form(system: System) -> tuple:
    return system.spec.shape, example_of(system)[1].measures.keys(), classes_of(system)


def notes_on_settings(methods: list[ComparedMethod]) -> Iterator[str]:
    """Notes on the settings in which a user's explorer differs from the method that it extends.

    Such differences are likely, as no preset applies to a user's explorer.
    """
    for own in (each for each in methods if not each.experiment):
        has = flat_settings(describe(own.explorer))
        for other in methods:
            if other.experiment and isinstance(own.explorer, type(other.explorer)):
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


def _recipe(
    plain: Experiment,
    shared: Json,
    method: str,
    own: Mapping[str, object] = {},
) -> Experiment:
    if "budget" in own:
        raise JaxploreError("budget must be the same for all methods, so give it to compare")
    own = {name: value for name, value in own.items() if name != "system"}
    recipe = dataclasses.replace(plain, method=method)
    changes = {name: value for name, value in shared.items() if name in recipe.declared}
    return dataclasses.replace(recipe, changes={**changes, **own})


def _declared(explorer: BaseExplorer) -> dict[str, Setting]:
    return settings_of(explorer) if dataclasses.is_dataclass(explorer) else {}


def _own(name: str, given: object, system: System, settings: Json) -> BaseExplorer:
    try:
        made = given(system) if callable(given) else given
    except TypeError as error:
        raise JaxploreError(f"method {name} cannot be made from the system: {error}") from error
    if not isinstance(made, Explorer):
        raise JaxploreError(
            f"method {name} must be an Explorer, or a function from the system to one, "
            f"not {made!r:.60}"
        )
    explorer = as_explorer(made)
    if explorer.system != system:
        raise JaxploreError(
            f"method {name} must explore {system!r:.200}, not {explorer.system!r:.200}: "
            "give a function from the system to the explorer"
        )
    shared = _declared(explorer).keys() & settings.keys()
    return replaced(explorer, **{key: settings[key] for key in shared})


def _with_budget(name: str, explorer: BaseExplorer, budget: int, mesh: Mesh | None) -> BaseExplorer:
    explorer = explorer.with_budget(budget).with_mesh(explorer.hardware.mesh or mesh)
    if explorer.steps != -(-budget // explorer.batch_size):
        raise JaxploreError(
            f"method {name} must have the budget of {budget} rollouts that the others have, "
            f"not {explorer.steps * explorer.batch_size}"
        )
    return explorer
