"""Ctrl-C and SIGTERM, which a run answers only between two compiled calls."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

from tqdm import tqdm

from jaxplore.runs.running.guide import Stop
from jaxplore.runs.running.time_limit import TimeLimit


@contextlib.contextmanager
def deferred_signals(limit: TimeLimit, may_kill: bool = True, saves: bool = True) -> Iterator[Stop]:
    """Turn the first Ctrl-C or SIGTERM into a request, so that the run can save before it goes.

    Args:
        limit: the time after which the run is to stop without any signal.
        may_kill: whether a second Ctrl-C ends the process at once, which would lose a notebook.
        saves: whether the run has a folder. If not, nothing is gained by making SIGTERM wait.
    """
    stop = Stop(limit)
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def on_signal(number: int, _: object) -> None:
        stop.signal = number
        signal.signal(signal.SIGINT, signal.SIG_DFL if may_kill else signal.default_int_handler)
        doing = "saving" if saves else "stopping"
        tqdm.write(f"{doing} after this step; Ctrl-C now quits at once", file=sys.stderr)

    kinds = [signal.SIGINT, signal.SIGTERM] if saves else [signal.SIGINT]
    before = {kind: signal.signal(kind, on_signal) for kind in kinds}
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
