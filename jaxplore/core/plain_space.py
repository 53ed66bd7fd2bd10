"""Adapts a user's own `Space`, which works on plain arrays, to the `GoalSpace` of explorers."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.checks import require_same_form, require_vector, traced
from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec, unpack
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.space import Encoding, GoalSpace, TrainingStats, View

_SAMPLE_SIZE = Setting(256, "observations that a space learns from in one stage", low=1)


def as_goal_space(space: object) -> GoalSpace:
    """Return a `GoalSpace` unchanged, and wrap a user's own space in an adapter."""
    if isinstance(space, GoalSpace):
        return space
    names = "init", "encode", "learn", "decode", "sample_size"
    members: dict[str, Any] = {name: getattr(space, name, None) for name in names}
    if isinstance(space, type) or not (callable(members["init"]) and callable(members["encode"])):
        raise JaxploreError(
            "space must be an object such as Fixed(...), VAE() or Holmes(), or one of your own "
            f"with init and encode, not {space!r}"
        )
    sample_size = _SAMPLE_SIZE.default if members["sample_size"] is None else members["sample_size"]
    _SAMPLE_SIZE.check("sample_size", sample_size)
    adapter = _Decoding if members["decode"] else _Plain
    return adapter(space, members["learn"] is not None, int(sample_size))


@dataclasses.dataclass(frozen=True, eq=False)
class _Plain(GoalSpace):
    space: Any
    has_learn: bool
    sample_size: int

    @property
    def learns(self) -> bool:
        return self.has_learn

    def check(self, spec: Spec) -> None:
        key = jax.eval_shape(lambda: jax.random.key(0))
        state = traced("init", lambda key: self.init(key, spec), key)
        one = jax.ShapeDtypeStruct(spec.shape, jnp.float32)
        require_vector("encode", code := traced("encode", self.space.encode, state, one))
        if isinstance(self, _Decoding):
            made = traced("decode", self.space.decode, state, code)
            require_same_form(
                "decode must return an observation, of shape", made, one, dtypes=False
            )
        if self.learns:
            sample = jax.ShapeDtypeStruct((self.sample_size, *spec.shape), jnp.float32)
            learned = traced("learn", self.space.learn, key, state, sample)
            require_same_form("learn must keep the form that init gives,", learned, state)

    def init(self, key: PRNGKeyArray, spec: Spec) -> PyTree:
        return jax.tree.map(lambda x: jnp.array(x, jnp.result_type(x)), self.space.init(key, spec))

    def encode(
        self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome, hardware: Hardware
    ) -> Encoding:
        code, error = self._code_and_error(state, unpack(outcome.observation))
        return Encoding(code.astype(jnp.float32), jnp.int32(0), error.astype(jnp.float32))

    def learn(
        self,
        key: PRNGKeyArray,
        state: PyTree,
        spec: Spec,
        examples: Examples,
        encodings: Encoding,
        hardware: Hardware,
    ) -> tuple[PyTree, TrainingStats]:
        """Call the user's `learn` on a sample, which repeats rows only once it has them all."""
        sample_key, learn_key = jax.random.split(key)
        trainable, count = examples.trainable, examples.trainable.sum(dtype=jnp.int32)
        shuffled = jnp.argsort(jnp.where(trainable, draws.uniform(sample_key, len(trainable)), 2))
        rows = shuffled[jnp.arange(self.sample_size) % jnp.maximum(count, 1)].astype(jnp.int32)
        sample = examples.read(rows, unpack, hardware)
        learned = self.space.learn(learn_key, state, sample)
        errors = hardware.map(lambda one: self._code_and_error(learned, one)[1], sample)
        stats = TrainingStats(jnp.int32(1), errors.mean().astype(jnp.float32))
        return optax.tree.where(count > 0, (learned, stats), (state, TrainingStats.none()))

    def _code_and_error(self, state: PyTree, observation: Array) -> tuple[Array, Array]:
        return self.space.encode(state, observation), jnp.float32(0)


class _Decoding(_Plain):
    def view(self, state: PyTree, node: Array, stored: Array, hardware: Hardware) -> View:
        code = self.space.encode(state, given := unpack(stored))
        both = given, self.space.decode(state, code)
        return View(code, *map(_as_input, both))

    def _code_and_error(self, state: PyTree, observation: Array) -> tuple[Array, Array]:
        code = self.space.encode(state, observation)
        return code, jnp.mean((self.space.decode(state, code) - observation) ** 2)


def _as_input(observation: Array) -> Array:
    """Reshape an observation to a vector, or to an image with all its frames' channels first."""
    if observation.ndim < 3:
        return observation.ravel()
    return jnp.moveaxis(observation, -1, -3).reshape(-1, *observation.shape[-3:-1])
