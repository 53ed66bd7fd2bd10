"""What an explorer is: the protocol that a user's keeps, and the base class that runs rely on."""

import abc
from collections.abc import Mapping
from typing import NamedTuple, Protocol, TypeAlias, cast, runtime_checkable

from jax.sharding import Mesh
from jaxtyping import Array, PRNGKeyArray, PyTree
from typing_extensions import get_protocol_members

from jaxplore.core.archive import Proposal
from jaxplore.core.hardware import Hardware
from jaxplore.core.plain_system import as_system
from jaxplore.core.settings import JaxploreError, Json, Number
from jaxplore.core.space import GoalSpace, TrainingStats
from jaxplore.core.system import System

ExplorerState: TypeAlias = PyTree
"""One pytree whose shapes and dtypes never change, and that has an `archive`."""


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
    training: TrainingStats | None
    """What this step's stage of learning did. An explorer that never learns may give `None`."""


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

    def init(self, key: PRNGKeyArray) -> ExplorerState:
        """The state before any rollout."""

    def enlarge(self, state: ExplorerState) -> ExplorerState:
        """The state of the same explorer with a smaller budget, with room for this one's."""

    def ask(self, key: PRNGKeyArray, state: ExplorerState) -> Proposal:
        """A batch of parameters to try."""

    def tell(
        self, key: PRNGKeyArray, state: ExplorerState, proposal: Proposal, outcomes: PyTree
    ) -> tuple[ExplorerState, Info]:
        """Store the outcomes of a proposal, and learn when it is due."""

    def step(self, key: PRNGKeyArray, state: ExplorerState) -> tuple[ExplorerState, Info]:
        """Ask, roll out, tell."""


class BaseExplorer(abc.ABC):
    """An `Explorer`, with a default for everything else that runs and reports ask of one."""

    system: System
    batch_size: int

    keeps_elites = False
    """Whether its archive has a `ledger`, and its rows are replaced by fitter ones."""
    rolls_out_all = True
    """Whether every proposal gets a whole rollout, so that each could be kept."""

    @property
    @abc.abstractmethod
    def steps(self) -> int:
        """How many steps spend the budget."""

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> ExplorerState:
        """The state before any rollout."""

    @abc.abstractmethod
    def enlarge(self, state: ExplorerState) -> ExplorerState:
        """The state of the same explorer with a smaller budget, with room for this one's."""

    @abc.abstractmethod
    def ask(self, key: PRNGKeyArray, state: ExplorerState) -> Proposal:
        """A batch of parameters to try."""

    @abc.abstractmethod
    def tell(
        self, key: PRNGKeyArray, state: ExplorerState, proposal: Proposal, outcomes: PyTree
    ) -> tuple[ExplorerState, Info]:
        """Store the outcomes of a proposal, and learn when it is due."""

    @abc.abstractmethod
    def step(self, key: PRNGKeyArray, state: ExplorerState) -> tuple[ExplorerState, Info]:
        """Ask, roll out, tell."""

    @property
    def title(self) -> str:
        """What reports call this search."""
        return f"{type(self).__name__} on {self.system.title}"

    @property
    def as_given(self) -> object:
        """The object that the user knows this explorer as."""
        return self

    @property
    def hardware(self) -> Hardware:
        """Its devices. An explorer that says nothing of them uses one."""
        return Hardware()

    @property
    def goal_space(self) -> GoalSpace | None:
        """If there is one, the state has its state as `space`, and the codes as `encodings`."""
        return None

    def with_budget(self, budget: int) -> "BaseExplorer":
        """The same explorer with this budget, if it can be given one; otherwise itself."""
        return self

    def with_mesh(self, mesh: Mesh | None) -> "BaseExplorer":
        """The same explorer on these devices, if it can be given any; otherwise itself."""
        return self

    # Scores for the leaves of a tree

    def why_no_scores(self) -> str | None:
        """Why a person cannot score its leaves, or `None` if they can."""
        return "only HOLMES has leaves to score"

    def leaves(self, state: ExplorerState) -> list[str]:
        """The names of the leaves: the root is `0`, and its children are `00` and `01`."""
        names = self.goal_space.nodes(state.space).names() if self.goal_space else ["0"]
        return sorted(name for name in names if name + "0" not in names)

    def with_scores(self, state: ExplorerState, scores: Mapping[str, Number]) -> ExplorerState:
        """The state with scores from 0 to 1 for some leaves, by name."""
        raise JaxploreError(self.why_no_scores())

    # Elites

    def figures(self, state: ExplorerState) -> Json:
        """Figures of its own for the metrics of each step, such as a QD score."""
        return {}

    def for_figures(self, state: ExplorerState) -> ExplorerState:
        """The state, with `None` in place of each array that `figures` does not read."""
        return None

    @property
    def grid(self) -> Json | None:
        """The `low`, `high`, `bins` and `names` of the axes of its cells, if it has cells."""
        return None

    @property
    def slots(self) -> int:
        """How many elites its container has room for; 0 if it keeps none."""
        return 0

    @property
    def possible_elites(self) -> int:
        """The most rows that its archive may have to grow to; 0 if it never grows."""
        return 0

    def with_room_for(self, elites: int) -> "BaseExplorer":
        """The same explorer, whose `init` and `enlarge` make rows for at least so many elites."""
        return self


def as_explorer(given: object) -> BaseExplorer:
    """One of our explorers as it is, and any other that keeps the protocol behind an adapter."""
    if isinstance(given, BaseExplorer):
        return given
    if given is None:
        raise JaxploreError(
            "this needs the run's explorer, which holds your own code: give load the system or "
            'the explorer, as in load(path, system) or load(path, system="module:object")'
        )
    if isinstance(given, type):
        raise JaxploreError(f"explorer must be an object, not the class {given.__name__}")
    if missing := sorted(n for n in get_protocol_members(Explorer) if not hasattr(given, n)):
        raise JaxploreError(f"explorer must be an Explorer, but it lacks {', '.join(missing)}")
    return PlainExplorer(cast(Explorer, given))


class PlainExplorer(BaseExplorer):
    """An object of any class that keeps the `Explorer` protocol."""

    def __init__(self, wrapped: Explorer) -> None:
        self.wrapped = wrapped
        self.system, self.batch_size = as_system(wrapped.system), int(wrapped.batch_size)

    @property
    def steps(self) -> int:
        return int(self.wrapped.steps)

    @property
    def title(self) -> str:
        return f"{type(self.wrapped).__name__} on {self.system.title}"

    @property
    def as_given(self) -> object:
        return self.wrapped

    def init(self, key: PRNGKeyArray) -> ExplorerState:
        return self.wrapped.init(key)

    def enlarge(self, state: ExplorerState) -> ExplorerState:
        return self.wrapped.enlarge(state)

    def ask(self, key: PRNGKeyArray, state: ExplorerState) -> Proposal:
        return self.wrapped.ask(key, state)

    def tell(
        self, key: PRNGKeyArray, state: ExplorerState, proposal: Proposal, outcomes: PyTree
    ) -> tuple[ExplorerState, Info]:
        return self.wrapped.tell(key, state, proposal, outcomes)

    def step(self, key: PRNGKeyArray, state: ExplorerState) -> tuple[ExplorerState, Info]:
        return self.wrapped.step(key, state)
