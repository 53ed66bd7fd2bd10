"""The papers' measures of what a search found. They take and give NumPy arrays."""

from jaxplore.analysis.bins import coverage, diversity, diversity_curves
from jaxplore.analysis.patterns import independent_set
from jaxplore.analysis.placements import Placement, goal_spaces
from jaxplore.analysis.reconstruction import coarse_to_fine
from jaxplore.analysis.similarities import Similarity, rsa, similarity

__all__ = [
    "Placement",
    "Similarity",
    "coarse_to_fine",
    "coverage",
    "diversity",
    "diversity_curves",
    "goal_spaces",
    "independent_set",
    "rsa",
    "similarity",
]
