"""The three ideas: a system is explored, a space describes outcomes, an explorer chooses."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core.archive import Proposal
from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec


@runtime_checkable
class System(Protocol):
    """What is explored. Each function is pure, and for one individual.

    It is run by `rollout(key, params) -> Outcome`; or it is `Stepped`; or it has neither, and is
    driven by `ask` and `tell`. docs/own-systems.md lists what else it may offer.

    Examples:
        >>> isinstance(jx.Lenia(), jx.System)
        True
    """

    @property
    def spec(self) -> Spec: ...

    def sample(self, key: PRNGKeyArray) -> PyTree:
        """Random parameters: any pytree of arrays."""

    def mutate(self, key: PRNGKeyArray, params: Any) -> PyTree:
        """Parameters near the given ones."""


class Encoding(NamedTuple):
    """An outcome's place in a space, or those of many along a first axis."""

    code: Array
    leaf: Array
    """The node in whose goal space the code lies. A flat space is a tree of one leaf, 0."""
    error: Array
    """The reconstruction error, or 0 in a space that does not reconstruct."""
    features: Array | None = None
    """In a space that projects, the long code. It is kept, so that it is computed only once."""


class Nodes(NamedTuple):
    """The shape of a space's tree, with a slot for every node that it may come to have."""

    parent: Array
    """−1 for the root and for an unused slot. A parent comes before its children."""
    is_leaf: Array

    def names(self) -> list[str]:
        """The paper's name for each node in use: the root is `0`, its children `00` and `01`."""
        names, parents = ["0"], np.asarray(self.parent)
        for parent in parents[parents >= 0]:
            first = names[parent] + "0"
            names.append(names[parent] + "1" if first in names else first)
        return names


class View(NamedTuple):
    """What one node of a learned space makes of an observation."""

    code: Any
    given: Any
    """The network's input: a vector, or an image with its channels first."""
    made: Any
    """Its reconstruction."""


class TrainingStats(NamedTuple):
    """What one stage of training did.

    Examples:
        >>> int(jx.TrainingStats.none().steps)
        0
    """

    steps: Array
    """The number of gradient steps."""
    loss: Array
    """The mean reconstruction error of the images in those steps, or 0 if there were none."""

    @staticmethod
    def none() -> "TrainingStats":
        return TrainingStats(jnp.int32(0), jnp.float32(0))


class Workload(NamedTuple):
    """What a space's network asks of an accelerator."""

    minibatch: int = 0
    """How many observations it trains on together."""
    working_bytes: int = 0
    """About how much memory it needs for each."""


class Space(Protocol):
    """A goal space of your own. Each function is pure JAX, and an observation is float32.

    It may also have:

    - `learn(key, state, observations) -> state`, which is called at each stage of learning with a
      random sample of the trainable observations. Its attribute `sample_size` says how many; the
      default is 256. The explorer then encodes all its discoveries again.
    - `decode(state, code) -> observation`, which gives surprise, and reconstructions in reports.

    Examples:
        >>> class Brightness:
        ...     def init(self, key, spec):
        ...         return None
        ...
        ...     def encode(self, state, observation):
        ...         return observation.mean(axis=(0, 1))
        >>> explorer = jx.IMGEP(jx.Maze(), Brightness())
    """

    def init(self, key: PRNGKeyArray, spec: Spec) -> PyTree:
        """The state before any learning. Its shapes and dtypes never change."""

    def encode(self, state: Any, observation: Array) -> Array:
        """The code of one observation, as a vector."""


@runtime_checkable
class GoalSpace(Protocol):
    """A space as explorers use it: perhaps a tree, and aware of the devices."""

    @property
    def learns(self) -> bool:
        """If false, codes never change, and an explorer neither trains nor encodes again."""

    def check(self, spec: Spec) -> None:
        """Raise a `JaxploreError` if such observations do not suit this space."""

    def workload(self, spec: Spec) -> Workload: ...

    def init(self, key: PRNGKeyArray, spec: Spec) -> PyTree: ...

    def encode(
        self, key: PRNGKeyArray, state: Any, params: PyTree, outcome: Outcome, hardware: Hardware
    ) -> Encoding:
        """Describe one outcome. Its observation comes in the stored form: see `Spec.pack`."""

    def learn(
        self,
        key: PRNGKeyArray,
        state: Any,
        spec: Spec,
        examples: Examples,
        encodings: Encoding,
        hardware: Hardware,
    ) -> tuple[PyTree, TrainingStats]:
        """Train, and perhaps grow. The encodings are the archive's, and out of date afterwards."""

    def nodes(self, state: Any) -> Nodes: ...


class FlatSpace:
    """A base for goal spaces of one leaf. As it stands, it suits any observation and is no work."""

    def check(self, spec: Spec) -> None:
        return None

    def workload(self, spec: Spec) -> Workload:
        return Workload()

    def nodes(self, state: Any) -> Nodes:
        return Nodes(jnp.full(1, -1, jnp.int32), jnp.ones(1, bool))


class Info(NamedTuple):
    """What one step of an explorer did.

    Examples:
        >>> system = jx.Custom(lambda key, x: jnp.sin(x * jnp.arange(9)), low=0, high=3)
        >>> explorer = jx.RandomSearch(system, budget=10, batch_size=10)
        >>> key = jax.random.key(0)
        >>> state, info = explorer.step(key, explorer.init(key))
        >>> int(info.stored)
        10
    """

    stored: Array
    """How many discoveries entered the archive."""
    invalid: Array
    """How many rollouts were invalid: marked so, not finite, or an image outside [0, 1]."""
    dropped: Array
    """How many valid rollouts found the archive full."""
    leaves: Array
    """How many goal spaces there now are; 0 for an explorer that has no space."""
    lesson: Any
    """The `TrainingStats` that `training` gives, or `None` for none."""

    @property
    def training(self) -> TrainingStats:
        """What this step's stage of learning did, if it had one."""
        return self.lesson or TrainingStats.none()


@runtime_checkable
class Explorer(Protocol):
    """What to try next. Its state is one pytree of fixed shapes, with an `archive`.

    Examples:
        >>> isinstance(jx.RandomSearch(jx.Maze()), jx.Explorer)
        True
    """

    @property
    def system(self) -> System: ...

    @property
    def batch_size(self) -> int: ...

    @property
    def steps(self) -> int:
        """How many steps spend the budget."""

    def init(self, key: PRNGKeyArray) -> Any: ...

    def enlarge(self, state: Any) -> Any:
        """The state of the same explorer with a smaller budget, with room for this one's."""

    def ask(self, key: PRNGKeyArray, state: Any) -> Proposal:
        """A batch of parameters to try."""

    def tell(
        self, key: PRNGKeyArray, state: Any, proposal: Proposal, outcomes: Any
    ) -> tuple[Any, Info]:
        """Store the outcomes of a proposal, and learn when it is due."""

    def step(self, key: PRNGKeyArray, state: Any) -> tuple[Any, Info]:
        """Ask, roll out, tell."""
