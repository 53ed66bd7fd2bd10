import numpy as np
import pytest
from scipy.stats import ttest_1samp

from jaxplore.analysis.intervals import estimate


def test_the_interval_is_scipys_and_one_seed_gives_none(random):
    values = random.exponential(size=20)
    theirs = ttest_1samp(values, 0).confidence_interval()
    assert estimate(values) == pytest.approx((values.mean(), *theirs))
    np.testing.assert_array_equal(estimate(np.array([4])), [4, np.nan, np.nan])


def test_the_interval_of_three_seeds_holds_the_true_mean_19_times_in_20(random):
    estimates = map(estimate, random.normal(size=(2000, 3)))
    assert np.mean([low < 0 < high for _, low, high in estimates]) == pytest.approx(0.95, abs=0.015)
