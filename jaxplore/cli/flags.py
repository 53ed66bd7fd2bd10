"""The words of the command line, and its help."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from jaxplore import __version__
from jaxplore.comparisons.running import PATTERNS, SEEDS
from jaxplore.core.settings import JaxploreError, Setting, nearest_name, settings_of
from jaxplore.runs.experiments import config
from jaxplore.runs.experiments.catalogue import METHOD_NAMES, PARTS, SYSTEM_NAMES
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.storage.exports import BY_FATE
from jaxplore.systems.lenia import Creature, read_creatures
from jaxplore.systems.lenia.creature_files import choose

_SAVE_EVERY = Setting(60.0, "seconds of work between two saves")
_SPACE = Setting(
    "traits", "search over the traits, or in a learned tree", choices=("traits", "holmes")
)
_EVERY = {name: known for part in PARTS for name, known in settings_of(part).items()}
_LAST_GOOD = "if a file of the run is damaged, use the last whole save"


class _Parser(argparse.ArgumentParser):
    """Fails with one line, like every other refusal, and takes no abbreviated flags."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise JaxploreError(message)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """The `command` and its options. Those of `run` include its `experiment`."""
    parser = _Parser(prog="jaxplore", description="Discover what a complex system can do.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("hunt", help="find Lenia creatures that last and travel", add_help=False)
    commands.add_parser("run", help="explore a system", add_help=False)
    commands.add_parser("compare", help="run several methods with equal budgets", add_help=False)

    def on_a_folder(name: str, meaning: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=meaning, description=meaning)
        command.add_argument("folder", type=_path, metavar="DIR", help="the folder of a run")
        command.add_argument("--last-good", action="store_true", help=_LAST_GOOD)
        return command

    for name, how in ("resume", "from its last save"), ("steer", "and steer it from a web page"):
        command = on_a_folder(name, f"go on with a run {how}")
        _add_flag(
            command, "budget", Setting(1, "rollouts in all, those already made included"), None
        )
        _add_loop_options(command)
        command.set_defaults(steer=name == "steer")
    report = on_a_folder("report", "write a run's report, one page that works offline")
    report.add_argument("--out", type=_path, help="a new .html file; by default DIR/report.html")
    _add_compare_with(report)
    triage = on_a_folder("triage", "Lenia: run the animals ten times longer, and judge them")
    triage.add_argument("--quiet", action="store_true", help="show no progress")
    triage.add_argument("--confirm", action="store_true", help="give the bounded a hunt's test too")
    replay = on_a_folder("replay", "run a discovery again, as an animation")
    replay.add_argument("id", type=int, metavar="ID", help="as the report and exports give it")
    replay.add_argument("--out", type=_path, required=True, help="a new .gif file")
    replay.add_argument("--frames", type=int, metavar="N", help="run for so many frames")
    replay.add_argument("--size", type=int, metavar="N", help="Lenia: in a world of this side")
    export = on_a_folder("export", "write a run's discoveries to a file")
    export.add_argument("--out", type=_path, required=True, help="a new .npz, .csv or .json file")
    some: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    kinds = f"starred, a class of the system's, or a fate of Lenia's: {', '.join(BY_FATE)}"
    export.add_argument("--only", metavar="KIND", help=kinds, **some)
    export.add_argument("--ids", type=int, metavar="ID", help="just these, or these too", **some)

    meaning = "list the creatures in one of Chan's files, or animate one"
    creature = commands.add_parser("creature", help=meaning, description=meaning)
    creature.add_argument("file", type=_path, metavar="FILE")
    which = creature.add_mutually_exclusive_group()
    which.add_argument("--index", type=int, metavar="I", help="its place in the list, from 0")
    which.add_argument("--name", metavar="TEXT", help="its code, its name, or a part of that")
    _add_flag(creature, "steps", Setting(1, "updates"), 200)
    _add_flag(creature, "size", Setting(1, "side of the world"), 256)
    creature.add_argument("--out", type=_path, help="a new .gif file; by default FILE-I.gif, here")
    creature.add_argument("--triage", action="store_true", help="say what it does in a long run")

    options, rest = parser.parse_known_args(arguments)
    if options.command == "compare":
        return _parse_compare(rest)
    if options.command == "hunt":
        options = _parse_run(_as_a_run(rest), "hunt")
    else:
        options = _parse_run(rest) if options.command == "run" else parser.parse_args(arguments)
    if getattr(options, "compare_with", None):  # read now, so that a bad file costs no run
        options.compare_with = options.compare_with.name, read_creatures(options.compare_with)
    _SAVE_EVERY.check("save_every", getattr(options, "save_every", 0))
    for name in ("port", "paused", "pause_at_splits"):
        if getattr(options, name, None) and not options.steer:
            raise JaxploreError(f"{_flag(name)} is for jaxplore steer, and for run --steer")
    return options


def _as_a_run(arguments: list[str]) -> list[str]:
    """The words after `hunt` as those after `run`."""
    parser = _Parser(add_help=False)
    _add_flag(parser, "space", _SPACE, _SPACE.default)
    options, rest = parser.parse_known_args(arguments)
    _SPACE.check("space", options.space)
    return ["lenia-creatures", "hunt" if options.space == "traits" else "hunt-holmes", *rest]


def _parse_run(arguments: list[str], command: str = "run") -> argparse.Namespace:
    # Which settings apply depends on the names, so read those of every part, and then check them.
    options, unknown = _with_every_setting(_run_parser(), arguments)
    if options.help and options.method is None and options.config is None:
        _show_help(None, command)
    if options.resume and options.out is None:
        raise JaxploreError("--resume needs --out, the folder to go on in")

    def given(names: dict[str, Setting]) -> dict[str, Any]:
        return {name: vars(options)[name] for name in names if vars(options)[name] is not None}

    def experiment(flags: dict[str, Any]) -> Experiment:
        if options.config:
            return config.combine(options.config, flags)
        return Experiment.from_settings(flags)

    _refuse_flags(unknown, options)
    named = experiment(given(settings_of(Experiment)))
    if options.help:
        _show_help(named, command)
    unknown += [_flag(name) for name in given(_EVERY) if name not in named.declared]
    if unknown:
        raise JaxploreError(
            f"{unknown[0]} is not a setting of {named.system} {named.method}, "
            f"which has {', '.join(map(_flag, named.declared))}"
        )
    chosen = experiment(given(settings_of(Experiment) | _EVERY))
    options.command, options.experiment = (
        "run",
        dataclasses.replace(chosen, creatures=_start(options)),
    )
    return options


def _parse_compare(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="jaxplore compare",
        usage="jaxplore compare SYSTEM METHOD... --out DIR [--seeds N] [--preset P] [settings]",
        description="Run each method with the same budget and seeds, and write a table and curves. "
        "A setting of jaxplore run applies to each method that has it.",
    )
    own = settings_of(Experiment)
    parser.add_argument("system", metavar="SYSTEM", help=SYSTEM_NAMES)
    parser.add_argument("methods", metavar="METHOD", nargs="+", help=f"each {METHOD_NAMES}")
    parser.add_argument(
        "--out",
        type=_path,
        metavar="DIR",
        required=True,
        help="runs that it holds are not repeated",
    )
    for name, declared in ("seeds", SEEDS), ("preset", own["preset"]), ("patterns", PATTERNS):
        _add_flag(parser, name, declared, declared.default)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    options, unknown = _with_every_setting(parser, arguments)
    _refuse_flags(unknown, options)
    if unknown:
        raise JaxploreError(f"unrecognized arguments: {' '.join(unknown)}")
    options.command = "compare"
    options.settings = {
        name: vars(options)[name] for name in _EVERY if vars(options)[name] is not None
    }
    return options


def _with_every_setting(
    parser: _Parser, arguments: list[str]
) -> tuple[argparse.Namespace, list[str]]:
    """The options, and the words that are left over. The help does not list the settings."""
    for name, declared in _EVERY.items():
        _add_flag(parser, name, declared, None).help = argparse.SUPPRESS
    return parser.parse_known_intermixed_args(arguments)


def _refuse_flags(unknown: list[str], options: argparse.Namespace) -> None:
    for flag in (word.partition("=")[0] for word in unknown if word.startswith("--")):
        nearest = nearest_name(flag, [_flag(name) for name in vars(options)])
        raise JaxploreError(f"{flag} is not a setting; the nearest is {nearest}")


def _start(options: argparse.Namespace) -> tuple[Creature, ...]:
    path = options.start_from or (options.config and config.start_from(options.config))
    if path:
        return tuple(choose(read_creatures(path), options.index, options.name).values())
    if options.index or options.name is not None:
        raise JaxploreError("--index and --name choose among the creatures of --start-from")
    return ()


def _run_parser(is_hunt: bool = False) -> _Parser:
    """The options that every run has."""
    parser = _Parser(
        prog="jaxplore run",
        usage="jaxplore run SYSTEM METHOD [--preset P] [--seed N] [--out DIR] [settings]",
        description="Explore a system. After SYSTEM and METHOD, --help lists their settings too.",
        add_help=False,
    )
    own, names = settings_of(Experiment), [("system", SYSTEM_NAMES), ("method", METHOD_NAMES)]
    if is_hunt:
        parser.usage = "jaxplore hunt [--preset P] [--seed N] [--budget N] [--out DIR] [settings]"
        parser.description = "Find Lenia creatures. Writes DIR/creatures.json and DIR/report.html."
        _add_flag(parser, "space", _SPACE, _SPACE.default)
    for name, allowed in () if is_hunt else names:
        meaning = f"{own[name].meaning}: {allowed}"
        parser.add_argument(name, nargs="?", metavar=name.upper(), help=meaning)
    for name in ("preset", "seed"):
        _add_flag(parser, name, own[name], own[name].default)
    parser.set_defaults(preset=None, seed=None)  # so that a file can give them
    parser.add_argument("--out", type=_path, metavar="DIR", help="by default a new folder in runs/")
    parser.add_argument(
        "--config", type=_path, metavar="F.toml", help="settings; flags override it"
    )
    parser.add_argument(
        "--resume", action="store_true", help="if DIR holds this run, go on with it"
    )
    parser.add_argument("--last-good", action="store_true", help=_LAST_GOOD)
    parser.add_argument("--steer", action="store_true", help="steer it from a web page")
    start = parser.add_argument_group("Lenia, from creatures")
    start.add_argument("--start-from", type=_path, metavar="FILE", help="one of Chan's files")
    which = start.add_mutually_exclusive_group()
    which.add_argument("--index", type=int, nargs="+", metavar="I", help="just these of them")
    which.add_argument("--name", metavar="TEXT", help="just those with this code or name")
    _add_loop_options(parser)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    return parser


def _add_loop_options(parser: argparse.ArgumentParser) -> None:
    _add_flag(parser, "save_every", _SAVE_EVERY, _SAVE_EVERY.default)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument(
        "--no-report", dest="report", action="store_false", help="write no report.html"
    )
    _add_compare_with(parser)
    steered = parser.add_argument_group("when steered")
    steered.add_argument(
        "--port", type=int, default=0, metavar="N", help="by default the folder's own"
    )
    steered.add_argument("--paused", action="store_true", help="wait before the first step")
    steered.add_argument("--pause-at-splits", action="store_true", help="wait after each split")
    hosts = parser.add_argument_group("one run on several hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="find the others: Slurm, Open MPI 4 or TPUs"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or else: where process 0 is")
    hosts.add_argument("--processes", type=int, metavar="N", help="how many there are")
    hosts.add_argument("--process-id", type=int, metavar="I", help="which one this is, from 0")


def _add_compare_with(parser: argparse.ArgumentParser) -> None:
    meaning = "a hunt's report: show each creature's nearest in this file of creatures"
    parser.add_argument("--compare-with", type=_path, metavar="FILE", help=meaning)


def _show_help(experiment: Experiment | None, command: str) -> NoReturn:
    parser = _run_parser(command == "hunt")
    if experiment is not None:
        for part in experiment.parts:
            group = parser.add_argument_group(f"{part.__name__}, at preset {experiment.preset}")
            for name, value in experiment.settings(part).items():
                if name in experiment.declared:
                    _add_flag(group, name, experiment.declared[name], value)
    parser.print_help()
    parser.exit()


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _add_flag(parser: Any, name: str, declared: Setting, default: Any) -> argparse.Action:
    kind = type(declared.default)

    def parse(text: str) -> Any:
        """Text of the wrong kind stays text, for the setting's own check to refuse."""
        try:
            return kind(text)
        except ValueError:
            return text

    flag, meaning = _flag(name), declared.meaning + ("" if default is None else f" ({default})")
    if kind is bool:
        return parser.add_argument(
            flag, action=argparse.BooleanOptionalAction, default=default, help=meaning
        )
    shown = "|".join(map(str, declared.choices)) or {int: "N", float: "X"}.get(kind, "NAME")
    return parser.add_argument(flag, type=parse, default=default, metavar=shown, help=meaning)
