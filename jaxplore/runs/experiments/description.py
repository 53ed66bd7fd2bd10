"""The one description of a run: plain data that says what its explorer was made of.

A run stores it, a resume and a comparison refuse what differs from it, and an explorer whose parts
are all jaxplore's own is built again from it. docs/run-folder.md gives the format.
"""

import dataclasses
import json
import math
import numbers
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any, TypeAlias, cast

import jax
import numpy as np
from jax.sharding import Mesh

from jaxplore.core.explorer import BaseExplorer, PlainExplorer
from jaxplore.core.plain_system import PlainSystem
from jaxplore.core.settings import JaxploreError, Json, settings_of
from jaxplore.runs.experiments import catalogue
from jaxplore.runs.experiments.catalogue import CLASSES, FUNCTIONS, Creatures
from jaxplore.runs.experiments.digests import Digests, innermost, library_name
from jaxplore.runs.experiments.methods import PARTS

Described: TypeAlias = Any
"""A number, a text, `None`, a list, or a dict with one of the keys below."""

# None of these can be the name of a field.
CLASS, CODE, FUNCTION, ENTRIES = "class", "own code", "library function", "dict entries"
DIGEST, CREATURES = "digest of", "creatures with digest"

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_NOT_DESCRIBED = "mesh", "starts", "space_from"  # a run's folder keeps the last two as arrays
_MOST_ENTRIES, _LONGEST_TEXT, _DEEPEST = 256, 2000, 8
_DEEPEST_OF_A_USERS = 2  # deep enough for the attributes of a user's system
_SETTING_NAMES = {name for part in PARTS for name in settings_of(part)}


def describe_run(explorer: BaseExplorer, seed: int, simulate: Callable | None = None) -> Json:
    """Describe everything that decides what a run finds, except the machine that it runs on."""
    return {
        "seed": seed,
        "explorer": describe(explorer),
        "simulate": describe(simulate, depth=1),
        "python": _PYTHON,
    }


def describe(value: object, depth: int = 0, owner: Digests | None = None) -> Described:
    """A value as plain data. Code, and data that would be long, become digests.

    `owner` makes the digests of the user's object that holds this value, if there is one.
    """
    if isinstance(value, PlainSystem | PlainExplorer):
        value = value.wrapped
    if isinstance(value, np.generic | np.ndarray | jax.Array) and _is_short(value):
        value = np.asarray(value).tolist()
    match value:
        case str() if len(value) > _LONGEST_TEXT:
            pass
        case None | bool() | str():
            return value
        case Mesh():
            return None
        case numbers.Integral():
            return int(value)
        case float():
            return value if math.isfinite(value) else str(value)
        case (catalogue.Creature(), *_):
            return describe_creatures(cast(Creatures, tuple(value)))
        case tuple() if (owner or Digests(value)).is_users(type(value).__module__):
            pass  # a named tuple, whose methods count too
        case list() | tuple() if len(value) <= _MOST_ENTRIES and depth < _DEEPEST:
            return [describe(entry, depth + 1, owner) for entry in value]
        case Mapping() if len(value) <= _MOST_ENTRIES and depth < _DEEPEST:
            if all(isinstance(name, str) for name in value):
                return {ENTRIES: {name: describe(value[name], depth + 1, owner) for name in value}}
    return _describe_object(value, depth, owner or Digests(value))


def describe_creatures(creatures: Creatures) -> Described:
    entries = json.dumps(catalogue.creatures_as_json(creatures))
    return {CREATURES: Digests(None).of(entries)} if creatures else []


def _is_short(array: np.generic | np.ndarray | jax.Array) -> bool:
    is_numeric = isinstance(array.dtype, np.dtype) and array.dtype.kind in "biuf"
    return is_numeric and array.size <= _MOST_ENTRIES


def _describe_object(value: object, depth: int, digests: Digests) -> Json:
    is_users = digests.is_users(type(value).__module__)
    fields = digests.fields_of(value)
    if fields is not None and depth <= (_DEEPEST_OF_A_USERS if is_users else _DEEPEST):
        skipped = _NOT_DESCRIBED if isinstance(value, BaseExplorer) else ()
        part = {CLASS: type(value).__name__} | {
            name: describe(field, depth + 1, digests if is_users else None)
            for name, field in fields.items()
            if name not in skipped
        }
        return part | {CODE: digests.by_name(type(value))} if is_users else part
    if not callable(value):
        return {DIGEST: digests.of(value)}
    inner = innermost(value)
    if isinstance(inner, FunctionType) and not inner.__closure__:
        is_a_library = not digests.is_users(inner.__globals__.get("__name__"))
        if is_a_library:
            return {FUNCTION: library_name(inner)}
    return {CODE: digests.by_name(value)}


# Comparing


def differences(then: Json, now: Json) -> list[str]:
    """Each way in which a run's description differs from a later one, such as `seed 0, not 1`.

    The budget may change. A field that only one of the two has is no difference, as a stored
    description need not know of every field.
    """
    found = list(_differences({**then, "python": None}, {**now, "python": None}, ()))
    if any("other code" in one for one in found) and then.get("python") != _PYTHON:
        found.insert(0, f"Python {then.get('python')}, whose bytecode cannot be compared with this")
    return found


def _differences(then: Described, now: Described, path: tuple[str, ...]) -> Iterator[str]:
    name = ".".join(path[1:] if path[1:] else path)  # without the leading `explorer`
    if then == now:
        return
    if not (isinstance(then, dict) and isinstance(now, dict)):
        yield f"{name} {_in_short(then)}, not {_in_short(now)}"
    elif CLASS in then and then[CLASS] != now.get(CLASS):
        yield f"{name} {then[CLASS]}, not {_in_short(now)}"
    elif ENTRIES in then and ENTRIES in now:
        for key in {**then[ENTRIES], **now[ENTRIES]}:
            yield from _differences(then[ENTRIES].get(key), now[ENTRIES].get(key), (*path, key))
    elif CLASS not in then and then.keys() & {CODE, FUNCTION, ENTRIES, DIGEST, CREATURES}:
        yield _of_code(name, then, now) if then.keys() & {CODE, FUNCTION} else f"another {name}"
    else:
        if CODE in then and then[CODE] != now.get(CODE):
            yield _of_code(name, then, now)
        # A part without a class lists jaxplore's settings, which say nothing of a user's class.
        is_comparable = CLASS in then or CODE not in now or path[-1] == "system"
        for key in then if is_comparable else then.keys() & {"system"}:
            if key in now and key != CODE and not _may_change((*path, key), now):
                yield from _differences(then[key], now[key], (*path, key))


def _may_change(path: tuple[str, ...], part: Json) -> bool:
    if part.get(CLASS) == "Pretrained":
        return path[-1] == "model"  # the weights are compared instead, so the model may move
    is_of_the_search = not {"system", "simulate"} & set(path)
    return is_of_the_search and (path[-1] == "budget" or path == ("explorer", "steps"))


def _of_code(name: str, then: Json, now: Json) -> str:
    """Describe a change of code, naming the changed values that both versions refer to."""
    old, new = then.get(CODE, {}), now.get(CODE, {})
    changed = [key for key in old if key and key in new and old[key] != new[key]]
    return f"other code in {name}" + (f" ({', '.join(changed[:5])})" if changed else "")


def _in_short(described: Described) -> str:
    if isinstance(described, dict):
        return str(described.get(CLASS) or described.get(FUNCTION) or "given")
    return f"{described!s:.100}"


def flat_settings(explorer: Json) -> Json:
    """The settings of a described explorer and of its parts, under the names of their flags."""

    def part_of(whole: Json, name: str) -> Json:
        return whole[name] if isinstance(whole.get(name), dict) else {}

    system, space = part_of(explorer, "system"), part_of(explorer, "space")
    parts = {} if CODE in system else system, explorer, space, part_of(space, "training")
    return {
        name: value
        for part in parts
        for name, value in part.items()
        if name in _SETTING_NAMES and isinstance(value, str | int | float)
    }


# Building again


def is_ours(described: Described) -> bool:
    """Whether something can be built from its description alone, as it holds no user's code."""
    if isinstance(described, list):
        return all(map(is_ours, described))
    if not isinstance(described, dict) or CREATURES in described:
        return True
    if FUNCTION in described:
        return described[FUNCTION] in FUNCTIONS
    is_known = described.get(CLASS) in CLASSES and CODE not in described
    return is_known and all(map(is_ours, described.values()))


def rebuilt(described: Described, creatures: Creatures, **given: object) -> Any:
    """Build an object from a description that `is_ours`. The `given` fields replace its own."""
    if isinstance(described, list):
        return tuple(rebuilt(entry, creatures) for entry in described)
    if not isinstance(described, dict):
        return described
    if CREATURES in described:
        return creatures
    if FUNCTION in described:
        return FUNCTIONS[described[FUNCTION]]
    kind = CLASSES[described[CLASS]]
    names = {field.name for field in dataclasses.fields(kind) if field.init} - given.keys()
    fields = {name: rebuilt(described[name], creatures) for name in names & described.keys()}
    try:
        return kind(**fields, **given)
    except TypeError as error:
        raise JaxploreError(f"the run's description gives no {kind.__name__}: {error}") from error
