"""Lenia's rule, from given first frames to the last."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from benchmarks.layout import timed
from benchmarks.trial import Trial, Work
from jaxplore import Lenia, use_all_cores
from jaxplore.core.hardware import Hardware
from jaxplore.systems.lenia import classify, cppn, fused, kernels
from jaxplore.systems.lenia.convolution import by_platform
from jaxplore.systems.lenia.rule import Rule

LENIA = Lenia()
UPDATES = LENIA.frames - 1
_TURNS = 20
_POINTWISE = 12  # operations a cell, for the product of the spectra, the growth and the clip


def evolve(world: Array, rule: Rule, updates: int, method: str = "fft") -> tuple[Array, Array]:
    previous, last = evolve_planes(world[None], _general(rule), updates, method)
    return previous[0], last[0]


def evolve_planes(
    world: Array, rule: kernels.Kernels, updates: int, method: str
) -> tuple[Array, Array]:
    """The last two frames, by the loop of a rollout."""

    def run(method: str) -> tuple[Array, Array]:
        parts = lambda params: params[0], lambda key, params: params[1]
        lenia = kernels.dynamics(*parts, updates, method)
        lenia = fused.dynamics(lenia, *parts) if method == "fused" else lenia
        state = lenia.last_state(jax.random.key(0), (rule, world), updates)
        return state.previous, state.world

    return by_platform(fused.resolved(method, *world.shape[1:]), run)


def _general(rule: Rule) -> kernels.Kernels:
    return kernels.general(rule, LENIA.core, LENIA.growth)


def work(restless: bool) -> Work:
    """Random rules and worlds; if `restless`, only those that still change at the end."""
    hardware = Hardware(use_all_cores())
    count, cells = _count(hardware), LENIA.size**2

    def candidate(key: Array) -> tuple[Array, Rule, Array, Array]:
        rule, network = LENIA.sample(key)
        world, run = cppn.draw(network, LENIA.size), evolve
        before, last = run(world, rule, UPDATES)
        # Turned and shifted, a world has the same future but for rounding, which chaos magnifies.
        # One that is symmetric may round alike, so it gets noise in its last digit too.
        noisy = world * (1 + 1e-7 * jax.random.normal(key, world.shape))
        _, twin = run(jnp.roll(noisy.T, 7, (0, 1)), rule, UPDATES)
        is_steady = jnp.abs(jnp.roll(last.T, 7, (0, 1)) - twin).max() < 1e-4
        return world, rule, is_steady, (run(last, rule, 1)[1] != before).any() | (not restless)

    keys = jax.random.split(jax.random.key(0), 3 * count if restless else count)
    worlds, rules, steady, wanted = jax.device_get(
        jax.jit(lambda keys: hardware.map(candidate, keys))(keys)
    )
    rows = np.flatnonzero(wanted)[:count]
    an_update = 2 * 2.5 * cells * math.log2(cells) + _POINTWISE * cells  # two real FFTs
    return {name: values[rows] for name, values in rules._asdict().items()} | {
        "worlds": worlds[rows],
        "comparable": steady[rows],
        "updates": np.array(UPDATES),
        "items": np.array(len(rows)),
        "operations": np.array(len(rows) * UPDATES * an_update),
        "bytes": np.array(2 * worlds[rows].nbytes),
    }


def rules_of(work: Work) -> Rule:
    return Rule(*(work[name] for name in Rule._fields))


def ours(work: Work, method: str = "auto") -> Trial:
    def last_frame(world: Array, rule: Rule) -> Array:
        return evolve(world, rule, UPDATES, method)[1]

    return Trial(timed(_shared_out(last_frame), work["worlds"], rules_of(work)), np.asarray)


def updates(work: Work, method: str = "fft") -> Trial:
    """Updates alone, with no early stop. A call makes several; the evidence is the first."""

    def spectrum(rule: Rule) -> kernels.Prepared:
        return kernels.prepare(_general(rule), LENIA.size, LENIA.size, method)

    def later(world: Array, rule: Rule, prepared: kernels.Prepared) -> tuple[Array, Array]:
        advance = partial(kernels.update, rule=_general(rule), prepared=prepared, method=method)
        first = advance(world[None])
        return first[0], lax.fori_loop(1, _TURNS, lambda _, a: advance(a), first)

    spectra = jax.jit(_shared_out(spectrum))(rules_of(work))
    call = timed(_shared_out(later), work["worlds"], rules_of(work), spectra)
    return Trial(call, lambda frames: np.asarray(frames[0]), _TURNS)


def last_frames() -> Work:
    """The last two frames of random worlds, for the classifier."""

    def one(key: Array) -> Work:
        rule, network = LENIA.sample(key)
        frames = evolve(cppn.draw(network, LENIA.size), rule, UPDATES)
        return {"previous": frames[0], "final": frames[1], "radius": rule.radius}

    count = _count(Hardware(use_all_cores()))
    made = jax.jit(_shared_out(one))(jax.random.split(jax.random.key(0), count))
    return jax.device_get(made) | {"items": np.array(count)}


def classes(work: Work) -> Trial:
    given = work["previous"], work["final"], work["radius"]
    return Trial(timed(_shared_out(classify), *given), np.asarray)


def plain(work: Work) -> Trial:
    def last_frame(world: Array, rule: Rule) -> Array:
        general = _general(rule)
        prepared = kernels.prepare(general, *world.shape, "fft")
        later = lax.fori_loop(
            0, UPDATES, lambda _, a: kernels.update(a, general, prepared), world[None]
        )
        return later[0]

    return Trial(timed(jax.vmap(last_frame), work["worlds"], rules_of(work)), np.asarray)


def _count(hardware: Hardware) -> int:
    return 500 if hardware.wide else 50


def _shared_out(one: Callable) -> Callable:
    """`vmap(one)`, laid out as a run's rollouts are."""
    return partial(Hardware(use_all_cores()).map, one)
