"""One grid and one fitness for all the methods of a comparison, if any of them keeps elites."""

import contextlib
import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxplore.comparisons.identity import flattened
from jaxplore.core.control import in_blocks
from jaxplore.core.offers import HasCells, KeepsElites, offers
from jaxplore.core.outcome import Outcome
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs.experiments.quality import Cells
from jaxplore.runs.storage.discoveries import column_of
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.formats import named

CELLS, WORST = "filled cells", "worst fitness"
"""Curves that no table shows: `from_one_floor` uses them up."""
FIGURES = "grid_coverage", "qd_score", "best_fitness", CELLS, WORST
_ROWS_AT_ONCE = 250


@dataclasses.dataclass
class CommonGrid:
    """Scores any discoveries as one quality-diversity explorer, the judge, would."""

    judge: Any

    @staticmethod
    def of(explorers: list[Any]) -> "CommonGrid | None":
        """The first fixed grid among these, or else the system's usual one; or a fitness alone."""
        keepers: list[Any] = [each for each in explorers if offers(each, KeepsElites)]
        for each in keepers:
            if offers(each.container, HasCells) and not each.goal_space.learns:
                return CommonGrid(each)
        for first in keepers[:1]:
            with contextlib.suppress(JaxploreError):
                first = dataclasses.replace(first, score=None, **Cells().arguments(first.system))
            return CommonGrid(first)
        return None

    @property
    def described(self) -> dict[str, Any]:
        """What a kept result must have been measured with."""
        names = "fitness", "minimise", "known_floor", *("space", "container") * self._has_cells
        parts = (flattened(getattr(self.judge, name), name) for name in names)
        return functools.reduce(dict.__or__, parts)

    def curves(self, found: Columns, counts: Int[np.ndarray, " points"]) -> dict[str, list[Any]]:
        """The figures of the first so many discoveries, of which each cell counts its fittest."""
        cells, fitness = self._placed(found)
        if len(fitness) and np.isnan(fitness).all():
            warn("a run has no QD score, as its saves lack the fitness: delete it to run it again")
        curves: dict[str, list[Any]] = {name: [] for name in FIGURES}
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
        def place(space: Any, observation: Array, *rest: Array) -> tuple[Array, Array]:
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


def from_one_floor(results: dict[str, list[dict[str, Any]]]) -> dict[str, list[dict[str, Any]]]:
    """The runs' results, with QD scores that count from 0 or from the worst elite of any run."""
    every = (run["curves"].get(WORST, [0]) for runs in results.values() for run in runs)
    floor = min(map(min, every), default=0)

    def counted(run: dict[str, Any]) -> dict[str, Any]:
        curves = {name: run["curves"][name] for name in run["curves"] if name not in (CELLS, WORST)}
        if CELLS in run["curves"]:
            scores = np.array(curves["qd_score"], float) - floor * np.array(run["curves"][CELLS])
            curves["qd_score"] = scores.tolist()
        return run | {"curves": curves}

    return {method: list(map(counted, runs)) for method, runs in results.items()}
