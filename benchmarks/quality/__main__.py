"""Print three tables: QD scores on the sphere, speed beside pyribs and QDax, and peak memory."""

import argparse
import importlib.util
import statistics

from benchmarks import apart
from benchmarks.quality.tasks import BATCH
from jaxplore.comparisons.tables import grid

PUBLISHED = {"map-elites": 416_112, "iso+line": 491_014, "cma-mae": 633_369}
"""pyribs's means of 20 trials, after 10,000 batches."""
PEERS = {"pyribs": ("ribs", 3), "qdax": ("qdax", 1.5)}
"""Each with its package, and how many times faster jaxplore should be."""
NAMES = {"ours": "jaxplore, one scan", "run": "`jx.run`", "pyribs": "pyribs", "qdax": "QDax"}
RACES = ("sphere", "iso+line"), ("arm", "iso+line"), ("sphere", "cma-mae")
SEEDS = range(3)


def scores(steps: int) -> str:
    rows = []
    for method, published in PUBLISHED.items():
        runs = [_search("ours", "sphere", method, steps, seed) for seed in SEEDS]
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


def speed(steps: int) -> str:
    rows = []
    for task, method in RACES:
        peers = [name for name, (package, _) in PEERS.items() if importlib.util.find_spec(package)]
        sides = {
            side: [] for side in ["ours", "run", *peers] if (side, method) != ("qdax", "cma-mae")
        }
        for seed in SEEDS:  # in turns, so that a busy minute falls on all sides
            for side, runs in sides.items():
                runs.append(_search(side, task, method, steps, seed))
        rates = {side: statistics.median(run["rate"] for run in sides[side]) for side in sides}
        for side, runs in sides.items():
            score = statistics.mean(run["qd_score"] for run in runs)
            ratio = (
                f"{rates['ours'] / rates[side]:.1f}× ({PEERS[side][1]}×)" if side in PEERS else ""
            )
            name = NAMES[side]
            rows.append([f"{task}, {method}", name, f"{rates[side]:,.0f}", f"{score:,.0f}", ratio])
    return grid(["search", "by", "rollouts a second", "QD score", "the scan is (target)"], rows)


def memory(steps: int) -> str:
    peaks = {
        count: apart.call("quality.ours:memory", steps=count) for count in (steps // 10, steps)
    }
    rows = [[f"{count * BATCH:,}", f"{peak / 1e6:,.0f}"] for count, peak in peaks.items()]
    return grid(["rollouts", "peak MB, target within 10%"], rows)


def _search(side: str, task: str, method: str, steps: int, seed: int) -> dict[str, float]:
    function = "ours:by_run" if side == "run" else f"{side}:search"
    return apart.call(f"quality.{function}", task=task, method=method, steps=steps, seed=seed)


def main() -> None:
    tables = {"scores": (scores, 10_000), "speed": (speed, 1000), "memory": (memory, 10_000)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    for table, steps in map(tables.get, parser.parse_args().only):
        print(table(steps), flush=True)


if __name__ == "__main__":
    main()
