"""The command line."""

import argparse
import dataclasses
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from jaxplore import __version__
from jaxplore.core.hardware import use_all_cores
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError, Setting, settings_of
from jaxplore.report import pictures
from jaxplore.runs import folder, results, runner
from jaxplore.runs.experiment import PARTS, Experiment

__all__ = ["Experiment", "main"]

Build = Callable[[Experiment], Explorer]

_BAD_INPUT, _INTERRUPTED = 2, 130


class _Parser(argparse.ArgumentParser):
    """Fails with one line, like every other refusal, and takes no abbreviated flags."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise JaxploreError(message)


def main(arguments: Sequence[str] | None = None, build: Build | None = None) -> int:
    """Do what the command line says, and return the exit status.

    Args:
        arguments: the words after `jaxplore`; by default those of this process.
        build: makes the explorer for `run`, in place of the method's own recipe.
    """
    parser = _Parser(prog="jaxplore", description="Discover what a complex system can do.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="run|export")
    commands.add_parser("run", help="explore a system", add_help=False)
    export = commands.add_parser("export", help="write a run's discoveries to a file")
    export.add_argument("folder", type=Path, metavar="DIR", help="the folder of a run")
    export.add_argument("--out", type=Path, required=True, help="a new .npz or .csv file")
    try:
        options, rest = parser.parse_known_args(arguments)
        if options.command == "run":
            return _run(rest, build)
        options = parser.parse_args(arguments)
        count = folder.export(options.folder.expanduser(), options.out.expanduser())
        print(f"{count:,} discoveries written to {options.out}")
    except (JaxploreError, OSError) as error:
        print(f"jaxplore: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _run(arguments: list[str], build: Build | None) -> int:
    experiment, options = _parse_run(arguments)
    explorer = build(experiment) if build else experiment.explorer(use_all_cores())
    runner.check_memory(explorer)
    name = f"{experiment.system}-{experiment.method}-{experiment.preset}"
    out = options.out.expanduser() if options.out else folder.unused_folder(name)
    with runner.deferred_interrupt() as stop:
        with folder.claimed(out, experiment.describe()):
            result = runner.explore(explorer, experiment.seed, not options.quiet, stop)
        found = results.discoveries(explorer, result.state)
        folder.write_npz(out / folder.DISCOVERIES, found)
        summary = results.summarise(explorer, result, found)
        folder.write_json(out / folder.SUMMARY, summary)
        pictures.draw(out, explorer, result.state, found, summary)

    shares = summary.get("shares", {})
    facts = [f"{share:.1%} {kind.replace('_', '-')}" for kind, share in shares.items()]
    facts += [f"{summary['coverage']:.1%} coverage"] if "coverage" in summary else []
    facts += [f"{summary['leaves']} leaves"] if summary.get("leaves", 0) > 1 else []
    print(f"{result.rollouts:,} rollouts in {result.seconds:.0f} s: {', '.join(facts)}")
    print(f"pictures, {folder.SUMMARY} and {folder.DISCOVERIES} are in {out}")
    return 0 if result.finished else _INTERRUPTED


def _parse_run(arguments: list[str]) -> tuple[Experiment, argparse.Namespace]:
    # Which settings apply depends on the names, so read those of every part, and then check them.
    every = {name: known for part in PARTS for name, known in settings_of(part).items()}
    parser = _run_parser()
    for name, declared in every.items():
        _add_flag(parser, name, declared, argparse.SUPPRESS)
    options, unknown = parser.parse_known_intermixed_args(arguments)
    if options.method is None:
        if options.help:
            _show_help(None)
        missing = "METHOD" if options.system else "SYSTEM and METHOD"
        raise JaxploreError(f"required: {missing}; see --help")
    experiment = Experiment(options.system, options.method, options.preset, options.seed)
    if options.help:
        _show_help(experiment)

    changes = {name: value for name, value in vars(options).items() if name in every}
    unknown += [_flag(name) for name in changes if name not in experiment.declared]
    if unknown:
        raise JaxploreError(
            f"{unknown[0].partition('=')[0]} is not a setting of {options.system} "
            f"{options.method}, which has {', '.join(map(_flag, experiment.declared))}"
        )
    return dataclasses.replace(experiment, changes=changes), options


def _run_parser() -> _Parser:
    """The options that every run has."""
    parser = _Parser(
        prog="jaxplore run",
        usage="jaxplore run SYSTEM METHOD [--preset P] [--seed N] [--out DIR] [settings]",
        description="Explore a system. After SYSTEM and METHOD, --help lists their settings too.",
        add_help=False,
    )
    own = settings_of(Experiment)
    for name in ("system", "method"):
        meaning = f"{own[name].meaning}: {own[name].allowed}"
        parser.add_argument(name, nargs="?", metavar=name.upper(), help=meaning)
    for name in ("preset", "seed"):
        _add_flag(parser, name, own[name], own[name].default)
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default a new folder in runs/")
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    return parser


def _show_help(experiment: Experiment | None) -> NoReturn:
    parser = _run_parser()
    if experiment is not None:
        for part in experiment.parts:
            group = parser.add_argument_group(f"{part.__name__}, at preset {experiment.preset}")
            for name, value in experiment.settings(part).items():
                if name in experiment.declared:
                    _add_flag(group, name, experiment.declared[name], value)
    parser.print_help()
    parser.exit()


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _add_flag(parser: Any, name: str, declared: Setting, default: Any) -> None:
    kind = type(declared.default)

    def parse(text: str) -> Any:
        """Text of the wrong kind stays text, for the setting's own check to refuse."""
        try:
            return kind(text)
        except ValueError:
            return text

    flag, meaning = _flag(name), f"{declared.meaning} ({default})"
    if kind is bool:
        parser.add_argument(
            flag, action=argparse.BooleanOptionalAction, default=default, help=meaning
        )
    else:
        shown = "|".join(map(str, declared.choices)) or {int: "N", float: "X"}.get(kind, "NAME")
        parser.add_argument(flag, type=parse, default=default, metavar=shown, help=meaning)
