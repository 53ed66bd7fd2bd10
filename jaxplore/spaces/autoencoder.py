"""The outcome space of TAXONS (Paolo et al. 2020, arXiv 1909.05508): an autoencoder's latents."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.settings import Validated, setting
from jaxplore.core.space import Encoding, GoalSpace, TrainingStats, View, Workload
from jaxplore.spaces.convolutions import double, halve
from jaxplore.spaces.descent import (
    PRECISION_MEANING,
    PRECISIONS,
    Learner,
    descend,
    draw_rows,
    stage_steps,
)
from jaxplore.spaces.inputs import (
    Input,
    Scale,
    as_input,
    blank_input,
    check_poolable,
    fit_scale,
    new_scale,
    working_bytes,
)
from jaxplore.spaces.network import kaiming_uniform

_MEAN_SAMPLE = 512
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _lecun_uniform(key: PRNGKeyArray, shape: tuple[int, ...], dtype: object = None) -> Array:
    """Draw weights of variance 1 / fan-in, which SELU keeps from layer to layer."""
    return kaiming_uniform(key, shape) * 0.5**0.5


def _selu(x: Array) -> Array:
    """Flax's SELU, computed with `exp`.

    With `expm1`, encoding takes nearly twice as long on a CPU.
    """
    below = jnp.exp(jnp.where(x > 0, 0, x).astype(jnp.float32)) - 1  # bfloat16 would cancel to 0
    return _SELU_SCALE * jnp.where(x > 0, x, _SELU_ALPHA * below.astype(x.dtype))


class EncoderDecoder(nn.Module):
    """The network of TAXONS, with SELU and no biases.

    The encoder has four convolutions and three dense layers, and the decoder two dense layers and
    four transposed convolutions.

    A vector goes through the dense layers alone, and a linear one at the end.
    """

    channels: int
    latents: int
    batch_norm: bool
    native: bool

    @nn.compact
    def __call__(self, given: Input, training: bool = False) -> tuple[Array, Input]:
        """The code and the decoded input. Training with batch norm needs a `vmap` named "batch"."""

        def convolutions(x: Array, name: str, widths: tuple[int, ...]) -> Array:
            for layer, width in enumerate(widths):
                if layer:
                    x = normalised(_selu(x))
                kernel = self.param(f"{name}_{layer}", _lecun_uniform, (4, 4, len(x), width))
                x = (halve if name == "down" else double)(x, kernel.astype(x.dtype), self.native)
            return x

        def normalised(x: Array) -> Array:
            if not self.batch_norm:
                return x
            return nn.BatchNorm(not training, 0, 0.9, dtype=x.dtype, axis_name="batch")(x)

        linear = partial(nn.Dense, use_bias=False, dtype=given.dtype, kernel_init=_lecun_uniform)

        def dense(x: Array, widths: tuple[int, ...]) -> Array:
            for width in widths:
                x = _selu(linear(width)(x))
            return x

        c = self.channels
        if given.ndim == 1:
            code = dense(given, (32 * c, 8 * c, self.latents))
            return code, linear(len(given), name="last")(dense(code, (8 * c, 32 * c)))
        small = _selu(convolutions(given, "down", (c, 4 * c, 4 * c, 2 * c)))
        code = dense(small.ravel(), (32 * c, 8 * c, self.latents))
        small = dense(code, (8 * c, small.size // 2)).reshape(c, *small.shape[1:])
        return code, convolutions(small, "up", (2 * c, c, c, len(given)))


class AutoencoderState(NamedTuple):
    learner: Learner
    mean: Array
    """The mean input, which is subtracted from each input. It is 0 without `subtract_mean`."""
    scale: Scale | None


@dataclasses.dataclass(frozen=True)
class Autoencoder(Validated, GoalSpace):
    """An autoencoder's latents, trained on mean squared error. The defaults are the paper's.

    Examples:
        >>> space = jx.Autoencoder(channels=4, batch_norm=False, subtract_mean=True)
        >>> taxons = jx.NoveltySearch(jx.Maze(), space, criterion="either")
    """

    input_size: int = setting(64, "side that images are resized to", choices=(16, 32, 64, 128, 256))
    channels: int = setting(
        32, "channels of the first convolution; all widths follow it", low=1, high=256
    )
    latents: int = setting(10, "length of a code", low=1, high=1024)
    batch_norm: bool = setting(True, "apply batch norm between convolutions")
    subtract_mean: bool = setting(
        False, "model only how an observation differs from the mean one, with a linear output"
    )
    epochs: int = setting(5, "passes over the examples in a stage; 0: never train", high=10**5)
    stage_steps: int = setting(0, "cap on a stage's gradient steps; 0: none")
    minibatch: int = setting(128, "images in a gradient step", low=1, high=4096)
    learning_rate: float = setting(1e-3, "Adam's learning rate", high=1)
    precision: str = setting("float32", PRECISION_MEANING, choices=PRECISIONS)

    @property
    def learns(self) -> bool:
        return self.epochs > 0

    def check(self, spec: Spec) -> None:
        check_poolable(spec, self.input_size)

    def workload(self, spec: Spec) -> Workload:
        return Workload(self.minibatch, working_bytes(spec, self.input_size, 2 * self.channels))

    @partial(jax.jit, static_argnums=(0, 2))
    def init(self, key: PRNGKeyArray, spec: Spec) -> AutoencoderState:
        blank = blank_input(spec, self.input_size)
        variables = self._network(native=False).init(key, blank)
        params, statistics = variables["params"], variables.get("batch_stats", {})
        moments = optax.adam(self.learning_rate).init(params)
        return AutoencoderState(Learner(params, moments, statistics), blank, new_scale(spec))

    def encode(
        self,
        key: PRNGKeyArray,
        state: AutoencoderState,
        params: PyTree,
        outcome: Outcome,
        hardware: Hardware,
    ) -> Encoding:
        given = as_input(outcome.observation, self.input_size, state.scale)
        code, reconstruction, _ = self._run(state.learner, state.mean, given, hardware)
        return Encoding(code, jnp.int32(0), jnp.mean((reconstruction - given) ** 2))

    def view(self, state: AutoencoderState, node: Array, stored: Array, hardware: Hardware) -> View:
        given = as_input(stored, self.input_size, state.scale)
        code, reconstruction, _ = self._run(state.learner, state.mean, given, hardware)
        return View(code, given, reconstruction)

    def learn(
        self,
        key: PRNGKeyArray,
        state: AutoencoderState,
        spec: Spec,
        examples: Examples,
        encodings: Encoding,
        hardware: Hardware,
    ) -> tuple[AutoencoderState, TrainingStats]:
        mean_key, descent_key, scale_key = jax.random.split(key, 3)
        scale = fit_scale(scale_key, state.scale, examples, hardware)
        draw = draw_rows(examples.trainable.astype(jnp.float32))
        steps = stage_steps(examples.trainable.sum(), self.epochs, self.minibatch, self.stage_steps)

        def read(key: PRNGKeyArray, count: int) -> Array:
            return examples.read(
                draw(key, count), partial(as_input, side=self.input_size, scale=scale), hardware
            )

        mean = state.mean
        if self.subtract_mean:
            mean = jnp.where(steps > 0, read(mean_key, _MEAN_SAMPLE).mean(axis=0), mean)

        def gradient(key: PRNGKeyArray, learner: Learner) -> tuple[PyTree, PyTree, Array]:
            return self._gradient(learner, mean, read(key, self.minibatch), hardware)

        optimiser = optax.adam(self.learning_rate)
        learner, errors = descend(descent_key, state.learner, gradient, optimiser, steps)
        return AutoencoderState(learner, mean, scale), TrainingStats(steps, errors.mean())

    def _network(self, native: bool) -> EncoderDecoder:
        return EncoderDecoder(self.channels, self.latents, self.batch_norm, native)

    def _gradient(
        self, learner: Learner, mean: Input, inputs: Array, hardware: Hardware
    ) -> tuple[PyTree, PyTree, Float[Array, ""]]:
        """The gradient of a minibatch's error, the new running statistics, and that error."""

        def error(params: PyTree, given: Array) -> tuple[Array, PyTree]:
            trial = learner._replace(params=params)
            _, reconstruction, statistics = self._run(trial, mean, given, hardware, training=True)
            return jnp.mean((reconstruction - given) ** 2), statistics

        def loss_and_report(params: PyTree, given: Array) -> tuple[Array, Array]:
            value, _ = error(params, given)
            return value, value

        def batch_error(params: PyTree) -> tuple[Array, PyTree]:
            together = jax.vmap(error, (None, 0), (0, None), axis_name="batch")
            errors, statistics = together(params, hardware.share_out(inputs))
            return errors.mean(), statistics

        if self.batch_norm:  # it ties the inputs together, so they cannot go in chunks
            differentiate = jax.value_and_grad(batch_error, has_aux=True)
            (value, statistics), slope = differentiate(learner.params)
            return hardware.replicate((slope, statistics, value))
        slope, value = hardware.mean_gradient(loss_and_report, learner.params, inputs)
        return slope, learner.statistics, value

    def _run(
        self,
        learner: Learner,
        mean: Input,
        given: Input,
        hardware: Hardware,
        training: bool = False,
    ) -> tuple[Array, Input, PyTree]:
        """The code, the reconstruction, and batch norm's running statistics."""
        variables = {"params": learner.params, "batch_stats": learner.statistics}
        network = self._network(hardware.native)
        centred = (given - mean).astype(self.precision if training else "float32")
        (code, decoded), updated = cast(
            Any, network.apply(variables, centred, training, mutable="batch_stats")
        )
        decoded = decoded.astype(jnp.float32)
        is_linear = self.subtract_mean or given.ndim == 1
        reconstruction = mean + decoded if is_linear else nn.relu(decoded)
        return code, reconstruction, updated.get("batch_stats", {})
