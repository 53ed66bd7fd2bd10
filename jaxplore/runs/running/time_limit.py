"""The time after which a search stops, if its budget is not spent by then."""

import math
import numbers
import time

from jaxplore.core.settings import JaxploreError


class TimeLimit:
    """A number of minutes, counted from when this object is made. `None` sets no limit.

    It belongs to one call or command and is never stored, so a resumed run may have any other.
    """

    def __init__(self, minutes: object = None) -> None:
        seconds = math.inf if minutes is None else 60 * checked_minutes(minutes)
        self._end = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def extend(self, seconds: float) -> None:
        """Move the deadline back by the length of a pause."""
        self._end += seconds


def checked_minutes(minutes: object) -> float:
    """The minutes as a float, if they are a finite number above 0."""
    is_flag = isinstance(minutes, bool)
    if is_flag or not isinstance(minutes, numbers.Real) or not 0 < float(minutes) < math.inf:
        raise JaxploreError(f"minutes must be a number above 0, not {minutes!r:.80}")
    return float(minutes)
