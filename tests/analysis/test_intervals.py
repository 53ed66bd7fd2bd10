import numpy as np
import pytest
from scipy.stats import bootstrap

from jaxplore.analysis.intervals import estimate


def test_the_interval_is_scipys_percentile_one(random):
    values = random.exponential(size=20)
    theirs = bootstrap([values], np.mean, method="percentile", random_state=random)
    assert estimate(values) == pytest.approx((values.mean(), *theirs.confidence_interval), rel=0.03)


def test_three_seeds_give_their_range_and_one_gives_none():
    assert estimate(np.array([1, 2, 6])) == (3, 1, 6)  # one draw in 27 is all of one value
    np.testing.assert_array_equal(estimate(np.array([4])), [4, np.nan, np.nan])
