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
from jaxplore.core.hardware import Hardware, use_all_cores
from jaxplore.core.settings import JaxploreError
from jaxplore.report import films, page
from jaxplore.runs.running import memory, results, runner
from jaxplore.runs.running.opening import Build, require_script
from jaxplore.runs.storage import exports, files, folder
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.triage import complete
from jaxplore.systems.lenia import Lenia
from jaxplore.systems.lenia.fates import FATES

run = resume = steer = explore


def compare(options: Namespace, build: Build | None) -> int:
    if build is not None:
        raise JaxploreError("to compare an explorer of your own, call jaxplore.compare")
    names = "out", "seeds", "preset", "patterns"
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
    print(f"{comparison}\nthe table, the curves and the runs are in {options.out}")
    return 0


def creature(options: Namespace, build: Build | None) -> int:
    return creatures.show(options)


def report(options: Namespace, build: Build | None) -> int:
    if options.out is not None:
        if options.out.suffix.lower() != ".html":
            raise JaxploreError(f"out must end in .html, not {options.out.name!r}")
        files.require_new(options.out)
    _write_report(options, build, options.out)
    return 0


def _write_report(options: Namespace, build: Build | None, out: Path | None) -> None:
    mesh = None if build else use_all_cores()
    record, saves = folder.read_saved(options.folder, options.last_good)
    require_script(record, build, options.folder)
    explorer = build(record.experiment) if build else record.experiment.explorer(mesh)
    memory.check(explorer, "make the report on a larger machine")
    state = runner.saved_state(explorer, record.experiment.seed, saves)
    out = page.write(record, saves, explorer, state, results.totals(explorer, saves), out)
    print(f"report written to {out}")


def replay(options: Namespace, build: Build | None) -> int:
    films.check_name(options.out)
    if build is None:
        use_all_cores()  # for the same arithmetic as the run's
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    system = _system(record, build, options)
    if remark := films.replay(system, saves, options.id, options.out, options.frames, options.size):
        print(f"note: {remark}", file=sys.stderr)
    print(f"discovery {options.id} written to {options.out}")
    return 0


def triage(options: Namespace, build: Build | None) -> int:
    hardware = Hardware(use_all_cores())
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    verdicts = complete(
        _lenia(record, build, options, "triage"), saves, hardware, not options.quiet
    )
    counts = collections.Counter(verdict.fate for verdict in verdicts.values())
    print(f"{len(verdicts):,} animals: {', '.join(f'{counts[fate]:,} {fate}' for fate in FATES)}")
    if (report := options.folder / folder.REPORT).exists() and os.access(report.parent, os.W_OK):
        _write_report(options, build, None)
    return 0


def export(options: Namespace, build: Build | None) -> int:
    exports.check_name(options.out)
    hardware = Hardware(use_all_cores()) if set(options.only) & set(exports.BY_FATE) else None
    record, saves = folder.read_intact(options.folder, options.last_good)
    system = None
    for name in options.only:
        if name != "starred" and (hardware or record.experiment.system != "lenia"):
            system = _lenia(record, build, options, f"--only {name}")
    if options.out.suffix.lower() == ".json":
        system = _lenia(record, build, options, "a .json export")
    if system and hardware:
        complete(system, saves, hardware, progress=True)
    count = exports.export(saves, options.out, options.only, options.ids, system)
    print(f"{count:,} discoveries written to {options.out}")
    return 0


def _system(record: Record, build: Build | None, options: Namespace) -> Any:
    require_script(record, build, options.folder)
    return build(record.experiment).system if build else record.experiment.build_system()


def _lenia(record: Record, build: Build | None, options: Namespace, purpose: str) -> Lenia:
    if not isinstance(system := _system(record, build, options), Lenia):
        raise JaxploreError(f"{purpose} needs a run of Lenia, not of {record.experiment.system}")
    return system
