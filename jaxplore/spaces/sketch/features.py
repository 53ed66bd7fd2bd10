"""Features of an image that need no training. Each function takes its channels first."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxplore.core import draws

Planes = Float[Array, "channels height width"]

_RINGS, _HARMONICS, _FILTERS, _SMALLEST = 4, 5, 6, 4
_FAINT = 1e-5


def outline(planes: Planes, is_periodic: Bool[Array, ""]) -> Float[Array, " features"]:
    """Features of how matter lies round its centre, invariant to shifts, rotations and mirroring.

    They are the logarithms of its radius, and of the strength of its first 5 angular harmonics in
    each of 4 rings, whose widths follow that radius.
    """
    shares = planes / jnp.maximum(planes.sum(), _FAINT)
    y, x = (_from_the_centre(shares.sum(axis=(0, other)), is_periodic) for other in (2, 1))
    offsets = lax.complex(*jnp.broadcast_arrays(x[None], y[:, None])).ravel()
    shares, distance = shares.reshape(len(planes), -1), jnp.abs(offsets) + _FAINT
    radius = jnp.sqrt(jnp.sum(shares * distance[None] ** 2)) + 1e-3
    ring = jnp.minimum(2 * distance / radius, _RINGS - 1)
    rings = jnp.maximum(1 - jnp.abs(ring[None] - np.arange(_RINGS, dtype="f4")[:, None]), 0)
    waves = jnp.stack([(offsets / distance) ** order for order in range(_HARMONICS)], axis=1)
    weights = (shares[:, None] * rings[None]).reshape(-1, len(distance))
    strengths = jnp.hypot(*(_product(weights, part) for part in (waves.real, waves.imag)))
    return jnp.log(jnp.append(strengths.ravel() + _FAINT, radius))


def _from_the_centre(profile: Float[Array, " side"], is_periodic: Array) -> Float[Array, " side"]:
    """Each place's offset from the mean. A torus is first cut opposite to the circular mean."""
    side, places = len(profile), jnp.arange(len(profile), dtype=jnp.float32)
    middle = -jnp.angle(jnp.fft.rfft(profile)[min(1, side // 2)]) * side / (2 * np.pi)
    places = jnp.where(is_periodic, (places - middle + side / 2) % side, places)
    return places - jnp.sum(places * profile)


def random_filters(key: PRNGKeyArray) -> Float[Array, "turned_filters 9"]:
    """Random 3×3 filters with zero mean, each in its four quarter turns."""
    filters = draws.normal(key, _FILTERS, 3, 3)
    filters -= filters.mean(axis=(1, 2), keepdims=True)
    filters /= jnp.linalg.norm(filters, axis=(1, 2), keepdims=True)
    return jnp.stack([jnp.rot90(filters, turns, (1, 2)) for turns in range(4)]).reshape(-1, 9)


def grain(planes: Planes, filters: Float[Array, "turned_filters 9"]) -> Float[Array, " features"]:
    """The filters' responses at each halving of the image, pooled over places and quarter turns."""

    def of_plane(plane: Array) -> Array:
        found = [plane.mean()[None]]
        while min(plane.shape) >= _SMALLEST:
            around = [
                jnp.roll(plane, (y, x), (0, 1)).ravel() for y in (-1, 0, 1) for x in (-1, 0, 1)
            ]
            responses = jnp.maximum(_product(filters, jnp.stack(around)), 0)
            means = responses.mean(axis=1).reshape(4, -1)
            sizes = jnp.sqrt(jnp.mean(responses**2, axis=1)).reshape(4, -1)
            found += [means.mean(axis=0), sizes.mean(axis=0), means.std(axis=0)]
            found += [plane.std()[None], plane.max()[None]]
            rows, columns = plane.shape[0] // 2, plane.shape[1] // 2
            plane = plane[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2).mean(axis=(1, 3))
        return jnp.concatenate(found)

    return jnp.log(lax.map(of_plane, planes).ravel() + _FAINT / 10)


def layout(planes: Planes, waves: int) -> Float[Array, " features"]:
    """Where things lie: the lowest terms of the cosine transform, which follow place smoothly."""
    down, across = (
        np.cos(np.pi * np.outer(np.arange(waves), np.arange(side) + 0.5) / side).astype("f4") / side
        for side in planes.shape[1:]
    )
    return jnp.einsum("vy,cyx,ux->cvu", down, planes, across, precision="highest").ravel()


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")
