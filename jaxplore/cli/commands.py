"""What each command does. Each returns its exit status."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.report import films, pictures
from jaxplore.runs import discoveries, folder, machine, results, runner
from jaxplore.runs.experiment import SYSTEMS, Experiment
from jaxplore.runs.folder import Record
from jaxplore.runs.saves import Saves
from jaxplore.testing import check_image_range

Build = Callable[[Experiment], BatchedExplorer]


def run(options: Namespace, build: Build | None) -> int:
    experiment = options.experiment
    if options.resume and (options.out / folder.RECORD).exists():
        return _go_on(options.out, experiment.describe(), options, build)
    explorer, record = _build(experiment, build)
    if experiment.system not in SYSTEMS:
        check_image_range(explorer.system)
    with runner.deferred_signals() as stop, folder.claimed(options.out, record) as out:
        return _explore(explorer, record, Saves(out), stop, options)


def resume(options: Namespace, build: Build | None) -> int:
    wanted = {} if options.budget is None else {"budget": options.budget}
    return _go_on(options.folder, wanted, options, build)


def replay(options: Namespace, build: Build | None) -> int:
    if options.out.suffix.lower() != ".gif":
        raise JaxploreError(f"out must end in .gif, not {options.out.name!r}")
    if build is None:
        use_all_cores()  # for the same arithmetic as the run's
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    _require_script(record, build, options.folder)
    system = build(record.experiment).system if build else record.experiment.build_system()
    if remark := films.replay(system, saves, options.id, options.out, options.frames, options.size):
        print(f"note: {remark}", file=sys.stderr)
    print(f"discovery {options.id} written to {options.out}")
    return 0


def export(options: Namespace, build: Build | None) -> int:
    count = discoveries.export(options.folder, options.out, options.last_good)
    print(f"{count:,} discoveries written to {options.out}")
    return 0


def _build(experiment: Experiment, build: Build | None) -> tuple[BatchedExplorer, Record]:
    explorer = build(experiment) if build else experiment.explorer(use_all_cores())
    machine.check_memory(explorer)
    try:
        is_own = build is not None and explorer != experiment.explorer(explorer.mesh)
    except JaxploreError:  # the script made what the recipe cannot
        is_own = True
    return explorer, Record(experiment, is_own)


def _go_on(out: Path, wanted: dict[str, Any], options: Namespace, build: Build | None) -> int:
    """Resume a run, whose settings must be those wanted, but for the budget."""
    folder.require_run(out)
    with folder.locked(out):
        before, saves = folder.read(out, options.last_good)
        _require_script(before, build, out)
        settings = before.experiment.describe()
        for name in wanted:
            if name != "budget" and wanted[name] != settings.get(name):
                raise JaxploreError(
                    f"{out} holds a run with {name} {settings.get(name)}, not {wanted[name]}: "
                    "only the budget can change"
                )
        if options.command == "run":  # a job's restart must not undo a `resume --budget`
            wanted["budget"] = max(wanted["budget"], settings["budget"])
        explorer, record = _build(Experiment.from_settings(settings | wanted), build)
        if record.own_explorer != before.own_explorer:
            raise JaxploreError(f"this script builds another explorer than that of {out}")
        runner.check_budget(explorer, saves)
        if saves.notes and (changed := record.changes_since(saves.notes[-1])):
            print(
                f"note: changed since the last save: {', '.join(changed)}; the run goes on, "
                "but perhaps not as it would have",
                file=sys.stderr,
            )
        with runner.deferred_signals() as stop:
            saves.tidy()
            folder.write(out, record)
            return _explore(explorer, record, saves, stop, options)


def _require_script(record: Record, build: Build | None, out: Path) -> None:
    if record.own_explorer and build is None:
        raise JaxploreError(
            f"a script built the explorer of {out}, so only it can go on: "
            "run it with --resume, or pass its build to jaxplore.cli.main"
        )


def _explore(
    explorer: BatchedExplorer, record: Record, saves: Saves, stop: runner.Stop, options: Namespace
) -> int:
    state = runner.explore(explorer, record, saves, stop, options.save_every, not options.quiet)
    is_finished = saves.step == explorer.steps
    if saves.notes:
        summary = results.summarise(explorer, state, saves)
        results.write(saves, summary)
        if is_finished or stop.signal != signal.SIGTERM:  # after which a scheduler does not wait
            pictures.draw(saves.folder, explorer, state, summary)
        print(_headline(summary))
    if not is_finished:
        how = "this script with --resume --out" if record.own_explorer else "jaxplore resume"
        print(f"stopped; to go on: {how} {saves.folder}")
        return 128 + stop.signal
    print(f"pictures, {folder.SUMMARY} and the saved run are in {saves.folder}")
    return 0


def _headline(summary: dict[str, Any]) -> str:
    shares = summary.get("shares", {})
    facts = [f"{share:.1%} {kind.replace('_', '-')}" for kind, share in shares.items()]
    facts += [f"{summary['coverage']:.1%} coverage"] if "coverage" in summary else []
    facts = facts or [f"{summary['discoveries']:,} discoveries"]
    facts += [f"{summary['leaves']} leaves"] if summary.get("leaves", 0) > 1 else []
    facts += [f"{summary['invalid']:,} invalid"] if summary["invalid"] else []
    return f"{summary['rollouts']:,} rollouts in {summary['seconds']:.0f} s: {', '.join(facts)}"
