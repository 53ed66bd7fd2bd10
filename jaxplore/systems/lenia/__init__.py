"""Lenia (Chan 2018, arXiv 1812.05433), as explored by Reinke et al. (2019, arXiv 1908.06663)."""

from jaxplore.core.verdicts import Verdict
from jaxplore.systems.lenia.classes import ANIMAL, CLASSES, DEAD, NON_ANIMAL, classify
from jaxplore.systems.lenia.creature_files import read_creatures, write_creatures
from jaxplore.systems.lenia.creatures import Creature, Kernel, simulate
from jaxplore.systems.lenia.fates import triage
from jaxplore.systems.lenia.hunt.specimens import Traits, confirm
from jaxplore.systems.lenia.hunt.system import LeniaCreatures
from jaxplore.systems.lenia.statistics import shape_statistics, texture_statistics
from jaxplore.systems.lenia.system import Lenia

__all__ = [
    "ANIMAL",
    "CLASSES",
    "DEAD",
    "NON_ANIMAL",
    "Creature",
    "Kernel",
    "Lenia",
    "LeniaCreatures",
    "Traits",
    "Verdict",
    "classify",
    "confirm",
    "read_creatures",
    "shape_statistics",
    "simulate",
    "texture_statistics",
    "triage",
    "write_creatures",
]
