"""The settings from which the quality-diversity methods get their containers and emitters."""

import dataclasses
from typing import Any

import numpy as np

from jaxplore.core.offers import HasGrid, HasPositions, offers
from jaxplore.core.outcome import measure
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.explorers.quality import (
    CMAMAE,
    DominatedNovelty,
    Grid,
    IsoLine,
    Mutation,
    MutationAndChance,
)
from jaxplore.explorers.quality.cma import SIGMA
from jaxplore.spaces.fixed import Measured, SeveralMeasured


@dataclasses.dataclass(frozen=True)
class Cells(Validated):
    """A grid over some of the system's measures."""

    axes: str = setting("", "as NAME:LOW:HIGH,NAME:LOW:HIGH; by default, the system's usual ones")
    bins: int = setting(50, "cells along each axis", low=1)

    def arguments(self, system: Any) -> dict[str, Any]:
        measures, bounds = example_of(system)[1].measures, self._bounds(system)
        sizes = [measure(measures, name, "an axis").size for name in bounds]
        low, high = (
            np.hstack(
                [
                    np.broadcast_to(ends[end], size)
                    for ends, size in zip(bounds.values(), sizes, strict=True)
                ]
            )
            for end in (0, 1)
        )
        grid = Grid(low.tolist(), high.tolist(), self.bins)
        return {"space": SeveralMeasured(tuple(bounds)), "container": grid}

    def _bounds(self, system: Any) -> dict[str, Any]:
        if self.axes:
            try:
                axes = [axis.rsplit(":", 2) for axis in self.axes.split(",")]
                bounds = {name.strip(): (float(low), float(high)) for name, low, high in axes}
            except ValueError:
                bounds = {}
            if len(bounds) != len(axes):
                raise JaxploreError(
                    "axes must be different measures with their bounds, as in "
                    f"mass:0:1,contrast:0:0.5, not {self.axes!r:.80}"
                )
            return bounds
        if offers(system, HasGrid):
            return dict(system.grid_axes)
        if offers(system, HasPositions):
            return {"position": np.transpose(system.position_bounds)}
        names = ", ".join(example_of(system)[1].measures) or "none"
        raise JaxploreError(
            f"this system has no usual grid: give --axes NAME:LOW:HIGH,... "
            f"of its measures ({names})"
        )


@dataclasses.dataclass(frozen=True)
class Niches:
    """A grid with a cell for each of the system's niches."""

    def arguments(self, system: Any) -> dict[str, Any]:
        low, high = np.array(system.niche_bounds)
        grid = Grid(low.tolist(), high.tolist(), (high - low).tolist())
        return {"space": Measured("niche"), "container": grid}


@dataclasses.dataclass(frozen=True)
class Breeding(MutationAndChance):
    """The emitter of a hunt."""

    def arguments(self, system: Any) -> dict[str, Any]:
        return {"emitter": MutationAndChance(self.random_share)}


@dataclasses.dataclass(frozen=True)
class Pool(Validated):
    """A container that needs no bounds."""

    pool_size: int = setting(1024, "elites that are kept", low=3, high=50_000)

    def arguments(self, system: Any) -> dict[str, Any]:
        return {"container": DominatedNovelty(self.pool_size)}


@dataclasses.dataclass(frozen=True)
class Variation(IsoLine):
    """How elites are varied."""

    emitter: str = setting(
        "mutation", "the system's own mutation, or iso+line", choices=("mutation", "iso-line")
    )

    def arguments(self, system: Any) -> dict[str, Any]:
        if self.emitter == "mutation" and (self.iso, self.line) != (IsoLine.iso, IsoLine.line):
            raise JaxploreError("iso and line need --emitter iso-line")
        return {
            "emitter": Mutation() if self.emitter == "mutation" else IsoLine(self.iso, self.line)
        }


@dataclasses.dataclass(frozen=True)
class Strategies(Validated):
    """The emitter of CMA-MAE."""

    sigma: float = setting(0.0, SIGMA, adapts=True)
    emitters: int = setting(5, "strategies, which share a batch equally", low=1)
    threshold_rate: float = setting(
        0.01, "how fast a cell's threshold follows its visitors", high=1
    )

    def arguments(self, system: Any) -> dict[str, Any]:
        return {"emitter": CMAMAE(self.sigma, self.emitters, self.threshold_rate)}
