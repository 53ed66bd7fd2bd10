"""Settings: fields of frozen dataclasses that carry their meaning and their allowed values.

One declaration gives the validation, the command-line flag and its help.
"""

import dataclasses
import difflib
import math
import numbers
import warnings
from collections.abc import Collection
from typing import Any, TypeVar, cast

import numpy as np

T = TypeVar("T")
Number = int | float
Json = dict[str, Any]
"""Plain data, as a JSON file holds it."""

_LARGEST_INTEGER = 2**31 - 1  # counters are int32


class JaxploreError(ValueError):
    """Input that jaxplore refuses. The message is one line, and names the cause.

    Examples:
        >>> try:
        ...     jx.Lenia(size=4)
        ... except jx.JaxploreError as error:
        ...     print(error)
        size must be a whole number from 8 to 2048, not 4
    """


class StepError(JaxploreError):
    """Raised when a step fails. The run's folder stays, and can be resumed."""


class JaxploreWarning(UserWarning):
    """Input that jaxplore takes, but that may not do what was meant."""


def warn(message: str) -> None:
    warnings.warn(message, JaxploreWarning, stacklevel=3)


def one_line(error: BaseException) -> str:
    """Someone else's error, short enough to quote in one of ours."""
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"[:300]


@dataclasses.dataclass(frozen=True)
class Setting:
    """What one setting means and allows. Its type is that of its default."""

    default: Any
    meaning: str
    low: int | float = 0
    high: int | float = math.inf
    choices: tuple[Any, ...] = ()
    or_object: bool = False
    """Whether Python callers may give an object in place of a name. The owning class checks it."""
    adapts: bool = False
    """Whether its default depends on the search. A run keeps the value that it began with."""
    is_wait: bool = False
    """Whether it is the number of rollouts before something begins: see `wait_within`."""

    @property
    def allowed(self) -> str:
        """The allowed values, in words."""
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, str):
            return "text"
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        if self.high == math.inf:
            return f"{kind} of at least {self.low}"
        return f"{kind} from {self.low} to {self.high}"

    def check(self, name: str, value: object) -> None:
        """Raise a `JaxploreError` unless `value` is allowed."""
        if not self._allows(value):
            raise JaxploreError(f"{name} must be {self.allowed}, not {value!r:.80}")
        if isinstance(value, int) and value > _LARGEST_INTEGER:
            raise JaxploreError(f"{name} must be at most {_LARGEST_INTEGER}, not {value}")

    def _allows(self, value: Any) -> bool:
        kinds: dict[type, Any] = {int: numbers.Integral, float: numbers.Real, str: str}
        if isinstance(value, bool) or isinstance(self.default, bool):
            return type(value) is type(self.default)
        if not isinstance(value, kinds[type(self.default)]):
            return False
        if self.choices:
            return value in self.choices
        return isinstance(value, str) or (self.low <= value <= self.high and value != math.inf)


def setting(
    default: T,
    meaning: str,
    *,
    low: int | float = 0,
    high: int | float = math.inf,
    choices: Collection[Any] = (),
    or_object: bool = False,
    adapts: bool = False,
    is_wait: bool = False,
) -> T:
    """Declare a dataclass field as a setting."""
    declared = Setting(
        default, meaning, low, high, tuple(choices), or_object, adapts or is_wait, is_wait
    )
    value: Any = DefaultWait(cast(int, default)) if is_wait else default
    return dataclasses.field(default=value, metadata={"setting": declared})


class DefaultWait(int):
    """Marks a wait, in rollouts, that was left at its default and so may shrink with the budget."""


def wait_within(rollouts: int, budget: int) -> int:
    """A default wait, cut to a third of the budget if it would take more than half of it."""
    return rollouts if 2 * rollouts <= budget else max(budget // 3, 1)


def left_open(part: Any) -> list[str]:
    """The names of a part's settings that were left at a default which adapts to the search."""

    def is_open(value: Any, declared: Setting) -> bool:
        if declared.is_wait:
            return isinstance(value, DefaultWait)
        return declared.adapts and value == declared.default

    settings = settings_of(part) if dataclasses.is_dataclass(part) else {}
    return [name for name in settings if is_open(getattr(part, name), settings[name])]


def settings_of(part: Any) -> dict[str, Setting]:
    """The settings that a dataclass, or an instance of one, declares."""
    fields = dataclasses.fields(part)
    return {
        field.name: field.metadata["setting"] for field in fields if "setting" in field.metadata
    }


def nearest_name(name: str, names: Collection[str]) -> str:
    return difflib.get_close_matches(name.lower(), names, n=1, cutoff=0)[0]


def finite_numbers(name: str, fields: str, given: object) -> tuple[float, ...]:
    """Check that `given` has a finite number for each of `fields`, and return a hashable tuple."""
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.shape != (len(fields.split()),) or not np.isfinite(values).all():
        raise JaxploreError(f"{name} must be the finite numbers {fields}, not {given!r}")
    return tuple(values.tolist())


class Validated:
    """A base for dataclasses that checks their settings on construction."""

    def __post_init__(self) -> None:
        for name, declared in settings_of(self).items():
            if not declared.or_object:
                declared.check(name, getattr(self, name))
