import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.core.hardware import Hardware


@pytest.mark.parametrize("size", [1, 10, 801])
def test_map_equals_vmap_whatever_the_chunks_and_devices(hardware, size):
    def draw(key, scale):
        return {"bits": jax.random.bits(key, (2,)), "odd": scale % 2 == 1}

    population = jax.random.split(jax.random.key(0), size), jnp.arange(size)
    mapped = jax.jit(lambda *population: hardware.map(draw, *population))(*population)
    chex.assert_trees_all_equal(*jax.device_get((mapped, jax.vmap(draw)(*population))))


def test_memory_follows_a_chunk_and_not_the_population(hardware):
    def scratch(size):
        def heavy(x):
            return jnp.sort(jnp.sin(x * jnp.arange(4096.0)))[7]

        compiled = jax.jit(lambda x: hardware.map(heavy, x)).lower(jnp.ones(size)).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    few = 4096 * hardware.devices  # which fill the widest chunk of each device
    assert scratch(10 * few) < scratch(few) + 10 * few * 64


@pytest.mark.parametrize("size", [7, 800])
def test_mean_gradient_matches_the_closed_form(hardware, random, size):
    x, y, w = (random.normal(size=shape).astype("f4") for shape in [(size, 3), (size,), (3,)])

    def loss(w, x, y):
        return (x @ w - y) ** 2, y

    gradient, value = jax.jit(lambda *arguments: hardware.mean_gradient(loss, *arguments))(w, x, y)
    np.testing.assert_allclose(gradient, 2 * x.T @ (x @ w - y) / size, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(value, y.mean(), atol=1e-5)


def test_a_store_reads_back_what_was_written(hardware):
    @jax.jit
    def round_trip(values):
        store = hardware.new_store(8, jax.ShapeDtypeStruct((2,), jnp.uint8))
        store = hardware.write(store, jnp.array([7, 0, 99, 3]), values)
        rows = jnp.array([3, 3, 1, 7, 0])
        return hardware.read(store, rows), hardware.read(store, rows, lambda row: row.max() + 1)

    rows, shrunk = round_trip(jnp.array([[1, 2], [3, 4], [5, 6], [7, 250]], jnp.uint8))
    assert rows.tolist() == [[7, 250], [7, 250], [0, 0], [1, 2], [3, 4]]
    assert shrunk.tolist() == [251, 251, 1, 3, 5]


def test_the_path_follows_the_platform_unless_it_is_forced(mesh):
    on_accelerator = jax.default_backend() != "cpu"
    assert Hardware().wide == Hardware(mesh).wide == on_accelerator
    assert Hardware(path="accelerator").wide
    assert not Hardware(path="cpu").wide
