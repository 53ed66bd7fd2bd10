import numpy as np
import pytest

import jaxplore as jx
from jaxplore.analysis import Placement, coverage, diversity, diversity_curves

BOUNDS = ((0, 600), (0, 100))  # cells of 12 by 2


def test_coverage_counts_each_cell_once():
    assert coverage(np.array([[1, 1], [11, 1.9], [13, 1], [1, 3], [600, 100]]), BOUNDS) == 4 / 2500
    assert coverage(np.zeros((0, 2)), BOUNDS) == 0


def test_a_position_outside_counts_in_the_nearest_cell():
    assert coverage(np.array([[1, 1], [-5, -5], [700, 50.0]]), BOUNDS) == 2 / 2500


REFERENCE = np.array([[0, 10], [1, 11], [4, 30]])  # centres 2 and 20, medians 1 and 11
CODES = np.array(
    [
        [-1, 10],  # below, lower half
        [-9, 12],  # the same bin; by medians: below, upper
        [0, 20],  # lower, lower; by medians: lower, upper
        [1.5, 10],  # the same bin; by medians: upper, lower
        [4, 30],  # upper, upper: the ends belong to the range
        [3, 21],  # the same bin
        [4.1, 30.1],  # above, above
    ]
)


def test_diversity_counts_the_bins_that_a_count_by_hand_does():
    assert [diversity(CODES[:count], REFERENCE) for count in range(8)] == [0, 1, 1, 2, 2, 3, 3, 4]
    assert diversity(CODES, REFERENCE, at_median=True) == 6


def test_there_are_four_bins_on_each_axis(random):
    assert diversity(random.uniform(-1, 2, (5000, 3)), np.array([3 * [0], 3 * [1]])) == 4**3


def test_only_patterns_that_reach_a_space_count_in_it_or_fix_its_range():
    def placed(reached, codes):
        return Placement(np.array(reached, bool), codes, np.zeros(len(codes)))

    wider = np.vstack([REFERENCE, [-100, 100]])
    reference = {"00": placed([1, 1, 1, 0], wider), "01": placed([0, 0, 0, 1], wider)}
    found = {"00": placed([0, 1, 1, 1, 0, 0, 1], CODES), "01": placed([1, 0, 0, 0, 1, 1, 0], CODES)}
    curves = diversity_curves(found, reference)
    assert {name: curve.tolist() for name, curve in curves.items()} == {"00": [0, 1, 2, 2, 2, 2, 3]}


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("codes", "reference", "words"),
    [
        (CODES, REFERENCE[:, :1], "codes of length 2, not of shape"),
        (CODES, REFERENCE[:0], "one or more"),
        (CODES[0], REFERENCE, "codes must have the shape"),
        (CODES * np.nan, REFERENCE, "codes must be finite"),
    ],
)
def test_codes_that_cannot_be_binned_are_refused(codes, reference, words):
    with pytest.raises(jx.JaxploreError, match=words):
        diversity(codes, reference)
