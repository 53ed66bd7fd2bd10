"""QDax's unstructured repertoire, updated in place.

Its insertion searches for neighbours again, to refuse what is too close; ours needs no search.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from qdax.core.containers.unstructured_repertoire import UnstructuredRepertoire, get_cells_indices

from benchmarks.trial import Trial, Work


def novelty(work: Work) -> Trial:
    new, genes, old = jax.device_put((work["new"], work["genes"], work["old"]))
    room = len(old) + len(new)
    codes = jnp.pad(old, ((0, len(new)), (0, 0)))
    repertoire = UnstructuredRepertoire(
        genotypes=jnp.zeros((room, genes.shape[1])),
        fitnesses=jnp.zeros(room),
        descriptors=codes,
        observations=jnp.zeros_like(codes),
        l_value=jnp.array(1e-3),
        max_size=room,
    )

    def step(repertoire: UnstructuredRepertoire, new: Array, genes: Array) -> tuple:
        emptied = repertoire.replace(fitnesses=repertoire.fitnesses.at[len(old) :].set(-jnp.inf))
        points = jnp.concatenate([new, emptied.descriptors[: len(old)]])
        _, distances = get_cells_indices(new, points, int(work["neighbours"]) + 1)
        scores = distances[:, 1:].mean(axis=1)
        return emptied.add(genes, new, scores, new), scores

    compiled = jax.jit(step, donate_argnums=0)

    def call() -> Array:
        nonlocal repertoire
        repertoire, scores = jax.block_until_ready(compiled(repertoire, new, genes))
        return scores

    def evidence(scores: Array) -> np.ndarray:
        return np.array([[*scores, repertoire.get_number_genotypes() / room]])

    return Trial(call, evidence)
