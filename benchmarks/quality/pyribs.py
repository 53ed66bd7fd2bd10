"""pyribs's side, with one emitter for the whole batch wherever the method allows that."""

import time
from typing import Any

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import EvolutionStrategyEmitter, IsoLineEmitter
from ribs.schedulers import Scheduler

from benchmarks.quality.tasks import BATCH, BINS, EMITTERS, GENES, LEARNING_RATE, TASKS

_WARM_UP = 5  # steps, in which Numba compiles


def search(task: str, method: str, steps: int, seed: int) -> dict[str, Any]:
    evaluate, grid, start, iso, line, bounds = TASKS[task]
    shape = {"solution_dim": GENES, "dims": [BINS, BINS], "ranges": [grid, grid], "seed": seed}
    best, first = GridArchive(**shape, dtype=np.float32), np.full(GENES, start)
    if method == "cma-mae":
        soft = GridArchive(**shape, learning_rate=LEARNING_RATE, threshold_min=0, dtype=np.float32)
        rules = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic"}
        emitters = [
            EvolutionStrategyEmitter(
                soft, x0=first, sigma0=iso, batch_size=BATCH // EMITTERS, seed=seed + n, **rules
            )
            for n in range(EMITTERS)
        ]
        scheduler = Scheduler(soft, emitters, result_archive=best)
    else:
        given = {"x0": first, "bounds": bounds and [bounds] * GENES, "batch_size": BATCH}
        scheduler = Scheduler(
            best, [IsoLineEmitter(best, iso_sigma=iso, line_sigma=line, seed=seed, **given)]
        )

    times = []
    for _ in range(steps):
        scheduler.tell(*evaluate(np, scheduler.ask()))
        times.append(time.perf_counter())
    rate = (steps - 1 - _WARM_UP) * BATCH / (times[-1] - times[_WARM_UP])
    return {"qd_score": float(best.stats.qd_score), "rate": rate}
