"""A run that a person watches and steers. Requests come from other threads than the runner's."""

import json
import signal
import threading
import time
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.explorers.imgep import IMGEP, check_scores
from jaxplore.report import contents, thumbnails
from jaxplore.report.album import Album
from jaxplore.runs import results
from jaxplore.runs.folder import Record
from jaxplore.runs.runner import Stop
from jaxplore.runs.saves import Saves
from jaxplore.runs.steering import Guide, Steering
from jaxplore.spaces.holmes import Holmes

_SIDE = 192
_SWITCHES = "paused", "pause_at_splits", "closed"
_SHARE_OF_THE_TIME = 0.05


class Live(Guide):
    """Only the runner's thread touches a state. It leaves what the page needs in this object."""

    def __init__(
        self, explorer: Any, record: Record, saves: Saves, stop: Stop, **switches: bool
    ) -> None:
        super().__init__(explorer, Steering.read(saves.folder))
        self.pictures: dict[int, bytes] = {}
        self.data = "null"
        """`Contents.of` the latest state that was shown, as JSON."""
        self._saves, self._stop = saves, stop
        self._contents = contents.Contents(record.experiment, saves.folder)
        self._changed = threading.Condition()
        self._switches = dict.fromkeys(_SWITCHES, False) | switches
        self._names: list[str] = []
        self._goals: dict[str, int] = {}
        self._count, self._next_step, self._step, self._shown_step = 0, saves.step, saves.step, -1
        self._is_waiting, self._next_showing = False, 0.0

    def steer(self, step: int, state: Any) -> Any:
        with self._changed:
            self._next_step = step + 1
            return super().steer(step, state)

    def show(self, state: Any, metrics: list[dict[str, Any]]) -> bool:
        album, step = Album(self.explorer, state), int(state.step)
        has_split = 0 < len(self._names) < len(album.names)
        with self._changed:
            self._switches["paused"] |= has_split and self._switches["pause_at_splits"]
            pauses = self._switches["paused"] and step < self.explorer.steps
        is_due = pauses or has_split or step == self.explorer.steps
        if is_due or time.monotonic() >= self._next_showing:
            self._describe(album, metrics)
            self._shown_step = step

        parents = album.filled(state.archive.parent)[album.filled(state.archive.step) == step - 1]
        goals = np.bincount(album.leaves[parents[parents >= 0]], minlength=len(album.names))
        with self._changed:
            self._names, self._count, self._step = album.names, album.count, step
            self._goals = dict(zip(album.names, goals.tolist(), strict=True))
        return pauses

    def wait(self, until_closed: bool = False) -> None:
        with self._changed:
            self._is_waiting = True
            while (until_closed or self._switches["paused"]) and not self._stop.signal:
                self._changed.wait(0.2)  # a signal wakes nobody
            self._is_waiting = False

    def status(self) -> dict[str, Any]:
        """What changes between two requests for the data."""
        with self._changed:
            return self._switches | {
                "step": self._step,
                "shown_step": self._shown_step,
                "steps": self.explorer.steps,
                "waiting": self._is_waiting,
                "cannot_score": self._why_no_scores(),
                "inverse_temperature": getattr(self.explorer, "inverse_temperature", 0),
                "random_rollouts": getattr(self.explorer, "random_rollouts", 0),
                "scores": self.steering.scores_at(self._next_step, self._names),
                "goals": self._goals,
                "stars": self.steering.stars,
            }

    def set_scores(self, scores: dict[str, Any]) -> None:
        with self._changed:
            if why := self._why_no_scores():
                raise JaxploreError(why)
            check_scores(scores, self._names or ["0"])
            self._log(self.steering.scored(self._next_step, scores))

    def set_star(self, star: dict[str, Any]) -> None:
        with self._changed:
            Setting(0, "", 0, self._count - 1).check("id", star.get("id"))
            self._log(self.steering.starred(star["id"], star.get("note")))

    def set_switches(self, switches: dict[str, Any]) -> None:
        for name, value in switches.items():
            Setting("", "", choices=_SWITCHES).check("a switch", name)
            Setting(False, "").check(name, value)
        with self._changed:
            self._switches |= switches
            if self._switches["closed"]:
                self._stop.signal = self._stop.signal or signal.SIGINT
            self._changed.notify_all()

    def _log(self, steering: Steering) -> None:
        """Nothing takes effect before it is on the disk."""
        steering.write(self._saves.folder)
        self.steering = steering

    def _why_no_scores(self) -> str | None:
        if not (isinstance(self.explorer, IMGEP) and isinstance(self.explorer.space, Holmes)):
            return "only HOLMES has leaves to score"
        return None if self.explorer.score is None else "this method scores its leaves itself"

    def _describe(self, album: Album, metrics: list[dict[str, Any]]) -> None:
        start, shown = time.monotonic(), contents.sample(album.count, self.steering.stars)
        self.pictures |= thumbnails.of_rows(
            album, shown[~np.isin(shown, list(self.pictures))], _SIDE
        )
        totals = results.totals(self.explorer, self._saves, metrics)
        self.data = json.dumps(self._contents.of(album, shown, metrics, totals), allow_nan=False)
        self._next_showing = start + min((time.monotonic() - start) / _SHARE_OF_THE_TIME, 10)
