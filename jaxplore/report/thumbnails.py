"""Observations as small pictures for the page."""

import base64
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image

from jaxplore.report import figures
from jaxplore.report.snapshot import Snapshot, spread
from jaxplore.runs.storage.saves import Saves

SIDES = 256, 192, 128, 96, 64, 48, 32
_TRIED, _AT_ONCE = 80, 200


def of_rows(snapshot: Snapshot, rows: np.ndarray, side: int) -> Iterator[tuple[int, bytes]]:
    """The id and a WebP file of each discovery, no larger than `side`."""
    with ThreadPoolExecutor() as threads:
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            made = threads.map(lambda image: _webp([picture(image, side)]), snapshot.images(some))
            yield from zip(snapshot.ids[some].tolist(), made, strict=True)


def of_replaced(saves: Saves, ids: list[int], side: int) -> Iterator[tuple[int, bytes]]:
    """`of_rows` for elites that are now only in the saves."""
    for id, block, row in saves.find(ids) if ids else ():
        yield id, _webp([picture(figures.as_images(block["observation"][row, None])[0], side)])


def fitting_side(snapshot: Snapshot, rows: np.ndarray, most_bytes: int) -> int:
    """The largest side at which these pictures fit in so many bytes."""
    tried = rows[spread(np.ones(len(rows), bool), _TRIED)]
    for side in SIDES:
        size = sum(len(file) for _, file in of_rows(snapshot, tried, side))
        if size * len(rows) <= most_bytes * len(tried):
            break
    return side


def picture(image: np.ndarray, side: int) -> Image.Image:
    made = Image.fromarray(figures.coloured(image[None])[0])
    made.thumbnail((side, side), Image.Resampling.BOX)
    return made


def reconstruction(image: np.ndarray) -> str:
    return as_address(_webp([picture(image, 128)], quality=85))


def lossless(image: np.ndarray) -> str:
    return as_address(_webp([Image.fromarray(image)], lossless=True))


def animation(images: np.ndarray, durations: list[int]) -> str:
    frames = [picture(image, 192) for image in images]
    return as_address(_webp(frames, save_all=True, duration=durations, loop=0))


def strip(images: np.ndarray, side: int) -> str:
    """Square images side by side."""
    made = Image.fromarray(np.hstack(list(figures.coloured(images))))
    made = made.resize((side * len(images), side), Image.Resampling.BOX)
    return as_address(_webp([made], quality=60))


def as_address(file: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(file).decode()


def _webp(frames: list[Image.Image], **options: Any) -> bytes:
    quality = 90 if max(frames[0].size) <= 64 else 65  # a small one is shown enlarged
    file = io.BytesIO()
    options = {"quality": quality, "method": 2} | options
    frames[0].save(file, "WEBP", append_images=frames[1:], **options)
    return file.getvalue()
