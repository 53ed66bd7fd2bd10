import jax
import jax.numpy as jnp
import numpy as np

from jaxplore.core.host_calls import on_the_host


def summed(values, flags):
    return values[flags].sum(axis=0), flags.all()


def call(values, flags):
    shapes = jax.ShapeDtypeStruct((3,), jnp.float32), jax.ShapeDtypeStruct((), bool)
    return on_the_host(summed, shapes, values, flags)


def test_numpy_code_is_called_for_each_of_a_population(hardware, random):
    values, flags = random.random((5, 2, 3), np.float32), random.random((5, 2)) < 0.7
    sums, are_all = jax.jit(lambda *both: hardware.map(call, *both))(values, flags)
    np.testing.assert_allclose(sums, (values * flags[..., None]).sum(axis=1))
    np.testing.assert_array_equal(are_all, flags.all(axis=1))


def test_on_jax_0_10_the_program_has_no_callback_that_would_keep_it_out_of_the_cache():
    text = jax.jit(call).lower(np.ones((2, 3), np.float32), np.ones(2, bool)).as_text()
    is_by_name = jax.__version_info__ < (0, 11) and jax.default_backend() == "cpu"
    assert ("python_cpu_callback" in text or "python_gpu_callback" in text) != is_by_name
