"""The novelty of a generation against a repertoire, and the insertion of all of it."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from benchmarks.trial import Trial, Work
from jaxplore import Archive, Outcome, Proposal, use_all_cores
from jaxplore.core.control import put, take
from jaxplore.core.hardware import Hardware
from jaxplore.explorers.novelty import novelty

NEW, OLD, AXES, GENES, NEIGHBOURS = 100, 10_000, 10, 43, 15


def work() -> Work:
    random = np.random.default_rng(0)
    return {
        "new": random.random((NEW, AXES), np.float32),
        "old": random.random((OLD, AXES), np.float32),
        "genes": random.random((NEW, GENES), np.float32),
        "neighbours": np.array(NEIGHBOURS),
        "items": np.array(NEW),
        "operations": np.array(NEW * (NEW + OLD) * (3 * AXES + 1)),
        "bytes": np.array(4 * (OLD * AXES + NEW * (2 * AXES + GENES))),
    }


def ours(work: Work) -> Trial:
    """Each call starts from the same count, and so writes the same rows, in place."""
    hardware = Hardware(use_all_cores())
    new, keys = jnp.asarray(work["new"]), jax.random.split(jax.random.key(0), NEW)
    proposal = Proposal(jnp.asarray(work["genes"]), keys, *2 * [jnp.full(NEW, -1, jnp.int32)])
    outcomes = Outcome(new, {}, jnp.ones(NEW, bool), jnp.ones(NEW, bool))
    archive = Archive.empty(OLD + NEW, keys[0], *take((proposal.params, outcomes), 0), hardware)
    state = archive, hardware.replicate(jnp.pad(work["old"], ((0, NEW), (0, 0))))
    batch = hardware.replicate((proposal, outcomes))

    def step(state: tuple[Archive, Array], proposal: Proposal, outcomes: Outcome) -> tuple:
        archive, codes = state[0]._replace(count=jnp.int32(OLD)), state[1]
        new = outcomes.observation
        scores = novelty(new, outcomes.valid, codes, archive.count, NEIGHBOURS, hardware)
        archive, rows = archive.add(jnp.int32(0), proposal, outcomes, hardware)
        return (archive, hardware.replicate(put(codes, rows, new))), scores

    compiled = jax.jit(step, donate_argnums=0)

    def call() -> Array:
        nonlocal state
        state, scores = jax.block_until_ready(compiled(state, *batch))
        return scores

    return Trial(call, lambda scores: np.array([[*scores, state[0].count / (OLD + NEW)]]))
