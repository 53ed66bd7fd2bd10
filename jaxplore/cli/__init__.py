"""The command line."""

import io
import os
import sys
from collections.abc import Sequence

from jaxplore.cli import commands, flags
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import machine
from jaxplore.runs.experiment import Experiment

__all__ = ["Experiment", "main"]

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None, build: commands.Build | None = None) -> int:
    """Do what the command line says, and return the exit status.

    Args:
        arguments: the words after `jaxplore`; by default those of this process.
        build: makes the explorer from an `Experiment`, in place of the method's own recipe.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        options = flags.parse(arguments)
        machine.cache_compilations()
        return getattr(commands, options.command)(options, build)
    except BrokenPipeError:  # as under `| head`; else the flush at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (JaxploreError, OSError) as error:
        print(f"jaxplore: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
