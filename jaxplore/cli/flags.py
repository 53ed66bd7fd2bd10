"""The command line's arguments and help. This module does not import JAX, so help is quick."""

import argparse
from collections.abc import Sequence
from typing import Any

from jaxplore import __version__
from jaxplore.cli.parsing import (
    LAST_GOOD,
    SAVE_EVERY,
    Parser,
    add_allow_changes,
    add_compare_with,
    add_flag,
    add_loop_options,
    add_minutes,
    as_flag,
    as_path,
)
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.verdicts import BY_FATE
from jaxplore.runs.running.time_limit import checked_minutes

_EXPLORE = "find out what a system or an SBML model can do, with no method to choose"
_OWN_SYSTEM = "for a run of your own system, its name; no code that only the folder names is run"


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse the `command` and its options. The options of `run` include its `experiment`."""
    parser = Parser(prog="jaxplore", description="Discover what a complex system can do.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_explore(commands.add_parser("explore", help=_EXPLORE, description=_EXPLORE))
    commands.add_parser("hunt", help="find Lenia creatures that last and travel", add_help=False)
    commands.add_parser("run", help="explore a system", add_help=False)
    commands.add_parser("compare", help="run several methods with equal budgets", add_help=False)

    def on_a_folder(name: str, meaning: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=meaning, description=meaning)
        command.add_argument("folder", type=as_path, metavar="DIR", help="the folder of a run")
        command.add_argument("--last-good", action="store_true", help=LAST_GOOD)
        command.add_argument("--system", metavar="MODULE:OBJECT", help=_OWN_SYSTEM)
        return command

    for name, how in ("resume", "from its last save"), ("steer", "and steer it from a web page"):
        command = on_a_folder(name, f"go on with a run {how}")
        add_flag(
            command, "budget", Setting(1, "rollouts in all, those already made included"), None
        )
        add_loop_options(command)
        command.set_defaults(steer=name == "steer")
    report = on_a_folder("report", "write a run's report, one page that works offline")
    report.add_argument("--out", type=as_path, help="a new .html file; by default DIR/report.html")
    add_compare_with(report)
    triage = on_a_folder("triage", "Lenia: run the animals ten times longer, and judge them")
    triage.add_argument("--quiet", action="store_true", help="show no progress")
    triage.add_argument(
        "--confirm",
        action="store_true",
        help="also give the bounded animals the test that a hunt uses",
    )
    replay = on_a_folder("replay", "run a discovery again, as an animation")
    replay.add_argument(
        "id", type=int, metavar="ID", help="the discovery's id, as in the report and exports"
    )
    replay.add_argument("--out", type=as_path, required=True, help="a new .gif file")
    replay.add_argument("--frames", type=int, metavar="N", help="how many frames to run for")
    replay.add_argument(
        "--size", type=int, metavar="N", help="Lenia: the side of a larger world to run in"
    )
    export = on_a_folder("export", "write a run's discoveries to a file")
    export.add_argument("--out", type=as_path, required=True, help="a new .npz, .csv or .json file")
    some: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    kinds = f"starred, a class of the system's, or a fate of Lenia's: {', '.join(BY_FATE)}"
    export.add_argument("--only", metavar="KIND", help=kinds, **some)
    export.add_argument(
        "--ids",
        type=int,
        metavar="ID",
        help="export only these ids; with --only, these as well",
        **some,
    )

    meaning = "list the creatures in one of Chan's files, or animate one"
    creature = commands.add_parser("creature", help=meaning, description=meaning)
    creature.add_argument("file", type=as_path, metavar="FILE")
    which = creature.add_mutually_exclusive_group()
    which.add_argument(
        "--index", type=int, metavar="I", help="the creature's place in the list, from 0"
    )
    which.add_argument(
        "--name", metavar="TEXT", help="the creature's code, its name, or a part of its name"
    )
    add_flag(creature, "steps", Setting(1, "updates"), 200)
    add_flag(creature, "size", Setting(1, "side of the world"), 256)
    creature.add_argument(
        "--out", type=as_path, help="a new .gif file; by default FILE-I.gif, here"
    )
    creature.add_argument(
        "--triage", action="store_true", help="say what the creature does in a long run"
    )

    options, rest = parser.parse_known_args(arguments)
    if options.command in ("run", "hunt", "compare"):
        from jaxplore.cli import experiment_flags

        options = experiment_flags.parse(options.command, rest)
    else:
        options = parser.parse_args(arguments)
    if vars(options).get("compare_with"):  # read now, so that a bad file costs no run
        from jaxplore.systems.lenia import read_creatures

        options.compare_with = options.compare_with.name, read_creatures(options.compare_with)
    SAVE_EVERY.check("save_every", vars(options).get("save_every", 0))
    if vars(options).get("minutes") is not None:
        checked_minutes(options.minutes)
    for name in ("port", "paused", "pause_at_splits"):
        if vars(options).get(name) and not options.steer:
            raise JaxploreError(f"{as_flag(name)} is for jaxplore steer, and for run --steer")
    return options


def _add_explore(command: argparse.ArgumentParser) -> None:
    meaning = "the name of one of our systems, module:object for your own, or an SBML file"
    command.add_argument("model", metavar="SYSTEM|MODEL.xml", help=meaning)
    add_flag(command, "budget", Setting(1, "how many rollouts to make"), 2000)
    add_flag(command, "seed", Setting(0, "the seed of every random draw"), 0)
    add_minutes(command)
    command.add_argument("--out", type=as_path, metavar="DIR", help="by default a new one in runs/")
    command.add_argument("--resume", action="store_true", help="if DIR holds this run, go on")
    add_allow_changes(command)
    meaning = "a CSV file with a column for each parameter, whose rows are tried first"
    command.add_argument("--start-from", type=as_path, metavar="FILE", help=meaning)
    command.add_argument("--quiet", action="store_true", help="show no progress")

    model = command.add_argument_group("for an SBML model")
    meaning = "the constants to vary; by default all that are not 0"
    model.add_argument("--parameters", nargs="+", metavar="ID", help=meaning)
    model.add_argument("--species", nargs="+", metavar="ID", help="what to observe; by default all")
    for name, declared in {
        "factor": Setting(1.0, "vary each constant by up to this factor (10)"),
        "duration": Setting(1.0, "how long to simulate, in the model's unit of time (100)"),
        "points": Setting(1, "at how many times to record the species (200)"),
        "workers": Setting(1, "how many processes simulate; by default one for each core"),
        "timeout": Setting(1.0, "the seconds after which a simulation counts as failed"),
    }.items():
        add_flag(model, name, declared, None)
