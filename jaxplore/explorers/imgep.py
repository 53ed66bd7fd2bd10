"""The intrinsically motivated goal exploration process."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.control import put, run_if, take
from jaxplore.core.neighbours import nearest, points_together
from jaxplore.core.outcome import Outcome
from jaxplore.core.protocols import Encoding, Info, TrainingStats
from jaxplore.core.settings import JaxploreError, Setting, setting, warn
from jaxplore.explorers.base import account
from jaxplore.explorers.guidance import Score, choose_leaves, score_leaves
from jaxplore.explorers.spatial import SpatialExplorer


class IMGEPState(NamedTuple):
    archive: Archive
    step: Array
    space: PyTree
    encodings: Encoding
    """The place of each archive row in the space as it now is."""
    scores: Array
    """Each node's score: as of the latest split, or as set by hand."""


@dataclasses.dataclass(frozen=True)
class IMGEP(SpatialExplorer[IMGEPState]):
    """Draws goals in a space, and mutates the discoveries that came nearest to them.

    The defaults are those of Etcheverry, Oudeyer and Reinke (2020, hal-03122039).

    Attributes:
        score: `(measures, members) -> number`, given the measures of every archive row and the mask
            of a leaf's members. After each split every leaf is scored, and goals are then drawn in
            leaves by a softmax of the scores. NaN counts as the lowest score. Without it, leaves
            are drawn uniformly, or as `with_scores` says.
    """

    _: dataclasses.KW_ONLY
    score: Score | None = None
    random_rollouts: int = setting(1000, "rollouts of random parameters before the first goal")
    inverse_temperature: float = setting(5.0, "of the softmax over the scores of leaves", high=1e6)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.score is None or callable(self.score)):
            raise JaxploreError(f"score must be a function or None, not {self.score!r}")
        if self.score is not None and self._node_slots == 1:
            warn("score does nothing, as it chooses among leaves and this space has only one")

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

        ready = self.goal_space.nodes(state.space).is_leaf & _members(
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

    def leaves(self, state: IMGEPState) -> list[str]:
        """The names of the leaves: the root is `0`, and its children are `00` and `01`."""
        names = self.goal_space.nodes(state.space).names()
        return sorted(name for name in names if name + "0" not in names)

    def with_scores(self, state: IMGEPState, scores: Mapping[str, Any]) -> IMGEPState:
        """The state with scores from 0 to 1 for some leaves, by name. Call it between steps.

        Every leaf starts at 0, and a split leaf's children start with its score.
        """
        if self.score is not None:
            raise JaxploreError("this explorer has a score function, which would undo scores")
        names, values = (
            self.goal_space.nodes(state.space).names(),
            np.full(len(state.scores), np.nan),
        )
        check_scores(scores, names)
        values[[names.index(name) for name in scores]] = list(scores.values())
        # Made from the old scores, the new ones lie on the same devices: nothing compiles again.
        new = jnp.where(np.isnan(values), state.scores, values.astype(np.float32))
        return state._replace(scores=new)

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
            if self.score is not None:
                members = _members(archive, encodings, len(scores))
                split = jnp.any(
                    self.goal_space.nodes(space).is_leaf != self.goal_space.nodes(old).is_leaf
                )
                renewed = score_leaves(self.score, archive.measures, members)
                scores = jnp.where(split, renewed, scores)
            else:
                parents = self.goal_space.nodes(space).parent
                scores = jnp.where(
                    parents != self.goal_space.nodes(old).parent, scores[parents], scores
                )
            return space, encodings, scores, stats

        carry = state.space, put(state.encodings, rows, new), state.scores, TrainingStats.none()
        space, encodings, scores, stats = (
            run_if(due, learn, carry) if self.goal_space.learns else carry
        )
        leaves = self.goal_space.nodes(space).is_leaf.sum(dtype=jnp.int32)
        rest = self.hardware.replicate((state.step + 1, space, encodings, scores))
        return IMGEPState(archive, *rest), account(before, archive, outcomes, leaves, stats)


def check_scores(scores: Mapping[str, Any], names: list[str]) -> None:
    """Refuse all but numbers from 0 to 1 for leaves, among the nodes of these names."""
    leaves = sorted(name for name in names if name + "0" not in names)
    for name, score in scores.items():
        if name not in leaves:
            fault = "is frozen" if name in names else "is no node"
            raise JaxploreError(f"{name!r:.40} {fault}; the leaves are {', '.join(leaves)}")
        Setting(0.0, "", high=1).check(f"the score of {name}", score)


def _members(archive: Archive, encodings: Encoding, nodes: int) -> Bool[Array, "nodes capacity"]:
    return archive.filled[None] & (
        encodings.leaf[None] == jnp.arange(nodes, dtype=jnp.int32)[:, None]
    )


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
