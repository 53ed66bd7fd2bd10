import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.host_calls import calls_a_users_python, on_the_host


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


def test_a_users_callback_is_told_from_our_own():
    def theirs(values, flags):
        return jax.lax.map(lambda row: jax.pure_callback(np.sin, row, row), values)

    given = np.ones((4, 2, 3), np.float32), np.ones((4, 2), bool)
    for function, is_theirs in (jax.vmap(call), False), (theirs, True):
        assert calls_a_users_python(jax.make_jaxpr(jax.jit(function))(*given).jaxpr) == is_theirs


def test_with_no_cpu_device_it_is_refused_before_the_program_runs():
    jax.devices()  # after which the setting starts nothing
    before = jax.config.values["jax_platforms"]
    jax.config.update("jax_platforms", "cuda")
    try:
        with pytest.raises(jx.JaxploreError, match="set JAX_PLATFORMS to cuda,cpu"):
            call(jnp.ones((2, 3), jnp.float32), jnp.ones(2, bool))
    finally:
        jax.config.update("jax_platforms", before)
