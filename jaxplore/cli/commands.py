"""What each command does. Each returns its exit status."""

import collections
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from jaxplore.cli import creatures
from jaxplore.cli.exploring import explore
from jaxplore.comparisons import running
from jaxplore.core.classes import classes_of
from jaxplore.core.hardware import Hardware, use_all_cores
from jaxplore.core.offers import HasCreatures, offers
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.verdicts import BY_FATE, FATES
from jaxplore.report import films, page
from jaxplore.runs.experiments.own_system import not_named
from jaxplore.runs.running import loading, results
from jaxplore.runs.running.opening import Build
from jaxplore.runs.storage import exports, folder
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import Saves

run = resume = steer = explore


def compare(options: Namespace, build: Build | None) -> int:
    if build is not None:
        raise JaxploreError("to compare an explorer of your own, call jaxplore.compare")
    names = "out", "seeds", "preset", "patterns", "minutes"
    given = {name: getattr(options, name) for name in names} | options.settings
    try:
        comparison = running.compare(
            options.system,
            options.methods,
            mesh=use_all_cores(),
            progress=not options.quiet,
            **given,
        )
    except KeyboardInterrupt:
        print("stopped; the same command goes on")
        raise
    written = "the table, the curves and the runs" if comparison.finals else "the runs so far"
    print(f"{comparison}\n{written} are in {options.out}")
    return 0


def creature(options: Namespace, build: Build | None) -> int:
    return creatures.show(options)


def report(options: Namespace, build: Build | None) -> int:
    if options.out is not None:
        page.check_name(options.out)
    _write_report(options, build, options.out)
    return 0


def _write_report(options: Namespace, build: Build | None, out: Path | None) -> None:
    mesh = None if build else use_all_cores()
    record, saves = folder.read_saved(options.folder, options.last_good)
    if not build and not out and (saves.folder / folder.REPORT).exists():
        _require_a_whole_report(record, saves, options.system)
    given = build and build(loading.experiment_of(record, saves, options.system))
    advice = "make the report on a larger machine"
    explorer, state = loading.restored(record, saves, given, options.system, mesh, advice)
    creatures.check_comparable(options, explorer.system)
    totals, other = results.totals(explorer, saves), creatures.compared(options)
    out = page.write(record, saves, explorer, state, totals, out, other)
    print(f"report written to {out}")


def _require_a_whole_report(record: Record, saves: Saves, named: str | None) -> None:
    """A report that is made with stand-ins must not replace one that shows more."""
    if record.own_explorer:
        raise JaxploreError(
            f"a script built the explorer of {saves.folder}, and without it a report has less "
            "than the one that is there: give --out, or pass its build to jaxplore.cli.main"
        )
    if loading.lacks_code(record, named):
        how = "add --system {}; or else give --out, for a report without its animations"
        raise not_named(record.experiment.system, saves.folder, how)


def replay(options: Namespace, build: Build | None) -> int:
    films.check_name(options.out)
    if build is None:
        use_all_cores()  # for the same arithmetic as the run's
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    if loading.lacks_code(record, options.system):
        raise not_named(record.experiment.system, saves.folder)
    system = _system(record, saves, options, build)
    if remark := films.replay(system, saves, options.id, options.out, options.frames, options.size):
        print(f"note: {remark}", file=sys.stderr)
    print(f"discovery {options.id} written to {options.out}")
    return 0


def triage(options: Namespace, build: Build | None) -> int:
    hardware = Hardware(use_all_cores())
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    system = _with_creatures(record, saves, options, build, "triage")
    verdicts = creatures.triage_run(system, saves, hardware, not options.quiet)
    counts = collections.Counter(verdict.fate for verdict in verdicts.values())
    print(f"{len(verdicts):,} animals: {', '.join(f'{counts[fate]:,} {fate}' for fate in FATES)}")
    if options.confirm:
        print(creatures.confirm_run(system, saves, verdicts, not options.quiet))
    has_report = (saves.folder / folder.REPORT).exists() and os.access(saves.folder, os.W_OK)
    if has_report and (build or not record.own_explorer):
        _write_report(options, build, None)
    return 0


def export(options: Namespace, build: Build | None) -> int:
    exports.check_name(options.out)
    only, kind = [name.replace("_", "-") for name in options.only], options.out.suffix.lower()
    mesh = use_all_cores() if set(only) & set(BY_FATE) else None
    record, saves = folder.read_intact(options.folder, options.last_good)
    classes = _classes(record, saves, options, build) if set(only) - {"starred"} else []
    if fates := [name for name in only if name not in ("starred", *classes)]:
        kinds = "starred", *classes, *BY_FATE
        for name in fates:
            Setting("", "", choices=kinds).check("--only", name)
        system = _with_creatures(record, saves, options, build, f"--only {fates[0]}")
        creatures.triage_run(system, saves, Hardware(mesh), progress=True)
    columns, wanted = exports.selection(saves, only, options.ids, classes, images=kind == ".npz")
    if kind == ".json":
        system = _with_creatures(record, saves, options, build, "a .json export")
        creatures.export(system, saves, options.out, columns, wanted)
    else:
        exports.write(options.out, columns, wanted)
    print(f"{wanted.sum():,} discoveries written to {options.out}")
    return 0


def _system(record: Record, saves: Saves, options: Namespace, build: Build | None) -> Any:
    if build:
        return build(loading.experiment_of(record, saves, options.system)).system
    return loading.system_of(record, saves, options.system)


def _classes(record: Record, saves: Saves, options: Namespace, build: Build | None) -> list[str]:
    if record.outline:
        return exports.as_words(record.outline["classes"])
    experiment = loading.experiment_of(record, saves, options.system)
    system = build(experiment).system if build else experiment.build_system()
    return exports.as_words(classes_of(system))


def _with_creatures(
    record: Record, saves: Saves, options: Namespace, build: Build | None, purpose: str
) -> Any:
    if loading.lacks_code(record, options.system):
        how = f"and it is a Lenia, as {purpose} needs, add --system {{}}"
        raise not_named(record.experiment.system, saves.folder, how)
    if not offers(system := _system(record, saves, options, build), HasCreatures):
        raise JaxploreError(f"{purpose} needs a run of Lenia, not of {record.experiment.system}")
    return system
