"""The intrinsically motivated goal exploration process."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.control import blank, put, run_if, select, take
from jaxplore.core.neighbours import nearest
from jaxplore.core.outcome import Outcome
from jaxplore.core.protocols import Encoding, Info, Lesson, Space
from jaxplore.core.settings import JaxploreError, setting
from jaxplore.explorers.base import BatchedExplorer, account
from jaxplore.explorers.guidance import Score, choose_leaves, score_leaves

_ROWS_ENCODED_AT_ONCE = 200


class IMGEPState(NamedTuple):
    archive: Archive
    step: Array
    space: PyTree
    encodings: Encoding
    """The place of each archive row in the space as it now is."""
    scores: Array
    """Each node's score, as of the latest split."""


@dataclasses.dataclass(frozen=True)
class IMGEP(BatchedExplorer[IMGEPState]):
    """Draws goals in a space, and mutates the discoveries that came nearest to them.

    The defaults are those of Etcheverry, Oudeyer and Reinke (2020, hal-03122039).

    Attributes:
        space: how outcomes are described.
        score: `(measures, members) -> number`, given the measures of every archive row and the mask
            of a leaf's members. After each split every leaf is scored, and goals are then drawn in
            leaves by a softmax of the scores. NaN counts as the lowest score. Without it,
            leaves are drawn uniformly.
    """

    space: Space
    _: dataclasses.KW_ONLY
    score: Score | None = None
    random_rollouts: int = setting(1000, "rollouts of random parameters before the first goal")
    learn_every: int = setting(400, "rollouts between two stages of learning", low=1)
    inverse_temperature: float = setting(5.0, "of the softmax over the scores of leaves", high=1e6)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.space, type) or not isinstance(self.space, Space):
            raise JaxploreError(
                f"space must be an object such as Fixed(...), VAE() or Holmes(), not {self.space!r}"
            )
        self.space.check(self.system.spec)
        if not (self.score is None or callable(self.score)):
            raise JaxploreError(f"score must be a function or None, not {self.score!r}")

    def init(self, key: PRNGKeyArray) -> IMGEPState:
        """The state before any rollout."""
        archive = self._empty_archive(key)
        space = self.space.init(key, self.system.spec)
        encoding = jax.eval_shape(
            lambda params, outcome: self.space.encode(key, space, params, outcome, self.hardware),
            *self._example(key),
        )
        scores = jnp.zeros(len(self.space.nodes(space).parent), jnp.float32)
        rest = jnp.int32(0), space, blank(encoding, archive.capacity), scores
        return IMGEPState(archive, *self.hardware.replicate(rest))

    def ask(self, key: PRNGKeyArray, state: IMGEPState) -> Proposal:
        leaf_key, goal_key, tie_key, vary_key, rollout_key = jax.random.split(key, 5)
        archive, encodings = state.archive, state.encodings

        ready = self.space.nodes(state.space).is_leaf & _members(state).any(axis=1)
        logits = self.inverse_temperature * state.scores
        leaves = choose_leaves(leaf_key, logits, ready, self.batch_size)
        goals = draws.uniform(goal_key, self.batch_size, encodings.code.shape[1])
        reached = _scaled_to_boxes(encodings, archive.filled, len(ready))
        parents = nearest(tie_key, goals, leaves, reached, encodings.leaf, archive.count)

        number = state.step * self.batch_size + jnp.arange(self.batch_size, dtype=jnp.int32)
        fresh = (number < self.random_rollouts) | (parents < 0)

        def vary(key: PRNGKeyArray, fresh: Array, parent: PyTree) -> PyTree:
            return select(fresh, self.system.sample(key), self.system.mutate(key, parent))

        vary_keys = jax.random.split(vary_key, self.batch_size)
        return Proposal(
            params=self.hardware.map(vary, vary_keys, fresh, take(archive.params, parents)),
            keys=jax.random.split(rollout_key, self.batch_size),
            parents=jnp.where(fresh, -1, parents),
            leaves=jnp.where(fresh, -1, leaves),
        )

    def _store(
        self, key: PRNGKeyArray, state: IMGEPState, proposal: Proposal, outcomes: Outcome
    ) -> tuple[IMGEPState, Info]:
        encode_key, learn_key = jax.random.split(key)
        before = state.archive
        new = self._encode(encode_key, state.space, proposal.params, outcomes)
        outcomes = outcomes._replace(valid=outcomes.valid & jnp.isfinite(new.code).all(axis=1))
        archive, rows = before.add(state.step, proposal, outcomes, self.hardware)
        state = state._replace(
            archive=archive, step=state.step + 1, encodings=put(state.encodings, rows, new)
        )
        lesson = Lesson.none()
        if self.space.learns:
            crossed = state.step * self.batch_size % self.learn_every < self.batch_size
            state, lesson = self._learn_if(
                crossed & (before.count < before.capacity), learn_key, state
            )
        leaves = self.space.nodes(state.space).is_leaf.sum(dtype=jnp.int32)
        info = account(before, archive, outcomes, leaves, lesson)
        return IMGEPState(archive, *self.hardware.replicate(state[1:])), info

    def _learn_if(
        self, due: Bool[Array, ""], key: PRNGKeyArray, state: IMGEPState
    ) -> tuple[IMGEPState, Lesson]:
        """Train the space, encode the archive again, and score the leaves if any has split."""
        learn_key, encode_key = jax.random.split(key)
        archive = state.archive  # kept out of the loop's carry, where `vmap` would copy it

        def learn(carry: tuple[PyTree, Encoding, Array, Lesson]) -> tuple:
            old, encodings, scores, _ = carry
            space, lesson = self.space.learn(
                learn_key, old, self.system.spec, archive, encodings, self.hardware
            )
            encodings = self._encode_again(encode_key, space, archive, encodings)
            if self.score is not None:
                members = _members(state._replace(encodings=encodings))
                split = jnp.any(self.space.nodes(space).is_leaf != self.space.nodes(old).is_leaf)
                scores = jnp.where(
                    split, score_leaves(self.score, archive.measures, members), scores
                )
            return space, encodings, scores, lesson

        unchanged = state.space, state.encodings, state.scores, Lesson.none()
        space, encodings, scores, lesson = run_if(due, learn, unchanged)
        return state._replace(space=space, encodings=encodings, scores=scores), lesson

    def _encode(
        self, key: PRNGKeyArray, space: PyTree, params: PyTree, outcomes: Outcome
    ) -> Encoding:
        def one(key: PRNGKeyArray, params: PyTree, outcome: Outcome) -> Encoding:
            return self.space.encode(key, space, params, outcome, self.hardware)

        return self.hardware.map(one, jax.random.split(key, len(outcomes.valid)), params, outcomes)

    def _encode_again(
        self, key: PRNGKeyArray, space: PyTree, archive: Archive, encodings: Encoding
    ) -> Encoding:
        size = min(_ROWS_ENCODED_AT_ONCE, archive.capacity)

        def encode_block(block: Array, encodings: Encoding) -> Encoding:
            rows = block * size + jnp.arange(size, dtype=jnp.int32)
            individuals = take(archive.params, rows), archive.outcomes(rows, self.hardware)
            new = self._encode(jax.random.fold_in(key, block), space, *individuals)
            return put(encodings, jnp.where(rows < archive.count, rows, archive.capacity), new)

        return lax.fori_loop(jnp.int32(0), -(-archive.count // size), encode_block, encodings)


def _members(state: IMGEPState) -> Bool[Array, "nodes capacity"]:
    nodes = jnp.arange(len(state.scores), dtype=jnp.int32)
    return state.archive.filled[None] & (state.encodings.leaf[None] == nodes[:, None])


def _scaled_to_boxes(
    encodings: Encoding, filled: Bool[Array, " capacity"], nodes: int
) -> Float[Array, "capacity axes"]:
    """Each code within the bounding box of its leaf's codes, which becomes the unit cube."""
    leaf: Int[Array, " capacity"] = jnp.where(filled, encodings.leaf, nodes)
    low = jax.ops.segment_min(encodings.code, leaf, nodes)[encodings.leaf]
    high = jax.ops.segment_max(encodings.code, leaf, nodes)[encodings.leaf]
    return jnp.where(high > low, (encodings.code - low) / (high - low), 0)
