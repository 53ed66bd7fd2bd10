"""When a search goes wrong: a step raises, or nothing valid comes any more."""

import contextlib
import dataclasses
import re
import traceback
from pathlib import Path

import jax

from jaxplore.core.settings import JaxploreError, one_line

_HOPELESS_ROLLOUTS, _HOPELESS_GAPS = 500, 20
_DIFFRAX = (
    "a solver failed for one draw; to count such draws as invalid, give Diffrax throw=False and "
    "return Outcome(..., valid=solution.result == diffrax.RESULTS.successful); it said: "
)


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
        return self.length >= max(min(budget, _HOPELESS_ROLLOUTS), _HOPELESS_GAPS * usual_gap)

    def in_words(self, budget: int) -> str:
        if not self.valid:
            so_far = " so far" if self.rollouts < budget else ""
            return f"all {self.length:,} rollouts{so_far} were invalid"
        return f"the last {self.length:,} rollouts were all invalid"
