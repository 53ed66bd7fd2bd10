"""One creature from the JSON of any of Chan's programs, or from a dict of his tutorial.

docs/creatures.md says how they differ.
"""

import dataclasses
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError, Json
from jaxplore.systems.lenia import cells as run_lengths
from jaxplore.systems.lenia.creatures import MOST_CHANNELS, Creature, Kernel
from jaxplore.systems.lenia.kernels import usual_wiring
from jaxplore.systems.lenia.rule import CORES, GROWTHS

Values = Json

NAMES = "code", "name", "cname"
CLASSIC_CORES = tuple(CORES)[:4]
LENIAF_CORES = *CLASSIC_CORES[:3], "gaussian"
"""The cores of LeniaF. Like `CLASSIC_CORES`, they are in the order of their program's `kn`."""

_SHARED = "R", "T", "P", "kn", "gn"
_OF_A_KERNEL = "b", "m", "s", "h", "r", "c", "c0", "c1", "rings"
_OF_AN_ENTRY = *NAMES, "params", "cells", "kernels", "model", "settings"
_KNOWN = *_OF_AN_ENTRY, *_SHARED, *_OF_A_KERNEL, "arita", "clip", "vmin"
_SPELLINGS = {key.casefold(): key for key in _KNOWN}
_NEARLY_ZERO = 1e-6
_NO_CLIP = None, "", "none", "off", "hard"


def spelled(values: Any, what: str) -> Values:
    """Respell an object's keys as Chan writes them. Only `R` and `r` differ by their case."""
    if not isinstance(values, Mapping):
        raise JaxploreError(f"{what} must be an object in braces, not {values!r:.40}")
    found: Values = {}
    for given, value in values.items():
        key: Any = (
            given if given in _KNOWN else _SPELLINGS.get(str(given).strip().casefold(), given)
        )
        if key in found:
            raise JaxploreError(f"{key} is given twice")
        found[key] = value
    return found


def is_creature(entry: Values) -> bool:
    return bool(entry.keys() & {"params", "cells", "kernels"})


def read(entry: Values, names: Json) -> Creature:
    """The creature, with a note of anything in its rule that jaxplore does not support."""
    if "params" in entry or not ("R" in entry or _is_numbers(entry.get("cells"))):
        creature, unsupported = _of_a_program(entry, names)
    else:
        creature, unsupported = _of_the_tutorial(entry, names)
    return dataclasses.replace(creature, unsupported=tuple(unsupported))


def _of_a_program(entry: Values, names: Json) -> tuple[Creature, list[str]]:
    kernels = _kernels(_needed(entry, "params"), "params")
    is_leniaf = entry.get("model") is not None
    model = spelled(entry["model"], "model") if is_leniaf else {}
    shared, cores = kernels[0] | model, LENIAF_CORES if is_leniaf else CLASSIC_CORES
    cells = _decoded(_needed(entry, "cells"), isinstance(entry["params"], list))
    forms = [_numbered(cores, each | model, "kn") for each in kernels]
    growth = _numbered(tuple(GROWTHS), shared, "gn")
    creature = _creature(cells, shared, kernels, forms, growth, names, averaged=not is_leniaf)
    settings = spelled(entry.get("settings") or {}, "settings")
    unused = [key for key in entry if key in (*_SHARED, *_OF_A_KERNEL, "kernels", "arita", "clip")]
    unused += _unknown([*kernels, model], (*_SHARED, *_OF_A_KERNEL, "vmin"))
    unused += _unknown([settings], ("arita", "clip"))
    return creature, [*_other_rules(settings, shared), *map(_as_key, unused)]


def _of_the_tutorial(entry: Values, names: Json) -> tuple[Creature, list[str]]:
    """Read a creature of Chan's tutorial.

    If its cells are a single matrix, the tutorial takes the mean of its kernels.
    """
    given = _needed(entry, "cells")
    try:
        cells = np.asarray(given, np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise JaxploreError(
            "without params, cells must be rows of numbers, all of one length"
        ) from error
    if cells.ndim not in (2, 3):
        raise JaxploreError(f"cells must be a matrix, or one for each channel, not {cells.shape}")
    own = {key: entry[key] for key in _OF_A_KERNEL if key in entry}
    kernels = _kernels(entry.get("kernels", own), "kernels")
    planes = cells if cells.ndim == 2 else cells.transpose(1, 2, 0)
    forms = len(kernels) * ["gaussian"]
    creature = _creature(np.atleast_3d(planes), entry, kernels, forms, "gaussian", names, False)
    if cells.ndim == 2:
        shares = [k._replace(weight=k.weight / len(kernels)) for k in creature.kernels]
        creature = dataclasses.replace(creature, kernels=shares)
    used = *NAMES, "cells", "R", "T", *(["kernels"] if "kernels" in entry else _OF_A_KERNEL)
    unused = _unknown([entry], used) + _unknown(kernels, _OF_A_KERNEL)
    return creature, list(map(_as_key, unused))


def _creature(
    cells: np.ndarray,
    shared: Values,
    kernels: list[Values],
    cores: list[str],
    growth: str,
    names: Json,
    averaged: bool,
) -> Creature:
    made = []
    for each, core, pair in zip(kernels, cores, _wiring(kernels, cells.shape[2]), strict=True):
        heights, reach = _rings(each)
        centre, width = _needed(each, "m"), _needed(each, "s")
        made.append(Kernel(heights, centre, width, each.get("h", 1.0), reach, core, *pair))
    radius, time_scale = _needed(shared, "R"), _needed(shared, "T")
    for name, value in ("R", radius), ("T", time_scale):
        if not isinstance(value, numbers.Real):
            raise JaxploreError(f"{name} must be a number, not {value!r:.40}")
    radius, time_scale = (np.asarray(value).item() for value in (radius, time_scale))
    return Creature(cells, radius, time_scale, tuple(made), growth, **names, averaged=averaged)


def _other_rules(settings: Values, shared: Values) -> Iterator[str]:
    if settings.get("arita"):
        yield "the asymptotic rule (arita)"
    if str(clip := settings.get("clip") or "").casefold() not in _NO_CLIP:
        yield f"the soft clip {clip!r:.20}"
    if shared.get("P"):
        yield "the rounding of cells to levels (P)"
    # LeniaF saves a `vmin` of nearly 0 with its usual clip, and a larger one with a soft clip.
    lowest = shared.get("vmin") or 0
    if not (isinstance(lowest, int | float) and abs(lowest) < _NEARLY_ZERO):
        yield f"a lowest value for its cells (vmin) of {lowest!r:.20}"


def _unknown(objects: list[Values], known: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(key for each in objects for key in each if key not in known))


def _as_key(key: str) -> str:
    return f"the key {key!r:.40}"


def _is_numbers(cells: Any) -> bool:
    """Whether cells are a nest of numbers, and not text."""
    while isinstance(cells, list | tuple) and cells:
        cells = cells[0]
    return isinstance(cells, numbers.Real) or hasattr(cells, "shape")


def _kernels(given: Any, name: str) -> list[Values]:
    listed = given if isinstance(given, list | tuple) else [given]
    if not listed or not all(isinstance(each, Mapping) for each in listed):
        raise JaxploreError(f"{name} must be an object, or a list of one for each kernel")
    return [spelled(each, name) for each in listed]


def _needed(values: Values, name: str) -> Any:
    if values.get(name) is None:
        raise JaxploreError(f"{name} is missing")
    return values[name]


def _numbered(forms: tuple[str, ...], values: Values, name: str) -> str:
    number = values.get(name, 1)
    if number not in range(1, len(forms) + 1):
        raise JaxploreError(f"{name} must be from 1 to {len(forms)}, not {number!r:.40}")
    return forms[int(number) - 1]


def _rings(kernel: Values) -> tuple[tuple[float, ...], Any]:
    """A kernel's heights `b` and reach `r`.

    LeniaF's free rings are read only if they have one width and lie side by side.
    """
    if "rings" not in kernel:
        return _heights(_needed(kernel, "b")), kernel.get("r", 1.0)
    try:
        rings = sorted([float(ring[key]) for key in "rwb"] for ring in kernel["rings"])
        centres, widths, heights = np.array(rings).T
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise JaxploreError("rings must be a list of objects with r, w and b") from error
    places = widths[0] * (2 * np.arange(len(rings)) + 1)
    if not (np.allclose(centres, places) and np.allclose(widths, widths[0])):
        raise JaxploreError(
            "it has LeniaF's free rings, and only rings of one width that lie side by side from "
            "the centre are supported: write them as b and r, or leave this creature out"
        )
    return tuple(heights.tolist()), float(2 * widths[0] * len(rings))


def _heights(written: Any) -> tuple[float, ...]:
    parts = written if isinstance(written, list | tuple | np.ndarray) else str(written).split(",")
    try:
        fractions = (str(part).partition("/") for part in parts)
        return tuple(float(top) / float(bottom if bar else 1) for top, bar, bottom in fractions)
    except (ValueError, ZeroDivisionError) as error:
        raise JaxploreError(f'b must be fractions such as "1/2,1", not {written!r:.40}') from error


def _decoded(written: Any, may_have_channels: bool) -> np.ndarray:
    """Decode the run-length text of the cells.

    A list holds channels, or a saved file's fragments of them, in which case a `!` ends each
    channel.
    """
    parts = written if isinstance(written, list) else [written]
    texts = ["".join(map(str, part)) if isinstance(part, list) else part for part in parts]
    if not texts or _is_numbers(written) or not all(isinstance(text, str) for text in texts):
        raise JaxploreError("beside params, cells must be a string, or a list of strings")
    if not may_have_channels or any("!" in text for text in texts):
        texts = "".join(texts).rstrip().removesuffix("!").split("!")
    if len(texts) > MOST_CHANNELS:
        raise JaxploreError(f"it has {len(texts)} channels, and at most {MOST_CHANNELS} may be")
    planes = list(map(run_lengths.decode, texts))
    cells = np.zeros((*np.max([plane.shape for plane in planes], axis=0), len(planes)), np.uint8)
    for channel, plane in enumerate(planes):
        cells[: len(plane), : plane.shape[1], channel] = plane
    return cells


def _wiring(kernels: list[Values], channels: int) -> list[Any]:
    def pair_of(kernel: Values) -> Any:
        if kernel.keys() & {"c0", "c1"}:
            return [_needed(kernel, "c0"), _needed(kernel, "c1")]
        return kernel.get("c")

    pairs = list(map(pair_of, kernels))
    if None in pairs:
        own, spare = divmod(len(kernels) - channels * (channels - 1), channels)
        if spare or own < 0:
            raise JaxploreError(
                f"c is missing, and {len(kernels)} kernels are not as many for each of {channels} "
                "channels, plus one for each pair"
            )
        usual = usual_wiring(channels, own, 1)
        pairs = [list(usual[row]) if pair is None else pair for row, pair in enumerate(pairs)]
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2:
            raise JaxploreError(f"c must be [source, target], not {pair!r:.40}")
    return [[int(c) if c in range(channels) else c for c in pair] for pair in pairs]
