"""Lenia in CAX, with no history kept."""

import jax.numpy as jnp
import numpy as np
from cax.cs.lenia import Lenia, LeniaGrowthParams, LeniaKernelParams, LeniaRuleParams
from cax.cs.lenia.kernel import polynomial_kernel_fn
from jax import lax
from jaxtyping import Array

from benchmarks.layout import over_population, timed
from benchmarks.lenia import UPDATES, rules_of
from benchmarks.trial import Trial, Work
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
        system = Lenia(
            spatial_dims=world.shape,
            channel_size=1,
            R=rule.radius,
            T=rule.time_scale,
            kernel_fn=polynomial_kernel_fn,
            rule_params=numbers,
        )

        def advance(_: Array, state: Array) -> Array:
            return system.update(state, system.perceive(state))

        return lax.fori_loop(0, UPDATES, advance, world[..., None])[..., 0]

    all_of_them = over_population(last_frame, cores, chunk)
    return Trial(timed(all_of_them, work["worlds"], rules_of(work)), np.asarray)
