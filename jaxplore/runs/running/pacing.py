"""How many steps to make in the next compiled call, so that Python soon has control again."""

import dataclasses
import math

from jaxplore.runs import hosts

_SECONDS_A_CALL = 0.02  # long enough that a return to Python, of about 0.3 ms, costs little
_SHARE_OF_THE_STEPS = 1 / 8


@dataclasses.dataclass
class Pace:
    """Chooses the number of steps in each call from their timings. No result depends on it.

    Steps may become slower at any time, so calls grow with care. Each has at most twice the steps
    of the one before, and so never holds two of the slow steps that come at regular intervals. Nor
    is it more than a small share of the steps that have been timed.
    """

    _timed: int = 0
    _last_count: int = 0
    _seconds_a_step: float = math.inf

    def count(self, most_steps: int, most_seconds: int | float) -> int:
        """The steps for the next call. All processes must call this, and get the same answer."""
        fitting = min(most_seconds, _SECONDS_A_CALL) / max(self._seconds_a_step, 1e-9)
        count = min(most_steps, fitting, 2 * self._last_count, _SHARE_OF_THE_STEPS * self._timed)
        (negated,) = hosts.highest(-max(int(count), 1))
        return -negated

    def add(self, count: int, began: float, ended: float) -> list[float]:
        """Record a call of `count` steps, and estimate when each of them ended.

        If the call was slower than expected, that is put down to its last step, as a call ends at
        any step that trains.
        """
        mean = (ended - began) / count
        usual = min(mean, self._seconds_a_step)
        self._timed, self._last_count, self._seconds_a_step = self._timed + count, count, mean
        return [*(began + usual * steps for steps in range(1, count)), ended]
