"""A view that follows a pattern over an endless plane.

Empty cells stay empty, so a torus is as good as the plane while a gap of one kernel's radius
parts the pattern from itself. A CPU therefore works in the smallest window that leaves that gap.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from jaxplore.systems.lenia import fused
from jaxplore.systems.lenia.kernels import Kernels, Planes

_SMALLEST_WINDOW = 48
_ROOM_TO_GROW = 0.75  # of the kernels' radius
_LEAST_WINDOW = 4  # radii: in a smaller torus, a fast move could be taken for one the other way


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


def view_of(world: Planes) -> View:
    """Of a pattern that may lie across the edges."""
    plane, side = world.sum(axis=0), world.shape[-1]
    boxes = jax.vmap(_box)(jnp.stack([plane.sum(axis=1), plane.sum(axis=0)]) > 0)
    shift = (boxes[0] - (side - boxes[1]) // 2) % side
    world = lax.dynamic_slice(jnp.tile(world, (1, 2, 2)), (jnp.int32(0), *shift), world.shape)

    offsets = np.arange(side, dtype=np.float32) - side // 2
    powers = np.stack([offsets**0, offsets, offsets**2])
    sums = jnp.einsum("ay,yx,bx->ab", powers, world.sum(axis=0), powers, precision="highest")
    means = sums / jnp.maximum(sums[0, 0], 1e-9)
    y, x = means[1, 0], means[0, 1]
    moments = jnp.stack([means[2, 0] - y * y, means[0, 2] - x * x, means[1, 1] - y * x])
    centre = jnp.stack([y, x])
    return View(world, boxes[1].max(), sums[0, 0], centre, moments, centre + shift.astype("f4"))


def _box(is_used: Array) -> tuple[Array, Array]:
    """Where the used places of a circle start after their widest gap, and how far they reach."""
    side = len(is_used)
    places = jnp.arange(side, dtype=jnp.int32)
    behind = (places[:, None] - places[None]) % side
    gaps = jnp.min(jnp.where(is_used[None], behind, side), axis=1)
    return gaps.argmax().astype(jnp.int32) + 1, side - gaps.max()


def radius_of(rule: Kernels) -> Float[Array, ""]:
    """That of the widest kernel."""
    return rule.radius * rule.reach.max()


def has_burst(rule: Kernels, before: View, after: View) -> Array:
    """Whether a pattern has grown by more than its window is sure to have had room for."""
    return after.extent - before.extent > (_ROOM_TO_GROW * radius_of(rule)).astype(jnp.int32)


def has_room(rule: Kernels, view: View, side: int | Array) -> Array:
    return side - view.extent >= jnp.ceil(radius_of(rule)).astype(jnp.int32) - 1


def followed(
    view: View, rule: Kernels, made: fused.Stencils, count: Array, method: str, is_patient: bool
) -> View:
    """The view after `count` updates.

    If the pattern `has_burst`, that is exact only if `is_patient`, which tries a larger window.
    """
    size = view.world.shape[-1]
    sides = [side for side in fused.SIDES if _SMALLEST_WINDOW <= side < size] + [size]

    def in_window(side: int, view: View, rule: Kernels, made: fused.Stencils, count: Array) -> View:
        margin = size // 2 - side // 2
        window = view.world[:, margin : margin + side, margin : margin + side]
        new = view_of(fused.updated(window, rule, made, count, method))
        move = (new.position - view.centre + side / 2) % side - side / 2
        world = jnp.pad(new.world, [(0, 0), *2 * [(margin, size - side - margin)]])
        return new._replace(world=world, position=view.position + move)

    @custom_vmap
    @jax.jit  # which keeps its constants out of reach of a batched `cond`
    def in_best_window(view: View, rule: Kernels, made: fused.Stencils, count: Array) -> View:
        radius, windows = radius_of(rule), [functools.partial(in_window, side) for side in sides]
        needed = view.extent.astype(jnp.float32) + (1 + _ROOM_TO_GROW) * radius
        too_small = np.array(sides[:-1], np.float32) < jnp.maximum(needed, _LEAST_WINDOW * radius)
        first = too_small.sum(dtype=jnp.int32)
        if not is_patient:
            return lax.switch(first, windows, view, rule, made, count)

        def is_due(carry: tuple[Array, View]) -> Array:
            index, new = carry
            was_cramped = ~has_room(rule, new, jnp.array(sides, jnp.int32)[index - 1])
            return (index == first) | (was_cramped & (index < len(sides)))

        def attempt(carry: tuple[Array, View]) -> tuple[Array, View]:
            return carry[0] + 1, lax.switch(carry[0], windows, view, rule, made, count)

        return lax.while_loop(is_due, attempt, (first, view))[1]

    @in_best_window.def_vmap
    def _(members: int, batched: list, *arguments: Any) -> tuple[View, View]:
        # A batch would run every window for every member, so it takes only the largest.
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        views = jax.vmap(functools.partial(in_window, size), axes)(*arguments)
        return views, jax.tree.map(lambda _: True, views)

    return in_best_window(view, rule, made, count)
