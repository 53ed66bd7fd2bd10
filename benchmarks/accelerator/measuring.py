"""What a stage does in its own process: it times some cases, and checks each against the CPU.

A stage's function is given `report`, for results that each have a `name`; the folder `out` of the
results; a folder `scratch` that the stages share; and the names of the results that are `done`.
"""

import importlib
import statistics
import subprocess
import traceback
from pathlib import Path
from typing import Any

import jax

from benchmarks import apart, machine, trial
from benchmarks.accelerator.stages import JOBS, Job
from jaxplore import use_all_cores
from jaxplore.core.settings import one_line

_REPEATS = 3


def rates(report: apart.Report, **_: Any) -> None:
    report({"name": "machine"} | machine.describe())


def sides(
    report: apart.Report, job: str, cases: list[dict], scratch: str, done: list[str], **_: Any
) -> None:
    """A case that fails, as for want of memory, costs only itself."""
    use_all_cores()
    known, folder = JOBS[job], Path(scratch, job)
    for module in {case["trial"].partition(":")[0] for case in cases if "trial" in case}:
        try:
            importlib.import_module(f"benchmarks.{module}")
        except ImportError as error:
            report({"name": module.removeprefix("peers."), "skipped": one_line(error)})
            return
    items = _prepare(known, folder)
    for case in cases:
        if case["name"] not in done and case.get("count", 0) <= items:
            try:
                result = _measure(known, case, folder)
            except Exception as error:
                result = {"failed": one_line(error), "traceback": traceback.format_exc()}
            report({"name": case["name"]} | where() | result)


def where() -> dict[str, str]:
    return {"hardware": machine.describe_hardware(), "platform": jax.default_backend()}


def on_the_cpu(function: str, **arguments: Any) -> Any:
    """Call a function in a process that sees no accelerator."""
    try:
        return apart.call(function, [("JAX_PLATFORMS", "cpu")], **arguments)
    except subprocess.CalledProcessError as error:  # its own traceback is to be the last lines
        raise SystemExit(error.returncode) from error


def _prepare(job: Job, folder: Path) -> float:
    """Make the work and the CPU's answer, unless an earlier stage has. Gives its items."""
    if not (folder / trial.WORK).exists():
        folder.mkdir(exist_ok=True)
        trial.prepare(job.work, job.sizes, str(folder))
    if not (folder / trial.EVIDENCE).exists():
        given = {"folder": str(folder), "settings": job.settings, "count": job.checked}
        on_the_cpu("trial:answer", trial=job.reference, **given)
    return float(trial.load(folder)["items"])


def _measure(job: Job, case: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A case whose answer differs is timed too, as the card may not be at hand again."""
    side, settings = case.get("trial", job.reference), job.settings | case.get("settings", {})
    found = trial.measure(side, settings, str(folder), None, _REPEATS, case.get("count", 0))
    return found | {
        "unit": job.unit,
        "rate": statistics.median(found["rates"]),
        "agrees": found["gap"] <= case.get("tolerance", job.tolerance),
    }
