"""A mean over seeds, and how sure it is."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Real


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(values: Real[ArrayLike, " seeds"]) -> Estimate:
    """The mean with its 95% percentile bootstrap interval, of which one value has none."""
    from scipy.stats import bootstrap  # here, as it would add a second to every start

    values = np.asarray(values, np.float64)
    if len(values) < 2 or not np.isfinite(values).all():
        return Estimate(float(values.mean()), math.nan, math.nan)
    low, high = bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    return Estimate(float(values.mean()), float(low), float(high))
