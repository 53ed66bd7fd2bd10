"""The summary of a run, and its metrics as a table."""

from typing import Any

import jax
import numpy as np

from jaxplore.analysis.reconstruction import coarse_to_fine
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.explorers.imgep import IMGEP
from jaxplore.runs import files, folder
from jaxplore.runs.saves import Saves
from jaxplore.spaces.holmes import Holmes
from jaxplore.systems.lenia import CLASSES, Lenia


def write(saves: Saves, summary: dict[str, Any]) -> None:
    """`summary.json` and `metrics.csv`."""
    with files.whole(saves.folder / folder.SUMMARY) as partial:
        files.write_json(partial, summary)
    with files.whole(saves.folder / folder.METRICS) as partial:
        rows = saves.metrics
        files.write_csv(partial, [list(rows[0]), *(list(row.values()) for row in rows)])


def summarise(explorer: BatchedExplorer, state: Any, saves: Saves) -> dict[str, Any]:
    """The figures of `summary.json`, for a state that has been saved."""
    metrics, archive = saves.metrics, state.archive
    summary: dict[str, Any] = {
        "rollouts": metrics[-1]["rollouts"],
        "invalid": sum(row["invalid"] for row in metrics),
        "discoveries": saves.total("count"),
        "finished": saves.step == explorer.steps,
        **{
            name: round(saves.total(name), 1)
            for name in ("seconds", "compile_seconds", "save_seconds")
        },
        "devices": saves.notes[-1]["conditions"]["devices"],
    }
    if "coverage" in metrics[-1]:
        summary["coverage"] = metrics[-1]["coverage"]
    if isinstance(explorer.system, Lenia):
        labels = np.asarray(archive.measures["label"])[: summary["discoveries"]]
        shares = np.bincount(labels, minlength=len(CLASSES)) / max(len(labels), 1)
        summary["shares"] = dict(zip(CLASSES, shares.tolist(), strict=True))
    if isinstance(explorer, IMGEP):
        nodes = jax.device_get(explorer.space.nodes(state.space))
        summary["leaves"] = int(nodes.is_leaf.sum())
        if isinstance(explorer.space, Holmes):
            summary["nodes"] = node_names(nodes.parent)
            if np.asarray(archive.trainable).any():
                errors = coarse_to_fine(explorer.space, state, explorer.hardware)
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
