import jax
import jax.numpy as jnp
import pytest

from jaxplore.core.footprint import bytes_each

VECTOR = (jax.ShapeDtypeStruct((1000,), jnp.float32),)
MATRIX_BYTES = 4 * 1000 * 1000


def test_the_traced_program_holds_only_the_arrays_that_are_still_needed():
    def chain(vector):
        for _ in range(10):
            vector = jnp.sin(vector)
        return vector

    assert bytes_each(chain, VECTOR, enough=10**9) == 2 * 4000


def test_what_a_loop_holds_inside_counts():
    def repeated(vector):
        return jax.lax.fori_loop(0, 5, lambda _, x: jnp.outer(x, x) @ x, vector)

    assert bytes_each(repeated, VECTOR, enough=10**9) == pytest.approx(MATRIX_BYTES, 0.01)


def test_the_compiler_is_asked_when_the_traced_program_does_not_fit():
    @jax.jit
    def measure(weight):
        def first_row(vector):
            return jnp.sin(weight * jnp.outer(vector, vector))[0]

        return [bytes_each(first_row, VECTOR, enough) for enough in (10**9, 10**6)]

    traced, compiled = measure(2.0)
    assert traced >= 2 * MATRIX_BYTES
    assert 4000 <= compiled < MATRIX_BYTES / 10
