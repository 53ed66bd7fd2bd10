"""The result of a comparison: its curves, and a table of their final values."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxplore.analysis.intervals import Estimate, estimate
from jaxplore.comparisons.common_grid import from_one_floor
from jaxplore.core.settings import Json

TOTALS = "discoveries", "invalid", "seconds"


class Curves(NamedTuple):
    """One method's measures as its runs went on."""

    rollouts: np.ndarray
    values: dict[str, np.ndarray]
    """The values of each measure, with a row for each seed and a column for each of `rollouts`."""


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. It prints as a Markdown table.

    Attributes:
        finals: by method and then by measure, the value at the end of each seed's run.
        curves: the measures along the runs, by method.
        notes: what a reader of the table should know.
        shares: the measures that are shares, and are shown as percentages.

    Examples:
        >>> system = jx.Custom(lambda key, x: jnp.sin(x * jnp.arange(9)), low=0, high=3)
        >>> options = {"seeds": 2, "budget": 50, "patterns": 0, "progress": False}
        >>> comparison = jx.compare(system, ["random"], out="runs/waves", **options)
        >>> comparison.table["random"]["discoveries"].mean
        50.0
    """

    title: str
    finals: dict[str, dict[str, np.ndarray]]
    curves: dict[str, Curves]
    notes: tuple[str, ...]
    shares: tuple[str, ...] = ("coverage",)

    @staticmethod
    def of(
        title: str,
        results: dict[str, list[Json]],
        notes: Iterable[str],
        shares: tuple[str, ...],
    ) -> "Comparison":
        """Build a comparison from each method's results, of which there is one for each seed."""
        results = from_one_floor(results)
        first, *others = (run["curves"] for runs in results.values() for run in runs)
        names = [name for name in first if all(name in other for other in others)]
        finals, curves = {}, {}
        for method, runs in results.items():
            values = {
                name: np.array([run["curves"][name] for run in runs], float) for name in names
            }
            # Replaced elites are lost, so only the end is known.
            if "qd_score" in runs[0]["summary"]:
                for rows in values.values():
                    rows[:, :-1] = np.nan
            totals = np.transpose([_totals(run["summary"]) for run in runs])
            finals[method] = {name: values[name][:, -1] for name in names}
            finals[method] |= zip(TOTALS, totals, strict=True)
            curves[method] = Curves(np.array(runs[0]["rollouts"]), values)
        return Comparison(title, finals, curves, (*_notes(results), *notes), shares)

    @property
    def table(self) -> dict[str, dict[str, Estimate]]:
        """The `mean` over seeds and its interval from `low` to `high`, by method and measure."""
        return {
            method: {name: estimate(values) for name, values in finals.items()}
            for method, finals in self.finals.items()
        }

    def figure(self) -> Any:
        """The curves, as a Matplotlib figure."""
        # Imported here, or `import jaxplore` would load Matplotlib.
        from jaxplore.report import charts

        panels: dict[str, Json] = {}
        for method, (rollouts, values) in self.curves.items():
            for name, rows in values.items():
                scale = self._scale(name)
                panels.setdefault(heading(name, scale), {})[method] = rollouts, scale * rows
        return charts.curves(panels, self.title)

    def _scale(self, name: str) -> int:
        return 100 if name in self.shares else 1

    def __repr__(self) -> str:
        return self._repr_markdown_()

    def _repr_markdown_(self) -> str:
        head = f"# {self.title}\n\n{' '.join(self.notes)}\n"
        return f"{head}\n{markdown(self)}" if self.finals else head


def markdown(comparison: Comparison, names: Sequence[str] = ()) -> str:
    """A Markdown table of the named measures, or of all of them."""
    table = comparison.table
    names = names or list(next(iter(table.values())))
    rows = [
        [f"`{method}`", *(cell(row[name], comparison._scale(name)) for name in names)]
        for method, row in table.items()
    ]
    return grid(["method", *(heading(name, comparison._scale(name)) for name in names)], rows)


def table_rows(comparison: Comparison) -> list[list[Any]]:
    """The rows of `table.csv`, with a column for each number. A missing interval is left empty."""
    rows: list[list[Any]] = []
    for method, row in comparison.table.items():
        header = [f"{name}{end}" for name in row for end in ("", "_low", "_high")]
        numbers = map(_number, np.ravel([*row.values()]))
        seeds, rollouts = (
            len(comparison.finals[method]["seconds"]),
            comparison.curves[method].rollouts,
        )
        rows.append([method, seeds, rollouts[-1], *numbers])
    return [["method", "seeds", "rollouts", *header], *rows]


def curve_rows(comparison: Comparison) -> list[list[Any]]:
    """The rows of `curves.csv`: one for each method, seed and checkpoint."""
    rows = []
    for method, (rollouts, values) in comparison.curves.items():
        for seed, point in np.ndindex(len(comparison.finals[method]["seconds"]), len(rollouts)):
            numbers = [_number(each[seed, point]) for each in values.values()]
            rows.append([method, seed, rollouts[point], *numbers])
    return [["method", "seed", "rollouts", *values], *rows]


def heading(name: str, scale: int) -> str:
    words = name.replace("non_", "non-").replace("qd_", "QD_").replace("_", " ")
    return f"{words}, %" if scale > 1 else words


def cell(value: Estimate, scale: int = 1) -> str:
    """Format an estimate to about three figures, without the interval if all seeds agree."""
    form = ".1f" if scale > 1 else ",.0f" if abs(value.mean) >= 100 else ".3g"
    mean, low, high = (format(scale * number, form) for number in value)
    return mean if low == high else f"{mean} ({low} to {high})"


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def _number(value: Any) -> str:
    return "" if np.isnan(value) else f"{value:.7g}"


def _notes(results: dict[str, list[Json]]) -> Iterator[str]:
    if len(next(iter(results.values()))) > 1:
        yield "Means over the seeds, with 95% confidence intervals by Student's t."
    else:
        yield "One seed gives no interval."
    if any("qd_score" in runs[0]["summary"] for runs in results.values()):
        yield "A method that is measured by its elites is measured only at its end."
    if len({run["hardware"] for runs in results.values() for run in runs}) > 1:
        yield "The runs are from different hardware, so their seconds do not compare."


def _totals(summary: Json) -> list[Any]:
    searching = summary["seconds"] - summary["compile_seconds"] - summary.get("save_seconds", 0)
    return [summary["discoveries"], summary["invalid"], round(max(searching, 0), 1)]
