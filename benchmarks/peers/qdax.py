"""The search for neighbours of QDax's unstructured repertoire, and an insertion in place.

The repertoire's own `add` is left out, which favours QDax. In version 0.5.0 it broadcasts its
descriptors to an array of every pair of rows, which takes 4 GB here, and so finds wrong neighbours.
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
    repertoire = UnstructuredRepertoire(
        genotypes=jnp.zeros((room, genes.shape[1])),
        fitnesses=jnp.zeros((room, 1)).at[len(old) :].set(-jnp.inf),
        descriptors=jnp.pad(old, ((0, len(new)), (0, 0))),
        extra_scores={},
        keys_extra_scores=(),
        l_value=jnp.full(room, 1e-3),
        max_size=room,
    )

    def step(repertoire: UnstructuredRepertoire, new: Array, genes: Array) -> tuple:
        points = jnp.concatenate([new, repertoire.descriptors[: len(old)]])
        _, distances = get_cells_indices(new, points, int(work["neighbours"]) + 1)
        scores = distances[:, 1:].mean(axis=1)
        filled = repertoire.replace(
            genotypes=repertoire.genotypes.at[len(old) :].set(genes),
            fitnesses=repertoire.fitnesses.at[len(old) :, 0].set(scores),
            descriptors=repertoire.descriptors.at[len(old) :].set(new),
        )
        return filled, scores

    compiled = jax.jit(step, donate_argnums=0)

    def call() -> Array:
        nonlocal repertoire
        repertoire, scores = jax.block_until_ready(compiled(repertoire, new, genes))
        return scores

    def evidence(scores: Array) -> np.ndarray:
        return np.array([[*scores, repertoire.get_number_genotypes() / room]])

    return Trial(call, evidence)
