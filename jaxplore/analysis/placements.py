"""Encoding any patterns in the goal spaces that a search has learned."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PyTree

from jaxplore.core.control import in_blocks
from jaxplore.core.explorer import Explorer, ExplorerState, as_explorer
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import Hierarchical, offers
from jaxplore.core.outcome import Outcome, Spec, unpack
from jaxplore.core.settings import JaxploreError
from jaxplore.core.space import GoalSpace

Observations = ArrayLike | Sequence
"""Anything that NumPy makes an array of, with a row for each."""

_ROWS_AT_ONCE = 250


class Placement(NamedTuple):
    """The codes of some patterns in one goal space, with a row for each pattern.

    A pattern that does not reach this space has zeros.
    """

    reached: np.ndarray
    code: np.ndarray
    error: np.ndarray
    """Each pattern's reconstruction error, or 0 in a space that does not reconstruct."""


def goal_spaces(
    explorer: Explorer | None, state: ExplorerState, observations: Observations
) -> dict[str, Placement]:
    """Encode observations in each node of an explorer's space.

    The result is keyed by the node's name. A flat space has the single node `0`.

    In HOLMES, each passes the root and then one child at each level, and has a code in all of them.
    """
    search = as_explorer(explorer)
    if (space := search.goal_space) is None or space.ignores_observations:
        raise JaxploreError(
            "the explorer must have a space of observations: such as Fixed, VAE or Holmes"
        )
    stored = as_stored(search.system.spec, observations)
    placed = place(space, state.space, stored, search.hardware)
    return dict(zip(space.nodes(state.space).names(), placed, strict=False))


def place(
    space: GoalSpace, state: PyTree, stored: np.ndarray, hardware: Hardware
) -> list[Placement]:
    """A `Placement` of the stored observations for each node that the space can ever have."""
    columns = in_blocks(partial(_trails, space, hardware, state), _ROWS_AT_ONCE, stored)
    return list(map(Placement, *(column.swapaxes(0, 1) for column in columns)))


@partial(jax.jit, static_argnums=(0, 1))
def _trails(
    space: GoalSpace, hardware: Hardware, state: PyTree, stored: Array
) -> tuple[Array, ...]:
    def one(stored: Array) -> tuple[Array, ...]:
        if offers(space, Hierarchical):
            return space.trail(state, stored, hardware)
        found = space.encode(jax.random.key(0), state, None, Outcome(stored), hardware)
        return jnp.ones(1, bool), found.code[None], found.error[None]

    return hardware.map(one, stored)


def described(
    describe: Callable[[Array], Array], stored: np.ndarray, hardware: Hardware
) -> np.ndarray:
    """Apply `describe`, which takes one float32 observation, to each stored observation."""
    return in_blocks(partial(_described, describe, hardware), _ROWS_AT_ONCE, stored)


@partial(jax.jit, static_argnums=(0, 1))
def _described(describe: Callable[[Array], Array], hardware: Hardware, stored: Array) -> Array:
    return hardware.map(lambda one: describe(unpack(one)), stored)


def principal_axes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A PCA of the codes: their mean, their singular values (falling), and the axes as rows."""
    centre = codes.mean(axis=0, dtype=np.float64)
    _, spreads, axes = np.linalg.svd(codes - centre, full_matrices=False)
    return centre, spreads, axes


def as_stored(spec: Spec, observations: Observations) -> np.ndarray:
    """Convert observations to the archive's form. Images must be uint8, or floats in [0, 1]."""
    rows = np.asarray(observations)
    rows = rows[..., None] if spec.is_visual and rows.ndim == len(spec.shape) else rows
    if rows.shape[1:] != spec.shape:
        raise JaxploreError(
            f"observations must be rows of shape {spec.shape}, not an array of shape {rows.shape}"
        )
    if not spec.can_hold(rows):
        raise JaxploreError("observations must be finite, and images must not lie outside [0, 1]")
    return rows if spec.is_packed and rows.dtype == np.uint8 else np.asarray(spec.pack(rows))


def as_codes(name: str, codes: Observations) -> Float[np.ndarray, "patterns axes"]:
    codes = np.asarray(codes, np.float64)
    if codes.ndim != 2:
        raise JaxploreError(f"{name} must have the shape (patterns, axes), not {codes.shape}")
    if not np.isfinite(codes).all():
        raise JaxploreError(f"{name} must be finite, but holds a NaN or an infinity")
    return codes
