"""Spaces that never learn."""

import abc
import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec, check_measure_name, measure, unpack
from jaxplore.core.protocols import Encoding, Nodes, TrainingStats, Workload
from jaxplore.core.rollout import traced
from jaxplore.core.settings import JaxploreError


class _Unlearned(abc.ABC):
    """A space of one leaf that has no state."""

    learns = False

    @abc.abstractmethod
    def _code(self, key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Array: ...

    def check(self, spec: Spec) -> None:
        return None

    def workload(self, spec: Spec) -> Workload:
        return Workload()

    def init(self, key: PRNGKeyArray, spec: Spec) -> None:
        return None

    def encode(
        self, key: PRNGKeyArray, state: None, params: PyTree, outcome: Outcome, hardware: Hardware
    ) -> Encoding:
        code = self._code(key, params, outcome).astype(jnp.float32).ravel()
        return Encoding(code, jnp.int32(0), jnp.float32(0))

    def learn(
        self,
        key: PRNGKeyArray,
        state: None,
        spec: Spec,
        examples: Examples,
        encodings: Encoding,
        hardware: Hardware,
    ) -> tuple[None, TrainingStats]:
        return None, TrainingStats.none()

    def nodes(self, state: None) -> Nodes:
        return Nodes.one_leaf()


@dataclasses.dataclass(frozen=True)
class Fixed(_Unlearned):
    """A space that is defined by hand.

    Attributes:
        describe: a JAX function from one float32 observation to a vector.
    """

    describe: Callable[[Array], Array]

    def check(self, spec: Spec) -> None:
        if not callable(self.describe):
            raise JaxploreError(f"describe must be a function, not {self.describe!r:.60}")
        observation = jax.ShapeDtypeStruct(spec.shape, jnp.float32)
        code = traced("describe", lambda: jax.eval_shape(lambda x: self.describe(x), observation))
        if getattr(code, "ndim", None) != 1:
            found = f"an array of shape {code.shape}" if hasattr(code, "shape") else f"{code!r:.60}"
            raise JaxploreError(f"describe must return a vector, not {found}")

    def _code(self, key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Array:
        return self.describe(unpack(outcome.observation))


@dataclasses.dataclass(frozen=True)
class Measured(_Unlearned):
    """The space of one of the system's own measures, such as a robot's true `position`."""

    name: str

    def __post_init__(self) -> None:
        check_measure_name(self.name)

    def _code(self, key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Array:
        return measure(outcome.measures, self.name)


@dataclasses.dataclass(frozen=True)
class Parameters(_Unlearned):
    """The space of the parameters themselves, blind to what they do."""

    def _code(self, key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Array:
        return ravel_pytree(params)[0]


@dataclasses.dataclass(frozen=True)
class Noise(_Unlearned):
    """Ten fresh uniform numbers: a space that says nothing."""

    def _code(self, key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Array:
        return draws.uniform(key, 10)
