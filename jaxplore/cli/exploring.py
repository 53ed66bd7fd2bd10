"""The commands that explore: opening a run's folder, the search, and what it leaves."""

import contextlib
import importlib
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.report import page, pictures
from jaxplore.report.live import Live
from jaxplore.runs import folder, hosts, machine, results, runner
from jaxplore.runs.experiment import SYSTEMS, Experiment
from jaxplore.runs.folder import Record
from jaxplore.runs.saves import Saves
from jaxplore.runs.steering import Guide, Steering
from jaxplore.systems.lenia.creature_files import as_json
from jaxplore.testing import check_image_range

Build = Callable[[Experiment], BatchedExplorer]
Opened = tuple[BatchedExplorer, Record, Saves]


def explore(options: Namespace, build: Build | None) -> int:
    """`run`, `resume` and `steer`."""
    meeting = options.coordinator, options.processes, options.process_id
    if options.distributed or meeting != (None, None, None):
        if options.steer:
            raise JaxploreError("a run on several hosts cannot be steered")
        hosts.join(*meeting)
    with contextlib.ExitStack() as held:
        if not hosts.is_writer():
            held.enter_context(contextlib.redirect_stdout(None))
        listener = held.enter_context(_server().listen(options.port)) if options.steer else None
        with hosts.together():
            explorer, record, saves = _open(options, build, held)
            guide = Guide(explorer, Steering.read(saves.folder))
        stop = held.enter_context(runner.deferred_signals())
        hosts.require_same(
            [
                record.experiment.describe(),
                saves.step,
                guide.steering.scores,
                _start(record.experiment),
            ],
            "every process must be given the same settings, and to resume, see the same folder",
        )
        progress = hosts.is_writer() and not options.quiet
        if listener:
            switches = {name: getattr(options, name) for name in ("paused", "pause_at_splits")}
            guide = Live(explorer, record, saves, stop, **switches)
            address = held.enter_context(_server().serving(listener, guide, page.title_of(record)))
            print(f"steer at {address}", flush=True)
        state = runner.explore(explorer, record, saves, stop, guide, options.save_every, progress)
        status = _conclude(explorer, record, saves, state, stop, options.report)
        if isinstance(guide, Live) and not stop.signal:
            print(f"still serving {address}; Ctrl-C, or Close on the page, ends it", flush=True)
            stars = guide.steering.stars
            guide.wait(until_closed=True)
            if options.report and guide.steering.stars != stars:
                page.write(record, saves, explorer, state, results.totals(explorer, saves))
        return status


def _server() -> ModuleType:
    try:
        return importlib.import_module("jaxplore.report.server")
    except ImportError as error:
        raise JaxploreError(
            f'steering needs Flask ({error}): install the extra with pip install "jaxplore[steer]"'
        ) from error


def _start(experiment: Experiment) -> list[dict[str, Any]]:
    return [as_json(creature) for creature in experiment.creatures]


def require_script(record: Record, build: Build | None, out: Path) -> None:
    if record.own_explorer and build is None:
        raise JaxploreError(
            f"a script built the explorer of {out}, so only it can go on: "
            "run it with --resume, or pass its build to jaxplore.cli.main"
        )


def _open(options: Namespace, build: Build | None, held: contextlib.ExitStack) -> Opened:
    """The run to work on. The lock on its folder goes into `held`."""
    if options.command != "run":
        wanted = {} if options.budget is None else {"budget": options.budget}
        return _reopen(options.folder, wanted, options, build, held)
    if options.resume and (options.out / folder.RECORD).exists():
        return _reopen(options.out, options.experiment.describe(), options, build, held)
    explorer, record = _build(options.experiment, build)
    if options.experiment.system not in SYSTEMS:
        check_image_range(explorer.system)
    if not hosts.is_writer():
        return explorer, record, Saves(Path(os.devnull))
    return explorer, record, Saves(held.enter_context(folder.claimed(options.out, record)))


def _build(experiment: Experiment, build: Build | None) -> tuple[BatchedExplorer, Record]:
    explorer = build(experiment) if build else experiment.explorer(use_all_cores())
    machine.check_memory(explorer)
    try:
        is_own = build is not None and explorer != experiment.explorer(explorer.mesh)
    except JaxploreError:  # the script made what the recipe cannot
        is_own = True
    return explorer, Record(experiment, is_own)


def _reopen(
    out: Path,
    wanted: dict[str, Any],
    options: Namespace,
    build: Build | None,
    held: contextlib.ExitStack,
) -> Opened:
    """A run to resume, whose settings must be those wanted, but for the budget."""
    folder.require_run(out)
    if hosts.is_writer():
        held.enter_context(folder.locked(out))
    before, saves = folder.read(out, options.last_good)
    require_script(before, build, out)
    settings = before.experiment.describe()
    for name in wanted:
        if name != "budget" and wanted[name] != settings.get(name):
            raise JaxploreError(
                f"{out} holds a run with {name} {settings.get(name)}, not {wanted[name]}: "
                "only the budget can change"
            )
    if options.command == "run":  # a job's restart must not undo a `resume --budget`
        wanted["budget"] = max(wanted["budget"], settings["budget"])
        if _start(options.experiment) != _start(before.experiment):
            raise JaxploreError(
                f"{out} holds a run with another start_from: only the budget can change"
            )
    explorer, record = _build(
        Experiment.from_settings(settings | wanted, before.experiment.creatures), build
    )
    if record.own_explorer != before.own_explorer:
        raise JaxploreError(f"this script builds another explorer than that of {out}")
    runner.check_budget(explorer, saves)
    if saves.notes and (changed := record.changes_since(saves.notes[-1])):
        print(
            f"note: changed since the last save: {', '.join(changed)}; the run goes on, "
            "but perhaps not as it would have",
            file=sys.stderr,
        )
    if hosts.is_writer():
        saves.tidy()
        folder.write(out, record)
    return explorer, record, saves


def _conclude(
    explorer: BatchedExplorer,
    record: Record,
    saves: Saves,
    state: Any,
    stop: runner.Stop,
    report: bool,
) -> int:
    is_finished = saves.step == explorer.steps
    if saves.notes:
        summary = results.summarise(explorer, state, saves)
        with hosts.together():
            if hosts.is_writer():
                results.write(saves, summary)
        if is_finished or stop.signal != signal.SIGTERM:  # after which a scheduler does not wait
            pictures.draw(saves.folder, explorer, state)
            if report:
                page.write(record, saves, explorer, state, summary)
        print(_headline(summary))
    if not is_finished:
        how = "this script with --resume --out" if record.own_explorer else "jaxplore resume"
        print(f"stopped; to go on: {how} {saves.folder}")
        return 128 + stop.signal
    written = f"{folder.REPORT}, pictures" if report else "pictures"
    print(f"{written}, {folder.SUMMARY} and the saved run are in {saves.folder}")
    return 0


def _headline(summary: dict[str, Any]) -> str:
    shares = summary.get("shares", {})
    facts = [f"{share:.1%} {kind.replace('_', '-')}" for kind, share in shares.items()]
    facts += [f"{summary['coverage']:.1%} coverage"] if "coverage" in summary else []
    facts = facts or [f"{summary['discoveries']:,} discoveries"]
    facts += [f"{summary['leaves']} leaves"] if summary.get("leaves", 0) > 1 else []
    facts += [f"{summary['invalid']:,} invalid"] if summary["invalid"] else []
    return f"{summary['rollouts']:,} rollouts in {summary['seconds']:.0f} s: {', '.join(facts)}"
