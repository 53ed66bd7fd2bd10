"""Lenia's rule with several channels and kernels (Chan 2020, arXiv 2005.03742).

A channel grows by `Σ h·G(K ∗ source) / Σ h` over the kernels that target it. His later
programs leave out the division.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxplore.core.control import take
from jaxplore.systems.lenia.convolution import (
    by_platform,
    convolve_transformed,
    spectrum_of,
    transform,
)
from jaxplore.systems.lenia.rule import CORES, GROWTHS, Rule, kernel
from jaxplore.systems.lenia.settling import last_two

Planes = Float[Array, "channels height width"]


class Kernels(NamedTuple):
    """The numbers of a rule. All but the first three and the last have a row for each kernel."""

    radius: Array
    """`R`, in cells."""
    time_scale: Array
    """`T`."""
    growth: Array
    """An index into `GROWTHS`: `gn − 1`."""
    rings: Array
    """`b`. Those past `ring_count` are unused."""
    ring_count: Array
    growth_centre: Array
    """`m`."""
    growth_width: Array
    """`s`."""
    weight: Array
    """`h`. A kernel of weight 0 does nothing."""
    reach: Array
    """`r`: its radius over `R`."""
    core: Array
    """An index into `CORES`."""
    source: Array
    target: Array
    averaged: Array | None = None
    """Whether a channel's growth is divided by its `Σ h`: one flag. If there is none, it is."""


class Prepared(NamedTuple):
    """What every update needs of a rule, worked out once."""

    spectra: Array
    steps: Array
    """For each kernel, `h / (T Σ h)`."""

    @property
    def is_alive(self) -> Bool[Array, ""]:
        return self.steps.any()


def usual_wiring(channels: int, own: int, across: int) -> list[tuple[int, int]]:
    """Sources and targets in Chan's order: each channel's own kernels, then those of each pair."""
    pairs = [(a, b) for a in range(channels) for b in range(channels) if a != b]
    return [(c, c) for c in range(channels) for _ in range(own)] + [
        pair for pair in pairs for _ in range(across)
    ]


def prepare(rule: Kernels, height: int, width: int, method: str) -> Prepared:
    """A kernel whose cells all have no weight is left out."""

    def one(row: Array) -> tuple[Array, Array]:
        rings, count, reach, core = take((rule.rings, rule.ring_count, rule.reach, rule.core), row)
        alone = Rule(rule.radius * reach, rule.time_scale, rings, count, *2 * [jnp.zeros(())])
        cells = lax.switch(core, [partial(kernel, alone, name, height, width) for name in CORES])
        return spectrum_of(cells, method), cells.any()

    spectra, has_cells = lax.map(one, jnp.arange(len(rule.weight)))
    weights = jnp.where(has_cells, rule.weight, 0)
    totals = jnp.sum(jnp.where(rule.target[:, None] == rule.target[None], weights[None], 0), axis=1)
    totals = totals if rule.averaged is None else jnp.where(rule.averaged, totals, 1)
    return Prepared(spectra, weights / jnp.where(totals > 0, totals, 1) / rule.time_scale)


def update(world: Planes, rule: Kernels, prepared: Prepared, method: str = "fft") -> Planes:
    """One update. It takes a kernel at a time, which on a CPU stays in cache."""
    transformed = transform(world, method)

    def add_growth(row: Array, grown: Array) -> Array:
        potential = convolve_transformed(
            transformed[rule.source[row]], prepared.spectra[row], world.shape[-1], method
        )
        gap, width = potential - rule.growth_centre[row], rule.growth_width[row]
        change = prepared.steps[row] * lax.switch(rule.growth, list(GROWTHS.values()), gap, width)
        target = rule.target[row]
        return lax.dynamic_update_index_in_dim(grown, grown[target] + change, target, 0)

    return jnp.clip(lax.fori_loop(0, len(rule.weight), add_growth, world), 0, 1)


def advance(world: Planes, rule: Kernels, prepared: Prepared, updates: Int[Array, ""]) -> Planes:
    """The world after any number of updates, by FFT."""
    later = lax.fori_loop(jnp.int32(0), updates, lambda _, a: update(a, rule, prepared), world)
    return jnp.where(prepared.is_alive | (updates == 0), later, 0)


def evolve(
    world: Planes, rule: Kernels, updates: int, method: str = "fft"
) -> tuple[Planes, Planes]:
    """The last two frames after `updates` updates. If no kernel is left, the world is dead."""

    def run(method: str) -> tuple[Array, Array]:
        prepared = prepare(rule, world.shape[1], world.shape[2], method)
        previous, final = last_two(partial(update, method=method), updates, world, rule, prepared)
        return jnp.where(prepared.is_alive, previous, 0), jnp.where(prepared.is_alive, final, 0)

    return by_platform(method, run)
