from pathlib import Path

import jax
import numpy as np
import pytest

from jaxplore.systems.lenia import ANIMAL, DEAD, NON_ANIMAL, classify
from jaxplore.systems.lenia.classes import segments

LABELLED = Path(__file__).parents[4] / "shared" / "lenia" / "labelled-patterns.npz"
Y, X = np.mgrid[:64, :64]


def disc(y, x, radius, value=1.0):
    dy, dx = (Y - y + 32) % 64 - 32, (X - x + 32) % 64 - 32
    return np.float32(value) * (np.hypot(dy, dx) <= radius)


def band(mask):
    return mask.astype(np.float32)


PATTERNS = {
    "empty": (band(Y < 0), DEAD),
    "full": (band(Y >= 0), DEAD),
    "uniform": (band(Y >= 0) / 2, NON_ANIMAL),
    "too faint to be active": (disc(30, 30, 6, 0.05), NON_ANIMAL),
    "a disc": (disc(30, 30, 6), ANIMAL),
    "a disc over the corner": (disc(0, 63, 6), ANIMAL),
    "twins far apart": (disc(10, 10, 5) + disc(40, 40, 5), NON_ANIMAL),
    "twins within the radius": (disc(10, 10, 5) + disc(10, 25, 5), ANIMAL),
    "twins just beyond it": (disc(10, 10, 5) + disc(10, 28, 5), NON_ANIMAL),
    "a disc with 83%": (disc(10, 10, 5) + disc(40, 40, 5, 0.2), ANIMAL),
    "a disc with 77%": (disc(10, 10, 5) + disc(40, 40, 5, 0.3), NON_ANIMAL),
    "a disc beside a faint stripe": (disc(10, 10, 8) + band(Y == 40) / 5, ANIMAL),
    "a horizontal stripe": (band(Y < 4), NON_ANIMAL),
    "a vertical stripe": (band(X < 4), NON_ANIMAL),
    "a diagonal stripe": (band((Y - X) % 64 < 3), NON_ANIMAL),
    "a dotted stripe": (band((Y == 9) & (X % 4 == 0)), NON_ANIMAL),
    "a cut stripe": (band((Y < 4) & (X > 12)), ANIMAL),
    "a cut helix in every row and column": (
        band(((Y - 2 * X) % 64 < 4) & ((X > 9) | (Y > 31))),
        ANIMAL,
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_get_their_class(name):
    pattern, label = PATTERNS[name]
    assert jax.jit(classify)(pattern, pattern, 6) == label


def test_vmap_and_stored_observations_give_the_same_classes():
    frames = np.stack(
        [np.round(255 * pattern).astype(np.uint8) for pattern, _ in PATTERNS.values()]
    )
    labels = jax.jit(jax.vmap(classify, (0, 0, None)))(frames[..., None], frames[..., None], 6)
    assert labels.tolist() == [label for _, label in PATTERNS.values()]


def test_an_animal_must_be_one_in_both_frames_but_death_is_in_the_last():
    animal, stripe, empty = (PATTERNS[name][0] for name in ("a disc", "a vertical stripe", "empty"))
    pairs = (stripe, animal), (animal, stripe), (empty, animal), (animal, empty)
    assert [jax.jit(classify)(*pair, 6) for pair in pairs] == 3 * [NON_ANIMAL] + [DEAD]


def plain_segments(mask):
    """A flood fill that follows where each cell lies on the unrolled plane."""
    segment, winding = np.arange(mask.size).reshape(mask.shape), set()
    places = {}
    for first in map(tuple, np.argwhere(mask)):
        stack = [] if first in places else [first]
        while stack:
            y, x = place = stack.pop()
            cell = y % mask.shape[0], x % mask.shape[1]
            if mask[cell] and cell not in places:
                places[cell], segment[cell] = place, segment[first]
                stack += [(y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)]
            elif mask[cell] and places[cell] != place:
                winding.add(segment[first])
    return segment, winding


def test_segments_match_a_flood_fill_near_the_percolation_threshold(random):
    wound = []
    for mask in random.random((60, 19, 24)) < 0.58:
        segment, winds = jax.device_get(jax.jit(segments)(mask))
        expected, winding = plain_segments(mask)
        np.testing.assert_array_equal(segment, expected)
        assert set(segment[winds]) == winding
        wound.append(bool(winding))
    assert 10 < sum(wound) < 50


@pytest.mark.skipif(
    not LABELLED.exists(), reason="the patterns that the authors' program labelled are absent"
)
def test_agrees_with_the_authors_program():
    with np.load(LABELLED) as data:
        labels = jax.jit(jax.vmap(classify))(data["previous"], data["final"], data["R"])
        assert np.sum(labels == data["label"]) >= 59
