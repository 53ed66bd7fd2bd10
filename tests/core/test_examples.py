import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware


@pytest.mark.parametrize("path", ["cpu", "accelerator"])
@pytest.mark.parametrize("kept", [1, 8], ids=["shrunk before it travels", "after"])
def test_rows_are_numbered_through_the_stores(random, mesh, path, kept):
    first, second = (random.integers(0, 256, (rows, 8), np.uint8) for rows in (6, 3))
    rows, flags = jnp.array([0, 7, 4, 5, 4], jnp.int32), jnp.ones(8, bool)

    @jax.jit
    def read(*stores):
        examples = Examples(stores, (5, 3), flags, flags)
        return examples.read(rows, lambda row: jnp.float32(row[:kept]) + 1, Hardware(mesh, path))

    wanted = np.concatenate([first[:5], second])[np.array(rows), :kept] + 1.0
    np.testing.assert_array_equal(read(first, second), wanted)
