"""A mean over seeds, and how sure it is."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Real

_RESAMPLES = 10_000


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(values: Real[ArrayLike, " seeds"]) -> Estimate:
    """The mean with its 95% percentile bootstrap interval, of which one value has none."""
    values = np.asarray(values, np.float64)
    if len(values) < 2:
        return Estimate(float(values.mean()), math.nan, math.nan)
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    return Estimate(float(values.mean()), *np.percentile(means, [2.5, 97.5]).tolist())
