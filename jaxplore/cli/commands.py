"""What each command does. Each returns its exit status."""

import collections
import os
import sys
from argparse import Namespace
from pathlib import Path

from jaxplore.cli import creatures, one_call
from jaxplore.cli.exploring import explore
from jaxplore.comparisons import running
from jaxplore.core.classes import as_words
from jaxplore.core.explorer import BaseExplorer, as_explorer
from jaxplore.core.hardware import Hardware, use_all_cores
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.system import System
from jaxplore.core.verdicts import BY_FATE, FATES
from jaxplore.report import films, page, stored
from jaxplore.report.snapshot import Snapshot
from jaxplore.runs.experiments.own_system import not_named
from jaxplore.runs.running import loading, results
from jaxplore.runs.running.by_name import Build
from jaxplore.runs.storage import exports, folder
from jaxplore.runs.storage.record import Record
from jaxplore.runs.storage.saves import Saves
from jaxplore.systems.lenia.with_creatures import WithCreatures


def compare(options: Namespace, build: Build | None) -> int:
    if build is not None:
        raise JaxploreError("to compare an explorer of your own, call jaxplore.compare")
    names = "out", "seeds", "preset", "patterns", "minutes", "allow_changes"
    given = {name: vars(options)[name] for name in names} | options.settings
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
    given = _built(record, saves, options, build)
    system = given.system if given else loading.system_of(record, saves.folder, options.system)
    if not given and not out and (saves.folder / folder.REPORT).exists():
        _require_a_whole_report(record, saves, system)
    creatures.check_comparable(options, system)
    advice = "make the report on a larger machine"
    explorer, state, _ = stored.opened(record, saves, given, system, mesh, advice)
    snapshot = Snapshot.of(explorer, state)
    totals = results.totals(record, snapshot.outline.steps, saves)
    guide = creatures.compared_guide(options, snapshot)
    print(f"report written to {page.write(record, saves, snapshot, totals, out, guide=guide)}")


def _require_a_whole_report(record: Record, saves: Saves, system: System | None) -> None:
    """Refuse to replace a full report by a poorer one that is made from the data alone."""
    if system is None and record.own_system and not record.needs_its_script:
        how = "add --system {}; or else give --out, for a report without its animations"
        raise not_named(record.own_system, saves.folder, how)
    if system is None or record.needs_its_script:
        raise JaxploreError(
            f"a script built the explorer of {saves.folder}, and without it a report has less "
            "than the one that is there: give --out, or pass its build to jaxplore.cli.main"
        )


def replay(options: Namespace, build: Build | None) -> int:
    films.check_name(options.out)
    if build is None:
        use_all_cores()  # for the same arithmetic as the run's
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    system = _system(record, saves, options, build)
    if remark := films.replay(system, saves, options.id, options.out, options.frames, options.size):
        print(f"note: {remark}", file=sys.stderr)
    print(f"discovery {options.id} written to {options.out}")
    return 0


def triage(options: Namespace, build: Build | None) -> int:
    hardware = Hardware(use_all_cores())
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    system = _lenia(record, saves, options, build, "triage")
    verdicts = creatures.triage_run(system, saves, hardware, not options.quiet)
    counts = collections.Counter(verdict.fate for verdict in verdicts.values())
    print(f"{len(verdicts):,} animals: {', '.join(f'{counts[fate]:,} {fate}' for fate in FATES)}")
    if options.confirm:
        print(creatures.confirm_run(system, saves, verdicts, not options.quiet))
    has_report = (saves.folder / folder.REPORT).exists() and os.access(saves.folder, os.W_OK)
    if has_report and (build or not record.needs_its_script):
        _write_report(options, build, None)
    return 0


def export(options: Namespace, build: Build | None) -> int:
    exports.check_name(options.out)
    only, kind = [name.replace("_", "-") for name in options.only], options.out.suffix.lower()
    mesh = use_all_cores() if set(only) & set(BY_FATE) else None
    record, saves = folder.read_intact(options.folder, options.last_good)
    outline = record.outline
    if options.system or build:
        outline = outline.with_system(_system(record, saves, options, build))
    classes = as_words(outline.class_names)
    if fates := [name for name in only if name not in ("starred", *classes)]:
        kinds = "starred", *classes, *BY_FATE
        for name in fates:
            Setting("", "", choices=kinds).check("--only", name)
        system = _lenia(record, saves, options, build, f"--only {fates[0]}")
        creatures.triage_run(system, saves, Hardware(mesh), progress=True)
    columns, wanted = exports.selection(saves, only, options.ids, outline, images=kind == ".npz")
    if kind == ".json":
        system = _lenia(record, saves, options, build, "a .json export")
        creatures.export(system, saves, options.out, columns, wanted)
    else:
        exports.write(options.out, columns, wanted, outline)
    print(f"{wanted.sum():,} discoveries written to {options.out}")
    return 0


def _built(
    record: Record, saves: Saves, options: Namespace, build: Build | None
) -> BaseExplorer | None:
    """The explorer that a script's `build` makes for the run, if there is one."""
    if build is None or record.experiment is None:
        return None
    return as_explorer(build(loading.experiment_of(record, saves.folder, options.system)))


def _system(record: Record, saves: Saves, options: Namespace, build: Build | None) -> System:
    given = _built(record, saves, options, build)
    return given.system if given else loading.required_system(record, saves.folder, options.system)


def _lenia(
    record: Record, saves: Saves, options: Namespace, build: Build | None, purpose: str
) -> WithCreatures:
    if record.own_system and options.system is None:
        how = f"and it is a Lenia, as {purpose} needs, add --system {{}}"
        raise not_named(record.own_system, saves.folder, how)
    system = _system(record, saves, options, build)
    return creatures.require_lenia(system, purpose, record.settings["system"])


BY_NAME = (
    dict.fromkeys(("run", "resume", "steer"), explore)
    | {"explore": one_call.explore}
    | {command.__name__: command for command in (compare, creature, report, replay, triage, export)}
)
