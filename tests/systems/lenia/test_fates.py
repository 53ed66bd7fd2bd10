import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.systems.lenia import (
    ANIMAL,
    Creature,
    Kernel,
    Verdict,
    classify,
    fates,
    read_creatures,
    simulate,
    triage,
)
from tests.chan import chans


def life(*rows):
    """Conway's Life: a staircase of radius 2 weighs a cell ½ and each of its neighbours 1."""
    cells = np.array([[mark == "o" for mark in row] for row in rows], float)
    return Creature(cells, 2, 1, (Kernel((1.0,), 0.35, 0.07, core="staircase"),), "step")


def disc(radius, time_scale, centre, width):
    cells = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    return Creature(cells.astype(float), 6, time_scale, (Kernel((1.0,), centre, width),), "step")


@pytest.mark.parametrize(
    ("creature", "verdict"),
    [
        (life("oo", "oo"), Verdict("still")),
        (life("ooo"), Verdict("periodic", period=2)),
        (life(".o.", "..o", "ooo"), Verdict("moving", pytest.approx(2**0.5 / 4, abs=0.002))),
        (life("oo"), Verdict("dying")),
        (disc(9, 10, 0.73, 0.3), Verdict("still")),
        (disc(9, 10, 0.71, 0.3), Verdict("spreading")),  # until every cell is 1
        (disc(6, 10, 0.6, 0.41), Verdict("spreading")),
    ],
)
def test_patterns_whose_fates_are_known_get_them(creature, verdict):
    assert triage(creature, steps=400, size=64) == verdict


def test_a_blob_that_is_still_an_animal_but_grows_is_spreading():
    blob = disc(6, 400, 0.6, 0.41)
    last = simulate(blob, 400, 64)
    assert classify(last, last, blob.radius) == ANIMAL
    assert triage(blob, steps=400, size=64) == Verdict("spreading")


def test_a_blob_that_is_still_an_animal_but_shrinks_is_dying():
    blob = disc(14, 200, 0.9, 0.3)
    last = simulate(blob, 400, 64)
    assert classify(last, last, blob.radius) == ANIMAL
    assert triage(blob, steps=400, size=64) == Verdict("dying")


def verdict(mass, difference, y, x, compact=(1, 1)):
    rows = np.stack(np.broadcast_arrays(mass, difference, y % 256, x % 256, *compact), axis=1)
    return fates._judge(ANIMAL, rows, 13, 256)


def test_a_bar_round_the_world_moves_only_across_itself():
    bar = jnp.zeros((256, 256)).at[7, :240].set(1)
    compact = np.asarray(fates._compact(bar))
    np.testing.assert_allclose(compact, [1, np.sinc(240 / 256)], rtol=1e-3)
    time = np.arange(1001.0)
    swing, difference = 120 * (time > 500), 10 * time / 1000
    assert verdict(100, difference, 7, swing, compact).fate == "restless"
    assert verdict(100, difference, 0.2 * time, swing, compact) == ("moving", 0.2, 0)


def test_a_pulse_a_circle_and_noise_are_told_apart(random):
    time = np.arange(1001.0)
    turn = 2 * np.pi * time / 77
    assert verdict(100 + 9 * np.sin(turn), 200, 0.3 * time, -0.4 * time) == ("moving", 0.5, 77)
    circling = verdict(100, 200 * np.abs(np.sin(turn / 2)), 20 * np.sin(turn), 20 * np.cos(turn))
    assert circling == ("periodic", 0, 77)
    assert verdict(100, (time > 0) * random.uniform(30, 40, 1001), 5, 5).fate == "restless"


def test_orbium_is_an_animal_and_moves():
    orbium = read_creatures(chans("chan/animals.json"))[0]
    previous, final = (simulate(orbium, steps, 64) for steps in (198, 199))
    assert classify(previous, final, orbium.radius) == ANIMAL
    fate, speed, _ = triage(orbium, steps=400, size=64)
    assert fate == "moving"
    assert 0.3 < speed < 1
