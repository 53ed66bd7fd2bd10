"""The names that `jaxplore` gives."""

from jaxplore.comparisons.running import compare
from jaxplore.comparisons.tables import Comparison
from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.dynamics import Stepped
from jaxplore.core.hardware import use_all_cores
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.protocols import Explorer, Info, Space, System, TrainingStats
from jaxplore.core.settings import JaxploreError
from jaxplore.explorers.guidance import Count
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.novelty import NoveltySearch
from jaxplore.explorers.quality import (
    CMAMAE,
    Added,
    Container,
    DominatedNovelty,
    Emitter,
    Grid,
    IsoLine,
    MutationAndChance,
    QualityDiversity,
    Results,
    Voronoi,
)
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.running.loading import Run, load
from jaxplore.runs.running.run import run
from jaxplore.spaces.autoencoder import Autoencoder
from jaxplore.spaces.fixed import Fixed, Measured, Noise, Parameters
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE
from jaxplore.systems.billiard import Billiard
from jaxplore.systems.brax import Ant, Brax, Kuka
from jaxplore.systems.custom import Custom
from jaxplore.systems.lenia import Lenia, LeniaCreatures
from jaxplore.systems.maze import Maze

__all__ = [
    "CMAMAE",
    "IMGEP",
    "VAE",
    "Added",
    "Ant",
    "Archive",
    "Autoencoder",
    "Billiard",
    "Brax",
    "Comparison",
    "Container",
    "Count",
    "Custom",
    "DominatedNovelty",
    "Emitter",
    "Explorer",
    "Fixed",
    "Grid",
    "Holmes",
    "Info",
    "IsoLine",
    "JaxploreError",
    "Kuka",
    "Lenia",
    "LeniaCreatures",
    "Maze",
    "Measured",
    "MutationAndChance",
    "Noise",
    "NoveltySearch",
    "Outcome",
    "Parameters",
    "Proposal",
    "QualityDiversity",
    "RandomSearch",
    "Results",
    "Run",
    "Space",
    "Spec",
    "Stepped",
    "System",
    "Training",
    "TrainingStats",
    "Voronoi",
    "compare",
    "load",
    "run",
    "use_all_cores",
]
