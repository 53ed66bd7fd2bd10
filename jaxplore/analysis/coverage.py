"""Coverage, the measure of the TAXONS paper."""

import numpy as np
from jaxtyping import ArrayLike, Float


def coverage(
    positions: Float[ArrayLike, "discoveries 2"],
    bounds: tuple[int | float, int | float],
    bins: int = 50,
) -> float:
    """The share of a square grid's cells that hold a position. `bounds` apply to both axes."""
    x, y = np.asarray(positions).T
    counts, _, _ = np.histogram2d(x, y, bins, [bounds, bounds])
    return float(np.mean(counts > 0))
