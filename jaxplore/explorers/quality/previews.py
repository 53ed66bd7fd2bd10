"""For a system whose rollouts are long: a short preview of each, and the whole of only a few.

    preview all → roll out those that would win a place → those that still would, roll out again
    with a perturbation → keep those that come to the same place

So a container holds only what has been confirmed twice, at the cost of little more than previews.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.archive import Proposal
from jaxplore.core.control import blank, take
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome
from jaxplore.core.rollout import screen

_PATIENCE = 4
_ONE_IN = 40  # of a batch is rolled out, if the container has no cells


class Judged(NamedTuple):
    """What the container would make of some outcomes."""

    is_viable: Array
    wins: Array
    gain: Array
    cell: Array
    """0 if the container has no cells."""


class Previewed(NamedTuple):
    """What the previews of a batch showed, for the counts of each cell."""

    is_viable: Array
    cell: Array
    is_let_down: Array
    """Whether a preview promised its cell an elite, and the whole rollout gave it none."""


Judge = Callable[[PyTree, Outcome, Array], Judged]
"""From parameters, their outcomes, and which of them count."""


def confirmed(
    key: PRNGKeyArray,
    system: Any,
    proposal: Proposal,
    judge: Judge,
    letdowns: Array | None,
    hardware: Hardware,
) -> tuple[Proposal, Outcome, Bool[Array, " batch"], Previewed]:
    """The proposal with matured parameters, its outcomes, and which of those are confirmed.

    Args:
        letdowns: for each cell, how often a preview has promised it in vain. Such a cell is tried
            ever more rarely, but never given up. Without cells, only those that would gain most
            are tried.
    """
    coin_key, noise_key = jax.random.split(key)
    size = len(proposal.parents)

    def preview(key: PRNGKeyArray, params: PyTree) -> tuple[PyTree, Outcome]:
        state = system.preview.last_state(key, params, system.preview.steps)
        outcome = screen(system.spec, system.preview.observe(params, state))
        return system.matured(params, state), outcome

    params, previews = hardware.map(preview, proposal.keys, proposal.params)
    promise = judge(params, previews, previews.valid)
    is_due = promise.wins
    if letdowns is None:
        ranks = jnp.argsort(jnp.argsort(jnp.where(is_due, -promise.gain, jnp.inf)))
        is_due &= ranks < -(-size // _ONE_IN)
    else:
        chances = _PATIENCE / (_PATIENCE + letdowns[promise.cell].astype(jnp.float32))
        is_due &= draws.uniform(coin_key, size) < chances

    nothing, costs = blank(take(previews, 0)), system.cost(previews.measures)

    def attempt(is_due: Array, is_second: Array) -> tuple[Array, Any]:
        def whole(is_due: Array, key: Array, noise_key: Array, params: PyTree) -> Outcome:
            params = lax.cond(is_second, system.perturbed, lambda _, same: same, noise_key, params)
            state = system.dynamics.last_state(
                key, params, jnp.where(is_due, system.dynamics.steps, 0)
            )
            return screen(system.spec, system.dynamics.observe(params, state))

        population = is_due, proposal.keys, jax.random.split(noise_key, size), params
        outcomes = hardware.map_where(is_due, whole, nothing, *population, costs=costs)
        judged = judge(params, outcomes, is_due & outcomes.valid)
        return judged.wins, (outcomes, judged)

    # As a loop, the two attempts share their compiled code.
    _, (outcomes, judged) = lax.scan(attempt, is_due, jnp.array([False, True]))
    is_confirmed = judged.wins[0] & judged.is_viable[1] & (judged.cell[0] == judged.cell[1])
    first = jax.tree.map(lambda both: both[0], outcomes)
    first = first._replace(valid=jnp.where(is_due, first.valid, previews.valid))
    is_let_down = is_due & ~(is_confirmed & (judged.cell[0] == promise.cell))
    previewed = Previewed(promise.is_viable, promise.cell, is_let_down)
    return proposal._replace(params=params), first, is_confirmed, previewed
