"""The table of names: each system and each method that a command can ask for."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxplore.core.offers import HasDescriptors, HasKinds, offers
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.explorers.frontier import Frontier
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.novelty import NoveltySearch
from jaxplore.explorers.quality import QualityDiversity
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.experiments.quality import Breeding, Cells, Niches, Pool, Strategies, Variation
from jaxplore.spaces.autoencoder import Autoencoder
from jaxplore.spaces.fixed import Fixed, Measured, Noise, Parameters
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.pretrained import Pretrained
from jaxplore.spaces.projected import COMPONENTS, Projected
from jaxplore.spaces.sketch import Sketch
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE
from jaxplore.systems.billiard import Billiard
from jaxplore.systems.brax import Ant, Brax, Kuka
from jaxplore.systems.flow_lenia import FlowLenia
from jaxplore.systems.lenia import Lenia, LeniaCreatures, creature_files
from jaxplore.systems.maze import Maze
from jaxplore.systems.particle_lenia import ParticleLenia

CUSTOM = "custom"
"""Stands for a system or a method that came as an object, and that no name can build again."""

SYSTEMS: dict[str, type] = {
    "lenia": Lenia,
    "lenia-creatures": LeniaCreatures,
    "flow-lenia": FlowLenia,
    "particle-lenia": ParticleLenia,
    "maze": Maze,
    "billiard": Billiard,
    "ant": Ant,
    "kuka": Kuka,
    "brax": Brax,
}
SYSTEM_NAMES = f"one of {', '.join(SYSTEMS)}, or module:object for your own"


class Method(NamedTuple):
    """How to put an explorer together."""

    parts: tuple[type, ...]
    """The explorer's class; then those of any space that has settings, and of its training."""
    given: Mapping[str, Any] = {}
    """Arguments of the explorer, or settings of any part, that make the method what it is."""
    measure: str | None = None
    """A measure that the system must have."""
    towards: str | None = None
    """A class that the system must have, by whose members leaves are scored."""
    groups: tuple[type, ...] = ()
    """Classes of further settings. Each gives the explorer some `arguments(system)`."""
    needs_kinds: bool = False
    """Whether the system must sort its outcomes into kinds."""


@dataclasses.dataclass(frozen=True)
class Axes(Validated):
    """Whether a hand-defined space is projected."""

    components: int = setting(0, COMPONENTS, high=1024)

    def arguments(self, system: Any) -> dict[str, Any]:
        space = hand_defined_space(system)
        return {"space": Projected(space, self.components) if space and self.components else space}


_HOLMES, _TAXONS = (IMGEP, Holmes, Training), (NoveltySearch, Autoencoder)
_BY_POSITION = {"criterion": "novelty", "space": Measured("position")}
METHODS = {
    "random": Method((RandomSearch,)),
    "imgep": Method((IMGEP,), groups=(Axes,)),
    "imgep-pretrained": Method((IMGEP, Pretrained)),
    "imgep-vae": Method((IMGEP, VAE, Training)),
    "frontier": Method((Frontier, Sketch)),
    "holmes": Method(_HOLMES),
    "holmes-animals": Method(_HOLMES, towards="animals"),
    "holmes-non-animals": Method(_HOLMES, towards="non-animals"),
    "taxons": Method(_TAXONS, {"criterion": "either"}),
    "taxon": Method(_TAXONS, {"criterion": "novelty"}),
    "taxos": Method(_TAXONS, {"criterion": "surprise"}),
    "nt": Method(_TAXONS, {"criterion": "novelty", "epochs": 0}),
    "ns": Method((NoveltySearch,), _BY_POSITION, measure="position"),
    "pns": Method((NoveltySearch,), {"criterion": "novelty", "space": Parameters()}),
    "rns": Method((NoveltySearch,), {"criterion": "novelty", "space": Noise()}),
    "rs": Method((NoveltySearch,), {"criterion": "none", "space": Noise()}),
    "map-elites": Method((QualityDiversity,), groups=(Cells, Variation)),
    "cma-mae": Method((QualityDiversity,), groups=(Cells, Strategies)),
    "aurora": Method((QualityDiversity, Autoencoder), groups=(Pool, Variation)),
    "holmes-elites": Method((QualityDiversity, Holmes, Training), groups=(Pool, Variation)),
    "hunt": Method((QualityDiversity,), needs_kinds=True, groups=(Niches, Breeding)),
    "hunt-holmes": Method(
        (QualityDiversity, Holmes, Training), needs_kinds=True, groups=(Pool, Breeding)
    ),
}
METHOD_NAMES = f"one of {', '.join(METHODS)}, or holmes-CLASS for a class of your own system"

PARTS = {
    *SYSTEMS.values(),
    *(part for method in METHODS.values() for part in method.parts + method.groups),
}
"""Every class that has settings."""


def method_named(name: str) -> Method:
    if name in METHODS or name == CUSTOM:
        return METHODS.get(name, Method(()))
    if name.startswith("holmes-"):
        return Method(_HOLMES, towards=name.removeprefix("holmes-"))
    raise JaxploreError(f"method must be {METHOD_NAMES}, not {name!r:.80}")


def name_of(system: Any) -> str | None:
    """The name of the system of ours that an object is an instance of."""
    return next((name for name, kind in SYSTEMS.items() if isinstance(system, kind)), None)


def has_field_guide(system: str) -> bool:
    """Whether the runs of the system of this name write a file of creatures."""
    return hasattr(SYSTEMS.get(system), "specimen")


def hand_defined_space(system: Any) -> Any:
    """The space of `imgep`: a system's first descriptor, its kinds, a position, or a vector."""
    if offers(system, HasDescriptors):
        return Fixed(next(iter(system.descriptors.values())))
    if offers(system, HasKinds):
        return Measured("niche")
    if name_of(system):
        return Measured("position")
    return (
        None
        if system.spec.is_visual
        else Fixed(jnp.ravel if system.spec.shape[1:] else jnp.asarray)
    )


# The creatures that a search starts from are stored in Chan's format.
entries_as_text = creature_files.as_text


def creatures_as_json(creatures: Iterable[Any]) -> list[dict[str, Any]]:
    return list(map(creature_files.as_json, creatures))


def creatures_from_json(entries: list[dict[str, Any]]) -> tuple[Any, ...]:
    return tuple(creature_files.parse(json.dumps(entries)))
