"""Quality diversity: a search for outcomes that are both diverse and good."""

from jaxplore.explorers.quality.cma import CMAMAE
from jaxplore.explorers.quality.containers import Added, Container, DominatedNovelty, Grid, Voronoi
from jaxplore.explorers.quality.emitters import (
    Emitter,
    IsoLine,
    Mutation,
    MutationAndChance,
    Results,
)
from jaxplore.explorers.quality.explorer import QualityDiversity
from jaxplore.explorers.quality.hunt import Hunt

__all__ = [
    "CMAMAE",
    "Added",
    "Container",
    "DominatedNovelty",
    "Emitter",
    "Grid",
    "Hunt",
    "IsoLine",
    "Mutation",
    "MutationAndChance",
    "QualityDiversity",
    "Results",
    "Voronoi",
]
