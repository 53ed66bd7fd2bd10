import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from jaxplore.spaces.convolutions import double, halve


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 8), (5, 3), (8, 1)])
@pytest.mark.parametrize(("ours", "stock"), [(halve, nn.Conv), (double, nn.ConvTranspose)])
def test_values_and_gradients_match_flax(random, ours, stock, inputs, outputs, native):
    image = jnp.array(random.normal(size=(inputs, 6, 10)), jnp.float32)
    kernel = jnp.array(random.normal(size=(4, 4, inputs, outputs)), jnp.float32)

    def twin(image, kernel):
        layer = stock(outputs, (4, 4), (2, 2), "SAME", use_bias=False)
        return layer.apply({"params": {"kernel": kernel}}, image.transpose(1, 2, 0)).transpose(
            2, 0, 1
        )

    def value_and_gradients(convolve):
        value, backward = jax.vjp(convolve, image, kernel)
        return value, backward(jnp.sin(jnp.arange(value.size, dtype="f4")).reshape(value.shape))

    found = jax.jit(lambda: value_and_gradients(lambda *pair: ours(*pair, native)))()
    chex.assert_trees_all_close(found, jax.jit(lambda: value_and_gradients(twin))(), atol=1e-4)
