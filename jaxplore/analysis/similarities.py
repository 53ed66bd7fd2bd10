"""Representational similarity analysis: whether two goal spaces tell the same patterns apart."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Real

from jaxplore.analysis.placements import Placement, as_codes
from jaxplore.core.settings import JaxploreError


class Similarity(NamedTuple):
    """The similarity of every pair of goal spaces, with a row and a column for each name."""

    names: list[str]
    rho: np.ndarray
    """The `rsa` of each pair of spaces, on the patterns that reach both."""
    shared: np.ndarray
    """How many patterns reach both spaces of each pair."""


def rsa(first: Real[ArrayLike, "_ _"], second: Real[ArrayLike, "_ _"]) -> float:
    """Spearman's ρ between the correlation distances of all pairs of patterns, in two spaces.

    Each argument has a code in each row, for the same patterns. The result is NaN for fewer
    than three patterns, a code whose entries are all equal, or distances that are all equal.
    """
    from scipy.stats import rankdata  # imported here, as it would add a second to every start

    first, second = as_codes("first", first), as_codes("second", second)
    if len(first) != len(second):
        raise JaxploreError(
            f"first and second must describe the same patterns, not {len(first)} and {len(second)}"
        )
    if len(first) < 3:
        return math.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.corrcoef(rankdata(_distances(first)), rankdata(_distances(second)))[0, 1])


def similarity(spaces: Mapping[str, Placement]) -> Similarity:
    """The `rsa` between all these spaces, in which `goal_spaces` has placed the same patterns."""
    placed = list(spaces.values())
    if len(counts := {len(each.reached) for each in placed}) > 1:
        raise JaxploreError(f"the spaces must hold the same patterns, not {sorted(counts)} of them")
    rho, shared = np.empty((len(placed), len(placed))), np.empty((len(placed), len(placed)), int)
    for i, j in itertools.combinations_with_replacement(range(len(placed)), 2):
        both = placed[i].reached & placed[j].reached
        rho[i, j] = rho[j, i] = rsa(placed[i].code[both], placed[j].code[both])
        shared[i, j] = shared[j, i] = both.sum()
    return Similarity(list(spaces), rho, shared)


def _distances(codes: Float[np.ndarray, "patterns axes"]) -> Float[np.ndarray, " pairs"]:
    """The distance 1 − Pearson's r of each pair, rounded so that equal codes tie exactly."""
    centred = codes - codes.mean(axis=1, keepdims=True)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    return (1 - unit @ unit.T)[np.triu_indices(len(codes), 1)].round(12)
