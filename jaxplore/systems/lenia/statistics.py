"""Hand-defined descriptions of a pattern, for goal spaces that need no learning."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped

from jaxplore.core.outcome import last_frame, unpack
from jaxplore.core.sums import segment_sum
from jaxplore.systems.lenia.torus import centre_of_mass, wrap

_OCCUPIED = 1e-4
_RINGS = 20
_HU_UNIT = 1e-6


def shape_statistics(
    observation: Shaped[ArrayLike, "*frames side side channels"],
) -> Float[Array, "11"]:
    """Mass, volume, density, spread, and Hu's seven invariants, about the centre of mass.

    Mass is the mean cell, volume the share of cells above 1e-4, density their ratio, and spread the
    root mean square distance of the mass from its centre, in sides of the world. The invariants
    span many orders of magnitude, so each is given as `arcsinh(h / 1e-6)`: a signed logarithm.
    """
    world = unpack(last_frame(observation)).mean(axis=-1)
    moments = central_moments(world)
    mass = world.mean()
    volume = jnp.mean(world > _OCCUPIED, dtype=jnp.float32)
    density = mass / jnp.maximum(volume, 1 / world.size)
    variance = (moments[2, 0] + moments[0, 2]) / jnp.maximum(moments[0, 0], _OCCUPIED)
    basics = jnp.stack([mass, volume, density, jnp.sqrt(variance) / len(world)])
    return jnp.concatenate([basics, jnp.arcsinh(hu_invariants(moments) / _HU_UNIT)])


def texture_statistics(
    observation: Shaped[ArrayLike, "*frames side side channels"],
) -> Float[Array, "40"]:
    """The mean, then the standard deviation, of the power spectrum in each of 20 rings.

    The rings are equally wide, from frequency 0 to half a cycle a cell.
    """
    world = unpack(last_frame(observation)).mean(axis=-1)
    power = jnp.abs(jnp.fft.fft2(world, norm="forward")) ** 2
    frequency = np.fft.fftfreq(len(world))
    ring = (np.hypot(frequency[:, None], frequency[None, :]) * 2 * _RINGS).astype(np.int32)
    cells = np.maximum(np.bincount(ring.ravel(), minlength=_RINGS), 1).astype(np.float32)

    def ring_means(values: Array) -> Array:
        return segment_sum(values.ravel(), ring.ravel(), len(cells)) / cells

    mean = ring_means(power)
    spread = jnp.sqrt(ring_means((power - mean[ring]) ** 2))
    return jnp.concatenate([mean[:_RINGS], spread[:_RINGS]])


def central_moments(world: Float[Array, "side side"]) -> Float[Array, "4 4"]:
    """`μ[p, q] = Σ A·yᵖ·xᵠ`, with y and x measured from the centre of mass on the torus."""

    def powers(centre: Array, profile: Array) -> Array:
        offset = wrap(jnp.arange(len(world), dtype=jnp.float32) - centre, len(world))
        # The circular mean says where to cut the torus; the plain mean then gives the centre.
        offset -= jnp.sum(offset * profile) / jnp.maximum(profile.sum(), _OCCUPIED)
        return jnp.stack([offset**order for order in range(4)])

    row, column = centre_of_mass(world)
    y, x = powers(row, world.sum(axis=1)), powers(column, world.sum(axis=0))
    return jnp.einsum("py,yx,qx->pq", y, world, x, precision="highest")


def hu_invariants(moments: Float[Array, "4 4"]) -> Float[Array, "7"]:
    """Hu's (1962) invariants. A mass below one full cell counts as one, which keeps them finite."""
    order = jnp.add.outer(*2 * [jnp.arange(4, dtype=jnp.float32)])
    n = moments / jnp.maximum(moments[0, 0], 1) ** (1 + order / 2)
    stretch = n[2, 0] - n[0, 2]
    a, b = n[3, 0] + n[1, 2], n[2, 1] + n[0, 3]
    c, d = n[3, 0] - 3 * n[1, 2], 3 * n[2, 1] - n[0, 3]
    return jnp.stack(
        [
            n[2, 0] + n[0, 2],
            stretch**2 + 4 * n[1, 1] ** 2,
            c**2 + d**2,
            a**2 + b**2,
            c * a * (a**2 - 3 * b**2) + d * b * (3 * a**2 - b**2),
            stretch * (a**2 - b**2) + 4 * n[1, 1] * a * b,
            d * a * (a**2 - 3 * b**2) - c * b * (3 * a**2 - b**2),
        ]
    )
