"""A whole run as a stage: `jaxplore run`, with a result after each of its stages of learning."""

import json
import statistics
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import psutil

import jaxplore as jx
from benchmarks import apart, trial
from benchmarks.accelerator.measuring import on_the_cpu, where
from jaxplore import analysis, cli
from jaxplore.cli import exploring
from jaxplore.core.control import take
from jaxplore.runs.running.guide import Guide
from jaxplore.runs.storage import folder

Rows = list[dict[str, Any]]
"""A run's metrics, with a row for each step."""

_CHECKED, _TOLERANCE = 20, 0.02


def whole(report: apart.Report, system: str, method: str, preset: str, out: str, **_: Any) -> None:
    """The run is kept in `out`, and goes on from its last save if time ran out before."""
    path = Path(out, "runs", f"{system}-{method}", preset)
    mesh, began = jx.use_all_cores(), psutil.Process().create_time()
    result = where() | {
        "name": f"{system} {method} --preset {preset}",
        "is_resumed": any(path.glob("saves/[0-9]*")),
    }

    def update(**figures: Any) -> None:
        result.update(figures, peak_bytes=trial.peak_bytes())
        report(result)

    class Watching(Guide):
        def watch(self, state: Any, info: jx.Info, metrics: Rows) -> bool:
            if metrics and (len(metrics) <= 2 or metrics[-1]["gradient_steps"]):
                update(**progress(self.explorer, metrics))
            return False

    exploring.Guide = Watching
    options = "--preset", preset, "--out", str(path), "--resume", "--quiet"
    status = cli.main(["run", system, method, *options])
    wall = time.time() - began
    if status:
        raise SystemExit(status)

    summary = json.loads((path / folder.SUMMARY).read_text("utf-8"))
    seconds = summary["seconds"] if result["is_resumed"] else wall
    update(**summary | {"seconds": seconds, "budget": summary["rollouts"], "estimate": None})
    gap = on_the_cpu("accelerator.runs:gap_to_the_cpu", path=str(path))
    update(gap=gap, agrees=gap <= _TOLERANCE)
    if (system, preset) == ("lenia", "paper"):
        explorer, state, _ = jx.load(path, mesh=mesh)
        unseen = analysis.independent_set(explorer.system, mesh=mesh)["observation"]
        update(unseen=analysis.coarse_to_fine(explorer, state, unseen))


def progress(explorer: Any, rows: Rows) -> dict[str, Any]:
    """How far a run has come. Its compilation is all that precedes the first step's usual time."""
    durations = np.diff([row["seconds"] for row in rows])
    plain = [s for s, row in zip(durations, rows[1:], strict=True) if not row["gradient_steps"]]
    a_step = statistics.median(plain) if plain else 0
    return {
        "rollouts": rows[-1]["rollouts"],
        "budget": explorer.steps * explorer.batch_size,
        "seconds": rows[-1]["seconds"],
        "compile_seconds": rows[0]["seconds"] - a_step,
        "estimate": estimate(explorer, rows, a_step),
    }


def estimate(explorer: Any, rows: Rows, a_step: float) -> float | None:
    """Seconds for the whole run, if its last row is a stage of learning. `a_step` is without one.

    Later stages grow with the archive, up to their cap, and their gradient steps cost as the last
    ones did. A deeper tree makes them dearer, so this is on the low side.
    """
    last = rows[-1]
    if len(rows) < 2 or not (steps := last["gradient_steps"]):
        return None
    learning = max(last["seconds"] - rows[-2]["seconds"] - a_step, 0)
    cap = getattr(explorer.space, "training", explorer.space).stage_steps
    # Novelty search trains mostly on its recent rollouts, whose number does not grow.
    grows = isinstance(explorer, jx.IMGEP)
    budget, every = explorer.steps * explorer.batch_size, explorer.learn_every
    later = np.arange((last["rollouts"] // every + 1) * every, budget + 1, every)
    counts = steps * (later / last["rollouts"] if grows else np.ones(len(later)))
    to_come = np.minimum(counts, max(cap, steps) if cap else np.inf).sum()
    return last["seconds"] + (explorer.steps - len(rows)) * a_step + to_come / steps * learning


def gap_to_the_cpu(path: str) -> float:
    """Between what a run stored of its first discoveries, and what this process makes of them.

    That is their codes, and for Lenia their classes. A robot's long episode is chaotic.
    """
    explorer, state, _ = jx.load(path)
    rows, archive = jnp.arange(_CHECKED, dtype=jnp.int32), state.archive
    params, outcomes = take(archive.params, rows), archive.outcomes(rows, explorer.hardware)
    again, _ = jax.jit(explorer._encode)(jax.random.key(0), state.space, params, outcomes)
    gaps = [trial.gap(np.asarray(state.encodings.code[rows]), np.asarray(again.code))]
    if "label" in outcomes.measures:
        keys = jax.random.wrap_key_data(archive.key[rows])
        labels = explorer.hardware.map(explorer.system.rollout, keys, params).measures["label"]
        # A gap is relative to the largest value, and all of a hunt's creatures have class 0.
        gaps += [trial.gap(np.asarray(outcomes.measures["label"]) + 1, np.asarray(labels) + 1)]
    return max(gaps)
