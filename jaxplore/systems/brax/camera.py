"""Pictures of a MuJoCo model, cast ray by ray in JAX."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PyTree

from jaxplore.core.settings import JaxploreError, Validated, finite_numbers, setting
from jaxplore.systems.brax import shapes

_PLANE, _SPHERE, _CAPSULE = 0, 2, 3  # MuJoCo's mjtGeom
_GROUND, _SKY = (0.1, 0.1, 0.12), (0, 0, 0)
_UNSET_RGBA, _HIDDEN_GROUP = (0.5, 0.5, 0.5, 1), 3
_AMBIENT = 0.45
_RAYS_ACROSS = 2  # rays across a pixel, as an ant's leg is about one pixel wide


@dataclasses.dataclass(frozen=True)
class Camera(Validated):
    """A fixed perspective camera that carries the only light, and an observer for `Brax`.

    It draws spheres, capsules and boxes in their own colours, planes as dark ground, and any other
    shape as its bounding box. Like MuJoCo, it takes a colour from a shape's material, and leaves
    out a shape whose alpha is 0 or whose group is 3 or more.

    Attributes:
        eye: where it stands.
        target: the point at the middle of the picture.
        up: a direction that points up in the picture.
    """

    eye: Any
    target: Any = (0, 0, 0)
    up: Any = (0, 0, 1)
    field: float = setting(60.0, "the vertical field of view, in degrees", low=0.01, high=170)
    side: int = setting(64, "side of the square picture, in pixels", low=1, high=4096)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("eye", "target", "up"):
            object.__setattr__(self, name, finite_numbers(name, "x, y, z", getattr(self, name)))
        if not np.cross(np.subtract(self.target, self.eye), self.up).any():
            raise JaxploreError(
                f"up must cross the line from eye to target, but {self.up} does not: "
                "to look straight down, try up=(0, 1, 0)"
            )

    def __call__(self, env: Any, state: PyTree) -> Float[Array, "side side 3"]:
        """The picture of a Brax environment in a state."""
        physics = state.pipeline_state
        return self.draw(env.sys.mj_model, physics.geom_xpos, physics.geom_xmat)

    def draw(
        self, model: Any, centres: Float[Array, "shapes 3"], axes: Float[Array, "shapes 3 3"]
    ) -> Float[Array, "side side 3"]:
        """The shapes of a `mujoco.MjModel`, placed as by its `geom_xpos` and `geom_xmat`."""
        rays, eye = self._rays(), jnp.array(self.eye, jnp.float32)

        def add_shape(meet: Callable[..., shapes.Hit], seen: tuple, shape: tuple) -> tuple:
            (depth, mark), (centre, frame, row, offset, size) = seen, shape
            origin = (frame * (eye - centre)[:, None]).sum(axis=0) - offset
            turned = tuple(sum(frame[i, axis] * rays[i] for i in range(3)) for axis in range(3))
            hit = meet(origin, turned, size)
            # One number for the shape and its light: carrying three colours costs far more.
            mark = jnp.where(hit.distance < depth, row + hit.facing / 2, mark)
            return (jnp.minimum(depth, hit.distance), mark), None

        centres, axes = centres.astype(jnp.float32), axes.astype(jnp.float32)
        seen = jnp.full_like(rays[0], jnp.inf), jnp.full_like(rays[0], model.ngeom)
        for meet, (rows, *looks) in _visible_shapes(model).items():
            seen, _ = lax.scan(partial(add_shape, meet), seen, (centres[rows], axes[rows], *looks))
        colours = np.where(model.geom_type[:, None] == _PLANE, _GROUND, _rgba(model)[:, :3])
        palette = jnp.array(np.vstack([colours, _SKY]), jnp.float32)

        def colour(mark: Array) -> Array:
            light = _AMBIENT + (1 - _AMBIENT) * 2 * (mark - jnp.floor(mark))
            return palette[mark.astype(jnp.int32)] * light[..., None]

        first, *rest = map(colour, seen[1].reshape(-1, self.side, self.side))
        return sum(rest, first) / _RAYS_ACROSS**2

    def _rays(self) -> Float[Array, "3 rays"]:
        """The unit direction of each ray, by place within a pixel, then by row and column."""
        forward = np.subtract(self.target, self.eye)
        right = np.cross(forward, self.up)
        basis = np.stack([forward, right, np.cross(forward, right)], axis=1)
        basis /= np.linalg.norm(basis, axis=0)
        across = self.side * _RAYS_ACROSS
        steps = (2 * np.arange(across) + 1 - across) / across
        steps = math.tan(math.radians(self.field) / 2) * steps.reshape(self.side, -1).T
        x, y = np.broadcast_arrays(steps[None, :, None, :], steps[:, None, :, None])
        rays = basis @ np.stack([np.ones(x.size), x.ravel(), y.ravel()])
        return jnp.array(rays / np.linalg.norm(rays, axis=0), jnp.float32)


def _rgba(model: Any) -> np.ndarray:
    """Each shape's own colour; or if that is not set, its material's."""
    rgba = model.geom_rgba.copy()
    by_material = (model.geom_matid >= 0) & (rgba == _UNSET_RGBA).all(axis=1)
    rgba[by_material] = model.mat_rgba[model.geom_matid[by_material]]
    return rgba


def _visible_shapes(model: Any) -> dict[Callable[..., shapes.Hit], tuple[np.ndarray, ...]]:
    """Group the visible shapes by the function that intersects them.

    Each group has its rows in the model, those rows as floats, and its offsets and sizes.
    """
    kind, is_shown = model.geom_type, (_rgba(model)[:, 3] > 0) & (model.geom_group < _HIDDEN_GROUP)
    is_plane, is_round = kind == _PLANE, np.isin(kind, (_SPHERE, _CAPSULE))
    offsets, half_sides = np.split(model.geom_aabb, 2, axis=1)
    offsets = np.where(is_plane[:, None], 0, offsets)
    sizes = np.where(is_round[:, None], model.geom_size, half_sides)
    sizes[kind == _SPHERE, 1] = 0

    groups = {shapes.plane: is_plane, shapes.capsule: is_round, shapes.box: ~is_plane & ~is_round}
    rows = {meet: np.flatnonzero(group & is_shown) for meet, group in groups.items()}
    return {
        meet: (some, some.astype(np.float32), *np.array([offsets, sizes], np.float32)[:, some])
        for meet, some in rows.items()
        if len(some)
    }
