"""A goal space that is defined by hand."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core.archive import Archive
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec, unpack
from jaxplore.core.protocols import Encoding, Lesson, Nodes
from jaxplore.core.settings import JaxploreError


@dataclasses.dataclass(frozen=True)
class Fixed:
    """A space of one leaf that never learns.

    Attributes:
        describe: a JAX function from one float32 observation to a vector.
    """

    describe: Callable[[Array], Array]

    learns = False

    def check(self, spec: Spec) -> None:
        code = jax.eval_shape(self.describe, jax.ShapeDtypeStruct(spec.shape, jnp.float32))
        if code.ndim != 1:
            raise JaxploreError(
                f"describe must return a vector, not an array of shape {code.shape}"
            )

    def init(self, key: PRNGKeyArray, spec: Spec) -> None:
        return None

    def encode(
        self, key: PRNGKeyArray, state: None, params: PyTree, outcome: Outcome, hardware: Hardware
    ) -> Encoding:
        code = self.describe(unpack(outcome.observation)).astype(jnp.float32)
        return Encoding(code, jnp.int32(0), jnp.float32(0))

    def learn(
        self,
        key: PRNGKeyArray,
        state: None,
        spec: Spec,
        archive: Archive,
        encodings: Encoding,
        hardware: Hardware,
    ) -> tuple[None, Lesson]:
        return None, Lesson.none()

    def nodes(self, state: None) -> Nodes:
        return Nodes.one_leaf()
