"""The run-length code in which Chan's programs hold a channel's cells."""

import re
import string

import numpy as np
from jaxtyping import UInt8

from jaxplore.core.settings import JaxploreError

LARGEST_SIDE = 2048

_LETTERS = string.ascii_uppercase[:24]
_CODES = [".", *(prefix + letter for prefix in ("", *"pqrstuvwxy") for letter in _LETTERS)][:256]
_LEVELS = {code: level for level, code in enumerate(_CODES)} | {"b": 0, "o": 255}
_TOKEN = re.compile(r"([0-9]*+)([p-y][A-Z]|.|\Z)")

Levels = UInt8[np.ndarray, "height width"]


def decode(text: str) -> Levels:
    """Decode the cells as levels from 0 to 255. White space and what follows `!` are ignored."""
    text = "".join(text.partition("!")[0].split())
    for mark, dimensions in ("#", "four"), ("%", "three"):
        if mark in text:
            raise JaxploreError(f"its cells have {dimensions} dimensions; only two are supported")

    runs, row, column, width = [], 0, 0, 0
    for token in _TOKEN.finditer(text):
        digits, code = token.groups()
        count = int(digits.lstrip("0")[:9] or (0 if digits else 1))
        if code == "$":
            row, column = row + count, 0
        elif code in _LEVELS:
            if _LEVELS[code]:
                runs.append((row, column, count, _LEVELS[code]))
            column += count
            width = max(width, column)
        elif code or digits:
            fault = f"the unknown code {code!r}" if code else "a count with no code after it"
            raise JaxploreError(f"its cells have {fault}, in row {row + 1}")
        if max(row + (column > 0), column) > LARGEST_SIDE:
            raise JaxploreError(f"its cells exceed the largest side, {LARGEST_SIDE}")

    cells = np.zeros((max(row + (column > 0), 1), max(width, 1)), np.uint8)
    rows, columns, counts, levels = np.array(runs, np.int64).reshape(-1, 4).T
    starts = rows * cells.shape[1] + columns - (np.cumsum(counts) - counts)
    cells.flat[np.repeat(starts, counts) + np.arange(counts.sum())] = np.repeat(levels, counts)
    return cells


def encode(cells: Levels) -> str:
    """Encode the cells. Every row is written at its full width, so that the shape is kept."""
    marked = np.pad(cells.astype(np.int32), ((0, 0), (0, 1)), constant_values=256).ravel()[:-1]
    starts = np.flatnonzero(np.diff(marked, prepend=-1))
    counts = np.diff(starts, append=len(marked))
    numerals = np.array(["", "", *map(str, range(2, counts.max() + 1))], object)
    codes = np.array([*_CODES, "$"], object)
    return "".join(numerals[counts] + codes[marked[starts]]) + "!"
