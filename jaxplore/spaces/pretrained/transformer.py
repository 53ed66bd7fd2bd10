"""The vision transformer of ViT (arXiv 2010.11929) and DINOv2 (arXiv 2304.07193), for one image."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

Tokens = Float[Array, "tokens width"]


class Block(nn.Module):
    """Attention, then a perceptron. DINOv2's layer scales are folded into its weights."""

    heads: int
    hidden: int
    epsilon: float

    @nn.compact
    def __call__(self, tokens: Tokens, _: None) -> tuple[Tokens, None]:
        def normalised(name: str) -> Array:
            return nn.LayerNorm(self.epsilon, use_fast_variance=False, name=name)(tokens)

        count, width = tokens.shape
        projected = nn.Dense(3 * width, name="attend")(normalised("before"))
        query, key, value = projected.reshape(count, 3, self.heads, -1).transpose(1, 2, 0, 3)
        weights = nn.softmax(query @ key.swapaxes(1, 2) * (width / self.heads) ** -0.5)
        mixed = (weights @ value).swapaxes(0, 1).reshape(count, width)
        tokens += nn.Dense(width, name="mix")(mixed)
        hidden = nn.gelu(nn.Dense(self.hidden, name="widen")(normalised("after")), False)
        return tokens + nn.Dense(width, name="narrow")(hidden), None


class VisionTransformer(nn.Module):
    """Maps a normalised image to its class token."""

    patch: int
    width: int
    layers: int
    heads: int
    hidden: int
    epsilon: float

    @nn.compact
    def __call__(self, image: Float[Array, "side side 3"]) -> Float[Array, " width"]:
        across = len(image) // self.patch
        patches = image.reshape(across, self.patch, across, self.patch, 3).transpose(0, 2, 4, 1, 3)
        tokens = nn.Dense(self.width, name="embed")(patches.reshape(across**2, -1))
        # The first row also holds the class token, as both are only added.
        places = self.param("places", nn.initializers.zeros, (1 + across**2, self.width))
        tokens = jnp.pad(tokens, ((1, 0), (0, 0))) + places
        blocks = nn.scan(
            Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=self.layers
        )
        tokens, _ = blocks(self.heads, self.hidden, self.epsilon, name="blocks")(tokens, None)
        return nn.LayerNorm(self.epsilon, use_fast_variance=False, name="last")(tokens[:1])[0]
