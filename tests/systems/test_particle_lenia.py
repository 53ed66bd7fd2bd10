import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.morphology import morphology
from jaxplore.systems.particle_lenia import ARTICLE, energy_and_velocity


def test_two_close_particles_recede_at_the_known_speed():
    energy, velocity = energy_and_velocity(ARTICLE, jnp.array([[0, 0.5], [0, 0]]))
    np.testing.assert_allclose(energy, 0.62499, 1e-5)
    np.testing.assert_allclose(velocity, [[-0.5, 0.5], [0, 0]], atol=1e-5)


def test_a_particle_beside_thirty_has_the_known_energy_and_velocity():
    energy, velocity = energy_and_velocity(ARTICLE, jnp.zeros((2, 31)).at[0, 1:].set(3.5))
    np.testing.assert_allclose([energy[0], *velocity[:, 0]], [-0.219908, -2.82842, 0], 1e-4)


def test_the_velocity_is_the_derived_gradient(random):
    rule = {name: value * random.uniform(0.8, 1.25) for name, value in ARTICLE.items()}
    places = jnp.array(random.uniform(-4, 4, (2, 80)), "f4")

    def energy(place):
        r = jnp.sqrt(jnp.maximum(jnp.sum((places - place[:, None]) ** 2, axis=0), 1e-10))
        bells = jnp.exp(-(((r - rule["kernel_centre"]) / rule["kernel_width"]) ** 2))
        gap = (rule["kernel_weight"] * bells.sum() - rule["growth_centre"]) / rule["growth_width"]
        return rule["repulsion"] / 2 * jnp.sum(jnp.maximum(1 - r, 0) ** 2) - jnp.exp(-(gap**2))

    wanted = -jax.vmap(jax.grad(energy), 1, 1)(places)
    np.testing.assert_allclose(energy_and_velocity(rule, places)[1], wanted, atol=1e-4)


def test_with_the_articles_numbers_the_energy_falls():
    def energy(frames):
        system, key = jx.ParticleLenia(frames=frames, ranges=ARTICLE), jax.random.key(0)
        return jax.jit(system.rollout)(key, system.sample(key)).measures["energy"]

    assert energy(100) < energy(2) - 0.2


def test_the_morphology_of_a_ring_and_of_two_dots():
    y, x = np.indices((100, 100)) - 49.5
    ring = morphology(0.5 * (np.abs(np.hypot(y, x) - 30) < 2).astype("f4")[..., None])
    wanted = [2 * np.pi * 30 * 4 / 1e4, 0.5, 0.3, 0, 1, 0]
    np.testing.assert_allclose(np.delete(ring, [2, 3]), wanted, atol=0.005)
    dots = morphology(jnp.zeros((100, 100, 1)).at[50, [20, 60]].set(1))
    assert dots.tolist() == pytest.approx([2e-4, 1, 1, 2, 0.2, 1, 1, 0], abs=1e-4)
