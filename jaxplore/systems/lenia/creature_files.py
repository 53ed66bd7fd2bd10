"""Creatures in the JSON of Chan's programs (github.com/Chakazul/Lenia)."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from jaxplore.core.settings import JaxploreError, Json, warn
from jaxplore.systems.lenia import cells as run_lengths
from jaxplore.systems.lenia import dialects
from jaxplore.systems.lenia.creatures import Creature, Kernel, title_of
from jaxplore.systems.lenia.rule import GROWTHS

MOST_BYTES = MOST_CELLS = 2**30


def read_creatures(path: str | os.PathLike | Mapping[str, Any]) -> list[Creature]:
    """The creatures of a file, in order. Headings are left out.

    In place of a file it takes a dict of Chan's tutorial, Leniabreeder or ASAL, or a dict of those.
    """
    if isinstance(path, Mapping):
        return _creatures([path])
    path = Path(path).expanduser()
    if path.is_dir():
        raise JaxploreError(
            f"{path} is a folder, and no file of creatures; for those of a run, "
            "jaxplore export DIR --out FILE.json writes one"
        )
    if not path.is_file():
        raise JaxploreError(f"there is no file {path}")
    if path.suffix.lower() == ".rle":
        raise JaxploreError(
            f"{path} has only a part of its creature's rule: give {path.stem}.json, "
            "which Chan's programs save beside it"
        )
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
    entries = list(map(as_json, creatures))
    with Path(path).expanduser().open("x", encoding="utf-8") as file:
        file.writelines(as_text(entries))


def parse(text: str) -> list[Creature]:
    return _creatures(_entries(text))


def _creatures(entries: list[Any]) -> list[Creature]:
    creatures: list[Creature] = []
    room = MOST_CELLS
    for entry in _without_headings(entries):
        names = {key: str(entry.get(key) or "") for key in dialects.NAMES}
        title = f"{len(creatures)} ({title_of(names['code'], names['name'])})"
        try:
            creature = dialects.read(entry, names)
        except JaxploreError as error:
            raise JaxploreError(f"creature {title}: {error}") from error
        creatures.append(creature)
        if (room := room - creature.cells.size) < 0:
            raise JaxploreError(f"its creatures exceed {MOST_CELLS:,} cells in all")
    return creatures


def _without_headings(entries: list[Any]) -> Iterator[Json]:
    """The entries that are creatures. An object of creatures gives its keys as their codes."""
    for given in entries:
        if isinstance(given, str):
            continue
        if dialects.is_creature(entry := dialects.spelled(given, "a creature")):
            yield entry
            continue
        for key, value in given.items():
            inner = dialects.spelled(value, "a creature") if isinstance(value, Mapping) else {}
            if dialects.is_creature(inner):
                yield {"code": key} | inner
            elif isinstance(value, Mapping | list):
                warn(
                    f"an entry has {key!r:.40}, but no params and no cells, so it is taken for a "
                    "heading and has no index"
                )


def _entries(text: str) -> list[Any]:
    """Parse a JSON array, or its items without the brackets and perhaps with a last comma."""
    items = text.rstrip(", \t\r\n")
    try:
        return json.loads(items if items.lstrip().startswith("[") else f"[{items}]")
    except json.JSONDecodeError as error:
        raise JaxploreError(
            f"it is not JSON: {error.msg}, in line {error.lineno}; a dict in Python can be given "
            "to read_creatures, or saved by json.dump"
        ) from error
    except (RecursionError, ValueError) as error:
        raise JaxploreError("it is nested too deeply, or has an endless number") from error


def as_json(creature: Creature) -> Json:
    """A creature as JSON, in the form of the oldest of Chan's programs that has its rule."""
    creature.check_supported()
    cells = [run_lengths.encode(plane) for plane in creature.cells.transpose(2, 0, 1)]
    names = {"code": creature.code, "name": creature.name, "cname": creature.cname}
    cores = [kernel.core for kernel in creature.kernels]
    if not (creature.averaged and set(cores) <= set(dialects.CLASSIC_CORES)):
        return names | _for_leniaf(creature) | {"cells": cells}
    params = [
        _shared(creature)
        | _own(kernel)
        | {
            "kn": dialects.CLASSIC_CORES.index(kernel.core) + 1,
            "gn": list(GROWTHS).index(creature.growth) + 1,
            "c": [int(kernel.source), int(kernel.target)],
        }
        for kernel in creature.kernels
    ]
    if len(params) == len(cells) == params[0]["h"] == params[0]["r"] == 1:
        only = {name: value for name, value in params[0].items() if name not in ("h", "r", "c")}
        return names | {"params": only, "cells": cells[0]}
    return names | {"params": params, "cells": cells}


def _for_leniaf(creature: Creature) -> Json:
    """A rule in LeniaF's form.

    LeniaF never divides by `Σ h`, so an averaged rule is written with its shares as weights.
    """
    core, *others = {kernel.core for kernel in creature.kernels}
    if others or core not in dialects.LENIAF_CORES:
        raise JaxploreError(
            f"none of Chan's programs can hold {creature.title}: with a gaussian core, or unless "
            f"averaged, its kernels must share one of {', '.join(dialects.LENIAF_CORES)}"
        )

    def written(kernel: Kernel) -> Json:
        total = sum(other.weight for other in creature.kernels if other.target == kernel.target)
        weight = kernel.weight / total if creature.averaged and total else kernel.weight
        pair = {"c0": int(kernel.source), "c1": int(kernel.target)}
        return _own(kernel._replace(weight=weight)) | pair

    forms = dialects.LENIAF_CORES.index(core) + 1, list(GROWTHS).index(creature.growth) + 1
    model = _shared(creature) | {"P": 0, "kn": forms[0], "gn": forms[1]}
    return {"settings": {}, "model": model, "params": list(map(written, creature.kernels))}


def _shared(creature: Creature) -> Json:
    return {"R": _plain(creature.radius), "T": _plain(creature.time_scale)}


def _own(kernel: Kernel) -> Json:
    numbers = zip("mshr", map(_plain, kernel[1:5]), strict=True)
    return {"b": ",".join(map(_fraction, kernel.rings)), **dict(numbers)}


def _plain(value: Any) -> int | float:
    return int(value) if value == int(value) else float(value)


def as_text(entries: Iterable[Json]) -> Iterator[str]:
    """A JSON array with a line for each entry."""
    yield "["
    for number, entry in enumerate(entries):
        yield (",\n" if number else "\n") + json.dumps(entry, separators=(",", ":"))
    yield "\n]\n"


def _fraction(height: Any) -> str:
    """A ring's height as a fraction such as `1/12`, as Chan writes it, if that is exact.

    Otherwise it is a decimal, which his programs read too.
    """
    simple = Fraction(float(height)).limit_denominator(100)
    return str(simple) if float(simple) == height else repr(float(height))


def choose(
    creatures: list[Creature], indices: list[int] | None, name: str | None
) -> dict[int, Creature]:
    """The creatures that were asked for, or else all, by index.

    A whole name or code is matched before a part of a name.
    """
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
