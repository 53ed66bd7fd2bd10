"""The goal space of IMGEP-VAE: the code of one VAE that trains as the search goes."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.core.space import Encoding, GoalSpace, TrainingStats, View, Workload
from jaxplore.spaces.descent import Learner
from jaxplore.spaces.inputs import (
    Scale,
    as_input,
    blank_input,
    check_poolable,
    fit_scale,
    new_scale,
    pool,
    working_bytes,
)
from jaxplore.spaces.network import Network
from jaxplore.spaces.training import Training, train


@dataclasses.dataclass(frozen=True)
class LearnedSpace(Validated, GoalSpace):
    """The base of the spaces that are made of VAEs."""

    input_size: int = setting(
        256, "side that images are resized to", choices=(32, 64, 128, 256, 512, 1024)
    )
    channels: int = setting(32, "channels of each convolution", low=1, high=1024)
    hidden: int = setting(256, "width of the dense layers", low=1, high=8192)
    latents: int = setting(16, "length of a code", low=1, high=1024)
    training: Training = dataclasses.field(default_factory=Training)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.training, Training):
            raise JaxploreError(f"training must be a Training(...), not {self.training!r}")

    def check(self, spec: Spec) -> None:
        check_poolable(spec, self.input_size)

    def workload(self, spec: Spec) -> Workload:
        needed = working_bytes(spec, self.input_size, self.channels)
        return Workload(self.training.minibatch, needed)

    def pooled(self, stored: Array) -> Array:
        return pool(stored, self.input_size)

    def _network(self, native: bool = False, dtype: str = "float32") -> Network:
        return Network(self.input_size, self.channels, self.hidden, self.latents, native, dtype)


class VAEState(NamedTuple):
    learner: Learner
    seen: Array
    """The archive's count at the last training."""
    scale: Scale | None


@dataclasses.dataclass(frozen=True)
class VAE(LearnedSpace):
    """A space of one leaf, whose code is the encoder's mean. The defaults are the paper's.

    Examples:
        >>> space = jx.VAE(input_size=64, latents=8, training=jx.Training(stage_steps=300))
    """

    @partial(jax.jit, static_argnums=(0, 2))
    def init(self, key: PRNGKeyArray, spec: Spec) -> VAEState:
        params = self._network().init(key, blank_input(spec, self.input_size))
        return VAEState(self.training.learner(params), jnp.int32(0), new_scale(spec))

    def encode(
        self,
        key: PRNGKeyArray,
        state: VAEState,
        params: PyTree,
        outcome: Outcome,
        hardware: Hardware,
    ) -> Encoding:
        given = as_input(outcome.observation, self.input_size, state.scale)
        result = self._network(hardware.native).run(state.learner.params, given)
        return Encoding(result.mean, jnp.int32(0), result.features.error(given))

    def view(self, state: VAEState, node: Array, stored: Array, hardware: Hardware) -> View:
        given = as_input(stored, self.input_size, state.scale)
        result = self._network(hardware.native).run(state.learner.params, given)
        return View(result.mean, given, result.features.reconstruction())

    def learn(
        self,
        key: PRNGKeyArray,
        state: VAEState,
        spec: Spec,
        examples: Examples,
        encodings: Encoding,
        hardware: Hardware,
    ) -> tuple[VAEState, TrainingStats]:
        network = self._network(hardware.native, self.training.precision)
        steps = self.training.steps(examples.trainable.sum())
        train_key, scale_key = jax.random.split(key)
        scale = fit_scale(scale_key, state.scale, examples, hardware)
        learner, errors = train(
            train_key,
            state.learner,
            network.run,
            network=network,
            training=self.training,
            steps=steps,
            chances=self.training.importance(examples.trainable, state.seen),
            spec=spec,
            scale=scale,
            examples=examples,
            hardware=hardware,
        )
        return VAEState(learner, examples.archived, scale), TrainingStats(steps, errors.mean())
