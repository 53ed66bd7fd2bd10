"""What may act between two steps of a run: logged scores, a callback, or a person."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np

from jaxplore.core.explorer import BaseExplorer, ExplorerState, Info
from jaxplore.core.settings import Json
from jaxplore.runs import hosts
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.storage.steering import Steering


@dataclasses.dataclass
class Stop:
    """The reasons to stop a run after the current step."""

    limit: TimeLimit = dataclasses.field(default_factory=TimeLimit)
    is_late: bool = False
    """Whether the time limit had passed at the end of a step."""
    signal: int = 0
    fault: str = ""
    """Why the run gave up by itself."""
    is_closed: bool = False
    """Whether a person closed the run on the steering page, which is not an interruption."""
    is_enough: bool = False
    """Whether a callback asked to stop."""
    error: Exception | None = None
    """What a callback raised."""

    def check_time(self) -> None:
        """Note whether the time is up.

        Call this only after a step, so that a run advances however short its limit is.
        """
        self.is_late = self.limit.seconds_left <= 0

    def is_asked(self) -> bool:
        """Whether any process has been asked to stop, or is out of time. All must call this."""
        asked, by_callback, is_late = hosts.highest(
            self.signal, self.is_enough or self.error is not None, self.is_late
        )
        if asked:
            self.signal = asked
        self.is_late = bool(is_late)
        return bool(asked or by_callback or is_late)


class Guide:
    """The hooks that the runner calls between steps. This base class replays logged scores."""

    def __init__(self, explorer: BaseExplorer, steering: Steering) -> None:
        self.explorer, self.steering = explorer, steering

    def steer(self, step: int, state: ExplorerState) -> ExplorerState:
        """The state from which this step is to start."""
        if all(when != step for when, _ in self.steering.scores):
            return state
        leaves = self.explorer.leaves(state)
        return self.explorer.with_scores(state, self.steering.scores_at(step, leaves))

    def steps_without_acting(self, step: int) -> int:
        """How many steps, from this one on, may be made before this guide is called again."""
        later = [when for when, _ in self.steering.scores if when > step]
        return min([*later, self.explorer.steps]) - step

    def watch(self, state: ExplorerState, info: Info, metrics: list[Json]) -> bool:
        """Look at the state after a step, and return whether to save it and `show` it."""
        return False

    def show(self, state: ExplorerState, metrics: list[Json]) -> None:
        """Look at a state that has been saved."""

    def wait(self) -> bool:
        """Block until the run is to make its next step or to stop. Returns whether it paused."""
        return False


class CallbackGuide(Guide):
    """Hands each step to a user's callback. If that raises, the run is saved first."""

    def __init__(
        self, explorer: BaseExplorer, steering: Steering, callback: Callable, stop: Stop
    ) -> None:
        super().__init__(explorer, steering)
        self._callback, self._stop = callback, stop

    def steps_without_acting(self, step: int) -> int:
        return 1

    def watch(self, state: ExplorerState, info: Info, metrics: list[Json]) -> bool:
        try:
            answer = self._callback(len(metrics) - 1, state, info)
            # Only a flag counts, so that a callback may end in a call such as `file.write`.
            is_flag = isinstance(answer, bool | np.bool_ | np.ndarray | jax.Array)
            is_flag = is_flag and np.asarray(answer).dtype == bool
            self._stop.is_enough = is_flag and bool(answer)
        except Exception as error:
            self._stop.error = error
        return False
