"""What is stored under which name, and how the arrays of an older format become today's."""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import PyTree

from jaxplore.core.settings import JaxploreError
from jaxplore.runs.storage.files import Columns

FORMAT = 2

MIGRATIONS: dict[int, Callable[[Columns], Columns]] = {}
"""By format, what brings its named arrays to the next one. One that is not listed needs nothing."""

LATER_STATE = "floor", "container.extents"
"""Arrays of a state that earlier saves lack, and that are then 0."""

# For each of our named tuples, by module and class, the stored names of its fields in their order.
# A field may be renamed freely; if fields are moved, move their names too. To change a name here
# takes a new format, with a migration.
STORED_NAMES = {
    "archive.Archive": "params key step parent measures trainable observation count ledger",
    "archive.Ledger": "id fitness founder depth",
    "protocols.Encoding": "code leaf error features",
    "projected.Projection": "centre axes inner",
    "random.RandomState": "archive step",
    "imgep.IMGEPState": "archive step space encodings scores",
    "novelty.NoveltyState": "archive step space encodings population recent",
    "novelty.Population": "params ancestors viable",
    "novelty.Recent": "observation trainable",
    "explorer.QualityState": "archive step space encodings scores container slots emitter outside "
    "floor",
    "slots.Slots": "row visits tries letdowns",
    "containers.CellState": "fitness centroids extents",
    "containers.PoolState": "codes fitness",
    "cma.CMAState": "strategies origins thresholds ranges",
    "cma.Strategy": "mean step_size covariance root step_path covariance_path generation",
    "frontier.FrontierState": "archive step space encodings novelty payoff",
    "space.SketchState": "fits filters is_periodic",
    "space.Fit": "centre spread axes knots",
    "vae.VAEState": "learner seen scale",
    "autoencoder.AutoencoderState": "learner mean scale",
    "tree.Tree": "learners boundaries parent first_child size steps_taken errors seen scale",
    "boundary.Boundary": "low extent centres weights gamma bias",
    "descent.Learner": "params optimiser statistics",
    "inputs.Scale": "mean spread",
    "genome.Genome": "rule cppn",
    "families.MultiKernelGenome": "rule cppn",
    "families.Descendant": "rule cells",
    "breeding.Organism": "rule cells heading",
    "rule.Rule": "radius time_scale rings ring_count growth_centre growth_width",
    "kernels.Kernels": "radius time_scale growth rings ring_count growth_centre growth_width "
    "weight reach core source target averaged",
    "cppn.CPPN": "weights linked enabled alive gaussian",
    "maze.Policy": "hidden output stop",
    "billiard.Policy": "weights scale",
    "policies.Sines": "amplitude period stop",
}


def named(tree: PyTree, *above: str) -> dict[str, Any]:
    """A pytree's leaves in order, by their stored names, such as `params.rule.radius`.

    Outside the table, as in a user's own state, a name is the path that JAX gives.
    """
    leaves: dict[str, Any] = {}
    for keys, node in jax.tree.leaves_with_path(tree, is_leaf=lambda node: bool(_fields(node))):
        path = *above, *(jax.tree_util.keystr((key,), simple=True) for key in keys)
        if fields := _fields(node):
            for field, child in zip(fields, node, strict=True):
                leaves |= named(child, *path, field)
        elif (name := ".".join(path)) in leaves:
            raise JaxploreError(f"two arrays would both be stored as {name}: rename one")
        else:
            leaves[name] = node
    return leaves


def upgraded(arrays: Columns, stored_format: int) -> Columns:
    """Discoveries or a state, as today's format has them."""
    for old in range(stored_format, FORMAT):
        arrays = MIGRATIONS[old](arrays) if old in MIGRATIONS else arrays
    return arrays


def _fields(node: Any) -> list[str]:
    if not (module := type(node).__module__).startswith("jaxplore."):
        return []
    return STORED_NAMES.get(f"{module.rpartition('.')[2]}.{type(node).__name__}", "").split()
