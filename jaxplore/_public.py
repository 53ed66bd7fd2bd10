"""The public names of `jaxplore`."""

from jaxplore.api.exploring import explore
from jaxplore.api.loading import load
from jaxplore.api.result import Run
from jaxplore.api.running import run
from jaxplore.comparisons.running import compare
from jaxplore.comparisons.tables import Comparison
from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.dynamics import Stepped
from jaxplore.core.explorer import Explorer, Info
from jaxplore.core.hardware import use_all_cores
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import JaxploreError
from jaxplore.core.space import Space, TrainingStats
from jaxplore.core.system import System
from jaxplore.explorers.frontier import Frontier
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
    Hunt,
    IsoLine,
    MutationAndChance,
    QualityDiversity,
    Results,
    Voronoi,
)
from jaxplore.explorers.random import RandomSearch
from jaxplore.explorers.sobol import Sobol
from jaxplore.runs.experiments.experiment import method
from jaxplore.spaces.autoencoder import Autoencoder
from jaxplore.spaces.fixed import Fixed, Measured, Noise, Parameters
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.pretrained import Pretrained
from jaxplore.spaces.projected import Projected
from jaxplore.spaces.sketch import Sketch
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE
from jaxplore.systems.billiard import Billiard
from jaxplore.systems.brax import Ant, Brax, Kuka
from jaxplore.systems.custom import Custom
from jaxplore.systems.flow_lenia import FlowLenia
from jaxplore.systems.lenia import Lenia, LeniaCreatures
from jaxplore.systems.maze import Maze
from jaxplore.systems.parameters import Choice, Integer, LogUniform, Uniform
from jaxplore.systems.particle_lenia import ParticleLenia
from jaxplore.systems.written_ranges import around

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
    "Choice",
    "Comparison",
    "Container",
    "Count",
    "Custom",
    "DominatedNovelty",
    "Emitter",
    "Explorer",
    "Fixed",
    "FlowLenia",
    "Frontier",
    "Grid",
    "Holmes",
    "Hunt",
    "Info",
    "Integer",
    "IsoLine",
    "JaxploreError",
    "Kuka",
    "Lenia",
    "LeniaCreatures",
    "LogUniform",
    "Maze",
    "Measured",
    "MutationAndChance",
    "Noise",
    "NoveltySearch",
    "Outcome",
    "Parameters",
    "ParticleLenia",
    "Pretrained",
    "Projected",
    "Proposal",
    "QualityDiversity",
    "RandomSearch",
    "Results",
    "Run",
    "Sketch",
    "Sobol",
    "Space",
    "Spec",
    "Stepped",
    "System",
    "Training",
    "TrainingStats",
    "Uniform",
    "Voronoi",
    "around",
    "compare",
    "explore",
    "load",
    "method",
    "run",
    "use_all_cores",
]
