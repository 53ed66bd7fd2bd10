import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.systems.lenia import shape_statistics, texture_statistics
from jaxplore.systems.lenia.statistics import central_moments, hu_invariants


def test_a_rectangle_across_the_edges_has_its_known_statistics():
    world = np.zeros((64, 64, 1), np.float32)
    world[:10, :20] = 0.5
    found = np.asarray(shape_statistics(np.roll(world, (-4, -15), (0, 1))))
    tall, wide = (10**2 - 1) / 12, (20**2 - 1) / 12  # the variance of n cells in a row
    np.testing.assert_allclose(
        found[:4], [100 / 4096, 200 / 4096, 0.5, np.sqrt(tall + wide) / 64], rtol=1e-5
    )
    hu = [(tall + wide) / 100, ((tall - wide) / 100) ** 2, 0, 0, 0, 0, 0]
    np.testing.assert_allclose(np.sinh(found[4:]) * 1e-6, hu, rtol=1e-4, atol=1e-8)


def test_hu_invariants_match_their_form_in_complex_moments(random):
    world = np.zeros((64, 64), np.float32)
    world[20:40, 10:25] = np.tril(random.random((20, 15)) ** 4)
    y, x = np.mgrid[:64, :64]
    z = y + 1j * x
    z -= np.average(z, weights=world)

    def c(p, q):
        return np.sum(world * z**p * z.conj() ** q) / world.sum() ** (1 + (p + q) / 2)

    skew = c(3, 0) * c(1, 2) ** 3
    powers = [abs(c(*order)) ** 2 for order in ((2, 0), (3, 0), (2, 1))]
    expected = [c(1, 1).real, *powers, skew.real, (c(2, 0) * c(1, 2) ** 2).real, skew.imag]
    np.testing.assert_allclose(
        hu_invariants(central_moments(jnp.array(world))), expected, rtol=2e-3
    )


def test_a_wave_has_its_power_in_its_own_ring():
    wave = 0.5 + 0.5 * np.cos(2 * np.pi * 11 * np.arange(80) / 80)  # rings are 2 frequencies wide
    found = np.asarray(texture_statistics(np.tile(wave, (80, 1))[..., None].astype("f4")))
    assert np.flatnonzero(found > 1e-8).tolist() == [0, 5, 20, 25]
    in_first_ring = 9
    assert found[0] == pytest.approx(0.25 / in_first_ring, rel=1e-4)
    assert found[20] == pytest.approx(np.std([0.25] + 8 * [0]), rel=1e-4)


@pytest.mark.parametrize("describe", [shape_statistics, texture_statistics])
def test_empty_full_and_barely_there_worlds_stay_finite(describe):
    worlds = np.zeros((3, 256, 256, 1), np.uint8)
    worlds[1] = 255
    worlds[2, [0, 5, 120], [0, 9, 125]] = 1
    assert jnp.isfinite(jax.vmap(describe)(worlds)).all()
