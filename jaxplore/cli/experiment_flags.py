"""The arguments of `run`, `hunt` and `compare`, which name an experiment and its settings."""

import argparse
import dataclasses
import re
from typing import NoReturn

from jaxplore.cli.parsing import (
    LAST_GOOD,
    Parser,
    add_allow_changes,
    add_flag,
    add_loop_options,
    add_minutes,
    as_flag,
    as_path,
)
from jaxplore.comparisons.running import PATTERNS, SEEDS
from jaxplore.core.settings import JaxploreError, Json, Setting, nearest_name, settings_of
from jaxplore.runs.experiments import config
from jaxplore.runs.experiments.catalogue import SYSTEM_NAMES
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.methods import METHOD_NAMES, PARTS
from jaxplore.runs.storage import warm_start
from jaxplore.systems.lenia import Creature, read_creatures
from jaxplore.systems.lenia.creature_files import choose

_EVERY = {name: known for part in PARTS for name, known in settings_of(part).items()}


def parse(command: str, arguments: list[str]) -> argparse.Namespace:
    if command == "compare":
        return _parse_compare(arguments)
    return _parse_run(
        ["lenia-creatures", "hunt", *arguments] if command == "hunt" else arguments, command
    )


def _parse_run(arguments: list[str], command: str) -> argparse.Namespace:
    # Which settings apply depends on the names, so read those of every part, and then check them.
    parser = _run_parser()
    options, unknown = _with_every_setting(parser, arguments)
    if options.help and options.method is None and options.config is None:
        _show_help(None, command)
    if options.resume and options.out is None:
        raise JaxploreError("--resume needs --out, the folder to go on in")

    def given(names: dict[str, Setting]) -> Json:
        return {name: vars(options)[name] for name in names if vars(options)[name] is not None}

    def experiment(flags: Json) -> Experiment:
        if options.config:
            return config.combine(options.config, flags)
        return Experiment.from_settings(flags)

    _refuse_flags(unknown, parser)
    named = experiment(given(settings_of(Experiment)))
    if options.help:
        _show_help(named, command)
    unknown += [as_flag(name) for name in given(_EVERY) if name not in named.declared]
    if unknown:
        raise JaxploreError(
            f"{unknown[0]} is not a setting of {named.system} {named.method}, "
            f"which has {', '.join(map(as_flag, named.declared))}"
        )
    chosen = experiment(given(settings_of(Experiment) | _EVERY))
    options.command, options.experiment = (
        "run",
        dataclasses.replace(chosen, creatures=_start(options)),
    )
    return options


def _parse_compare(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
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
        type=as_path,
        metavar="DIR",
        required=True,
        help="the folder of the comparison; runs that it already holds are not repeated",
    )
    for name, declared in ("seeds", SEEDS), ("preset", own["preset"]), ("patterns", PATTERNS):
        add_flag(parser, name, declared, declared.default)
    add_minutes(parser)
    add_allow_changes(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument(
        "--variant",
        nargs="+",
        action="append",
        default=[],
        metavar="WORD",
        help="NAME METHOD SETTING=VALUE ...: one more method, with its own settings",
    )
    options, unknown = _with_every_setting(parser, arguments)
    _refuse_flags(unknown, parser)
    if unknown:
        raise JaxploreError(f"unrecognized arguments: {' '.join(unknown)}")
    options.command = "compare"
    options.methods += map(_variant, options.variant)
    options.settings = {
        name: vars(options)[name] for name in _EVERY if vars(options)[name] is not None
    }
    return options


def _variant(words: list[str]) -> tuple[str, str, Json]:
    if len(words) < 3 or not all("=" in word for word in words[2:]):
        raise JaxploreError(f"--variant takes NAME METHOD SETTING=VALUE ..., not {' '.join(words)}")
    settings = {}
    for name, _, text in (word.partition("=") for word in words[2:]):
        kind = type(_EVERY.get(name := name.replace("-", "_"), Setting("", "")).default)
        try:
            settings[name] = {"true": True, "false": False}[text] if kind is bool else kind(text)
        except (KeyError, ValueError):
            settings[name] = text  # left as text, which the setting's own check then refuses
    return words[0], words[1], settings


def _with_every_setting(
    parser: Parser, arguments: list[str]
) -> tuple[argparse.Namespace, list[str]]:
    """Parse with a hidden flag for every setting. Returns the options and the unknown words."""
    for name, declared in _EVERY.items():
        add_flag(parser, name, declared, None).help = argparse.SUPPRESS
    return parser.parse_known_intermixed_args(arguments)


def _refuse_flags(unknown: list[str], parser: Parser) -> None:
    if flags := [word.partition("=")[0] for word in unknown if word.startswith("--")]:
        flag = flags[0]
        shown = re.findall(r"--[\w-]+", parser.format_help())
        nearest = nearest_name(flag, [*map(as_flag, _EVERY), *shown])
        raise JaxploreError(f"{flag} is not a setting; the nearest is {nearest}")


def _start(options: argparse.Namespace) -> tuple[Creature, ...]:
    """Read the creatures to start from, and set `options.warm`.

    That function reads the parameters or the space that come from an earlier run.
    """
    path, space = (
        vars(options)[key] or (options.config and config.path_in(options.config, key))
        for key in ("start_from", "space_from")
    )
    run = path if path and warm_start.is_a_source(path) else None
    if options.starred and not run:
        raise JaxploreError("--starred chooses among the discoveries of a run in --start-from")
    options.warm = lambda: (
        (warm_start.parameters(run, options.starred) if run else {})
        | (warm_start.trained_space(space) if space else {})
    )
    if path and not run:
        return tuple(choose(read_creatures(path), options.index, options.name).values())
    if options.index or options.name is not None:
        raise JaxploreError("--index and --name choose among the creatures of --start-from")
    return ()


def _run_parser(is_hunt: bool = False) -> Parser:
    """A parser for the options that every run has."""
    parser = Parser(
        prog="jaxplore run",
        usage="jaxplore run SYSTEM METHOD [--preset P] [--seed N] [--out DIR] [settings]",
        description="Explore a system. After SYSTEM and METHOD, --help lists their settings too.",
        add_help=False,
    )
    own, names = settings_of(Experiment), [("system", SYSTEM_NAMES), ("method", METHOD_NAMES)]
    if is_hunt:
        parser.usage = "jaxplore hunt [--preset P] [--seed N] [--minutes N] [--out DIR] [settings]"
        parser.description = "Find Lenia creatures. Writes DIR/creatures.json and DIR/report.html."
    else:
        for name, allowed in names:
            meaning = f"{own[name].meaning}: {allowed}"
            parser.add_argument(name, nargs="?", metavar=name.upper(), help=meaning)
    for name in ("preset", "seed"):
        add_flag(parser, name, own[name], own[name].default)
    parser.set_defaults(preset=None, seed=None)  # so that a file can give them
    parser.add_argument(
        "--out", type=as_path, metavar="DIR", help="the run's folder; by default a new one in runs/"
    )
    parser.add_argument(
        "--config", type=as_path, metavar="F.toml", help="a file of settings; flags override it"
    )
    parser.add_argument(
        "--resume", action="store_true", help="if DIR holds this run, go on with it"
    )
    parser.add_argument("--last-good", action="store_true", help=LAST_GOOD)
    parser.add_argument("--steer", action="store_true", help="steer the run from a web page")
    start = parser.add_argument_group("a warm start")
    meaning = "try these first: a run's folder, its export, or for Lenia one of Chan's files"
    start.add_argument("--start-from", type=as_path, metavar="PATH", help=meaning)
    start.add_argument(
        "--starred", action="store_true", help="start only from that run's starred discoveries"
    )
    start.add_argument(
        "--space-from", type=as_path, metavar="DIR", help="begin with this run's trained space"
    )
    which = start.add_mutually_exclusive_group()
    which.add_argument(
        "--index",
        type=int,
        nargs="+",
        metavar="I",
        help="start only from the creatures at these places in Chan's file",
    )
    which.add_argument(
        "--name", metavar="TEXT", help="start only from the creatures with this code or name"
    )
    add_loop_options(parser)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    return parser


def _show_help(experiment: Experiment | None, command: str) -> NoReturn:
    parser = _run_parser(command == "hunt")
    if experiment is not None:
        for part in experiment.parts:
            group = parser.add_argument_group(f"{part.__name__}, at preset {experiment.preset}")
            for name, value in experiment.settings(part).items():
                if name in experiment.declared:
                    add_flag(group, name, experiment.declared[name], value)
    parser.print_help()
    parser.exit()
