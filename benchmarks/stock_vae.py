"""The paper's VAE from stock Flax layers: the plain twin, which takes the same parameters."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float


class StockVAE(nn.Module):
    channels: int
    hidden: int
    latents: int

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch side side colours"], noise: Float[Array, "batch latents"]
    ) -> tuple[Array, Array]:
        """Each image's reconstruction error and KL divergence."""
        depth = int(math.log2(images.shape[1] // 4))
        x = images
        for layer in range(depth):
            x = nn.relu(nn.Conv(self.channels, (4, 4), 2, name=f"down_{layer}")(x))
        x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
        for layer in range(2):
            x = nn.relu(nn.Dense(self.hidden, name=f"encoder_{layer}")(x))
        mean, log_variance = jnp.split(nn.Dense(2 * self.latents, name="code")(x), 2, axis=1)

        x = mean + jnp.exp(log_variance / 2) * noise
        for layer, size in enumerate((self.hidden, self.hidden, 16 * self.channels)):
            x = nn.relu(nn.Dense(size, name=f"decoder_{layer}")(x))
        x = x.reshape(len(x), self.channels, 4, 4).transpose(0, 2, 3, 1)
        for layer in range(depth - 1):
            x = nn.relu(nn.ConvTranspose(self.channels, (4, 4), (2, 2), name=f"up_{layer}")(x))
        logits = nn.ConvTranspose(images.shape[-1], (4, 4), (2, 2), name="logits")(x)

        likelihood = images * nn.log_sigmoid(logits) + (1 - images) * nn.log_sigmoid(-logits)
        divergence = 0.5 * (mean**2 + jnp.exp(log_variance) - log_variance - 1)
        return -likelihood.sum(axis=(1, 2, 3)), divergence.sum(axis=1)
