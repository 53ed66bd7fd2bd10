"""Coarse to fine: how well the root and the leaves of a HOLMES tree reconstruct what was found."""

import jax
import numpy as np
from jaxtyping import Array
from scipy.special import entr

from jaxplore.core.control import blank, select
from jaxplore.core.hardware import Hardware
from jaxplore.explorers.imgep import IMGEPState
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.inputs import pool

_ROWS_AT_ONCE = 200


def coarse_to_fine(space: Holmes, state: IMGEPState, hardware: Hardware) -> dict[str, float]:
    """Mean errors over the trainable discoveries, of which there must be some.

    Each is summed over the space's input: `mean_image` for always answering with the mean image
    (vectors have none), `root` at the root, and `leaves` in each discovery's own leaf.
    """

    @jax.jit
    def sums(state: IMGEPState, rows: Array) -> tuple[Array, Array]:
        def one(row: Array, stored: Array) -> tuple[Array, Array]:
            both = space.root_error(state.space, stored, hardware), pool(stored, space.input_size)
            return select(row >= 0, both, blank(both))

        errors, inputs = hardware.map(one, rows, hardware.read(state.archive.observation, rows))
        return errors.sum(), inputs.sum(axis=0)

    live = np.flatnonzero(state.archive.trainable).astype(np.int32)
    padded = np.pad(live, (0, -len(live) % _ROWS_AT_ONCE), constant_values=-1)
    root, mean = np.float64(0), np.float64(0)
    for rows in padded.reshape(-1, _ROWS_AT_ONCE):
        error, inputs = jax.device_get(sums(state, rows))
        root, mean = root + error, mean + inputs

    errors = {"root": root / len(live), "leaves": np.asarray(state.encodings.error)[live].mean()}
    if mean.ndim > 1:
        # Cross-entropy is linear in the image, so its mean is the mean image's own entropy.
        mean = np.clip(mean / len(live), 0, 1)
        errors = {"mean_image": np.sum(entr(mean) + entr(1 - mean)), **errors}
    return {name: float(error) for name, error in errors.items()}
