"""Print three tables: QD scores on the sphere, speed beside pyribs and QDax, and peak memory."""

import argparse
import importlib.util
import statistics
from collections.abc import Callable
from typing import Any

from benchmarks import apart
from benchmarks.quality.tasks import BATCH
from jaxplore.comparisons.tables import grid

PUBLISHED = {"map-elites": 416_112, "iso+line": 491_014, "cma-mae": 633_369}
"""pyribs's means of 20 trials, after 10,000 batches."""
PEERS = {"pyribs": ("ribs", 3), "qdax": ("qdax", 1.5)}
"""Each with its package, and how many times faster `jx.run` should be."""
SIDES = {
    "run": ("`jx.run`", "ours:by_run"),
    "saved": ("`jx.run`, with a folder", "ours:by_saved_run"),
    "scan": ("jaxplore, one scan", "ours:search"),
    "pyribs": ("pyribs", "pyribs:search"),
    "qdax": ("QDax, one scan", "qdax:search"),
}
"""Each with its name in the table, and its function."""
RACES = {
    "sphere": ("sphere", "iso+line"),
    "arm": ("arm", "iso+line"),
    "cma-mae": ("sphere", "cma-mae"),
}
SEEDS = range(3)


def scores(steps: int) -> str:
    rows = []
    for method, published in PUBLISHED.items():
        runs = [_search("scan", "sphere", method, steps, seed) for seed in SEEDS]
        found = [run["qd_score"] for run in runs]
        coverage = statistics.mean(run["coverage"] for run in runs)
        each = ", ".join(f"{score:,.0f}" for score in found)
        rows.append(
            [
                method,
                each,
                f"{coverage:.1%}",
                f"{published:,}",
                f"{statistics.mean(found) / published:.1%}",
            ]
        )
    return grid(["sphere", "QD score by seed", "coverage", "published", "mean, target 98%"], rows)


def speed(steps: int, races: list[str], on_one_core: bool) -> str:
    rows = [row for race in races for row in _race(*RACES[race], steps, on_one_core)]
    rate = "rollouts a CPU second" if on_one_core else "rollouts a second"
    return grid(["search", "by", rate, "QD score", "`jx.run` is", "target"], rows)


def _race(task: str, method: str, steps: int, on_one_core: bool) -> list[list[str]]:
    """A row for each side that is installed and has the method."""
    absent = {name for name, (package, _) in PEERS.items() if not importlib.util.find_spec(package)}
    if method == "cma-mae":
        absent.add("qdax")
    sides: dict[str, list[dict[str, float]]] = {side: [] for side in SIDES if side not in absent}
    for seed in SEEDS:  # in turns, so that a busy minute falls on all sides
        for side, runs in sides.items():
            if side != "qdax" or not runs:  # one seed of it takes as long as all the rest
                runs.append(_search(side, task, method, steps, seed, on_one_core))

    rates = {side: statistics.median(run["rate"] for run in sides[side]) for side in sides}
    rows = []
    for side, runs in sides.items():
        score, verdict = statistics.mean(run["qd_score"] for run in runs), ["", ""]
        if side in PEERS:
            ratio, target = rates["run"] / rates[side], PEERS[side][1]
            verdict = [f"{ratio:.1f}×", f"{target}×, {'met' if ratio >= target else 'missed'}"]
        figures = f"{rates[side]:,.0f}", f"{score:,.0f}"
        rows.append([f"{task}, {method}", SIDES[side][0], *figures, *verdict])
    return rows


def memory(steps: int) -> str:
    peaks = {
        count: apart.call("quality.ours:memory", steps=count) for count in (steps // 10, steps)
    }
    rows = [[f"{count * BATCH:,}", f"{peak / 1e6:,.0f}"] for count, peak in peaks.items()]
    return grid(["rollouts", "peak MB, target within 10%"], rows)


def _search(
    side: str, task: str, method: str, steps: int, seed: int, on_one_core: bool = False
) -> dict[str, float]:
    function = f"quality.{SIDES[side][1]}"
    given: dict[str, Any] = {"task": task, "method": method, "steps": steps, "seed": seed}
    if on_one_core:
        return apart.call("quality.one_core:search", side=function, **given)
    return apart.call(function, **given)


def main() -> None:
    tables: dict[str, Callable[[], str]] = {
        "scores": lambda: scores(10_000),
        "speed": lambda: speed(1000, options.races, options.one_core),
        "memory": lambda: memory(10_000),
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument(
        "--races", nargs="+", choices=RACES, default=list(RACES), help="those in the table of speed"
    )
    parser.add_argument(
        "--one-core", action="store_true", help="count CPU seconds on one core, for a busy machine"
    )
    options = parser.parse_args()
    for name in options.only:
        print(tables[name](), flush=True)


if __name__ == "__main__":
    main()
