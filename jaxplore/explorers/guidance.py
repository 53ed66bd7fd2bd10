"""Choosing the leaves in which goals are drawn."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxplore.core.outcome import check_measure_name, measure

_EXTREME = 1e30  # stays finite at any allowed inverse temperature

Score = Callable[[dict[str, Array], Array], Array]
"""A function from the measures of every archive row, and a leaf's mask, to the leaf's score."""


@dataclasses.dataclass(frozen=True)
class Count:
    """Scores a leaf by how many of its members have this value of a measure.

    Examples:
        >>> explorer = jx.IMGEP(jx.Lenia(), jx.Holmes(), score=jx.Count("label", 1))
    """

    measure: str
    value: int

    def __post_init__(self) -> None:
        check_measure_name(self.measure)

    def __call__(
        self, measures: dict[str, Array], members: Bool[Array, " capacity"]
    ) -> Int[Array, ""]:
        return jnp.sum(members & (measure(measures, self.measure) == self.value))


def score_leaves(
    score: Score, measures: dict[str, Array], members: Bool[Array, "nodes capacity"]
) -> Float[Array, " nodes"]:
    """The score of each node. NaN, such as the mean of nothing, counts as the lowest."""
    scores = jax.vmap(score, (None, 0))(measures, members).astype(jnp.float32)
    return jnp.clip(jnp.nan_to_num(scores, nan=-_EXTREME), -_EXTREME, _EXTREME)


def choose_leaves(
    key: PRNGKeyArray, logits: Float[Array, " nodes"], ready: Bool[Array, " nodes"], count: int
) -> Int[Array, " count"]:
    """Draw among the ready leaves by a softmax."""
    chances = jax.nn.softmax(logits, where=ready)
    return jax.random.choice(key, len(ready), (count,), p=chances).astype(jnp.int32)
