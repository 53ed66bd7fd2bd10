"""The parameters of a hunt: how they are drawn, and how they are mutated."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PRNGKeyArray, UInt8

from jaxplore.core import draws
from jaxplore.core.outcome import unpack
from jaxplore.systems.lenia.creatures import RANGES
from jaxplore.systems.lenia.hunt import bodies
from jaxplore.systems.lenia.hunt.bodies import Chance, log_uniform
from jaxplore.systems.lenia.kernels import Kernels, Planes

MOST_RINGS = 4

_CENTRES, _WIDTH_SHARES = (0.1, 0.45), (0.06, 0.25)
_STEP_SIZES = 0.04, 0.5
_CHANGES = {"rule": 3.0, "ripple": 2.0, "new body": 0.5}
"""How often each of these changes is chosen, on the same scale as `CUTS`."""


class Organism(NamedTuple):
    """A rule and a body."""

    rule: Kernels
    cells: Array
    """The body as uint8 over 255, of shape `(channels, side, side)`."""
    heading: Array
    """The angle of the body's last seen motion, or else of its long axis."""


def as_levels(cells: Planes) -> UInt8[Array, "channels height width"]:
    return jnp.round(255 * jnp.clip(cells, 0, 1)).astype(jnp.uint8)


def sample(key: PRNGKeyArray, form: Kernels, channels: int, side: int) -> Organism:
    """Draw an organism with random growth, body and rings.

    Half of the draws have one ring, and more rings are ever rarer.

    `form` gives `R`, `T`, the functions and the wiring.
    """
    rule_key, uniform_key, normal_key = jax.random.split(key, 3)
    rows, places = form.rings.shape
    count, centre, share, weight, reach, *heights = draws.uniform(rule_key, 5 + places, rows)
    centre = _CENTRES[0] + (_CENTRES[1] - _CENTRES[0]) * centre
    rule = form._replace(
        ring_count=1 + (MOST_RINGS * count**2).astype(jnp.int32),
        growth_centre=centre,
        growth_width=centre * log_uniform(share, *_WIDTH_SHARES),
    )
    if rows > 1:
        rule = rule._replace(weight=0.1 + 0.9 * weight, reach=0.5 + 0.5 * reach)
    body = bodies.random_body(Chance.drawn(uniform_key, normal_key, channels), side, rule.radius)
    return Organism(_with_rings(rule, jnp.stack(heights, 1)), as_levels(body), jnp.float32(0))


def mutate(key: PRNGKeyArray, parent: Organism) -> Organism:
    """Make at most one change to the body, and a step of the rule, which is small after a cut."""
    choice_key, rule_key, uniform_key, normal_key = jax.random.split(key, 4)
    choice, size, is_kept, coin = draws.uniform(choice_key, 4)
    shares = np.cumsum([*_CHANGES.values(), *bodies.CUTS.values()], dtype=np.float32)
    change = jnp.sum(choice >= shares[:-1] / shares[-1], dtype=jnp.int32)
    size = log_uniform(size, *_STEP_SIZES)
    size = jnp.where(change < 2, size, jnp.where(is_kept < 0.4, 0, 0.4 * size))

    cells, radius = unpack(parent.cells), parent.rule.radius
    chance = Chance.drawn(uniform_key, normal_key, len(cells))
    changes = [
        lambda: cells,
        lambda: bodies.rippled(chance, cells, radius),
        lambda: bodies.random_body(chance, cells.shape[1], radius),
        lambda: bodies.reshaped(chance, cells, parent.heading, change - len(_CHANGES)),
    ]
    cells = as_levels(lax.switch(change, changes))
    return Organism(_stepped(rule_key, parent.rule, size, coin < 0.7), cells, parent.heading)


def clipped(params: Organism, reach: int) -> Organism:
    """Clip a rule so that it can be written to a file, and its kernels end within `reach` cells."""
    old = params.rule._asdict()
    new = {name: jnp.clip(old[name], *bounds) for name, bounds in RANGES.items()}
    new["reach"] = jnp.minimum(new["reach"], (reach - 1) / new["radius"])
    return params._replace(rule=params.rule._replace(**new))


def _stepped(key: PRNGKeyArray, rule: Kernels, size: Array, shifts_rings: Array) -> Kernels:
    """Mutate a rule.

    `m` and `s` are scaled together, and `s` alone by less, as creatures live along such rays.
    """
    rows, places = rule.rings.shape
    both, width, weight, reach, *heights = size * draws.normal(key, 4 + places, rows)
    new = rule._replace(
        growth_centre=rule.growth_centre * jnp.exp(0.7 * both),
        growth_width=rule.growth_width * jnp.exp(0.7 * both + 0.5 * width),
    )
    if rows > 1:
        reach = rule.reach * jnp.exp(0.3 * reach)
        new = new._replace(weight=rule.weight * jnp.exp(weight), reach=reach)
    steps = jnp.where(shifts_rings, jnp.stack(heights, 1), 0)
    return _with_rings(new, rule.rings + steps)


def _with_rings(rule: Kernels, heights: Array) -> Kernels:
    """Set the rings' heights, scaled so that each kernel's highest is 1. Unused ones become 0."""
    is_used = np.arange(heights.shape[1], dtype=np.int32)[None] < rule.ring_count[:, None]
    heights = jnp.where(is_used, jnp.maximum(heights, 0), 0)
    highest = heights.max(axis=1, keepdims=True)
    scaled = jnp.where(heights == highest, 1, heights / highest)  # XLA's quotient may miss 1
    return rule._replace(rings=jnp.where(highest > 0, scaled, rule.rings))
