import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import jaxplore as jx
from jaxplore.analysis import Placement, rsa, similarity


def by_scipy(first, second):
    return spearmanr(pdist(first, "correlation"), pdist(second, "correlation")).statistic


def at_angles(*degrees):
    """Codes of length 3, between which Pearson's r is the cosine of the angle."""
    return np.cos(np.radians(degrees)[:, None] + np.radians([0, 120, 240]))


def test_a_worked_case_gives_what_ranks_by_hand_and_scipy_give():
    first = at_angles(0, 10, 30, 70)  # pairs 10, 30, 70, 20, 60, 40: ranks 1 3 6 2 5 4
    second = at_angles(0, 40, 50, 130)  # pairs 40, 50, 130, 10, 90, 80: ranks 2 3 6 1 5 4
    assert rsa(first, second) == pytest.approx(1 - 6 * 2 / (6 * 35))
    assert rsa(first, second) == pytest.approx(by_scipy(first, second))


def test_it_matches_scipy_on_spaces_of_two_lengths(random):
    first = random.normal(size=(60, 16))
    second = first[:, :10] + random.normal(size=(60, 10))
    assert rsa(first, second) == pytest.approx(by_scipy(first, second), abs=1e-9)
    assert 0.1 < rsa(first, second) < 0.9


def test_equal_distances_share_their_rank():
    first, second = at_angles(0, 0, 40), at_angles(0, 10, 40)  # ranks 1 2.5 2.5, and 1 3 2
    assert rsa(first, second) == pytest.approx(0.75**0.5)


def test_where_it_is_undefined_it_is_nan(random):
    codes = random.normal(size=(5, 4))
    assert np.isnan(
        [rsa(codes[:2], codes[:2]), rsa(codes, 0 * codes), rsa(codes, codes[:, :1])]
    ).all()
    with pytest.raises(jx.JaxploreError, match="the same patterns, not 5 and 4"):
        rsa(codes, codes[:4])


def test_each_pair_of_spaces_uses_the_patterns_that_reach_both(random):
    codes, left = random.normal(size=(3, 20, 4)), np.arange(20) < 8
    reached = {"0": left | ~left, "00": left, "01": ~left}
    spaces = {
        name: Placement(reached[name], each, each[:, 0])
        for name, each in zip(reached, codes, strict=True)
    }
    names, rho, shared = similarity(spaces)
    assert (names, shared.tolist()) == (["0", "00", "01"], [[20, 8, 12], [8, 8, 0], [12, 0, 12]])
    a, b = by_scipy(*codes[:2, left]), by_scipy(*codes[::2, ~left])
    np.testing.assert_allclose(rho, [[1, a, b], [a, 1, np.nan], [b, np.nan, 1]])
