"""A mean over seeds, with its confidence interval."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Real


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(values: Real[ArrayLike, " seeds"]) -> Estimate:
    """The mean and its 95% confidence interval by Student's t. A single value has no interval.

    A bootstrap would not do for so few seeds: for three it gives their range, which misses the
    true mean one time in four.
    """
    from scipy.stats import t  # imported here, as it would add a second to every start

    values = np.asarray(values, np.float64)
    if len(values) < 2 or not np.isfinite(values).all():
        return Estimate(float(values.mean()), math.nan, math.nan)
    mean, error = float(values.mean()), values.std(ddof=1) / math.sqrt(len(values))
    margin = float(t.ppf(0.975, len(values) - 1) * error)
    return Estimate(mean, mean - margin, mean + margin)
