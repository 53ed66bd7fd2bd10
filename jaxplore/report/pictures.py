"""The pictures that a Lenia run leaves in its folder."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxplore.core.outcome import unpack
from jaxplore.report import figures
from jaxplore.runs.folder import GALLERY, TREE
from jaxplore.runs.results import Columns
from jaxplore.systems.lenia import ANIMAL, CLASSES, DEAD
from jaxplore.systems.lenia.torus import centred

_GALLERY_SIZE = 40
_NODE_SAMPLES = 9

_centred = jax.jit(lambda stored: (255 * centred(unpack(stored))).round().astype(stored.dtype))


def draw(folder: Path, found: Columns, summary: dict[str, Any]) -> None:
    """Write a gallery for each class, and the tree if there is one."""
    labels = found["label"]
    for label, name in enumerate(CLASSES):
        members = labels == label
        rows = _spread(members, _GALLERY_SIZE)
        name = name.replace("_", "-")
        title = f"{name}: {members.sum():,} of {len(labels):,} discoveries"
        if len(rows) < members.sum():
            title += f" ({len(rows)} shown, evenly through the run)"
        gallery = figures.gallery(_images(found, rows), [f"id {row}" for row in rows], title)
        gallery.savefig(folder / GALLERY.format(name))
    if "nodes" in summary:
        views = [_node_view(name, summary["nodes"], found) for name in summary["nodes"]]
        title = f"HOLMES tree after {summary['rollouts']:,} rollouts"
        figures.tree(views, title).savefig(folder / TREE)


def _node_view(name: str, names: list[str], found: Columns) -> figures.NodeView:
    """All that passed through a node, shown by live patterns if it has any."""
    below = np.array([other.startswith(name) for other in names])
    members, labels = below[found["leaf"]], found["label"]
    live = members & (labels != DEAD)
    animal, dead = (
        np.sum(labels[members] == label) / max(members.sum(), 1) for label in (ANIMAL, DEAD)
    )
    caption = f"{members.sum():,}: {animal:.0%} animal, {dead:.0%} dead"
    rows = _spread(live if live.any() else members, _NODE_SAMPLES)
    return figures.NodeView(name, caption, _images(found, rows))


def _spread(members: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, evenly spaced among the members."""
    rows = np.flatnonzero(members)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _images(found: Columns, rows: np.ndarray) -> np.ndarray:
    """Observations to look at: an animal is centred, as it may lie across an edge of the torus."""
    images = found["observation"][rows]
    for index in np.flatnonzero(found["label"][rows] == ANIMAL):
        images[index] = _centred(images[index])
    return images
