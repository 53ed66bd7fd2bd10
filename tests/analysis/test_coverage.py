import numpy as np

from jaxplore.analysis.coverage import coverage


def test_coverage_counts_each_cell_once_and_nothing_outside():
    positions = np.array([[1, 1], [11, 11], [13, 1], [1, 13], [600, 600], [-1, 5], [5, 601.0]])
    assert coverage(positions, (0, 600)) == 4 / 2500
    assert coverage(np.zeros((0, 2)), (0, 600)) == 0
