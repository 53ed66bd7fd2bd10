"""What explorers share: a budget spent in batches, random proposals, and the step."""

import abc
import dataclasses
from typing import Generic, TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.hardware import PATHS, Hardware
from jaxplore.core.outcome import Outcome
from jaxplore.core.protocols import Info, Lesson, System
from jaxplore.core.rollout import roll_out, screen
from jaxplore.core.settings import JaxploreError, Validated, setting

State = TypeVar("State")


@dataclasses.dataclass(frozen=True)
class BatchedExplorer(Validated, abc.ABC, Generic[State]):
    """An explorer that spends a budget of rollouts in equal batches.

    Attributes:
        system: what is explored.
        mesh: devices to share rollouts, training and the stored observations among.
    """

    system: System
    _: dataclasses.KW_ONLY
    budget: int = setting(5000, "rollouts in all, rounded up to whole batches", low=1)
    batch_size: int = setting(50, "rollouts in a step; 1 is the paper's loop", low=1)
    path: str = setting("auto", "the hardware whose fast path to take", choices=PATHS)
    mesh: Mesh | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.system, type) or not isinstance(self.system, System):
            raise JaxploreError(
                f"system must be an object with spec, sample, mutate and rollout, "
                f"not {self.system!r}"
            )
        if not isinstance(self.mesh, Mesh | None):
            raise JaxploreError(f"mesh must be a jax.sharding.Mesh or None, not {self.mesh!r}")

    @property
    def steps(self) -> int:
        """How many steps spend the budget."""
        return -(-self.budget // self.batch_size)

    @property
    def hardware(self) -> Hardware:
        return Hardware(self.mesh, self.path)

    @abc.abstractmethod
    def ask(self, key: PRNGKeyArray, state: State) -> Proposal:
        """A batch of parameters to try."""

    @abc.abstractmethod
    def _store(
        self, key: PRNGKeyArray, state: State, proposal: Proposal, outcomes: Outcome
    ) -> tuple[State, Info]:
        """`tell`, for outcomes that are already screened."""

    def tell(
        self, key: PRNGKeyArray, state: State, proposal: Proposal, outcomes: Outcome
    ) -> tuple[State, Info]:
        """Store the outcomes of a proposal, given along a first axis, and learn when it is due."""
        screened = jax.vmap(lambda outcome: screen(self.system.spec, outcome))(outcomes)
        return self._store(key, state, proposal, screened)

    def step(self, key: PRNGKeyArray, state: State) -> tuple[State, Info]:
        """Ask, roll out, tell."""
        ask_key, tell_key = jax.random.split(key)
        proposal = self.ask(ask_key, state)
        return self._store(
            tell_key, state, proposal, roll_out(self.system, proposal, self.hardware)
        )

    def _example(self, key: PRNGKeyArray) -> tuple[PyTree, Outcome]:
        """The shapes and dtypes of one individual's parameters and screened outcome."""

        def individual(key: PRNGKeyArray) -> tuple[PyTree, Outcome]:
            params = self.system.sample(key)
            return params, screen(self.system.spec, self.system.rollout(key, params))

        return jax.eval_shape(individual, key)

    def _empty_archive(self, key: PRNGKeyArray, capacity: int) -> Archive:
        return Archive.empty(capacity, key, *self._example(key), self.hardware)


def account(
    before: Archive, after: Archive, outcomes: Outcome, leaves: Int[Array, ""], lesson: Lesson
) -> Info:
    """What became of a batch of outcomes, all of which were to be stored."""
    stored, valid = after.count - before.count, outcomes.valid.sum(dtype=jnp.int32)
    return Info(stored, len(outcomes.valid) - valid, valid - stored, leaves, lesson)
