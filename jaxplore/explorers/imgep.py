"""The intrinsically motivated goal exploration process."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.control import put, run_if, take
from jaxplore.core.neighbours import nearest, points_together
from jaxplore.core.outcome import Outcome
from jaxplore.core.protocols import Encoding, Info, TrainingStats
from jaxplore.explorers.base import account
from jaxplore.explorers.guidance import choose_leaves
from jaxplore.explorers.guided import GuidedExplorer, members_by_node


class IMGEPState(NamedTuple):
    archive: Archive
    step: Array
    space: PyTree
    encodings: Encoding
    """The place of each archive row in the space as it now is."""
    scores: Array
    """Each node's score: as of the latest split, or as set by hand."""


@dataclasses.dataclass(frozen=True)
class IMGEP(GuidedExplorer[IMGEPState]):
    """Draws goals in a space, and mutates the discoveries that came nearest to them.

    The defaults are those of Etcheverry, Oudeyer and Reinke (2020, hal-03122039). A `score` guides
    it towards some leaves of a tree: see `GuidedExplorer`.
    """

    def init(self, key: PRNGKeyArray) -> IMGEPState:
        """The state before any rollout."""
        archive = self._empty_archive(key, self.steps * self.batch_size)
        space, encodings = self._new_space(key, archive.capacity)
        scores = jnp.zeros(len(self.goal_space.nodes(space).parent), jnp.float32)
        return IMGEPState(
            archive, *self.hardware.replicate((jnp.int32(0), space, encodings, scores))
        )

    def ask(self, key: PRNGKeyArray, state: IMGEPState) -> Proposal:
        leaf_key, goal_key, tie_key, vary_key, rollout_key = jax.random.split(key, 5)
        archive, encodings = state.archive, state.encodings

        ready = self.goal_space.nodes(state.space).is_leaf & members_by_node(
            archive, encodings, len(state.scores)
        ).any(axis=1)
        logits = self.inverse_temperature * state.scores
        leaves = choose_leaves(leaf_key, logits, ready, self.batch_size)
        goals = draws.uniform(goal_key, self.batch_size, encodings.code.shape[1])
        reached = _scaled_to_boxes(encodings, archive.filled, len(ready), self.hardware.wide)
        chunk = points_together(self.batch_size, self.hardware, on_cpu=512)
        parents = nearest(tie_key, goals, leaves, reached, encodings.leaf, archive.count, chunk)

        number = state.step * self.batch_size + jnp.arange(self.batch_size, dtype=jnp.int32)
        fresh = (number < self.random_rollouts) | (parents < 0)

        def vary(key: PRNGKeyArray, fresh: Array, parent: PyTree) -> PyTree:
            return optax.tree.where(fresh, self.system.sample(key), self.system.mutate(key, parent))

        vary_keys = jax.random.split(vary_key, self.batch_size)
        proposal = Proposal(
            params=self.hardware.map(vary, vary_keys, fresh, take(archive.params, parents)),
            keys=jax.random.split(rollout_key, self.batch_size),
            parents=jnp.where(fresh, -1, parents),
            leaves=jnp.where(fresh, -1, leaves),
        )
        return self._started(state.step, proposal)

    def _store(
        self, key: PRNGKeyArray, state: IMGEPState, proposal: Proposal, outcomes: Outcome
    ) -> tuple[IMGEPState, Info]:
        encode_key, learn_key = jax.random.split(key)
        before, due = state.archive, self._is_due(state.step, state.archive)
        new, outcomes = self._encode(encode_key, state.space, proposal.params, outcomes)
        archive, rows = before.add(state.step, proposal, outcomes, self.hardware)

        # The archive stays out of the carry, where `vmap` would copy it.
        def learn(carry: tuple[PyTree, Encoding, Array, TrainingStats]) -> tuple:
            old, encodings, scores, _ = carry
            space, encodings, stats = self._learn(
                learn_key, old, archive.examples(), archive, encodings
            )
            scores = self._rescored(scores, old, space, archive, encodings)
            return space, encodings, scores, stats

        carry = state.space, put(state.encodings, rows, new), state.scores, TrainingStats.none()
        space, encodings, scores, stats = (
            run_if(due, learn, carry) if self.goal_space.learns else carry
        )
        leaves = self.goal_space.nodes(space).is_leaf.sum(dtype=jnp.int32)
        rest = self.hardware.replicate((state.step + 1, space, encodings, scores))
        return IMGEPState(archive, *rest), account(before, archive, outcomes, leaves, stats)


def _scaled_to_boxes(
    encodings: Encoding, filled: Bool[Array, " capacity"], nodes: int, wide: bool
) -> Float[Array, "capacity axes"]:
    """Each code within the bounding box of its leaf's codes, which becomes the unit cube."""
    leaf: Int[Array, " capacity"] = jnp.where(filled, encodings.leaf, nodes)

    def least(values: Array) -> Array:
        if not wide:
            return jax.ops.segment_min(values, leaf, nodes)
        # In a scatter, thousands of a GPU's threads would queue for each leaf's bound.
        members = leaf[None, :, None] == jnp.arange(nodes, dtype=jnp.int32)[:, None, None]
        return jnp.where(members, values[None], jnp.inf).min(axis=1)

    low, high = least(encodings.code)[encodings.leaf], -least(-encodings.code)[encodings.leaf]
    return jnp.where(high > low, (encodings.code - low) / (high - low), 0)
