"""Checks every system as it comes in, and adapts a plain object to `System`."""

import difflib
import functools
from collections.abc import Iterable, Mapping

from jaxplore.core.dynamics import Dynamics, dynamics_of
from jaxplore.core.outcome import Spec
from jaxplore.core.settings import JaxploreError
from jaxplore.core.system import System

_FUNCTIONS = (
    *("sample", "mutate", "clipped", "rollout", "film", "path"),
    *("is_viable", "shown", "shown_params", "scenery"),
)
_MAPPINGS = "descriptors", "fitnesses", "grid_axes", "options"
_VALUES = "spec", "class_names", "featured_class", "position_bounds", "view", "starts"
ABILITIES = *_FUNCTIONS, *_MAPPINGS, *_VALUES
"""The names of the members that a user's own system may have."""

# Only long names are checked for typos. A near match of a short one, such as `start` or `show`, is
# more likely to be another word.
_EASILY_MISSPELT = (
    *("clipped", "is_viable", "shown_params", "scenery", "descriptors", "fitnesses"),
    *("grid_axes", "class_names", "featured_class", "position_bounds"),
)
_OTHER_WORDS = "fitness", "viable", "clipper", "flipped", "slipped", "position"
_LEAST_LIKENESS = 0.85


def as_system(given: object) -> System:
    """Return a `System` unchanged, and wrap any other object with its members in an adapter."""
    if isinstance(given, type):
        raise JaxploreError(f"system must be an object, such as {given.__name__}(), not a class")
    system = given if isinstance(given, System) else PlainSystem(given)
    missing = [name for name in ("sample", "mutate") if not system.defines(name)]
    if not isinstance(system.spec, Spec):
        missing.append("spec (a Spec)")
    if missing:
        raise JaxploreError(
            f"system must be an object with spec, sample, mutate and rollout, but {given!r} lacks "
            f"{' and '.join(missing)}; Custom(rollout, low=..., high=...) makes one"
        )
    refuse_misspelt(system.title, dir(given))
    return system


def refuse_misspelt(owner: str, names: Iterable[str]) -> None:
    """Refuse an attribute that looks like a misspelt ability, which would be silently ignored."""
    for name in names:
        if meant := _meant_by(name):
            raise JaxploreError(
                f"{owner} has {name}, which jaxplore would ignore: call it {meant} if that is "
                "what you mean, and otherwise give it a name that is less like that"
            )


@functools.cache
def _meant_by(name: str) -> str | None:
    if name.startswith("_") or name in ABILITIES or name in _OTHER_WORDS:
        return None
    near = difflib.get_close_matches(name, _EASILY_MISSPELT, 1, _LEAST_LIKENESS)
    return near[0] if near else None


class PlainSystem(System):
    """Adapts an object of any class to `System`, and forwards its other attributes."""

    def __init__(self, wrapped: object) -> None:
        self.wrapped = wrapped
        for name in ABILITIES:
            if _suits(name, member := getattr(wrapped, name, None)):
                setattr(self, name, member)

    @functools.cached_property
    def dynamics(self) -> Dynamics | None:
        return dynamics_of(self.wrapped, has_own_rollout=self.defines("rollout"))

    @functools.cached_property
    def title(self) -> str:
        return type(self.wrapped).__name__

    def __getattr__(self, name: str) -> object:
        # `copy` asks for these before `__init__` has run.
        if name == "wrapped" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __eq__(self, other: object) -> bool:
        return self.wrapped == (other.wrapped if isinstance(other, PlainSystem) else other)

    def __hash__(self) -> int:
        return hash(self.wrapped)

    def __repr__(self) -> str:
        return repr(self.wrapped)


def _suits(name: str, member: object) -> bool:
    """Whether a member is the ability, and not something else of its name, such as a path."""
    if name in _FUNCTIONS:
        return callable(member)
    if name in _MAPPINGS:
        return isinstance(member, Mapping)
    return member is not None
