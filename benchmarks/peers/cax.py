"""Lenia in CAX, with no history kept."""

import jax.numpy as jnp
import numpy as np
from cax.cs.lenia import Lenia, LeniaGrowthParams, LeniaKernelParams, LeniaRuleParams
from cax.cs.lenia.kernel import polynomial_kernel_fn
from jax import lax
from jaxtyping import Array

from benchmarks import colour
from benchmarks.layout import over_population, timed
from benchmarks.lenia import UPDATES, rules_of
from benchmarks.trial import Trial, Work
from jaxplore.systems.lenia.kernels import Kernels
from jaxplore.systems.lenia.rule import Rule


def lenia(work: Work, cores: bool, chunk: int) -> Trial:
    def last_frame(world: Array, rule: Rule) -> Array:
        rings = jnp.where(jnp.arange(len(rule.rings)) < rule.ring_count, rule.rings, jnp.nan)
        numbers = LeniaRuleParams(
            channel_source=jnp.zeros(1, jnp.int32),
            channel_target=jnp.zeros(1, jnp.int32),
            weight=jnp.ones(1),
            kernel_params=LeniaKernelParams(r=jnp.ones(1), beta=rings[None]),
            growth_params=LeniaGrowthParams(rule.growth_centre[None], rule.growth_width[None]),
        )
        return _last(world[..., None], rule.radius, rule.time_scale, numbers, UPDATES)[..., 0]

    all_of_them = over_population(last_frame, cores, chunk)
    return Trial(timed(all_of_them, work["worlds"], rules_of(work)), np.asarray)


def in_colour(work: Work, cores: bool, chunk: int) -> Trial:
    """CAX divides by the sum of all weights, and we by each channel's: `T` makes up for that."""

    def last_frame(world: Array, rule: Kernels, updates: Array) -> Array:
        is_used = jnp.arange(rule.rings.shape[1])[None] < rule.ring_count[:, None]
        numbers = LeniaRuleParams(
            channel_source=rule.source,
            channel_target=rule.target,
            weight=rule.weight / jnp.zeros(3).at[rule.target].add(rule.weight)[rule.target],
            kernel_params=LeniaKernelParams(
                r=rule.reach, beta=jnp.where(is_used, rule.rings, jnp.nan)
            ),
            growth_params=LeniaGrowthParams(rule.growth_centre, rule.growth_width),
        )
        first = world.transpose(1, 2, 0)
        return _last(first, rule.radius, rule.time_scale / 3, numbers, updates).transpose(2, 0, 1)

    return colour.trial(work, over_population(last_frame, cores, chunk))


def _last(
    first: Array, radius: Array, time_scale: Array, numbers: object, updates: object
) -> Array:
    system = Lenia(
        spatial_dims=first.shape[:2],
        channel_size=first.shape[2],
        R=radius,
        T=time_scale,
        kernel_fn=polynomial_kernel_fn,
        rule_params=numbers,
    )
    return lax.fori_loop(
        0, updates, lambda _, state: system.update(state, system.perceive(state)), first
    )
