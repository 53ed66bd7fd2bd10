"""A stage of VAE training on the archive: which images, how many steps, and the steps."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.archive import Archive
from jaxplore.core.control import select
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Spec
from jaxplore.core.settings import Validated, setting
from jaxplore.spaces.images import pool
from jaxplore.spaces.network import Network, Pass


class Learner(NamedTuple):
    """A network's parameters, with the moments that its optimiser keeps between stages."""

    params: PyTree
    optimiser: PyTree


@dataclasses.dataclass(frozen=True)
class Training(Validated):
    """How a learned space trains. The defaults are those of the HOLMES paper and its code."""

    epochs: int = setting(
        400, "passes over the trainable discoveries in a stage", low=1, high=10**5
    )
    stage_steps: int = setting(0, "cap on a stage's gradient steps, shared by the leaves; 0: none")
    minibatch: int = setting(128, "images in a gradient step", low=1, high=4096)
    learning_rate: float = setting(1e-3, "Adam's learning rate", high=1)
    weight_decay: float = setting(1e-5, "added to the gradient, times the weight", high=1)
    recent_share: float = setting(
        0.3, "share of draws for discoveries since the last stage", high=1
    )
    augment: bool = setting(True, "train on images that the system has changed at random")

    @property
    def optimiser(self) -> optax.GradientTransformation:
        """Adam with PyTorch's weight decay, which goes through the moments, unlike AdamW's."""
        decay = optax.add_decayed_weights(self.weight_decay)
        return optax.chain(decay, optax.adam(self.learning_rate))

    def learner(self, params: PyTree) -> Learner:
        return Learner(params, self.optimiser.init(params))

    def steps(self, populations: Int[Array, "*leaves"]) -> Int[Array, "*leaves"]:
        """Gradient steps for leaves with these numbers of trainable members."""
        members = populations.astype(jnp.float32)
        steps = self.epochs * jnp.ceil(members / self.minibatch)
        if self.stage_steps:
            share = jnp.ceil(self.stage_steps * members / jnp.maximum(members.sum(), 1))
            steps = jnp.minimum(steps, share)
        return steps.astype(jnp.int32)

    def importance(
        self, members: Bool[Array, " capacity"], seen: Int[Array, ""]
    ) -> Float[Array, " capacity"]:
        """Each row's chance to be drawn. The members from row `seen` on share `recent_share`."""
        recent = jnp.arange(len(members)) >= seen

        def evenly(group: Array) -> Array:
            return group.astype(jnp.float32) / jnp.maximum(group.sum(dtype=jnp.float32), 1)

        new, old = members & recent, members & ~recent
        weighted = self.recent_share * evenly(new) + (1 - self.recent_share) * evenly(old)
        return jnp.where(new.any() & old.any(), weighted, evenly(members))


def train(
    key: PRNGKeyArray,
    learner: Learner,
    forward: Callable[[PyTree, Array, Array], Pass],
    *,
    network: Network,
    training: Training,
    steps: Int[Array, ""],
    chances: Float[Array, " capacity"],
    spec: Spec,
    archive: Archive,
    hardware: Hardware,
) -> tuple[Learner, Float[Array, "2"]]:
    """Take gradient steps on the VAE loss of `forward(params, image, noise)`.

    Returns:
        The learner, and the mean reconstruction error in the first and second half of the steps.
    """
    cumulative = jnp.cumsum(chances)
    # A parallel sum need not be monotonic; this way no rounding can lead to a row of chance 0.
    cumulative = lax.cummax(jnp.where(chances > 0, cumulative, 0))

    def loss(params: PyTree, key: PRNGKeyArray, image: Array) -> tuple[Array, Array]:
        augment_key, noise_key = jax.random.split(key)
        if training.augment and spec.augment is not None:
            image = spec.augment(augment_key, image)
        image = image.transpose(2, 0, 1)
        result = forward(params, image, draws.normal(noise_key, network.latents))
        error = result.features.error(image)
        return error + result.divergence(), error

    def gradient_step(step: Array, carry: tuple[Learner, Array]) -> tuple[Learner, Array]:
        learner, errors = carry
        keys = jax.random.split(jax.random.fold_in(key, step), training.minibatch + 1)
        targets = cumulative[-1] * (1 - draws.uniform(keys[0], training.minibatch))
        rows = jnp.searchsorted(cumulative, targets)
        images = hardware.read(archive.observation, rows, lambda stored: pool(stored, network.side))
        gradient, error = hardware.mean_gradient(loss, learner.params, keys[1:], images)
        updates, moments = training.optimiser.update(gradient, learner.optimiser, learner.params)
        updated = Learner(optax.apply_updates(learner.params, updates), moments)
        # One overflow would otherwise spoil the network, and every code, for the rest of the run.
        finite = jnp.isfinite(optax.tree.norm(gradient))
        errors += jnp.where(finite & halves(step), error, 0)
        return select(finite, updated, learner), errors

    def halves(step: Array) -> Array:
        """Which halves a step is in. The middle one of an odd number is in both."""
        return jnp.stack([2 * step < steps, 2 * step >= steps - 1])

    start = learner, jnp.zeros(2, jnp.float32)
    learner, errors = lax.fori_loop(jnp.int32(0), steps, gradient_step, start)
    return learner, errors / jnp.maximum((steps + 1) // 2, 1).astype(jnp.float32)
