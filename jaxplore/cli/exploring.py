"""The commands that explore: the search, on one host or several, and what it leaves."""

import contextlib
import importlib
import signal
from argparse import Namespace
from types import ModuleType
from typing import Any

from jaxplore.cli.creatures import check_comparable, compared
from jaxplore.core.offers import HasFieldGuide, offers
from jaxplore.core.settings import JaxploreError, StepError, warn
from jaxplore.report import page, pictures
from jaxplore.report.live import Live
from jaxplore.runs import hosts
from jaxplore.runs.experiments import pasting
from jaxplore.runs.experiments.catalogue import creatures_as_json
from jaxplore.runs.running import collection, opening, results, runner
from jaxplore.runs.running.guide import Guide, Stop
from jaxplore.runs.running.keeping import Keeper
from jaxplore.runs.running.opening import Build
from jaxplore.runs.running.signals import deferred_signals
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.storage import folder
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering
from jaxplore.testing import why_invalid


def explore(options: Namespace, build: Build | None) -> int:
    """`run`, `resume` and `steer`."""
    limit = TimeLimit(options.minutes)
    meeting = options.coordinator, options.processes, options.process_id
    if options.distributed or meeting != (None, None, None):
        if options.steer:
            raise JaxploreError("a run on several hosts cannot be steered")
        hosts.join(*meeting)
    with contextlib.ExitStack() as held:
        if not hosts.is_writer():
            held.enter_context(contextlib.redirect_stdout(None))
        server = _server() if options.steer else None
        listener = server and options.port and held.enter_context(server.listen(options.port))
        with hosts.together():
            explorer, record, saves = _open(options, build, held)
            check_comparable(options, explorer.system)
            guide = Guide(explorer, Steering.read(saves.folder))
        stop = held.enter_context(deferred_signals(limit))
        hosts.require_same(
            [
                record.experiment.describe(),
                saves.step,
                guide.steering.scores,
                creatures_as_json(record.experiment.creatures),
            ],
            "every process must be given the same settings, and to resume, see the same folder",
        )
        progress = hosts.is_writer() and not options.quiet
        if server:
            listener = listener or held.enter_context(server.listen_for(saves.folder))
            switches = {name: getattr(options, name) for name in ("paused", "pause_at_splits")}
            guide = Live(explorer, record, saves, stop, **switches)
            address = held.enter_context(server.serving(listener, guide, page.title_of(record)))
            print(f"steer at {address}", flush=True)
        try:
            keeper = Keeper(explorer, record, saves, options.save_every)
            state = runner.explore(keeper, record.experiment.seed, stop, guide, progress)
        except StepError as error:
            raise StepError(f"{error}\nto go on: {_resuming(options, record, saves)}") from error
        status = _conclude(options, explorer, record, saves, state, stop)
        if isinstance(guide, Live) and not (stop.signal or stop.is_late):
            print(f"still serving {address}; Ctrl-C, or Close on the page, ends it", flush=True)
            stars = guide.steering.stars
            guide.wait_until_closed()
            if options.report and guide.steering.stars != stars:
                totals = results.totals(explorer, saves)
                page.write(record, saves, explorer, state, totals, other=compared(options))
        return status


def _server() -> ModuleType:
    try:
        return importlib.import_module("jaxplore.report.server")
    except ImportError as error:
        raise JaxploreError(
            f'steering needs Flask ({error}): install the extra with pip install "jaxplore[steer]"'
        ) from error


def _open(options: Namespace, build: Build | None, held: contextlib.ExitStack) -> opening.Opened:
    if options.command != "run":
        return opening.reopen(
            options.folder, options.budget, build, held, options.last_good, options.system
        )
    if options.resume and folder.holds_run(options.out):
        return opening.reopen(options.out, options.experiment, build, held, options.last_good)
    return opening.create(options.experiment, options.out, build, held, options.warm)


def _conclude(
    options: Namespace,
    explorer: Any,
    record: Record,
    saves: Saves,
    state: Any,
    stop: Stop,
) -> int:
    is_finished, report = saves.step == explorer.steps, options.report
    if saves.notes:
        summary = results.summarise(explorer, state, saves)
        if summary["invalid"] and not stop.fault and record.programs:
            warn(f"{summary['invalid']:,} rollouts were invalid: {why_invalid(explorer, state)}")
        results.write(saves, summary)
        collection.write(saves.folder, explorer.system, state.archive)
        if is_finished or stop.signal != signal.SIGTERM:  # after which a scheduler does not wait
            pictures.draw(saves.folder, explorer, state)
            if report:
                page.write(record, saves, explorer, state, summary, other=compared(options))
        print(_headline(summary))
    if stop.fault:
        more = "" if is_finished else f"; to go on: {_resuming(options, record, saves)}"
        raise JaxploreError(f"{stop.fault}; the run is saved{more}")
    if not is_finished and stop.signal:
        print(f"stopped; to go on: {_resuming(options, record, saves)}")
        return 0 if stop.is_closed else 128 + stop.signal
    written = f"{folder.REPORT}, pictures" if report else "pictures"
    written = f"{folder.CREATURES}, " * offers(explorer.system, HasFieldGuide) + written
    print(f"{written}, {folder.SUMMARY} and the saved run are in {saves.folder}{hosts.whose()}")
    if not is_finished:
        print(f"stopped when the time was up; to go on: {_resuming(options, record, saves)}")
    return 0


def _resuming(options: Namespace, record: Record, saves: Saves) -> str:
    if not record.own_explorer:
        return pasting.on_a_run(record.experiment, "resume", saves.folder)
    is_run = options.command == "run"
    return pasting.this_script(*["--resume", "--out", str(saves.folder.absolute())] * is_run)


def _headline(summary: dict[str, Any]) -> str:
    shares = summary.get("shares", {})
    facts = [f"{share:.1%} {kind.replace('_', '-')}" for kind, share in shares.items()]
    facts += [f"{summary['coverage']:.1%} coverage"] if "coverage" in summary else []
    if summary.get("best_fitness") is not None:
        facts += [
            f"QD score {summary['qd_score']:.6g}",
            f"best fitness {summary['best_fitness']:.4g}",
        ]
        facts += [f"{summary['outside']:,} outside the grid"] if summary.get("outside") else []
    if "kinds" in summary:
        facts = [
            f"{summary['creatures']:,} creatures of {summary['kinds']:,} kinds",
            f"{summary['travelling_kinds']:,} of which travel",
        ]
    facts = facts or [f"{summary['discoveries']:,} discoveries"]
    facts += [f"{summary['leaves']} leaves"] if summary.get("leaves", 0) > 1 else []
    facts += [f"{summary['invalid']:,} invalid"] if summary["invalid"] else []
    return f"{summary['rollouts']:,} rollouts in {summary['seconds']:.0f} s: {', '.join(facts)}"
