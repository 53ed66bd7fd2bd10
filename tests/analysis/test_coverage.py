import numpy as np

from jaxplore.analysis.coverage import coverage

BOUNDS = ((0, 600), (0, 100))  # cells of 12 by 2


def test_coverage_counts_each_cell_once():
    assert coverage(np.array([[1, 1], [11, 1.9], [13, 1], [1, 3], [600, 100]]), BOUNDS) == 4 / 2500
    assert coverage(np.zeros((0, 2)), BOUNDS) == 0


def test_a_position_outside_counts_in_the_nearest_cell():
    assert coverage(np.array([[1, 1], [-5, -5], [700, 50.0]]), BOUNDS) == 2 / 2500
