"""Policies for any Brax environment. Each gives actions in [−1, 1]."""

import dataclasses
import math
from typing import NamedTuple, Protocol, runtime_checkable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.settings import Validated, setting
from jaxplore.systems.planar import MAX_WEIGHT, MUTATION_NOISE

TICK = 0.0165
"""The seconds in which the TAXONS paper counts a sinusoid's period."""


@runtime_checkable
class Policy(Protocol):
    """A family of controllers. Each function is pure, and for one individual."""

    def sample(self, key: PRNGKeyArray, senses: int, actions: int) -> PyTree:
        """Random parameters, for vectors of these lengths."""

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree: ...

    def act(self, params: PyTree, sensed: Array, seconds: Array, progress: Array) -> Array:
        """The actions, given the environment's `obs`, the time, and the episode's share so far."""


class Sines(NamedTuple):
    amplitude: Array
    period: Array
    """The period of each action, in ticks."""
    stop: Array
    """The share of the episode after which every action is 0."""


@dataclasses.dataclass(frozen=True)
class Sinusoids:
    """The policy of the TAXONS paper's ant: each action is a clipped sinusoid in time."""

    def sample(self, key: PRNGKeyArray, senses: int, actions: int) -> Sines:
        amplitude_key, period_key, stop_key = jax.random.split(key, 3)
        return Sines(
            amplitude=_bounded(draws.normal(amplitude_key, actions)),
            period=10 + 40 * draws.uniform(period_key, actions),
            stop=0.5 + draws.uniform(stop_key) / 2,
        )

    def mutate(self, key: PRNGKeyArray, params: Sines) -> Sines:
        return self.clipped(_with_noise(key, params))

    def clipped(self, params: Sines) -> Sines:
        amplitude, period, stop = params
        return Sines(_bounded(amplitude), jnp.clip(period, 10, 50), jnp.clip(stop, 0.5, 1))

    def act(
        self, params: Sines, sensed: Array, seconds: Array, progress: Array
    ) -> Float[Array, " actions"]:
        wave = params.amplitude * jnp.sin(2 * math.pi * seconds / (TICK * params.period))
        return jnp.where(progress < params.stop, jnp.clip(wave, -1, 1), 0)


@dataclasses.dataclass(frozen=True)
class Trajectories(Validated):
    """Smooth curves from 0: `tanh(Σ w[k] sin((k − ½) π u) / k)`, where `u` runs from 0 to 1."""

    modes: int = setting(4, "terms in each action's curve", low=1, high=1000)

    def sample(self, key: PRNGKeyArray, senses: int, actions: int) -> Float[Array, "actions modes"]:
        return _bounded(draws.normal(key, actions, self.modes))

    def mutate(self, key: PRNGKeyArray, params: Array) -> Float[Array, "actions modes"]:
        return _bounded(_with_noise(key, params))

    def clipped(self, params: PyTree) -> PyTree:
        return _bounded(params)

    def act(
        self, params: Array, sensed: Array, seconds: Array, progress: Array
    ) -> Float[Array, " actions"]:
        k = jnp.arange(1, self.modes + 1, dtype=jnp.float32)[None]
        return jnp.tanh(jnp.sum(params * jnp.sin((k - 0.5) * math.pi * progress) / k, axis=1))


@dataclasses.dataclass(frozen=True)
class MLP(Validated):
    """A Flax network from the environment's `obs` to the actions, with tanh after every layer."""

    width: int = setting(16, "width of each hidden layer", low=1, high=4096)
    depth: int = setting(1, "the number of hidden layers", high=16)

    def sample(self, key: PRNGKeyArray, senses: int, actions: int) -> PyTree:
        return _bounded(self._network(actions).init(key, jnp.zeros(senses, jnp.float32))["params"])

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        return _bounded(_with_noise(key, params))

    def clipped(self, params: PyTree) -> PyTree:
        return _bounded(params)

    def act(
        self, params: PyTree, sensed: Array, seconds: Array, progress: Array
    ) -> Float[Array, " actions"]:
        actions = len(params[f"layers_{2 * self.depth}"]["bias"])
        return jnp.asarray(self._network(actions).apply({"params": params}, sensed))

    def _network(self, actions: int) -> nn.Module:
        widths = *[self.width] * self.depth, actions
        return nn.Sequential([layer for width in widths for layer in (nn.Dense(width), nn.tanh)])


def _with_noise(key: PRNGKeyArray, params: PyTree) -> PyTree:
    genes, unravel = ravel_pytree(params)
    return unravel(genes + MUTATION_NOISE * draws.normal(key, len(genes)))


def _bounded(weights: PyTree) -> PyTree:
    return jax.tree.map(lambda array: jnp.clip(array, -MAX_WEIGHT, MAX_WEIGHT), weights)
