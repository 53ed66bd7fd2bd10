"""Named classes of outcome: a system's `class_names`, for the values of its measure `label`."""

import re
from collections.abc import Mapping, Sequence

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PyTree

from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.system import System

MOST_CLASSES = 10


def classes_of(system: System) -> tuple[str, ...]:
    """The system's class names, checked to be safe in file names, flags and URLs."""
    given = system.class_names
    if given is None or (isinstance(given, tuple) and not given):
        return ()
    names = tuple(given) if isinstance(given, list | tuple) else ()
    plain = {n for n in names if isinstance(n, str) and re.fullmatch("[a-z][a-z0-9_]{0,29}", n)}
    if not 0 < len(plain - {"all", "starred"}) == len(names) <= MOST_CLASSES:
        raise JaxploreError(
            f"classes must be a list of up to {MOST_CLASSES} different names of lower-case "
            f"letters, digits and _, other than all and starred, not {given!r:.80}"
        )
    return names


def featured_label(system: System) -> int | None:
    """The label of the system's `featured_class`, which reports and comparisons put first."""
    classes, featured = classes_of(system), system.featured_class
    if not classes or featured is None:
        return None
    Setting("", "", choices=classes).check("featured_class", featured)
    return classes.index(featured)


def check_label(system: System, measures: Mapping[str, PyTree]) -> None:
    featured_label(system)
    label = measures.get("label")
    if classes_of(system) and (
        label is None or label.ndim or jnp.issubdtype(label.dtype, jnp.inexact)
    ):
        raise JaxploreError("a system with classes needs a measure label of one whole number")


def has_class(system: System, measures: dict[str, Array]) -> ArrayLike:
    """A mask of the outcomes whose label names a class; `True` if the system has no classes."""
    count = len(classes_of(system))
    return (measures["label"] >= 0) & (measures["label"] < count) if count else True


def as_words(classes: Sequence[str]) -> list[str]:
    """The names of classes as people type and read them."""
    return [name.replace("_", "-") for name in classes]
