"""Groups of flags that belong to no one class, from which methods make some of their parts."""

import dataclasses

import numpy as np
from jaxtyping import PyTree

from jaxplore.core.outcome import measure
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.core.space import GoalSpace
from jaxplore.core.system import System
from jaxplore.explorers.quality import CMAMAE, DominatedNovelty, Grid, IsoLine, Mutation
from jaxplore.explorers.quality.cma import SIGMA
from jaxplore.spaces.fixed import Measured
from jaxplore.spaces.projected import COMPONENTS, Projected


@dataclasses.dataclass(frozen=True)
class Axes(Validated):
    """Whether a hand-defined space is projected."""

    components: int = setting(0, COMPONENTS, high=1024)

    def projected(self, space: GoalSpace) -> GoalSpace:
        return Projected(space, self.components) if self.components else space


@dataclasses.dataclass(frozen=True)
class Cells(Validated):
    """A grid over some of the system's measures."""

    axes: str = setting(
        "", "the grid's axes, as NAME:LOW:HIGH,NAME:LOW:HIGH; by default, the system's usual ones"
    )
    bins: int = setting(50, "cells along each axis", low=1)

    def over(self, system: System) -> tuple[Measured, Grid]:
        """The space of the measures, and the grid in it. A measure may span several axes."""
        measures, bounds = example_of(system)[1].measures, self._bounds(system)
        low: list[float] = []
        high: list[float] = []
        for name, (least, most) in bounds.items():
            axes = measure(measures, name, "an axis").size
            low += np.broadcast_to(least, axes).tolist()
            high += np.broadcast_to(most, axes).tolist()
        return Measured(tuple(bounds)), Grid(low, high, self.bins)

    def _bounds(self, system: System) -> dict[str, PyTree]:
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
        if system.grid_axes:
            return dict(system.grid_axes)
        if system.position_bounds is not None:
            return {"position": np.transpose(system.position_bounds)}
        names = ", ".join(example_of(system)[1].measures) or "none"
        raise JaxploreError(
            f"this system has no usual grid: give --axes NAME:LOW:HIGH,... "
            f"of its measures ({names})"
        )


@dataclasses.dataclass(frozen=True)
class Pool(Validated):
    """A container that needs no bounds."""

    pool_size: int = setting(1024, "how many elites are kept", low=3, high=50_000)

    def built(self) -> DominatedNovelty:
        return DominatedNovelty(self.pool_size)


@dataclasses.dataclass(frozen=True)
class Variation(IsoLine):
    """How elites are varied."""

    emitter: str = setting(
        "mutation", "the system's own mutation, or iso+line", choices=("mutation", "iso-line")
    )

    def built(self) -> Mutation | IsoLine:
        if self.emitter == "mutation" and (self.iso, self.line) != (IsoLine.iso, IsoLine.line):
            raise JaxploreError("iso and line need --emitter iso-line")
        return Mutation() if self.emitter == "mutation" else IsoLine(self.iso, self.line)


@dataclasses.dataclass(frozen=True)
class Strategies(Validated):
    """The emitter of CMA-MAE."""

    sigma: float = setting(0.0, SIGMA, adapts=True)
    emitters: int = setting(5, "how many CMA-ES strategies run; they share a batch equally", low=1)
    threshold_rate: float = setting(
        0.01, "how fast a cell's threshold rises towards its candidates' fitness", high=1
    )

    def built(self) -> CMAMAE:
        return CMAMAE(self.sigma, self.emitters, self.threshold_rate)
