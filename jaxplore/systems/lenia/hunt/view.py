"""A view that follows a pattern over an endless plane.

Empty cells stay empty, so a torus is as good as the plane while a gap of one kernel's radius
parts the pattern from itself. A CPU therefore works in the smallest window that leaves that gap.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from jaxplore.core.control import run_if, unless_batched
from jaxplore.systems.lenia import fused
from jaxplore.systems.lenia.kernels import Kernels, Planes

T = TypeVar("T")

_SMALLEST_WINDOW = 48
_SMALL_WINDOW = 5  # in kernel radii
_ROOM_TO_GROW, _LITTLE_ROOM = 0.75, 0.25  # shares of the kernels' radius
# In kernel radii; in a smaller torus, a fast move could be taken for one the other way.
_LEAST_WINDOW = 4

_dot = functools.partial(jnp.dot, precision="highest")
"""A dot product, used for sums: on a CPU it is several times faster than a sum along an axis."""


class View(NamedTuple):
    """A pattern in the middle of a square. Lengths are in cells."""

    world: Array
    extent: Array
    """The longer side of the box round its cells."""
    mass: Array
    centre: Array
    """The centre of mass, from the middle of the square."""
    moments: Array
    """The variances of the mass down and across, and their covariance."""
    position: Array
    """The centre of mass on the plane."""


class _Centred(NamedTuple):
    """A pattern that has been rolled to the middle of a torus. Lengths are in cells."""

    world: Array
    extent: Array
    shift: Array
    """How far it was rolled back, down and across."""
    side: Array
    """The side of the torus, which may be only the middle of the world."""


def view_of(world: Planes) -> View:
    """Centre and measure a pattern, which may lie across the edges."""
    return _measured(_centred(world))


def _centred(world: Planes) -> _Centred:
    plane, side = world.sum(axis=0), world.shape[-1]
    ones = np.ones(side, np.float32)
    starts, extents = jax.vmap(_box)(jnp.stack([_dot(plane, ones), _dot(ones, plane)]) > 0)
    shift = (starts - (side - extents) // 2) % side
    world = lax.dynamic_slice(jnp.tile(world, (1, 2, 2)), (jnp.int32(0), *shift), world.shape)
    return _Centred(world, extents.max(), shift, jnp.int32(side))


def _measured(centred: _Centred) -> View:
    """Measure a centred pattern.

    Its `position` is where the centre of mass was on the torus, before it was rolled.
    """
    world, extent, shift, _ = centred
    plane, size = world.sum(axis=0), world.shape[-1]
    offsets = np.arange(size, dtype=np.float32) - size // 2
    powers = offsets**0, offsets, offsets**2
    columns = jnp.stack([_dot(power, plane) for power in powers])
    sums = jnp.stack([_dot(columns, power) for power in powers], axis=1)
    means = sums / jnp.maximum(sums[0, 0], 1e-9)
    y, x = means[1, 0], means[0, 1]
    moments = jnp.stack([means[2, 0] - y * y, means[0, 2] - x * x, means[1, 1] - y * x])
    centre = jnp.stack([y, x])
    return View(world, extent, sums[0, 0], centre, moments, centre + shift.astype(jnp.float32))


def _box(is_used: Array) -> tuple[Array, Array]:
    """Where the used places of a circle start after their widest gap, and how far they reach."""
    side = len(is_used)
    places = jnp.arange(side, dtype=jnp.int32)
    behind = places[None] - places[:, None]
    behind = jnp.where(behind < 0, behind + side, behind)
    gaps = jnp.min(jnp.where(is_used[:, None], behind, side), axis=0)
    widest = gaps.argmax().astype(jnp.int32)
    return widest + 1, side - gaps[widest]


def radius_of(rule: Kernels) -> Float[Array, ""]:
    """The radius of a rule's widest kernel."""
    return rule.radius * rule.reach.max()


def has_burst(rule: Kernels, before: View, after: View) -> Array:
    """Whether a pattern has grown by most of a kernel's radius between two views."""
    return after.extent - before.extent > (_ROOM_TO_GROW * radius_of(rule)).astype(jnp.int32)


def has_room(rule: Kernels, extent: Array, side: int | Array) -> Array:
    return side - extent >= jnp.ceil(radius_of(rule)).astype(jnp.int32) - 1


def middle_of(world: Planes, side: int) -> Float[Array, "channels side side"]:
    """The square of this side in the middle of a world."""
    margin = world.shape[-1] // 2 - side // 2
    return world[:, margin : margin + side, margin : margin + side]


@functools.partial(jax.jit, static_argnames=("side", "method"))  # so each window is traced once
def _updated_in_window(
    old: _Centred, rule: Kernels, made: fused.Stencils, count: Array, side: int, method: str
) -> _Centred:
    new = _centred(fused.updated(middle_of(old.world, side), rule, made, count, method))
    # The window covers the old pattern. Writing over that is faster than padding the new one.
    margin = old.world.shape[-1] // 2 - side // 2
    return new._replace(world=lax.dynamic_update_slice(old.world, new.world, (0, margin, margin)))


def in_small_window(work: Callable[[Planes], T], view: View, rule: Kernels, reach: int) -> T:
    """`work(view.world)`, but on only the middle of the world if the pattern has room there.

    Most patterns do. There is only one such window, as `work` is compiled for each.
    """
    size = view.world.shape[-1]
    side = next((side for side in fused.SIDES if side >= _SMALL_WINDOW * (reach - 1)), size)
    if side >= size:
        return work(view.world)
    needed = view.extent.astype(jnp.float32) + (1 + _LITTLE_ROOM) * radius_of(rule)
    # With a flag for each member, a batch would run both branches of a `cond`.
    fits = unless_batched(needed <= side)
    return lax.cond(fits, lambda world: work(middle_of(world, side)), work, view.world)


def followed(
    view: View, rule: Kernels, made: fused.Stencils, count: Array, method: str, is_patient: bool
) -> View:
    """The view after `count` updates.

    If `is_patient`, a pattern that outgrows its window is run again in a larger one. Otherwise it
    gets little room to grow in, and one that grows fast may feel its own far side.
    """
    size = view.world.shape[-1]
    sides = [side for side in fused.SIDES if _SMALLEST_WINDOW <= side < size] + [size]
    room = _ROOM_TO_GROW if is_patient else _LITTLE_ROOM
    windows = [functools.partial(_updated_in_window, side=side, method=method) for side in sides]

    @custom_vmap
    @jax.jit  # `jit` keeps its constants out of reach of a batched `cond`
    def in_best_window(
        old: _Centred, rule: Kernels, made: fused.Stencils, count: Array
    ) -> _Centred:
        radius = radius_of(rule)
        needed = old.extent.astype(jnp.float32) + (1 + room) * radius
        too_small = np.array(sides[:-1], np.float32) < jnp.maximum(needed, _LEAST_WINDOW * radius)
        first = too_small.sum(dtype=jnp.int32)
        if not is_patient:
            # Unlike a `switch`, which copies the whole world twice, loops change it in place.
            for index, window in enumerate(windows):
                work = functools.partial(window, rule=rule, made=made, count=count)
                old = run_if(first == index, work, old)
            return old

        def is_due(carry: tuple[Array, _Centred]) -> Array:
            index, new = carry
            was_cramped = ~has_room(rule, new.extent, new.side)
            return (index == first) | (was_cramped & (index < len(sides)))

        def attempt(carry: tuple[Array, _Centred]) -> tuple[Array, _Centred]:
            return carry[0] + 1, lax.switch(carry[0], windows, old, rule, made, count)

        return lax.while_loop(is_due, attempt, (first, old))[1]

    @in_best_window.def_vmap
    def _(members: int, batched: list, *arguments: Any) -> tuple[_Centred, _Centred]:
        # A batch would run every window for every member, so it takes only the largest.
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        results = jax.vmap(windows[-1], axes)(*arguments)
        return results, jax.tree.map(lambda _: True, results)

    before = _Centred(view.world, view.extent, jnp.zeros(2, jnp.int32), jnp.int32(size))
    after = in_best_window(before, rule, made, count)
    new, side = _measured(after), after.side.astype(jnp.float32)
    move = (new.position - view.centre + side / 2) % side - side / 2
    return new._replace(position=view.position + move)
