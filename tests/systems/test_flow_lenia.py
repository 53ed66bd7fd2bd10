import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import jaxplore as jx
from jaxplore.systems.flow_lenia import arrivals, shell
from jaxplore.systems.lenia.torus import distance_from_origin

KEY = jax.random.key(0)


@jax.jit
def moved(along_x):
    """A unit cell at (8, 8), after one shift."""
    shift = jnp.zeros((2, 1, 16, 16)).at[1].set(along_x)
    return sum(part for _, part in arrivals(jnp.zeros((1, 16, 16)).at[0, 8, 8].set(1), shift, True))


def test_a_unit_cell_spreads_by_the_known_shares():
    still, half, tenth = (np.asarray(moved(shift))[0] for shift in (0.0, 0.5, 0.1))
    np.testing.assert_allclose(still[7:9, 7:9], [[0.013314, 0.088757], [0.088757, 0.591716]], 1e-4)
    np.testing.assert_allclose(half.sum(axis=0)[8:10], [0.5, 0.5], 1e-5)
    assert tenth.sum(axis=0) @ np.arange(-8, 8) == pytest.approx(0.153846, 1e-4)


def test_a_kernel_has_the_known_sum_and_centre():
    raw = shell(distance_from_origin(128, 128), 10, 0.5, [0.5], [1], [0.1])
    np.testing.assert_allclose([raw.sum(), raw[0, 0] / raw.sum()], [256.267, 3.20296e-4], 1e-5)


def plain_step(system, params, matter):
    """In float64, with each cell pouring its mass into the others."""
    side, is_torus = system.size, system.border == "torus"
    distance, affinity = np.asarray(distance_from_origin(side, side), "f8"), np.zeros_like(matter)
    for k, (source, target) in enumerate([(0, 0), (1, 1), (0, 1), (1, 0)]):
        own = {name: values[k] for name, values in params.items() if name != "radius"}
        d = distance[..., None] / ((params["radius"] + 15) * own["reach"])
        bumps = own["bump_height"] * np.exp(-((d - own["bump_place"]) ** 2) / own["bump_width"])
        kernel = (bumps / (1 + np.exp(10 * (d - 1)))).sum(axis=-1)
        u = np.fft.ifft2(np.fft.fft2(matter[source]) * np.fft.fft2(kernel / kernel.sum())).real
        gap = (u - own["growth_centre"]) / own["growth_width"]
        affinity[target] += own["weight"] * (2 * np.exp(-(gap**2) / 2) - 1)

    new, centres = np.zeros_like(matter), np.arange(side) + 0.5
    for channel, y, x in itertools.product(range(2), range(side), range(side)):
        crowding, shares = min(1, (matter[channel, y, x] / 2) ** 2), []
        for axis, place in enumerate((y, x)):
            up, away = (
                ndimage.sobel(field, axis, mode="wrap" if is_torus else "constant")[y, x]
                for field in (affinity[channel], matter.sum(axis=0))
            )
            end = place + 0.5 + np.clip(0.2 * ((1 - crowding) * up - crowding * away), -4.35, 4.35)
            gaps = centres - (end if is_torus else np.clip(end, 0.65, side - 0.65))
            gaps = (gaps + side / 2) % side - side / 2 if is_torus else gaps
            shares.append(np.clip(1.15 - np.abs(gaps), 0, 1) / 1.3)
        new[channel] += matter[channel, y, x] * np.outer(*shares)
    return new


@pytest.mark.parametrize("border", ["walls", pytest.param("torus", marks=pytest.mark.whole)])
def test_a_step_is_the_plain_one_and_keeps_each_channels_mass(border, random):
    system = jx.FlowLenia(16, 2, 2, 1, border, ranges={"s": (0.05, 0.18)})
    params, matter = system.sample(KEY), 3 * random.random((2, 16, 16)) ** 5
    state = system.dynamics.start(KEY, params)._replace(matter=jnp.array(matter, "f4"))
    new = jax.jit(system.dynamics.advance)(params, state).matter
    np.testing.assert_allclose(new, plain_step(system, jax.device_get(params), matter), atol=2e-4)
    np.testing.assert_allclose(new.sum(axis=(1, 2)), matter.sum(axis=(1, 2)), 1e-5)
    assert new.min() >= 0


@pytest.mark.whole
def test_species_travel_with_their_mass_and_only_a_mutation_makes_a_new_one():
    def species(chance):
        system = jx.FlowLenia(32, 2, 1, 2, speciation=chance)
        dynamics, params = system.dynamics, system.sample(KEY)
        state = dynamics.start(KEY, params)
        is_home = (state.matter > 0) & (jnp.arange(32) < 16)[None, None]
        weights = jnp.where(state.matter > 0, 0.25 + 0.5 * is_home, 0.125) * jnp.ones((2, 1, 1))
        last = jax.jit(dynamics.advanced)(params, state._replace(weights=weights), 6)
        assert (last.matter > 0).sum() > (state.matter > 0).sum()
        return set(np.asarray(last.weights)[0][last.matter[0] > 0].tolist())

    assert species(1e-9) == {0.25, 0.75}
    assert species(1.0) - {0.25, 0.75}
