"""The field guide's part of a report: each creature's entry, clip and track, as JSON."""

import functools
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, PyTree

from jaxplore.core import images
from jaxplore.core.archive import Archive
from jaxplore.core.control import in_blocks, spread, take
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import Json
from jaxplore.systems.lenia.hunt.entries import Clip, Specimen

Filming = Callable[[PyTree, int, int], Clip]
"""A function from a creature's parameters, a number of pictures and their side, to its clip."""

MOST_SHOWN = 1500
_PICTURES, _SIDES, _AT_ONCE = 24, (112, 96, 80, 64, 48, 32), 40
_SAMPLE = 12  # clips that are compressed at each side, to choose the side
_MOST_BYTES = 16e6  # for the guide; the rest of a page takes 2 MB at most
_SMALLEST_CLIP, _TRACK_AND_TRAITS = 5000, 1500  # bytes


class Catalogue(NamedTuple):
    """Someone else's creatures, to compare with."""

    name: str
    size: int
    confirmed: Sequence[Specimen]


def of(
    every: dict[int, Specimen],
    clip: Filming,
    archive: Archive,
    hardware: Hardware,
    other: Catalogue | None,
) -> Json:
    """The guide to the specimens of some rows of an archive.

    The creatures come in an order in which the first few are as unlike as can be.
    """
    rows = np.array(list(every), np.int32)[_most_unlike_first(list(every.values()))]
    texts = (json.dumps([every[row].entry, every[row].rule]) for row in rows.tolist())
    sizes = np.array([len(text) + _TRACK_AND_TRAITS for text in texts], int)
    rows = rows[: min(MOST_SHOWN, np.sum(np.cumsum(sizes + _SMALLEST_CLIP) < _MOST_BYTES))]
    found, room = [every[row] for row in rows.tolist()], _MOST_BYTES - sizes[: len(rows)].sum()
    ids, ledger = archive.ids(), jax.device_get(archive.ledger)
    lineages = [ledger.founder.tolist(), ledger.depth.tolist()] if ledger else []
    films = _filmed(clip, jax.device_get(archive.params), rows, hardware, float(room))
    creatures = [
        {"id": int(ids[row]), "lineage": [column[row] for column in lineages]}
        | {name: one._asdict()[name] for name in ("entry", "way", "kind", "traits", "rule")}
        | filmed
        for row, one, filmed in zip(rows, found, films, strict=True)
    ]
    guide = {"creatures": creatures, "count": len(every), "pictures": _PICTURES, "other": None}
    if other is not None:
        nearest = [_nearest(one, other.confirmed) for one in found]
        for creature, index in zip(creatures, nearest, strict=True):
            creature["nearest"] = index
        kinds = {one.kind for one in every.values()}
        guide["other"] = {
            "name": other.name,
            "size": other.size,
            "confirmed": len(other.confirmed),
            "matched": sum(one.kind in kinds for one in other.confirmed),
            "creatures": {i: _neighbour(other.confirmed[i]) for i in set(nearest) if i is not None},
        }
    return guide


def _most_unlike_first(found: Sequence[Specimen]) -> list[int]:
    """Order specimens with the most unlike first, and one of each kind before a second of any."""
    places, order = np.array([one.place for one in found]), []
    _, kinds = np.unique([one.kind for one in found], axis=0, return_inverse=True)
    gaps, is_seen = np.full(len(found), 1e3), np.zeros(len(found), bool)
    for _ in found:
        order.append(index := int(np.argmax(gaps - 1e4 * is_seen)))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[index], axis=1))
        gaps[index], is_seen = -np.inf, is_seen | (kinds == kinds[index])
    return order


def _filmed(
    clip: Filming, params: PyTree, rows: np.ndarray, hardware: Hardware, room: float
) -> list[Json]:
    """Film the rows as strips of pictures, at the largest side at which all fit in `room` bytes."""
    if not len(rows):
        return []
    block = jax.jit(functools.partial(hardware.map, lambda one: clip(one, _PICTURES, _SIDES[0])))

    # The first block holds an even sample, which sets the side. The pictures of each block are
    # compressed while the next is filmed, so few are in memory at once.
    sample = spread(rows >= 0, _SAMPLE)
    order = np.concatenate([sample, np.setdiff1d(np.arange(len(rows)), sample)])
    entries, side = {}, 0
    with ThreadPoolExecutor() as threads:
        for start in range(0, len(order), _AT_ONCE):
            places = order[start : start + _AT_ONCE]
            clips: Clip = in_blocks(lambda rows: block(take(params, rows)), _AT_ONCE, rows[places])
            side = side or _fitting_side(np.asarray(clips.frames[: len(sample)]), room / len(rows))
            for index, place in enumerate(places.tolist()):
                entries[place] = threads.submit(_as_entry, take(clips, index), side)
    return [entries[place].result() for place in range(len(rows))]


def _fitting_side(films: np.ndarray, room: float) -> int:
    """The largest side at which the strip of an average film fits in `room` bytes."""
    for side in _SIDES:
        if np.mean([len(images.strip(frames, side)) for frames in films]) <= 0.9 * room:
            return side
    return _SIDES[-1]


def _as_entry(clip: Clip, side: int) -> Json:
    return {
        "strip": images.strip(np.asarray(clip.frames), side),
        "field": _rounded(clip.field),
        "shift": _rounded(clip.shift),
        "track": _rounded(clip.track),
    }


def _rounded(values: ArrayLike) -> float | list:
    return np.round(np.asarray(values, np.float64), 2).tolist()


def _nearest(one: Specimen, others: Sequence[Specimen]) -> int | None:
    """The index of the nearest of `others`, preferring the specimen's own kind."""
    gaps = [(other.kind != one.kind, np.linalg.norm(other.place - one.place)) for other in others]
    return gaps.index(min(gaps)) if gaps else None


def _neighbour(other: Specimen) -> Json:
    names = {name: other.entry[name][:120] for name in ("code", "name")}
    picture = images.small_picture(other.cells)
    return names | {"kind": other.kind, "traits": other.traits, "picture": picture}
