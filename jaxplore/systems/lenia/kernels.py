"""Lenia's update, with any number of channels and kernels (Chan 2020, arXiv 2005.03742).

A channel grows by `Σ h·G(K ∗ source) / Σ h` over the kernels that target it. His later
programs leave out the division.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PyTree

from jaxplore.core.control import unless_batched
from jaxplore.core.dynamics import Dynamics
from jaxplore.core.outcome import Outcome
from jaxplore.systems.lenia.classes import DEAD, classify
from jaxplore.systems.lenia.convolution import convolve_transformed, spectrum_of, transform
from jaxplore.systems.lenia.rule import CORES, GROWTHS, Rule, chosen
from jaxplore.systems.lenia.torus import distance_from_origin

Planes = Float[Array, "channels height width"]


class Kernels(NamedTuple):
    """The numbers of a rule. All but the first three and the last have a row for each kernel."""

    radius: Array
    """The kernel radius `R`, in cells."""
    time_scale: Array
    """The number of updates in a unit of time, `T`."""
    growth: Any
    """The growth function, as an index into `GROWTHS`: Chan's `gn − 1`."""
    rings: Array
    """The ring heights `b`. Those past `ring_count` are unused."""
    ring_count: Array
    growth_centre: Array
    """The centre of the growth function, `m`."""
    growth_width: Array
    """The width of the growth function, `s`."""
    weight: Array
    """The kernel's weight `h`. A kernel of weight 0 does nothing."""
    reach: Array
    """The kernel's radius as a multiple of `R`, which is Chan's `r`."""
    core: Any
    """An index into `CORES`, or one Python number for all."""
    source: Array
    target: Array
    averaged: Array | None = None
    """Whether a channel's growth is divided by its `Σ h`, as one flag. `None` means that it is."""


class Prepared(NamedTuple):
    """What every update needs of a rule, worked out once."""

    spectra: Array
    steps: Array
    """The step size of each kernel, `h / (T Σ h)`."""
    ceiling: Array
    """The highest value of a cell: 1, or 0 if no kernel has any weight, which kills the world."""


class State(NamedTuple):
    """The state of a world during a rollout."""

    prepared: Any
    previous: Array
    world: Array
    repeats: Array
    """Whether the world is just as it was two updates ago."""


def general(rule: Rule, core: str, growth: str) -> Kernels:
    """A rule of one kernel in the general form."""
    radius, time_scale = (value.astype(np.float32) for value in rule[:2])
    one, zero = np.ones(1, np.float32), np.zeros(1, np.int32)
    growth_index, core_index = list(GROWTHS).index(growth), list(CORES).index(core)
    rows = [value[None] for value in rule[2:]]
    values: Any = radius, time_scale, growth_index, *rows, one, one, core_index, zero, zero
    return Kernels(*values)


def usual_wiring(channels: int, own: int, across: int) -> list[tuple[int, int]]:
    """Sources and targets in Chan's order: each channel's own kernels, then those of each pair."""
    pairs = [(a, b) for a in range(channels) for b in range(channels) if a != b]
    return [(c, c) for c in range(channels) for _ in range(own)] + [
        pair for pair in pairs for _ in range(across)
    ]


def shell(rule: Kernels, distance: Float[Array, "height width"]) -> Float[Array, "height width"]:
    """The weights of one row of a rule at these distances from its centre."""
    radius, count = rule.radius * rule.reach, rule.ring_count.astype(jnp.float32)
    # Whole distances fall exactly on the edges of rings, which a rounded quotient could miss.
    ring, within = jnp.divmod(count * distance, radius)
    ring_height = rule.rings[jnp.minimum(ring, count - 1).astype(jnp.int32)]
    profile = chosen(CORES, rule.core, within / radius)
    return jnp.where(distance < radius, ring_height * profile, 0)


def kernel(rule: Kernels, height: int, width: int) -> Float[Array, "height width"]:
    """`K` of one row of a rule, centred on cell (0, 0). It sums to 1, unless it is all 0."""
    weights = shell(rule, distance_from_origin(height, width))
    total = weights.sum()
    return weights / jnp.where(total > 0, total, 1)


def step_sizes(rule: Kernels, has_cells: Array) -> tuple[Array, Array]:
    """`Prepared.steps` and `ceiling`. A kernel whose cells all have no weight is left out."""
    weights = jnp.where(has_cells, rule.weight, 0)
    same_target = jnp.equal(rule.target[:, None], rule.target[None])
    totals = jnp.sum(jnp.where(same_target, weights[None], 0), axis=1)
    totals = totals if rule.averaged is None else jnp.where(rule.averaged, totals, 1)
    steps = weights / jnp.where(totals > 0, totals, 1) / rule.time_scale
    return steps, steps.any().astype(jnp.float32)


def prepare(rule: Kernels, height: int, width: int, method: str) -> Prepared:
    def one(row: Array) -> tuple[Array, Array]:
        cells = kernel(row_of(rule, row), height, width)
        return spectrum_of(cells, method), cells.any()

    spectra, has_cells = lax.map(one, jnp.arange(len(rule.weight)))
    return Prepared(spectra, *step_sizes(rule, has_cells))


def update(world: Planes, rule: Kernels, prepared: Prepared, method: str = "fft") -> Planes:
    """Update a world once. This takes a kernel at a time, which on a CPU stays in cache."""
    transformed = transform(world, method)

    def add_growth(row: Any, grown: Array) -> Array:
        own, spectrum = row_of(rule, row), prepared.spectra[row]
        potential = convolve_transformed(transformed[own.source], spectrum, world.shape[-1], method)
        growth = chosen(GROWTHS, rule.growth, potential - own.growth_centre, own.growth_width)
        changed = grown[own.target] + prepared.steps[row] * growth
        return lax.dynamic_update_index_in_dim(grown, changed, own.target, 0)

    count = len(rule.weight)
    grown = add_growth(0, world) if count == 1 else lax.fori_loop(0, count, add_growth, world)
    return jnp.clip(grown, 0, prepared.ceiling)


def dynamics(
    rule_of: Callable[[Any], Kernels], first_frame: Callable, updates: int, method: str = "fft"
) -> Dynamics:
    """Lenia's `Dynamics`, from `rule_of(params)` and `first_frame(key, params)`.

    It stops early once the world is fixed, or has a period of two updates.
    """

    def start(key: Any, params: PyTree) -> State:
        _, height, width = (world := first_frame(key, params)).shape
        prepared = prepare(rule_of(params), height, width, method)
        return State(prepared, world, world, jnp.array(False))

    def advance(params: PyTree, state: State) -> State:
        new = update(state.world, rule_of(params), state.prepared, method)
        return State(state.prepared, state.world, new, jnp.all(new == state.previous))

    def observe(params: PyTree, state: State) -> Outcome:
        previous, final = state.previous.transpose(1, 2, 0), state.world.transpose(1, 2, 0)
        label = classify(previous, final, rule_of(params).radius)
        stillness = 1 - jnp.abs(final - previous).mean()
        measures = {"stillness": stillness, "mass": final.mean(), "contrast": final.std()}
        return Outcome(final, measures | {"label": label}, jnp.array(True), label != DEAD)

    # A batch runs as long as its slowest world, so watching for the end would only cost time.
    return Dynamics(start, advance, observe, updates, lambda s: unless_batched(s.repeats), stride=2)


def from_cells(updates: int, method: str = "fft") -> Dynamics:
    """`dynamics` whose parameters are a rule and its first frame."""
    return dynamics(lambda params: params[0], lambda key, params: params[1], updates, method)


def row_of(rule: Kernels, row: Any) -> Kernels:
    """The rule with the numbers of one kernel."""
    own = {name: rule._asdict()[name] for name in Kernels._fields[3:-1]}
    return rule._replace(
        **{name: jnp.asarray(x)[row] if np.ndim(x) else x for name, x in own.items()}
    )
