"""The floor of a fitness for which neither the user nor the system has given one."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxplore.core.archive import Archive

_SPREADS_BELOW, _LOWEST_FLOOR = 4, -1e38


def lowered(floor: Float[Array, ""], elites: Archive) -> Float[Array, ""]:
    """Lower the floor if an elite lies below it.

    It then goes below the worst elite, by several times that elite's distance from the best. So
    each elite adds to the QD score, an empty cell stays worth finding, and the floor seldom moves.
    """
    assert elites.ledger is not None
    worst = elites.ledger.fitness.min(where=elites.filled, initial=jnp.inf)
    best = elites.ledger.fitness.max(where=elites.filled, initial=-jnp.inf)
    margin = jnp.where(best > worst, _SPREADS_BELOW * (best - worst), jnp.abs(worst))
    return jnp.where(worst < floor, jnp.maximum(worst - margin, _LOWEST_FLOOR), floor)
