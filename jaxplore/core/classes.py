"""Named classes of outcome: a system's `class_names`, for the values of its measure `label`."""

import re
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from jaxplore.core.settings import JaxploreError, Setting

MOST_CLASSES = 10


def classes_of(system: Any) -> tuple[str, ...]:
    """The names, which must be safe in file names, flags and addresses."""
    if (given := getattr(system, "class_names", None)) is None:
        return ()
    names = tuple(given) if isinstance(given, list | tuple) else ()
    plain = {n for n in names if isinstance(n, str) and re.fullmatch("[a-z][a-z0-9_]{0,29}", n)}
    if not 0 < len(plain - {"all", "starred"}) == len(names) <= MOST_CLASSES:
        raise JaxploreError(
            f"classes must be a list of up to {MOST_CLASSES} different names of lower-case "
            f"letters, digits and _, other than all and starred, not {given!r:.80}"
        )
    return names


def featured_label(system: Any) -> int | None:
    """The label of the system's `featured_class`, which reports and comparisons put first."""
    classes, featured = classes_of(system), getattr(system, "featured_class", None)
    if not classes or featured is None:
        return None
    Setting("", "", choices=classes).check("featured_class", featured)
    return classes.index(featured)


def check_label(system: Any, measures: dict[str, Any]) -> None:
    featured_label(system)
    label = measures.get("label")
    if classes_of(system) and (
        label is None or label.ndim or jnp.issubdtype(label.dtype, jnp.inexact)
    ):
        raise JaxploreError("a system with classes needs a measure label of one whole number")


def has_class(system: Any, measures: dict[str, Array]) -> Any:
    """Which outcomes have the label of one of the classes, if there are any."""
    count = len(classes_of(system))
    return (measures["label"] >= 0) & (measures["label"] < count) if count else True
