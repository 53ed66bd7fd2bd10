"""The base of explorers that have a space. They own the codes, and keep them up to date."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree

from jaxplore.core.archive import Archive
from jaxplore.core.checks import require_same_form, traced
from jaxplore.core.control import blank, put, take
from jaxplore.core.examples import Examples
from jaxplore.core.explorer import as_explorer
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import Projects, offers
from jaxplore.core.outcome import Outcome
from jaxplore.core.plain_space import as_goal_space
from jaxplore.core.rollout import example_of, observation_bytes
from jaxplore.core.settings import JaxploreError, setting
from jaxplore.core.space import Encoding, GoalSpace, TrainingStats
from jaxplore.core.starts import (
    StaticArrays,
    check_same_observations,
    with_unsaved,
    without_unsaved,
)
from jaxplore.explorers.base import BatchedExplorer, State

_ROWS_ENCODED_AT_ONCE = 200


@dataclasses.dataclass(frozen=True)
class SpatialExplorer(BatchedExplorer[State]):
    """An explorer that describes outcomes in a space.

    Attributes:
        space: how outcomes are described: one of our spaces, or a `Space` of your own.
        mutate: `(key, params) -> params`, to use in place of the system's own mutation.
        space_from: an earlier `Run` in the same space, whose trained space this search begins with.
    """

    space: object
    _: dataclasses.KW_ONLY
    learn_every: int = setting(400, "rollouts between two stages of learning", low=1, is_wait=True)
    frozen: bool = setting(False, "never train the space")
    mutate: Callable[[PRNGKeyArray, PyTree], PyTree] | None = None
    space_from: PyTree = None

    def __post_init__(self) -> None:
        super().__post_init__()
        space = self.goal_space
        if self.system.knows_its_form:  # or else a run checks it, once it has seen some outcomes
            space.check(self.system.spec)
        if self.mutate is not None:
            if not callable(self.mutate):
                raise JaxploreError(f"mutate must be a function or None, not {self.mutate!r:.60}")
            key = jax.eval_shape(lambda: jax.random.key(0))
            params = traced("sample", self.system.sample, key)
            mutant = traced("mutate", self.mutate, key, params)
            require_same_form("mutate must keep the form that sample gives,", mutant, params)
        if not isinstance(self.space_from, StaticArrays | None):
            object.__setattr__(self, "space_from", self._trained_space(self.space_from))

    def mutated(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        """A mutant of one individual."""
        return (self.mutate or self.system.mutate)(key, params)

    def _trained_space(self, run: PyTree) -> StaticArrays:
        if not (isinstance(run, tuple) and len(run) == 3):
            raise JaxploreError(f"space_from must be what run or load gives, not {run!r:.60}")
        explorer, state, _ = run
        if explorer is None:
            raise JaxploreError("space_from needs that run's networks: give load its system too")
        earlier = as_explorer(explorer)
        check_same_observations(earlier.system.spec.shape, self.system.spec.shape)
        trained = without_unsaved(state.space) if earlier.goal_space else None
        if not jax.tree.leaves(trained):
            raise JaxploreError("space_from must be a run whose space learns")
        like = without_unsaved(self._space_shapes)
        if jax.tree.map(jnp.shape, trained) != jax.tree.map(lambda leaf: leaf.shape, like):
            raise JaxploreError(
                f"space_from has a space of another kind or size: {explorer.space!r:.300}"
            )
        return StaticArrays(jax.device_get(trained))

    @property
    def _learns(self) -> bool:
        return self.goal_space.learns and not self.frozen

    @functools.cached_property
    def goal_space(self) -> GoalSpace:
        return as_goal_space(self.space)

    @property
    def hardware(self) -> Hardware:
        """The devices, with the memory that the space's network needs. Otherwise it is measured."""
        needed = self.goal_space.workload(self.system.spec).working_bytes
        if not needed:
            return super().hardware
        needed = max(needed, observation_bytes(self.system.spec))
        return dataclasses.replace(super().hardware, working_bytes=needed)

    @property
    def _space_shapes(self) -> PyTree:
        return jax.eval_shape(lambda: self.goal_space.init(jax.random.key(0), self.system.spec))

    @property
    def _most_nodes(self) -> int:
        """How many nodes the space may come to have."""
        if not self.system.knows_its_form:
            return 1
        return len(jax.eval_shape(self.goal_space.nodes, self._space_shapes).parent)

    @property
    def _encoded_together(self) -> int:
        """The fixed number of rows that the space encodes at once on an accelerator.

        A GPU tunes each layer anew for each batch size, so this is the minibatch if it can be.
        """
        return max(self.batch_size, self.goal_space.workload(self.system.spec).minibatch)

    def _new_space(self, key: PRNGKeyArray, rows: int) -> tuple[PyTree, Encoding]:
        """The space's first state, and blank encodings."""
        space = self.goal_space.init(key, self.system.spec)
        if self.space_from:
            space = with_unsaved(jax.tree.map(jnp.array, self.space_from.arrays), space)
        encoding = jax.eval_shape(
            lambda params, outcome: self.goal_space.encode(
                key, space, params, outcome, self.hardware
            ),
            *example_of(self.system),
        )
        return space, blank(encoding, rows)

    def _encode(
        self, key: PRNGKeyArray, space: PyTree, params: PyTree, outcomes: Outcome
    ) -> tuple[Encoding, Outcome]:
        """The encodings of a batch, and its outcomes, which are invalid where a code is NaN."""

        def one(key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Encoding:
            return self.goal_space.encode(key, space, params, outcome, self.hardware)

        size = len(outcomes.valid)
        batch = jax.random.split(key, size), params, outcomes
        if self.hardware.wide and size < self._encoded_together:
            batch = take(batch, jnp.arange(self._encoded_together) % size)
        new = take(self.hardware.map(one, *batch), slice(size))
        return new, outcomes._replace(valid=outcomes.valid & jnp.isfinite(new.code).all(axis=1))

    def _is_due(self, step: Int[Array, ""], archive: Archive) -> Bool[Array, ""]:
        """Whether this step, which starts from this archive, ends in a stage of learning."""
        return self._ends_a_stage(step) & (archive.count < archive.capacity)

    def _ends_a_stage(self, step: Int[Array, ""]) -> Bool[Array, ""]:
        return (step + 1) * self.batch_size % self.learn_every < self.batch_size

    def _learn(
        self,
        key: PRNGKeyArray,
        space: PyTree,
        examples: Examples,
        archive: Archive,
        encodings: Encoding,
    ) -> tuple[PyTree, Encoding, TrainingStats]:
        """Train the space, and encode the archive again."""
        learn_key, encode_key = jax.random.split(key)
        spec, size = self.system.spec, min(_ROWS_ENCODED_AT_ONCE, archive.capacity)
        size = self._encoded_together if self.hardware.wide else size
        space, stats = self.goal_space.learn(
            learn_key, space, spec, examples, encodings, self.hardware
        )

        if offers(self.goal_space, Projects):
            return space, self.goal_space.projected(space, encodings), stats

        def encode_block(block: Array, encodings: Encoding) -> Encoding:
            rows = block * size + jnp.arange(size, dtype=jnp.int32)
            individuals = take(archive.params, rows), archive.outcomes(rows, self.hardware)
            new, _ = self._encode(jax.random.fold_in(encode_key, block), space, *individuals)
            return put(encodings, jnp.where(rows < archive.count, rows, archive.capacity), new)

        blocks = -(-archive.count // size)
        return space, lax.fori_loop(jnp.int32(0), blocks, encode_block, encodings), stats
