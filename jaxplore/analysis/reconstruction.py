"""Coarse to fine: how well the root and the leaves of a HOLMES tree reconstruct some patterns."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, PyTree
from scipy.special import entr

from jaxplore.analysis.placements import Observations, as_stored, goal_spaces
from jaxplore.core.control import in_blocks
from jaxplore.core.explorer import Explorer, ExplorerState, as_explorer
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import Hierarchical, Variational, offers
from jaxplore.core.settings import JaxploreError

_ROWS_AT_ONCE = 200


def coarse_to_fine(
    explorer: Explorer | None, state: ExplorerState, observations: Observations
) -> dict[str, float]:
    """The mean reconstruction errors of some observations, each summed over the space's input.

    Returns:
        `mean_image`, for always answering with their own mean image (vectors have none); `root`;
        and `leaves`, with each in its own leaf. For an image, all are binary cross-entropies.
    """
    search = as_explorer(explorer)
    if not offers(space := search.goal_space, Variational):
        raise JaxploreError("the explorer's space must be a Holmes or a VAE")
    if not len(stored := as_stored(search.system.spec, observations)):
        raise JaxploreError("observations must not be empty")
    nodes = goal_spaces(explorer, state, stored)
    leaves = sum(nodes[name].error for name in nodes if name + "0" not in nodes)
    mean = np.mean(jax.lax.map(space.pooled, stored), axis=0)
    return _errors(np.asarray(mean), stored.dtype, nodes["0"].error.mean(), np.mean(leaves))


def on_discoveries(
    space: Hierarchical, state: ExplorerState, hardware: Hardware
) -> dict[str, float]:
    """`coarse_to_fine` for the trainable discoveries, which stay on their devices."""

    @jax.jit
    def sums(state: ExplorerState, rows: Array, is_used: Array) -> tuple[Array, Array]:
        def one(is_used: Array, stored: Array) -> tuple[Array, Array]:
            error = space.root_error(state.space, stored, hardware)
            return is_used * error, is_used * space.pooled(stored)

        errors, inputs = hardware.map(one, is_used, hardware.read(state.archive.observation, rows))
        return errors.sum(keepdims=True), inputs.sum(axis=0, keepdims=True)

    live = np.flatnonzero(state.archive.trainable).astype(np.int32)
    blocks = in_blocks(partial(sums, state), _ROWS_AT_ONCE, live, np.ones(len(live), np.float32))
    root, mean = (part.sum(axis=0, dtype=np.float64) for part in blocks)
    leaves = np.asarray(state.encodings.error)[live].mean()
    return _errors(
        np.asarray(mean / len(live)), state.archive.observation.dtype, root / len(live), leaves
    )


def _errors(
    mean: np.ndarray, stored_as: np.dtype, root: PyTree, leaves: PyTree
) -> dict[str, float]:
    errors = {"root": root, "leaves": leaves}
    if stored_as == np.uint8:
        # Cross-entropy is linear in the image, so its mean is the mean image's own entropy.
        mean = np.clip(mean, 0, 1)
        errors = {"mean_image": np.sum(entr(mean) + entr(1 - mean)), **errors}
    return {name: float(error) for name, error in errors.items()}
