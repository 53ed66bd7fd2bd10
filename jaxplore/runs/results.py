"""What a run found, as plain arrays and numbers."""

from typing import Any

import jax
import numpy as np

from jaxplore.analysis.reconstruction import coarse_to_fine
from jaxplore.core.protocols import Explorer
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.spatial import SpatialExplorer
from jaxplore.runs.runner import Result, coverage_of, describe_devices
from jaxplore.spaces.holmes import Holmes
from jaxplore.systems.lenia import CLASSES, Lenia

Columns = dict[str, np.ndarray]


def discoveries(explorer: Explorer, state: Any) -> Columns:
    """Named arrays with a row for each discovery. A parameter's name is its path in `params`."""
    archive = state.archive
    columns = {"step": archive.step, "parent": archive.parent, **archive.measures}
    columns["trainable"] = archive.trainable
    if isinstance(explorer, SpatialExplorer):
        columns |= state.encodings._asdict()
    for path, values in jax.tree.leaves_with_path({"params": archive.params}):
        columns[jax.tree_util.keystr(path, simple=True, separator=".")] = values
    columns |= {"key": archive.key, "observation": archive.observation}
    return {name: np.asarray(values)[: int(archive.count)] for name, values in columns.items()}


def summarise(explorer: Explorer, result: Result, found: Columns) -> dict[str, Any]:
    """The figures of `summary.json`."""
    summary: dict[str, Any] = {
        "rollouts": result.rollouts,
        "invalid": result.invalid,
        "discoveries": len(found["parent"]),
        "finished": result.finished,
        "seconds": round(result.seconds, 1),
        "compile_seconds": round(result.compile_seconds, 1),
        "devices": describe_devices(),
    }
    if (covered := coverage_of(explorer, result.state)) is not None:
        summary["coverage"] = covered
    if isinstance(explorer.system, Lenia):
        counts = np.bincount(found["label"], minlength=len(CLASSES))
        summary["shares"] = dict(
            zip(CLASSES, (counts / max(counts.sum(), 1)).tolist(), strict=True)
        )
    if isinstance(explorer, IMGEP):
        nodes = jax.device_get(explorer.space.nodes(result.state.space))
        summary["leaves"] = int(nodes.is_leaf.sum())
        if isinstance(explorer.space, Holmes):
            summary["nodes"] = node_names(nodes.parent)
            if found["trainable"].any():
                errors = coarse_to_fine(explorer.space, result.state, explorer.hardware)
                summary["reconstruction"] = {
                    name: round(error, 1) for name, error in errors.items()
                }
    return summary


def node_names(parents: np.ndarray) -> list[str]:
    """The paper's name for each node in use: the root is `0`, its children `00` and `01`."""
    names = ["0"]
    for parent in parents[parents >= 0]:
        first = names[parent] + "0"
        names.append(names[parent] + "1" if first in names else first)
    return names
