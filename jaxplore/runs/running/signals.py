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
def deferred_signals(limit: TimeLimit, may_kill: bool = True) -> Iterator[Stop]:
    """Turn the first Ctrl-C or SIGTERM into a request, so that the run can save before it goes.

    Args:
        limit: the time after which the run is to stop without any signal.
        may_kill: whether a second Ctrl-C ends the process at once, which would lose a notebook.
    """
    stop = Stop(limit)
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def on_signal(number: int, _: object) -> None:
        stop.signal = number
        signal.signal(signal.SIGINT, signal.SIG_DFL if may_kill else signal.default_int_handler)
        tqdm.write("saving after this step; Ctrl-C now quits at once", file=sys.stderr)

    before = {kind: signal.signal(kind, on_signal) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
