"""The base of explorers that choose among the leaves of a tree by their scores."""

import dataclasses
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PyTree

from jaxplore.core.archive import Archive
from jaxplore.core.offers import Hierarchical, offers
from jaxplore.core.settings import JaxploreError, Number, Setting, setting
from jaxplore.core.space import Encoding
from jaxplore.explorers.base import State
from jaxplore.explorers.guidance import Score, score_leaves
from jaxplore.explorers.spatial import SpatialExplorer


@dataclasses.dataclass(frozen=True)
class GuidedExplorer(SpatialExplorer[State]):
    """An explorer whose state has `scores`, one for each node of its space.

    Attributes:
        score: `(measures, members) -> number`, given the measures of every archive row and the mask
            of a leaf's members. After each split every leaf is scored, and leaves are then drawn
            by a softmax of the scores. NaN counts as the lowest score. Without it, leaves are drawn
            uniformly, or as `with_scores` says.
    """

    _: dataclasses.KW_ONLY
    score: Score | None = None
    random_rollouts: int = setting(
        1000, "rollouts of random parameters before the first goal", is_wait=True
    )
    inverse_temperature: float = setting(
        5.0, "inverse temperature of the softmax over the scores of leaves", high=1e6
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.score is None or callable(self.score)):
            raise JaxploreError(f"score must be a function or None, not {self.score!r}")
        if self.score is not None and not offers(self.goal_space, Hierarchical):
            raise JaxploreError(
                "score chooses among leaves, but this space has only one: use Holmes, or no score"
            )

    def why_no_scores(self) -> str | None:
        if not offers(self.goal_space, Hierarchical):
            return super().why_no_scores()
        return None if self.score is None else "this method scores its leaves itself"

    def with_scores(self, state: State, scores: Mapping[str, Number]) -> State:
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

    def _rescored(
        self, scores: Array, old: PyTree, new: PyTree, archive: Archive, encodings: Encoding
    ) -> Array:
        """The scores after a stage of learning has brought the space from `old` to `new`."""
        before, after = self.goal_space.nodes(old), self.goal_space.nodes(new)
        if self.score is None:
            return jnp.where(after.parent != before.parent, scores[after.parent], scores)
        members = members_by_node(archive, encodings, len(scores))
        renewed = score_leaves(self.score, archive.measures, members)
        return jnp.where(jnp.any(after.is_leaf != before.is_leaf), renewed, scores)


def check_scores(scores: Mapping[str, object], names: list[str]) -> None:
    """Refuse scores that are not from 0 to 1, or not for leaves of the tree with these `names`."""
    leaves = sorted(name for name in names if name + "0" not in names)
    for name, score in scores.items():
        if name not in leaves:
            fault = "is frozen" if name in names else "is no node"
            raise JaxploreError(f"{name!r:.40} {fault}; the leaves are {', '.join(leaves)}")
        Setting(0.0, "", high=1).check(f"the score of {name}", score)


def members_by_node(
    archive: Archive, encodings: Encoding, nodes: int
) -> Bool[Array, "nodes capacity"]:
    return archive.filled[None] & (
        encodings.leaf[None] == jnp.arange(nodes, dtype=jnp.int32)[:, None]
    )
