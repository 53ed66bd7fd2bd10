"""When a search goes wrong: a step raises, or nothing valid comes any more."""

import contextlib
import dataclasses
import json
import re
import traceback
from pathlib import Path

import jax
import numpy as np

from jaxplore.core.explorer import Attempts
from jaxplore.core.options import labels_of
from jaxplore.core.settings import JaxploreError, Json, one_line
from jaxplore.core.system import System
from jaxplore.runs.simulators.simulator import tasks_of

HOPELESS_ROLLOUTS, _HOPELESS_GAPS = 500, 20
_MOST_CHARACTERS, _CHARACTERS_AROUND = 2**25, 100
_INVALID = (
    "its outcome is marked invalid, is not finite, is an image beyond [0, 1], or has no class"
)
_DIFFRAX = (
    "a solver failed for one draw; to count such draws as invalid, give Diffrax throw=False and "
    "return Outcome(..., valid=solution.result == diffrax.RESULTS.successful); it said: "
)


def as_failure(rollout: int, message: str, seed: int, params: object) -> Json:
    """One row of a run's `failures`. The parameters are JSON, with a name for any other object."""

    def plain(value: object) -> object:
        is_an_array = isinstance(value, np.ndarray | np.generic)
        return np.asarray(value).tolist() if is_an_array else labels_of([value])[0]

    text = json.dumps(params, default=plain, skipkeys=True)
    return {"rollout": rollout, "message": message, "seed": seed, "params": text}


class FailureLog:
    """Adds failed rollouts to the metrics of their steps, until their text would be too much."""

    def __init__(self, metrics: list[Json]) -> None:
        earlier = (failure for row in metrics for failure in row.get("failures", ()))
        self._room = _MOST_CHARACTERS - sum(map(_characters, earlier))

    def add(self, row: Json, failures: list[Json]) -> None:
        if failures and self._room > 0:
            row["failures"] = failures
            self._room -= sum(map(_characters, failures))

    def of_jax(self, system: System, row: Json, attempts: Attempts | None) -> list[Json]:
        """The invalid rollouts of a step that JAX has made."""
        if attempts is None or not row["invalid"] or self._room <= 0:
            return []
        attempts = jax.device_get(attempts)
        first, places = row["rollouts"] - len(attempts.valid), np.flatnonzero(~attempts.valid)
        tasks = tasks_of(system, attempts.key_data, attempts.params, places)
        return [
            as_failure(first + place, _INVALID, *task)
            for place, task in zip(places.tolist(), tasks, strict=True)
        ]


def _characters(failure: Json) -> int:
    return len(failure["params"]) + len(failure["message"]) + _CHARACTERS_AROUND


def explained(error: Exception) -> Exception:
    """Add advice to an error from a check of Equinox, which Diffrax uses. Others are unchanged."""
    found = re.search(r"EquinoxRuntimeError: (.*)", str(error))
    is_from_a_step = isinstance(error, jax.errors.JaxRuntimeError)
    return JaxploreError(_DIFFRAX + found[1]) if found and is_from_a_step else error


def in_words(error: BaseException) -> str:
    """Format an error with the user's own frames of its traceback, or else as one line."""
    if isinstance(error, jax.errors.JaxRuntimeError):
        # Of a callback's error, JAX has logged the traceback, and puts it in this message too.
        _, has_frames, rest = str(error).rpartition('\n  File "')
        raised = re.search(r"(?m)^\S.*", rest.partition("\n")[2]) if has_frames else None
        return f" {raised[0][:300] if raised else one_line(error)}"
    ours = Path(jax.__file__).parent, Path(__file__).parents[2], Path(contextlib.__file__)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not any(map(Path(frame.filename).is_relative_to, ours))]
    if not own:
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
        return self.length >= max(min(budget, HOPELESS_ROLLOUTS), _HOPELESS_GAPS * usual_gap)

    def in_words(self, budget: int) -> str:
        if not self.valid:
            so_far = " so far" if self.rollouts < budget else ""
            return f"all {self.length:,} rollouts{so_far} were invalid"
        return f"the last {self.length:,} rollouts were all invalid"
