"""Coarse to fine: how well the root and the leaves of a HOLMES tree reconstruct some patterns."""

from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array
from scipy.special import entr

from jaxplore.analysis.placements import as_stored, goal_spaces
from jaxplore.core.control import blank
from jaxplore.core.hardware import Hardware
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError
from jaxplore.explorers.imgep import IMGEPState
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.inputs import pool
from jaxplore.spaces.vae import LearnedSpace

_ROWS_AT_ONCE = 200


def coarse_to_fine(explorer: Explorer, state: Any, observations: Any) -> dict[str, float]:
    """The mean reconstruction errors of some observations, each summed over the space's input.

    Returns:
        `mean_image`, for always answering with their own mean image (vectors have none); `root`;
        and `leaves`, with each in its own leaf. For an image, all are binary cross-entropies.
    """
    space = getattr(explorer, "space", None)
    if not isinstance(space, LearnedSpace):
        raise JaxploreError("the explorer's space must be a Holmes or a VAE")
    if not len(stored := as_stored(explorer.system.spec, observations)):
        raise JaxploreError("observations must not be empty")
    nodes = goal_spaces(explorer, state, stored)
    leaves = sum(nodes[name].error for name in nodes if name + "0" not in nodes)
    mean = np.mean(jax.lax.map(lambda row: pool(row, space.input_size), stored), axis=0)
    return _errors(np.asarray(mean), nodes["0"].error.mean(), np.mean(leaves))


def on_discoveries(space: Holmes, state: IMGEPState, hardware: Hardware) -> dict[str, float]:
    """`coarse_to_fine` for the trainable discoveries, which stay on their devices."""

    @jax.jit
    def sums(state: IMGEPState, rows: Array) -> tuple[Array, Array]:
        def one(row: Array, stored: Array) -> tuple[Array, Array]:
            both = space.root_error(state.space, stored, hardware), pool(stored, space.input_size)
            return optax.tree.where(row >= 0, both, blank(both))

        errors, inputs = hardware.map(one, rows, hardware.read(state.archive.observation, rows))
        return errors.sum(), inputs.sum(axis=0)

    live = np.flatnonzero(state.archive.trainable).astype(np.int32)
    padded = np.pad(live, (0, -len(live) % _ROWS_AT_ONCE), constant_values=-1)
    root, mean = np.float64(0), np.float64(0)
    for rows in padded.reshape(-1, _ROWS_AT_ONCE):
        error, inputs = jax.device_get(sums(state, rows))
        root, mean = root + error, mean + inputs

    leaves = np.asarray(state.encodings.error)[live].mean()
    return _errors(np.asarray(mean / len(live)), root / len(live), leaves)


def _errors(mean: np.ndarray, root: Any, leaves: Any) -> dict[str, float]:
    errors = {"root": root, "leaves": leaves}
    if mean.ndim > 1:
        # Cross-entropy is linear in the image, so its mean is the mean image's own entropy.
        mean = np.clip(mean, 0, 1)
        errors = {"mean_image": np.sum(entr(mean) + entr(1 - mean)), **errors}
    return {name: float(error) for name, error in errors.items()}
