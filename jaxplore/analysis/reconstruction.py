"""Coarse to fine: how well the root and the leaves of a HOLMES tree reconstruct what was found."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.special import entr

from jaxplore.core.hardware import Hardware
from jaxplore.explorers.imgep import IMGEPState
from jaxplore.spaces.holmes import Holmes


def coarse_to_fine(space: Holmes, state: IMGEPState, hardware: Hardware) -> dict[str, float]:
    """Mean errors over the trainable discoveries, of which there must be some.

    Each is a binary cross-entropy summed over the pixels of the space's input: `mean_image` for
    always answering with the mean image, `root` at the root, `leaves` in each discovery's leaf.
    """

    @jax.jit
    def root_errors(state: IMGEPState) -> Array:
        def error(stored: Array) -> Array:
            return space.root_error(state.space, stored, hardware)

        rows = jnp.arange(state.archive.capacity, dtype=jnp.int32)
        return hardware.read(state.archive.observation, rows, error)

    live = np.asarray(state.archive.trainable)
    observations = np.asarray(state.archive.observation)[: len(live)]
    mean = observations.mean(axis=0, where=live[:, None, None, None]) / 255
    side = space.input_size
    mean = mean.reshape(side, len(mean) // side, side, -1, mean.shape[-1]).mean(axis=(1, 3))
    return {
        # Cross-entropy is linear in the image, so its mean is the mean image's own entropy.
        "mean_image": float(np.sum(entr(mean) + entr(1 - mean))),
        "root": float(np.asarray(root_errors(state))[live].mean()),
        "leaves": float(np.asarray(state.encodings.error)[live].mean()),
    }
