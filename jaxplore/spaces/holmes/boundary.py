"""The boundary by which a frozen node routes codes to its two children, and two ways to fit it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped

from jaxplore.core.control import blank
from jaxplore.core.host_calls import on_the_host

_LLOYD_ITERATIONS = 50


class Boundary(NamedTuple):
    """A sum of Gaussians over scaled codes. Unused ones have weight 0."""

    low: Array
    extent: Array
    """The range of the fitted codes, which with `low` maps them onto [0, 1] along each axis."""
    centres: Array
    weights: Array
    gamma: Array
    bias: Array

    @staticmethod
    def empty(gaussians: int, latents: int) -> "Boundary":
        shapes = (latents,), (latents,), (gaussians, latents), (gaussians,), (), ()
        return Boundary(*(jnp.zeros(shape, jnp.float32) for shape in shapes))

    def scale(self, code: Float[Array, " latents"]) -> Float[Array, " latents"]:
        return (code - self.low) / jnp.where(self.extent > 0, self.extent, 1)

    def side(self, code: Float[Array, " latents"]) -> Bool[Array, ""]:
        """Whether a code goes to the second child."""
        distances = jnp.sum((self.centres - self.scale(code)[None]) ** 2, axis=1)
        return jnp.sum(self.weights * jnp.exp(-self.gamma * distances)) + self.bias > 0


def fit(
    kind: str,
    due: Bool[Array, ""],
    codes: Float[Array, "codes latents"],
    errors: Float[Array, " codes"],
    used: Bool[Array, " codes"],
) -> tuple[Boundary, Bool[Array, ""]]:
    """Fit a boundary through the used codes, and return it with whether that succeeded.

    The second side is that of the reconstruction errors above the median.
    """
    low = jnp.min(codes, axis=0, where=used[:, None], initial=jnp.inf)
    high = jnp.max(codes, axis=0, where=used[:, None], initial=-jnp.inf)
    frame = Boundary.empty(*codes.shape)._replace(low=low, extent=high - low)
    points = jax.vmap(frame.scale)(codes)
    labels = errors > jnp.nanmedian(jnp.where(used, errors, jnp.nan))
    gaussians, ok = BOUNDARIES[kind](due, points, labels, used)
    return Boundary(frame.low, frame.extent, *gaussians), ok


def _svm(due: Array, points: Array, labels: Array, used: Array) -> tuple[tuple[Array, ...], Array]:
    """scikit-learn's `SVC` with its defaults, fitted on the host."""
    shapes = jax.eval_shape(lambda: (*Boundary.empty(*points.shape)[2:], due))
    *gaussians, ok = on_the_host(_fit_svm_on_host, shapes, due, points, labels, used)
    return tuple(gaussians), ok


def _fit_svm_on_host(*arguments: Shaped[ArrayLike, "..."]) -> tuple:
    # Imported here: it takes a second, and only a split needs it.
    from sklearn.svm import SVC

    due, points, labels, used = map(np.asarray, arguments)
    centres, weights = np.zeros_like(points), np.zeros(len(points), np.float32)
    points, labels = points[used].astype(np.float64), labels[used]
    # Under `vmap` this is called for every seed, due or not; and an exception would end the run.
    if not (due and len(set(labels)) == 2 and np.isfinite(points).all() and points.var() > 0):
        return centres, weights, np.float32(0), np.float32(0), np.False_
    gamma = 1 / (points.shape[1] * points.var())  # the default, which `SVC` does not give back
    svm = SVC(gamma=gamma).fit(points, labels)
    centres[: len(svm.support_)] = svm.support_vectors_
    weights[: len(svm.support_)] = svm.dual_coef_[0]
    return centres, weights, np.float32(gamma), np.float32(svm.intercept_[0]), np.True_


def _two_means(
    due: Array, points: Array, labels: Array, used: Array
) -> tuple[tuple[Array, ...], Array]:
    """Fit 2-means by Lloyd's algorithm, from the labels.

    The nearer mean has the higher Gaussian.
    """

    def means(second: Array) -> Array:
        groups = used & ~second, used & second
        return jnp.stack([points.mean(axis=0, where=group[:, None]) for group in groups])

    def assign(_: Array, second: Array) -> Array:
        distances = jnp.sum((points[:, None] - means(second)[None]) ** 2, axis=2)
        return distances[:, 1] < distances[:, 0]

    pair = means(lax.fori_loop(0, _LLOYD_ITERATIONS, assign, labels))
    centres = blank(points).at[:2].set(pair)
    weights = jnp.zeros(len(points), jnp.float32).at[:2].set(jnp.array([-1, 1], jnp.float32))
    gamma = jnp.float32(1 / points.shape[1])  # small enough that far codes do not underflow
    return (centres, weights, gamma, jnp.float32(0)), due & jnp.isfinite(pair).all()


BOUNDARIES = {"svm": _svm, "2-means": _two_means}
