"""Counting occupied bins: the coverage of the TAXONS paper, and the diversity of HOLMES."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int, Real

from jaxplore.analysis.placements import Placement, as_codes
from jaxplore.core.settings import JaxploreError


def coverage(positions: Float[ArrayLike, "discoveries 2"], bounds: Any, bins: int = 50) -> float:
    """The share of a grid's cells that hold a position; one outside counts in the nearest cell.

    `bounds` are `((x_low, x_high), (y_low, y_high))`.
    """
    return float(occupied(positions, bounds, bins).mean())


def occupied(positions: Any, bounds: Any, bins: int = 50) -> Bool[np.ndarray, "bins bins"]:
    x, y = np.clip(np.asarray(positions, np.float64), *np.transpose(bounds)).T
    return np.histogram2d(x, y, bins, bounds)[0] > 0


def diversity(
    codes: Real[ArrayLike, "patterns axes"],
    reference: Real[ArrayLike, "others axes"],
    *,
    at_median: bool = False,
) -> int:
    """How many bins the codes occupy (Etcheverry et al. 2020).

    Each axis has four: below the reference's range, the two halves of that range, and above it.

    Args:
        at_median: divide the range at the reference's median, and not at its centre. That suits
            values which span orders of magnitude, as nearly all of them lie in the lower half.
    """
    return int(opens_a_bin(codes, reference, at_median).sum())


def diversity_curves(
    found: Mapping[str, Placement], reference: Mapping[str, Placement]
) -> dict[str, Int[np.ndarray, " patterns"]]:
    """The `diversity` in each goal space, as a curve over the number of patterns found.

    Both arguments come from `goal_spaces`. Only patterns that reach a space count in it, and one
    that fewer than two reference patterns reach has no range, and is left out.
    """
    curves = {}
    for name, (reached, codes, _) in found.items():
        fixing = reference[name].code[reference[name].reached]
        if len(fixing) > 1:
            opens = np.zeros(len(reached), int)
            opens[reached] = opens_a_bin(codes[reached], fixing)
            curves[name] = opens.cumsum()
    return curves


def opens_a_bin(
    codes: Any, reference: Any, at_median: bool = False
) -> Bool[np.ndarray, " patterns"]:
    """A mask of the codes that are the first to fall in their bin."""
    codes, reference = as_codes("codes", codes), as_codes("reference", reference)
    if not len(reference) or codes.shape[1] != reference.shape[1]:
        raise JaxploreError(
            f"reference must be one or more codes of length {codes.shape[1]}, "
            f"not of shape {reference.shape}"
        )
    low, high = reference.min(axis=0), reference.max(axis=0)
    middle = np.median(reference, axis=0) if at_median else (low + high) / 2
    bins = np.sum([codes >= low, codes > middle, codes > high], axis=0, dtype=np.uint8)
    _, firsts = np.unique(bins, axis=0, return_index=True)
    return np.isin(np.arange(len(codes)), firsts)
