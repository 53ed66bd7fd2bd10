"""QDax's side: iso+line on its repertoire, in one scan."""

import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array
from qdax.core.containers.mapelites_repertoire import compute_euclidean_centroids
from qdax.core.emitters.mutation_operators import isoline_variation
from qdax.core.emitters.standard_emitters import MixingEmitter
from qdax.core.map_elites import MAPElites

from benchmarks.quality.tasks import BATCH, BINS, GENES, TASKS


def search(task: str, method: str, steps: int, seed: int) -> dict[str, Any]:
    evaluate, grid, start, iso, line, bounds = TASKS[task]

    def score(x: Array, key: Array) -> tuple:
        return *evaluate(jnp, x), {}

    low, high = bounds or (None, None)
    vary = partial(isoline_variation, iso_sigma=iso, line_sigma=line, minval=low, maxval=high)
    algorithm = MAPElites(score, MixingEmitter(None, vary, 1.0, BATCH), lambda repertoire: {})
    first_key, init_key, key = jax.random.split(jax.random.key(seed), 3)
    first = start + iso * jax.random.normal(first_key, (BATCH, GENES))
    centroids = compute_euclidean_centroids((BINS, BINS), *grid)
    repertoire, emitter_state, _ = algorithm.init(first, centroids, init_key)
    carry = repertoire, emitter_state, key

    whole = jax.jit(lambda carry: jax.lax.scan(algorithm.scan_update, carry, length=steps - 1))
    compiled, began = whole.lower(carry).compile(), time.perf_counter()
    fitness = jax.block_until_ready(compiled(carry))[0][0].fitnesses
    rate = (steps - 1) * BATCH / (time.perf_counter() - began)
    return {"qd_score": float(fitness.sum(where=jnp.isfinite(fitness))), "rate": rate}
