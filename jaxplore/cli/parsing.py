"""What the parsers of all commands share."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from jaxplore.core.settings import JaxploreError, Setting

SAVE_EVERY = Setting(60.0, "seconds of work between two saves")
MINUTES = Setting(1.0, "stop after so many minutes, in a state that can be resumed")
LAST_GOOD = "if a file of the run is damaged, use the last whole save"


class Parser(argparse.ArgumentParser):
    """A parser whose errors are one-line `JaxploreError`s, and that refuses abbreviated flags."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise JaxploreError(message)


def add_loop_options(parser: argparse.ArgumentParser) -> None:
    add_minutes(parser)
    add_flag(parser, "save_every", SAVE_EVERY, SAVE_EVERY.default)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument(
        "--no-report", dest="report", action="store_false", help="write no report.html"
    )
    add_allow_changes(parser)
    add_compare_with(parser)
    steered = parser.add_argument_group("when steered")
    steered.add_argument(
        "--port",
        type=int,
        default=0,
        metavar="N",
        help="the page's port; by default, one that is derived from the run's folder",
    )
    steered.add_argument("--paused", action="store_true", help="wait before the first step")
    steered.add_argument("--pause-at-splits", action="store_true", help="wait after each split")
    hosts = parser.add_argument_group("one run on several hosts")
    hosts.add_argument(
        "--distributed",
        action="store_true",
        help="find the other processes automatically, under Slurm, Open MPI 4 or on TPUs",
    )
    hosts.add_argument(
        "--coordinator",
        metavar="HOST:PORT",
        help="the address of process 0, where --distributed cannot find it",
    )
    hosts.add_argument("--processes", type=int, metavar="N", help="how many processes there are")
    hosts.add_argument(
        "--process-id", type=int, metavar="I", help="the number of this process, from 0"
    )


def add_minutes(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "minutes", MINUTES, None).metavar = "N"


def add_allow_changes(parser: argparse.ArgumentParser) -> None:
    meaning = "go on although the code or a setting has changed; the folder remembers that"
    parser.add_argument("--allow-changes", action="store_true", help=meaning)


def add_compare_with(parser: argparse.ArgumentParser) -> None:
    meaning = "a hunt's report: show each creature's nearest in this file of creatures"
    parser.add_argument("--compare-with", type=as_path, metavar="FILE", help=meaning)


def as_path(text: str) -> Path:
    return Path(text).expanduser()


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flag(parser: Any, name: str, declared: Setting, default: Any) -> argparse.Action:
    kind = type(declared.default)

    def parse(text: str) -> Any:
        """Convert the text, or leave it as it is for the setting's own check to refuse."""
        try:
            return kind(text)
        except ValueError:
            return text

    flag, meaning = as_flag(name), declared.meaning + ("" if default is None else f" ({default})")
    if kind is bool:
        return parser.add_argument(
            flag, action=argparse.BooleanOptionalAction, default=default, help=meaning
        )
    shown = "|".join(map(str, declared.choices)) or {int: "N", float: "X"}.get(kind, "NAME")
    return parser.add_argument(flag, type=parse, default=default, metavar=shown, help=meaning)
