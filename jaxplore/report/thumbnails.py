"""Observations as small pictures for the page."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from jaxplore.core.control import spread
from jaxplore.core.images import picture, webp
from jaxplore.core.outcome import Spec
from jaxplore.report import figures
from jaxplore.report.snapshot import Snapshot
from jaxplore.runs.storage.saves import Saves

SIDES = 256, 192, 128, 96, 64, 48, 32
_TRIED, _AT_ONCE = 80, 200


def of_rows(snapshot: Snapshot, rows: np.ndarray, side: int) -> Iterator[tuple[int, bytes]]:
    """The id and a WebP file of each discovery, no larger than `side`."""
    with ThreadPoolExecutor() as threads:
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            made = threads.map(lambda image: webp([picture(image, side)]), snapshot.images(some))
            yield from zip(snapshot.ids[some].tolist(), made, strict=True)


def of_replaced(
    saves: Saves, ids: list[int], side: int, spec: Spec | None
) -> Iterator[tuple[int, bytes]]:
    """The id and a WebP file of each replaced elite, which is now only in the saves."""
    if not ids:
        return
    for id, block, row in saves.find(ids):
        yield id, webp([picture(figures.as_images(block["observation"][row, None], spec)[0], side)])


def fitting_side(snapshot: Snapshot, rows: np.ndarray, most_bytes: int) -> int:
    """The largest side at which the pictures of these rows fit in `most_bytes`."""
    tried = rows[spread(np.ones(len(rows), bool), _TRIED)]
    for side in SIDES:
        size = sum(len(file) for _, file in of_rows(snapshot, tried, side))
        if size * len(rows) <= most_bytes * len(tried):
            break
    return side
