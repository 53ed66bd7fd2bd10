"""CAX's Flow Lenia and Particle Lenia."""

import jax.numpy as jnp
from cax.cs.flow_lenia.cs import FlowLenia
from cax.cs.lenia.growth import LeniaGrowthParams
from cax.cs.lenia.kernel import FreeKernelParams
from cax.cs.lenia.rule import LeniaRuleParams
from cax.cs.particle_lenia.cs import ParticleLenia
from cax.cs.particle_lenia.growth import ParticleLeniaGrowthParams
from cax.cs.particle_lenia.kernel import ParticleLeniaKernelParams
from cax.cs.particle_lenia.rule import ParticleLeniaRuleParams
from cax.cs.particle_lenia.state import ParticleLeniaState
from jax import lax
from jaxtyping import Array

from benchmarks import relatives
from benchmarks.layout import over_population
from benchmarks.trial import Trial, Work
from jaxplore.systems.flow_lenia import shell


def flow(work: Work, cores: bool, chunk: int) -> Trial:
    """CAX's own kernel has another shape, so it is given the paper's. It is made only once."""

    def last(first: Array, params: dict[str, Array], steps: Array) -> Array:
        channels = jnp.zeros(len(params["weight"]), jnp.int32)
        bumps = (params[f"bump_{name}"] for name in ("height", "place", "width"))
        rule = LeniaRuleParams(
            channel_source=channels,
            channel_target=channels,
            weight=params["weight"],
            kernel_params=FreeKernelParams(params["reach"], *bumps),
            growth_params=LeniaGrowthParams(params["growth_centre"], params["growth_width"]),
        )
        system = FlowLenia(
            spatial_dims=first.shape[1:],
            channel_size=1,
            R=1,
            T=5,
            kernel_fn=lambda distance, k: shell(distance, params["radius"], k.r, k.a, k.b, k.w),
            growth_fn=lambda u, g: params["weight"].sum() * _growth(u, g),  # CAX divides by that
            rule_params=rule,
        )
        return _after(steps, system, first.transpose(1, 2, 0)).transpose(2, 0, 1)

    return relatives.trial(work, over_population(last, cores, chunk))


def particles(work: Work, cores: bool, chunk: int) -> Trial:
    def last(first: Array, params: dict[str, Array], steps: Array) -> Array:
        kernel = (params[f"kernel_{name}"] for name in ("weight", "centre", "width"))
        growth = ParticleLeniaGrowthParams(params["growth_centre"], params["growth_width"])
        rule = ParticleLeniaRuleParams(1.0, ParticleLeniaKernelParams(*kernel), growth)
        system = ParticleLenia(num_spatial_dims=2, T=10, rule_params=rule)
        return _after(steps, system, ParticleLeniaState(position=first.T)).position.T

    return relatives.trial(work, over_population(last, cores, chunk))


def _growth(potential: Array, growth: LeniaGrowthParams) -> Array:
    return 2 * jnp.exp(-(((potential - growth.mean) / growth.std) ** 2) / 2) - 1


def _after(steps: Array, system: object, first: object) -> object:
    return lax.fori_loop(
        0, steps, lambda _, state: system.update(state, system.perceive(state)), first
    )
