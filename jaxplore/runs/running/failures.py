"""When a search goes wrong: a step raises, or nothing valid comes any more."""

import contextlib
import dataclasses
import itertools
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import callback as host_calls

from jaxplore.core.settings import JaxploreError, one_line
from jaxplore.runs import hosts

_HOPELESS_ROLLOUTS, _HOPELESS_GAPS = 500, 20
_MOST_STAND_INS = 100_000
_HOST_CALLS = "pure_callback_impl", "io_callback_impl"


@contextlib.contextmanager
def callbacks_raising_here(last_words: Callable[[Exception], object]) -> Iterator[None]:
    """Raise what a user's callback raises in this block at its end, and not inside XLA.

    There it would end one device's work alone: the others would wait for that device, until XLA
    aborts the process. So the callback, and every one after it, gives stand-ins to a step whose
    result is dropped: zeros and ones in turn, which end a loop that waits for a flag. JAX has no
    hook for this, so its two ways to call the host are wrapped meanwhile.

    Args:
        last_words: called if the step still does not end, before the error is let into XLA.
    """
    raised: list[Exception] = []
    turns, lock = itertools.count(), threading.Lock()

    def guarded(call: Callable, *arguments: Any, callback: Callable, **options: Any) -> Any:
        def or_stand_in(*given: Any) -> Any:
            try:
                if not raised:
                    return callback(*given)
            except Exception as error:
                raised.append(_explained(error))
            with lock:
                if (turn := next(turns)) == _MOST_STAND_INS:
                    print(last_words(raised[0]), file=sys.stderr)
            if turn >= _MOST_STAND_INS:
                raise raised[0]
            return [np.full(like.shape, turn % 2, like.dtype) for like in options["result_avals"]]

        return call(*arguments, callback=or_stand_in, **options)

    usual = {name: call for name, call in vars(host_calls).items() if name in _HOST_CALLS}
    vars(host_calls).update({name: partial(guarded, call) for name, call in usual.items()})
    try:
        yield
    except jax.errors.JaxRuntimeError:
        if not raised:
            raise
    finally:
        vars(host_calls).update(usual)
    if any(hosts.highest(len(raised))):
        raise raised[0] if raised else JaxploreError("see the message of another process")


def _explained(error: Exception) -> Exception:
    """The error as it is; or for a failed check of Equinox, which Diffrax uses, with its remedy."""
    if type(error).__module__.partition(".")[0] != "equinox":
        return error
    explained = JaxploreError(
        "a solver failed for one draw; to count such draws as invalid, give Diffrax throw=False "
        "and return Outcome(..., valid=solution.result == diffrax.RESULTS.successful); it said: "
        + str(error).strip().partition("\n")[0]
    )
    explained.__cause__ = error
    return explained


def in_words(error: BaseException) -> str:
    """An error with the user's own frames of its traceback, or else as one line."""
    ours = Path(jax.__file__).parent, Path(__file__).parents[2], Path(contextlib.__file__)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not any(map(Path(frame.filename).is_relative_to, ours))]
    if not own or isinstance(error, jax.errors.JaxRuntimeError):
        return f" {one_line(error)}"
    lines = traceback.format_list(own) + traceback.format_exception_only(error)
    return "\n" + "".join(lines).rstrip()


@dataclasses.dataclass
class InvalidStreak:
    """Counts the rollouts since the last step that had a valid one."""

    rollouts: int = 0
    valid: int = 0
    length: int = 0

    def add(self, rollouts: int, invalid: int) -> None:
        self.rollouts, self.valid = self.rollouts + rollouts, self.valid + rollouts - invalid
        self.length = self.length + rollouts if invalid == rollouts else 0

    def is_hopeless(self, budget: int) -> bool:
        """Whether to give up. A system whose valid rollouts were always rare is given longer."""
        usual_gap = (self.rollouts - self.length) / max(self.valid, 1)
        return self.length >= max(min(budget, _HOPELESS_ROLLOUTS), _HOPELESS_GAPS * usual_gap)

    def in_words(self, budget: int) -> str:
        if not self.valid:
            return (
                f"all {self.length:,} rollouts{' so far' * (self.rollouts < budget)} were invalid"
            )
        return f"the last {self.length:,} rollouts were all invalid"
