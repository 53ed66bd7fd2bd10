"""Creatures in the JSON of Chan's programs (github.com/Chakazul/Lenia)."""

import json
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError
from jaxplore.systems.lenia import cells as run_lengths
from jaxplore.systems.lenia.creatures import MOST_CHANNELS, Creature, Kernel, title_of
from jaxplore.systems.lenia.kernels import usual_wiring
from jaxplore.systems.lenia.rule import CORES, GROWTHS

MOST_BYTES = MOST_CELLS = 2**30


def read_creatures(path: str | os.PathLike) -> list[Creature]:
    """The creatures of a file, in order. Headings are left out."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise JaxploreError(f"there is no file {path}")
    if path.stat().st_size > MOST_BYTES:
        raise JaxploreError(f"a file of creatures may have at most 1 GiB, but {path} is larger")
    try:
        return parse(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise JaxploreError(f"{path} must be saved as UTF-8") from error
    except JaxploreError as error:
        raise JaxploreError(f"{path}: {error}") from error


def write_creatures(path: str | os.PathLike, creatures: Iterable[Creature]) -> None:
    """Write a new file, in the form of Chan's `animals.json`."""
    with Path(path).expanduser().open("x", encoding="utf-8") as file:
        file.writelines(as_text(map(as_json, creatures)))


def parse(text: str) -> list[Creature]:
    creatures: list[Creature] = []
    room = MOST_CELLS
    for entry in _entries(text):
        if isinstance(entry, str) or (
            isinstance(entry, dict) and not entry.keys() & {"params", "cells"}
        ):
            continue
        if not isinstance(entry, dict):
            raise JaxploreError(f"a creature must be an object in braces, not {entry!r:.40}")
        names = {key: str(entry.get(key) or "") for key in ("name", "code", "cname")}
        try:
            creatures.append(_creature(entry, names))
        except JaxploreError as error:
            title = title_of(names["code"], names["name"])
            raise JaxploreError(f"creature {len(creatures)} ({title}): {error}") from error
        if (room := room - creatures[-1].cells.size) < 0:
            raise JaxploreError(f"its creatures exceed {MOST_CELLS:,} cells in all")
    return creatures


def _entries(text: str) -> list[Any]:
    """A JSON array; or its items without the brackets, and perhaps with a last comma."""
    items = text.rstrip(", \t\r\n")
    try:
        return json.loads(items if items.lstrip().startswith("[") else f"[{items}]")
    except json.JSONDecodeError as error:
        raise JaxploreError(f"it is not JSON: {error.msg}, in line {error.lineno}") from error
    except (RecursionError, ValueError) as error:
        raise JaxploreError("it is nested too deeply, or has an endless number") from error


def _creature(entry: dict[str, Any], names: dict[str, str]) -> Creature:
    params = _needed(entry, "params")
    params = params if isinstance(params, list) else [params]
    if not params or not all(isinstance(each, dict) for each in params):
        raise JaxploreError("params must be an object, or a list of one for each kernel")
    cells = _cells(_needed(entry, "cells"), isinstance(entry["params"], list))
    kernels = (
        Kernel(
            _rings(_needed(each, "b")),
            _needed(each, "m"),
            _needed(each, "s"),
            each.get("h", 1.0),
            each.get("r", 1.0),
            _numbered(CORES, each, "kn"),
            *pair,
        )
        for each, pair in zip(params, _wiring(params, cells.shape[2]), strict=True)
    )
    radius, time_scale = _needed(params[0], "R"), _needed(params[0], "T")
    for name, value in ("R", radius), ("T", time_scale):
        if not isinstance(value, int | float):
            raise JaxploreError(f"{name} must be a number, not {value!r:.40}")
    growth = _numbered(GROWTHS, params[0], "gn")
    return Creature(cells, radius, time_scale, tuple(kernels), growth, **names)


def _needed(values: dict[str, Any], name: str) -> Any:
    if values.get(name) is None:
        raise JaxploreError(f"{name} is missing")
    return values[name]


def _numbered(forms: dict[str, Any], params: dict[str, Any], name: str) -> str:
    number = params.get(name, 1)
    if number not in range(1, len(forms) + 1):
        raise JaxploreError(f"{name} must be from 1 to {len(forms)}, not {number!r:.40}")
    return list(forms)[int(number) - 1]


def _rings(heights: Any) -> tuple[float, ...]:
    try:
        fractions = (str(part).partition("/") for part in _items(heights))
        return tuple(float(top) / float(bottom if bar else 1) for top, bar, bottom in fractions)
    except (ValueError, ZeroDivisionError) as error:
        raise JaxploreError(f'b must be fractions such as "1/2,1", not {heights!r:.40}') from error


def _items(heights: Any) -> list[Any]:
    return heights if isinstance(heights, list) else str(heights).split(",")


def _cells(written: Any, may_have_channels: bool) -> np.ndarray:
    """A list holds channels, or a saved file's fragments of them: then a `!` ends each channel."""
    parts = written if isinstance(written, list) else [written]
    texts = ["".join(map(str, part)) if isinstance(part, list) else part for part in parts]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise JaxploreError("cells must be a string, or a list of strings")
    if not may_have_channels or any("!" in text for text in texts):
        texts = "".join(texts).rstrip().removesuffix("!").split("!")
    if len(texts) > MOST_CHANNELS:
        raise JaxploreError(f"it has {len(texts)} channels, and at most {MOST_CHANNELS} may be")
    planes = list(map(run_lengths.decode, texts))
    cells = np.zeros((*np.max([plane.shape for plane in planes], axis=0), len(planes)), np.uint8)
    for channel, plane in enumerate(planes):
        cells[: len(plane), : plane.shape[1], channel] = plane
    return cells


def _wiring(params: list[dict[str, Any]], channels: int) -> list[Any]:
    pairs = [each.get("c") for each in params]
    if None in pairs:
        own, spare = divmod(len(params) - channels * (channels - 1), channels)
        if spare or own < 0:
            raise JaxploreError(
                f"c is missing, and {len(params)} kernels are not as many for each of {channels} "
                "channels, plus one for each pair"
            )
        usual = usual_wiring(channels, own, 1)
        pairs = [list(usual[row]) if pair is None else pair for row, pair in enumerate(pairs)]
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2:
            raise JaxploreError(f"c must be [source, target], not {pair!r:.40}")
    return pairs


def as_json(creature: Creature) -> dict[str, Any]:
    """With one plain kernel, in the form that all Chan's programs open; else in the later one."""

    def plain(value: Any) -> int | float:
        return int(value) if value == int(value) else float(value)

    params = [
        {
            "R": plain(creature.radius),
            "T": plain(creature.time_scale),
            "b": ",".join(map(_fraction, kernel.rings)),
            "m": plain(kernel.growth_centre),
            "s": plain(kernel.growth_width),
            "h": plain(kernel.weight),
            "r": plain(kernel.reach),
            "kn": list(CORES).index(kernel.core) + 1,
            "gn": list(GROWTHS).index(creature.growth) + 1,
            "c": [int(kernel.source), int(kernel.target)],
        }
        for kernel in creature.kernels
    ]
    cells = [run_lengths.encode(plane) for plane in creature.cells.transpose(2, 0, 1)]
    names = {"code": creature.code, "name": creature.name, "cname": creature.cname}
    if len(params) == len(cells) == params[0]["h"] == params[0]["r"] == 1:
        only = {name: value for name, value in params[0].items() if name not in ("h", "r", "c")}
        return names | {"params": only, "cells": cells[0]}
    return names | {"params": params, "cells": cells}


def as_text(entries: Iterable[dict[str, Any]]) -> Iterator[str]:
    """A JSON array with a line for each entry."""
    yield "["
    for number, entry in enumerate(entries):
        yield (",\n" if number else "\n") + json.dumps(entry, separators=(",", ":"))
    yield "\n]\n"


def _fraction(height: Any) -> str:
    """As Chan writes it, such as `1/12`, if that is exact; his programs read decimals too."""
    simple = Fraction(float(height)).limit_denominator(100)
    return str(simple) if float(simple) == height else repr(float(height))


def choose(
    creatures: list[Creature], indices: list[int] | None, name: str | None
) -> dict[int, Creature]:
    """By index, those asked for; or all. A whole name or code comes before a part of a name."""
    if not creatures:
        raise JaxploreError("the file holds no creature")
    for index in indices or ():
        if not 0 <= index < len(creatures):
            raise JaxploreError(f"index must be from 0 to {len(creatures) - 1}, not {index}")
    chosen = {index: creatures[index] for index in indices or range(len(creatures))}
    if name is None:
        return chosen
    wanted = " ".join(name.casefold().split())
    for matches in (
        lambda one: name.strip() == one.code,
        lambda one: wanted in (" ".join(one.name.casefold().split()), one.cname),
        lambda one: wanted in f"{one.title} {one.cname}".casefold(),
    ):
        if found := {index: creature for index, creature in chosen.items() if matches(creature)}:
            return found
    raise JaxploreError(f"no creature has the name or the code {name!r}")
