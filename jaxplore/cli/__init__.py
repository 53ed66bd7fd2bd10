"""The command line."""

import contextlib
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from jaxplore.cli import flags
from jaxplore.core.settings import JaxploreError, JaxploreWarning

# Modules that need JAX are imported only when they are used, so that `--help` is quick.
if TYPE_CHECKING:
    from jaxplore.runs.experiments.experiment import Experiment

__all__ = ["Experiment", "main"]

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_OBJECTS_A_COLLECTION = 100_000


def main(
    arguments: Sequence[str] | None = None, build: Callable[[Any], object] | None = None
) -> int:
    """Do what the command line says, and return the exit status.

    Args:
        arguments: the words after `jaxplore`; by default those of this process.
        build: makes the explorer from an `Experiment`, in place of the method's own recipe.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    # Tracing makes millions of small objects, and Python's usual searches for garbage among them
    # take a tenth of its time.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        with _warnings_as_notes():
            options = flags.parse(arguments)
            from jaxplore.cli import commands
            from jaxplore.runs import machine

            machine.cache_compilations()
            return commands.BY_NAME[options.command](options, build)
    except BrokenPipeError:  # as under `| head`; else the flush at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (JaxploreError, OSError) as error:
        print(f"jaxplore: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED


def __getattr__(name: str) -> type:
    if name != "Experiment":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jaxplore.runs.experiments.experiment import Experiment

    return Experiment


@contextlib.contextmanager
def _warnings_as_notes() -> Iterator[None]:
    """Show each of our warnings, and those of the compiler's cache, once and as one line."""
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *rest: Any) -> None:
        from tqdm import tqdm

        from jaxplore.runs import machine

        if category is not JaxploreWarning and "persistent compilation cache" not in str(message):
            usual(message, category, *rest)
        elif (note := machine.mend_the_cache(str(message))) not in said:
            said.add(note)
            tqdm.write(f"note: {note}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=JaxploreWarning):
        # A run works without the cache, so a failure to write to it is not worth a warning.
        warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
        usual, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
        yield
