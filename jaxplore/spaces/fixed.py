"""Spaces that never learn."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.checks import require_vector, traced
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec, measure, unpack
from jaxplore.core.settings import JaxploreError
from jaxplore.core.space import Encoding, GoalSpace


class _Unlearned(GoalSpace):
    """A space of one leaf that never changes."""

    @property
    def learns(self) -> bool:
        return False

    @abc.abstractmethod
    def _code(
        self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome
    ) -> Array: ...

    def init(self, key: PRNGKeyArray, spec: Spec) -> PyTree:
        return None

    def encode(
        self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome, hardware: Hardware
    ) -> Encoding:
        code = self._code(key, state, params, outcome).astype(jnp.float32).ravel()
        return Encoding(code, jnp.int32(0), jnp.float32(0))


@dataclasses.dataclass(frozen=True, eq=False)
class Fixed(_Unlearned):
    """A space that is defined by hand, or by an encoder that is already trained.

    Attributes:
        describe: a JAX function from one float32 observation to a vector.
        weights: any pytree of arrays, which `describe(weights, observation)` is then given first.
            They are part of the explorer's state, so they are saved with it, and the compiled step
            holds no copy of them.

    Examples:
        >>> space = jx.Fixed(lambda image: jnp.stack([image.mean(), image.std()]))
    """

    describe: Callable[..., Array]
    weights: PyTree = dataclasses.field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[type, Any, int]:
        return type(self), self.describe, id(self.weights)

    def check(self, spec: Spec) -> None:
        if not callable(self.describe):
            raise JaxploreError(f"describe must be a function, not {self.describe!r:.60}")
        observation = jax.ShapeDtypeStruct(spec.shape, jnp.float32)
        require_vector("describe", traced("describe", self._described, self.weights, observation))

    def init(self, key: PRNGKeyArray, spec: Spec) -> PyTree:
        return jax.tree.map(jnp.array, self.weights)  # a copy, as a step may donate its state

    def _code(self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome) -> Array:
        return self._described(state, unpack(outcome.observation))

    def _described(self, weights: PyTree, observation: Array) -> Any:
        return (
            self.describe(observation) if weights is None else self.describe(weights, observation)
        )


@dataclasses.dataclass(frozen=True)
class Measured(_Unlearned):
    """The space of the system's own measures, such as a robot's true `position`.

    Attributes:
        name: the name of one measure, or a list of names whose values are concatenated in a code.

    Examples:
        >>> explorer = jx.IMGEP(jx.Maze(), jx.Measured("position"))
        >>> explorer = jx.IMGEP(jx.Lenia(), jx.Measured(["mass", "contrast"]))
    """

    name: str | Sequence[str]
    ignores_observations = True

    def __post_init__(self) -> None:
        names = tuple(self.name) if isinstance(self.name, list | tuple) else (self.name,)
        if not (names and all(isinstance(name, str) for name in names)):
            raise JaxploreError(f"name must be that of a measure, or a list, not {self.name!r:.60}")
        object.__setattr__(self, "name", names if len(names) > 1 else names[0])

    @property
    def axis_names(self) -> tuple[str, ...]:
        return (self.name,) if isinstance(self.name, str) else tuple(self.name)

    def _code(self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome) -> Array:
        return jnp.hstack([measure(outcome.measures, name).ravel() for name in self.axis_names])


@dataclasses.dataclass(frozen=True)
class Parameters(_Unlearned):
    """The space of the parameters themselves, blind to what they do.

    Examples:
        >>> control = jx.NoveltySearch(jx.Maze(), jx.Parameters())
    """

    ignores_observations = True

    def _code(self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome) -> Array:
        return ravel_pytree(params)[0]


@dataclasses.dataclass(frozen=True)
class Noise(_Unlearned):
    """A control space whose code is ten fresh uniform numbers, and so says nothing.

    Examples:
        >>> control = jx.NoveltySearch(jx.Maze(), jx.Noise())
    """

    ignores_observations = True

    def _code(self, key: PRNGKeyArray, state: PyTree, params: PyTree, outcome: Outcome) -> Array:
        return draws.uniform(key, 10)
