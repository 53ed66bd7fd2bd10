"""The two tasks, for NumPy or `jax.numpy`, and for one solution or rows of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

GENES, BATCH, BINS = 100, 540, 100
EMITTERS, LEARNING_RATE = 15, 0.01


def sphere(xp: Any, x: Any) -> tuple[Any, Any]:
    """The fitness and the two descriptors of Fontaine et al. (2020)."""
    fitness = 100 * (1 - xp.mean((x - 2.048) ** 2, axis=-1) / 7.168**2)
    folded = xp.where(xp.abs(x) > 5.12, 5.12 / xp.where(x == 0, 1, x), x)
    return fitness, folded.reshape(*x.shape[:-1], 2, -1).sum(axis=-1)


def arm(xp: Any, x: Any) -> tuple[Any, Any]:
    """How evenly a planar arm bends, from 0 to 1, and where its tip is."""
    angles = xp.cumsum(2 * xp.pi * x - xp.pi, axis=-1)
    tip = xp.stack([xp.cos(angles).mean(axis=-1), xp.sin(angles).mean(axis=-1)], axis=-1)
    return 1 - xp.std(x, axis=-1), 0.5 + tip / 2


class Task(NamedTuple):
    evaluate: Callable[[Any, Any], tuple[Any, Any]]
    grid: tuple[float, float]
    """The bounds of each descriptor."""
    start: float
    """The first solutions are this, plus noise of the deviation `iso`."""
    iso: float
    line: float
    bounds: tuple[float, float] | None = None


TASKS = {
    "sphere": Task(sphere, (-256, 256), 0, 0.5, 0.2),
    "arm": Task(arm, (0, 1), 0.5, 0.005, 0.05, (0, 1)),
}
