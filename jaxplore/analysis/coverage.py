"""Coverage, the measure of the TAXONS paper."""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float


def coverage(positions: Float[ArrayLike, "discoveries 2"], bounds: Any, bins: int = 50) -> float:
    """The share of a grid's cells that hold a position; one outside counts in the nearest cell.

    `bounds` are `((x_low, x_high), (y_low, y_high))`.
    """
    x, y = np.clip(np.asarray(positions, np.float64), *np.transpose(bounds)).T
    counts, _, _ = np.histogram2d(x, y, bins, bounds)
    return float(np.mean(counts > 0))
