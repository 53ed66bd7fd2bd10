"""A creature: some cells, and the rule under which they live."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, UInt8

from jaxplore.core.settings import JaxploreError, Json, Setting
from jaxplore.systems.lenia import kernels
from jaxplore.systems.lenia.cells import LARGEST_SIDE
from jaxplore.systems.lenia.kernels import Kernels
from jaxplore.systems.lenia.rule import CORES, GROWTHS

MOST_CHANNELS, MOST_KERNELS, MOST_RINGS, MOST_UPDATES = 8, 256, 32, 100_000
RANGES: dict[str, tuple[int | float, int | float]] = {
    "radius": (1, LARGEST_SIDE),
    "time_scale": (0.01, 1e6),
    "rings": (0, 1000),
    "growth_centre": (0, 1000),
    "growth_width": (1e-6, 1000),
    "weight": (0, 1000),
    "reach": (0.001, 1000),
}
"""The range that each of a creature's numbers must lie in."""
SYMBOLS = dict(zip(RANGES, "RTbmshr", strict=True))

_USUAL_RINGS = 5  # so that all of Chan's creatures share a compiled program


class Kernel(NamedTuple):
    """One kernel of a creature: Chan's `b`, `m`, `s`, `h`, `r`, `kn` by name, and `c`."""

    rings: tuple[float, ...]
    growth_centre: float
    growth_width: float
    weight: float = 1.0
    reach: float = 1.0
    core: str = "polynomial"
    source: int = 0
    target: int = 0


@dataclasses.dataclass(frozen=True, eq=False)
class Creature:
    """A pattern with its own rule.

    Attributes:
        cells: uint8 over 255, of shape `(height, width, channels)`. Floats in [0, 1] are rounded to
            that, and a matrix is one channel.
        radius, time_scale, growth: Chan's `R`, `T`, and `gn` by name.
        name, code, cname: its name, its short code and its Chinese name; each may be empty.
        averaged: whether a channel's growth is divided by the sum of its kernels' weights, as it
            is up to LeniaNDKC. In LeniaF and in Chan's tutorial it is not.
        unsupported: the parts of its saved rule that jaxplore does not have. A creature with any
            can be listed, but it is not run or written, as that would be under another rule.
    """

    cells: Any = dataclasses.field(repr=False)
    radius: int | float
    time_scale: int | float
    kernels: Sequence[Kernel]
    growth: str = "polynomial"
    name: str = ""
    code: str = ""
    cname: str = ""
    averaged: bool = True
    unsupported: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        cells = np.atleast_3d(self.cells)
        if cells.ndim > 3 or not cells.size or cells.shape[2] > MOST_CHANNELS:
            raise JaxploreError(
                f"cells must be (height, width, up to {MOST_CHANNELS} channels), not {cells.shape}"
            )
        if cells.dtype != np.uint8:
            if not np.all((cells >= 0) & (cells <= 1)):
                raise JaxploreError("cells must be uint8, or lie in [0, 1]")
            cells = np.round(255 * cells).astype(np.uint8)
        object.__setattr__(self, "cells", cells)
        object.__setattr__(self, "kernels", tuple(self.kernels))
        _check_numbers(vars(self))
        Setting("", "", choices=tuple(GROWTHS)).check("growth", self.growth)
        Setting(1, "", 1, MOST_KERNELS).check("the number of kernels", len(self.kernels))
        for kernel in self.kernels:
            Setting(1, "", 1, MOST_RINGS).check("the number of rings", len(kernel.rings))
            _check_numbers(kernel._asdict())
            Setting("", "", choices=tuple(CORES)).check("core", kernel.core)
            for channel in kernel.source, kernel.target:
                Setting(0, "", 0, self.channels - 1).check("a kernel's channel (c)", channel)

    @property
    def channels(self) -> int:
        return self.cells.shape[2]

    @property
    def title(self) -> str:
        return title_of(self.code, self.name)

    def check_supported(self) -> None:
        """Refuse a creature that was saved under a rule which jaxplore does not have."""
        if self.unsupported:
            raise JaxploreError(
                f"the creature {self.title} was saved with {' and '.join(self.unsupported)}, which "
                "jaxplore does not support: leave the creature out, or delete that from its entry "
                "to run it under the plain rule"
            )


def checked_list(name: str, given: object) -> tuple[Creature, ...]:
    if not isinstance(given, list | tuple) or not all(isinstance(c, Creature) for c in given):
        raise JaxploreError(
            f"{name} must be a list of creatures, as from read_creatures, not {given!r:.60}"
        )
    for creature in given:
        creature.check_supported()
    return tuple(given)


def title_of(code: str, name: str) -> str:
    """The code and the name, as one short line that is safe to print."""
    words = "".join(mark if mark.isprintable() else " " for mark in f"{code} {name}"[:120])
    return " ".join(words.split()) or "unnamed"


def _check_numbers(values: Json) -> None:
    for name, (low, high) in RANGES.items():
        given: Any = values.get(name, ()) if name == "rings" else [values.get(name, low)]
        for value in given:
            is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
            if not (is_number and low <= value <= high):
                raise JaxploreError(
                    f"{name} ({SYMBOLS[name]}) must be a number from {low:g} to {high:g}, "
                    f"not {value!r:.40}"
                )


def stacked_rules(creatures: Sequence[Creature]) -> Kernels:
    """Stack the creatures' rules as NumPy rows, padding with kernels of weight 0."""
    count = max(len(creature.kernels) for creature in creatures)
    rings = max(_USUAL_RINGS, *(len(k.rings) for creature in creatures for k in creature.kernels))
    cores = {name: index for index, name in enumerate(CORES)}

    def rule_of(creature: Creature) -> list[Any]:
        creature.check_supported()
        spare = [creature.kernels[0]._replace(weight=0.0)] * (count - len(creature.kernels))
        rows = [
            (
                np.pad(k.rings, (0, rings - len(k.rings))),
                len(k.rings),
                *k[1:5],
                cores[k.core],
                *k[6:],
            )
            for k in (*creature.kernels, *spare)
        ]
        growth = list(GROWTHS).index(creature.growth)
        return [creature.radius, creature.time_scale, growth, *zip(*rows, strict=True)]

    columns = zip(Kernels._fields[:-1], zip(*map(rule_of, creatures), strict=True), strict=True)
    arrays: list[Any] = [
        np.array(values, np.float32 if name in RANGES else np.int32) for name, values in columns
    ]
    averaged = np.array([creature.averaged for creature in creatures])
    return Kernels._make([*arrays, None if averaged.all() else averaged])


def creature_of(rule: Kernels, cells: UInt8[np.ndarray, "height width channels"]) -> Creature:
    """Build a creature from its cells and one row of `stacked_rules`."""

    def number(value: Any) -> float:
        return float(str(np.float32(value)))  # the shortest decimal that gives the same float32

    def kernel_of(rings: list, count: int, *values: Any) -> Kernel:
        heights, core = tuple(map(number, rings[:count])), list(CORES)[values[4]]
        return Kernel._make([heights, *map(number, values[:4]), core, *values[5:]])

    rule = rule._replace(core=np.broadcast_to(rule.core, rule.weight.shape))
    made = list(map(kernel_of, *(np.asarray(column).tolist() for column in rule[3:-1])))
    used = tuple(kernel for kernel in made if kernel.weight) or tuple(made[:1])
    growth = list(GROWTHS)[int(rule.growth)]
    averaged = rule.averaged is None or bool(rule.averaged)
    return Creature(
        cells, number(rule.radius), number(rule.time_scale), used, growth, averaged=averaged
    )


def placed(creature: Creature, side: int, channels: int) -> UInt8[np.ndarray, "side side channels"]:
    """The cells in the middle of a square."""
    height, width, own = creature.cells.shape
    if max(height, width) > side:
        raise JaxploreError(
            f"{creature.title} has {height}×{width} cells, which is larger than the world: "
            f"size must be at least {max(height, width)}, not {side}"
        )
    margins = [((side - length) // 2, (side - length + 1) // 2) for length in (height, width)]
    return np.pad(creature.cells, [*margins, (0, channels - own)])


def film(
    creature: Creature, updates: np.ndarray, size: int
) -> Float[Array, "n size size channels"]:
    """The world after each of these rising numbers of updates."""
    check_size(size)
    rule = jax.tree.map(lambda rows: rows[0], stacked_rules([creature]))
    world = jnp.asarray(placed(creature, size, creature.channels), jnp.float32) / 255
    return _frames(rule, world.transpose(2, 0, 1), jnp.asarray(updates, jnp.int32))


@jax.jit
def _frames(rule: Kernels, world: Array, times: Array) -> Float[Array, "n size size channels"]:
    def frame(params: PyTree, state: kernels.State) -> Array:
        return state.world.transpose(1, 2, 0)

    return kernels.from_cells(0).seen_at(jax.random.key(0), (rule, world), times, frame)


def check_size(size: object) -> None:
    Setting(1, "", 8, LARGEST_SIDE).check("size", size)


def check_steps(steps: object) -> None:
    Setting(1, "", 0, MOST_UPDATES).check("steps", steps)


def simulate(
    creature: Creature, steps: int = 200, size: int = 256
) -> Float[Array, "size size channels"]:
    """The world after `steps` updates under the creature's own rule. It starts in the middle."""
    check_steps(steps)
    return film(creature, np.array([steps]), size)[0]
