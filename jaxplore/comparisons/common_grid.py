"""One grid and one fitness for all the methods of a comparison, if any of them keeps elites."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

from jaxplore.core.control import in_blocks
from jaxplore.core.explorer import BaseExplorer
from jaxplore.core.offers import HasCells, offers
from jaxplore.core.outcome import Outcome
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, Json, warn
from jaxplore.explorers.quality import QualityDiversity
from jaxplore.runs.experiments.description import describe
from jaxplore.runs.experiments.groups import Cells
from jaxplore.runs.storage.discoveries import column_of
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.formats import named

CELLS, WORST = "filled cells", "worst fitness"
"""The names of two curves that only `from_one_floor` reads. No table shows them."""
FIGURES = "grid_coverage", "qd_score", "best_fitness", CELLS, WORST
_ROWS_AT_ONCE = 250


@dataclasses.dataclass
class CommonGrid:
    """Scores any discoveries as one quality-diversity explorer, the judge, would."""

    judge: QualityDiversity

    @staticmethod
    def of(explorers: Iterable[BaseExplorer]) -> "CommonGrid | None":
        """Choose the common grid, or return `None` if no explorer keeps elites.

        It is the first fixed grid among the explorers, or else the system's usual one. If there is
        neither, only the fitness is shared.
        """
        judges = [CommonGrid(each) for each in explorers if isinstance(each, QualityDiversity)]
        if not judges:
            return None
        if with_cells := [each for each in judges if each._has_cells]:
            return with_cells[0]
        first = judges[0].judge
        with contextlib.suppress(JaxploreError):  # the system may have no usual grid
            space, grid = Cells().over(first.system)
            return CommonGrid(dataclasses.replace(first, score=None, space=space, container=grid))
        return judges[0]

    @property
    def described(self) -> Json:
        """The grid and the fitness as plain data, to tell whether a stored result used the same."""
        judge = self.judge
        fitness = {"fitness": judge.fitness, "minimise": judge.minimise, "floor": judge.known_floor}
        cells = {"space": judge.space, "container": judge.container} if self._has_cells else {}
        return {name: describe(part, depth=1) for name, part in (fitness | cells).items()}

    def curves(
        self, found: Columns, counts: Int[np.ndarray, " points"]
    ) -> dict[str, list[float | None]]:
        """The QD figures of the first `count` discoveries, for each of `counts`.

        Only the fittest discovery of each cell counts.
        """
        cells, fitness = self._placed(found)
        if len(fitness) and np.isnan(fitness).all():
            warn("a run has no QD score, as its saves lack the fitness: delete it to run it again")
        curves: dict[str, list[float | None]] = {name: [] for name in FIGURES}
        for count in counts:
            used = np.flatnonzero(np.isfinite(fitness[:count]))
            falling = used[np.argsort(-fitness[used])]
            best = fitness[falling][np.unique(cells[falling], return_index=True)[1]]
            # Saves from before a measure existed have no fitness, and so no score.
            is_known = len(best) or not count
            curves["grid_coverage"].append(
                len(best) / self.judge.container.slots if is_known else None
            )
            floor = self.judge.known_floor
            above = best if floor is None else np.maximum(best - floor, 0)
            curves["qd_score"].append(float(above.sum()) if is_known else None)
            curves[CELLS].append(len(best))
            curves[WORST].append(float(best.min(initial=0)) if floor is None else 0)
            curves["best_fitness"].append(float(best.max()) if len(best) else None)
        return curves if self._has_cells else {"best_fitness": curves["best_fitness"]}

    @property
    def _has_cells(self) -> bool:
        return offers(self.judge.container, HasCells) and not self.judge.goal_space.learns

    def _placed(self, found: Columns) -> tuple[np.ndarray, np.ndarray]:
        judge, key, count = self.judge, jax.random.key(0), len(found["parent"])
        params, example = example_of(judge.system)
        if not count:
            return np.zeros(0, int), np.zeros(0)
        genes = [found[name] for name in named({"params": params})]
        columns = [column_of(found, name) for name in example.measures]
        measures = [np.full(count, np.nan, np.float32) if c is None else c for c in columns]
        space = judge.goal_space.init(key, judge.system.spec) if self._has_cells else None

        @jax.jit
        def place(space: PyTree, observation: Array, *rest: Array) -> tuple[Array, Array]:
            outcomes = Outcome(observation, dict(zip(example.measures, rest, strict=False)))
            outcomes = outcomes._replace(
                valid=(yes := jnp.ones(len(observation), bool)), trainable=yes
            )
            fitness = judge.map(judge.fitness_of, outcomes)
            if not self._has_cells:
                return jnp.zeros(len(fitness), int), fitness
            given = jax.tree.unflatten(jax.tree.structure(params), rest[len(measures) :])
            encode = functools.partial(judge.goal_space.encode, key, space, hardware=judge.hardware)
            codes = judge.map(encode, given, outcomes).code
            return judge.container.cell_of(judge.container.init(codes.shape[1]), codes), fitness

        rows = found["observation"], *measures, *genes
        cells, fitness = in_blocks(functools.partial(place, space), _ROWS_AT_ONCE, *rows)
        return cells, fitness.astype(np.float64)


def from_one_floor(results: dict[str, list[Json]]) -> dict[str, list[Json]]:
    """Recompute all QD scores from one floor: 0, or the worst elite of any run if that is lower."""
    every = (run["curves"].get(WORST, [0]) for runs in results.values() for run in runs)
    floor = min(map(min, every), default=0)

    def counted(run: Json) -> Json:
        curves = {name: run["curves"][name] for name in run["curves"] if name not in (CELLS, WORST)}
        if CELLS in run["curves"]:
            scores = np.array(curves["qd_score"], float) - floor * np.array(run["curves"][CELLS])
            curves["qd_score"] = scores.tolist()
        return run | {"curves": curves}

    return {method: list(map(counted, runs)) for method, runs in results.items()}
