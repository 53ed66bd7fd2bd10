"""The pictures that a run leaves in its folder."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from matplotlib.figure import Figure

from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import unpack
from jaxplore.core.protocols import Explorer
from jaxplore.explorers.spatial import SpatialExplorer
from jaxplore.report import figures
from jaxplore.runs.folder import GALLERY, POSITIONS, RECONSTRUCTIONS, TREE
from jaxplore.runs.results import Columns
from jaxplore.spaces.autoencoder import Autoencoder, AutoencoderState
from jaxplore.spaces.images import pool
from jaxplore.systems.lenia import ANIMAL, CLASSES, DEAD
from jaxplore.systems.lenia.torus import centred

_GALLERY_SIZE = 40
_NODE_SAMPLES = 9
_STRIP_LENGTH = 8
_SCENERY_SIDE = 600

_centred = jax.jit(lambda stored: (255 * centred(unpack(stored))).round().astype(stored.dtype))


def draw(
    folder: Path, explorer: Explorer, state: Any, found: Columns, summary: dict[str, Any]
) -> None:
    """Write each picture that applies to this system and this space."""
    if "label" in found:
        for label, name in enumerate(CLASSES):
            name = name.replace("_", "-")
            figure = _gallery(name, found["label"] == label, found)
            figure.savefig(folder / GALLERY.format(f"-{name}"))
    elif explorer.system.spec.is_image:
        _gallery(None, np.ones(len(found["step"]), bool), found).savefig(
            folder / GALLERY.format("")
        )
    if "coverage" in summary:
        _positions(explorer, found, summary["coverage"]).savefig(folder / POSITIONS)
    if "nodes" in summary:
        views = [_node_view(name, summary["nodes"], found) for name in summary["nodes"]]
        title = f"HOLMES tree after {summary['rollouts']:,} rollouts"
        figures.tree(views, title).savefig(folder / TREE)
    if isinstance(explorer, SpatialExplorer) and isinstance(explorer.space, Autoencoder):
        _reconstructions(explorer.space, state.space, found).savefig(folder / RECONSTRUCTIONS)


def _gallery(name: str | None, members: np.ndarray, found: Columns) -> Figure:
    rows = _spread(members, _GALLERY_SIZE)
    title = f"{len(members):,} discoveries"
    if name:
        title = f"{name}: {members.sum():,} of {title}"
    if len(rows) < members.sum():
        title += f" ({len(rows)} shown, evenly through the run)"
    captions = [f"id {row}" for row in rows]
    if "position" in found:
        places = zip(captions, found["position"][rows], strict=True)
        captions = [f"{caption} at {x:.3g}, {y:.3g}" for caption, (x, y) in places]
    return figures.gallery(_images(found, rows), captions, title)


def _positions(explorer: Explorer, found: Columns, coverage: float) -> Figure:
    system: Any = explorer.system
    scenery = np.asarray(jax.jit(system.scenery, static_argnums=0)(_SCENERY_SIDE))
    title = f"{len(found['step']):,} final positions cover {coverage:.1%}"
    rollouts = found["step"] * explorer.batch_size
    return figures.positions(scenery, system.view, found["position"], rollouts, title)


def _reconstructions(space: Autoencoder, state: AutoencoderState, found: Columns) -> Figure:
    rows = _spread(np.ones(len(found["step"]), bool), _STRIP_LENGTH)

    def both(state: AutoencoderState, stored: Array) -> tuple[Array, Array]:
        return pool(stored, space.input_size), space.reconstruct(state, stored, Hardware())

    images = np.concatenate(jax.jit(jax.vmap(both, (None, 0)))(state, found["observation"][rows]))
    captions = [f"id {row}" for row in rows] + [
        f"error {error:.2g}" for error in found["error"][rows]
    ]
    stored = np.round(255 * images.clip(0, 1)).astype(np.uint8)
    return figures.gallery(
        stored, captions, "observations, and below them their reconstructions", max(len(rows), 1)
    )


def _node_view(name: str, names: list[str], found: Columns) -> figures.NodeView:
    """All that passed through a node, shown by trainable observations if it has any."""
    members = np.array([other.startswith(name) for other in names])[found["leaf"]]
    caption = f"{members.sum():,} discoveries"
    if "label" in found and members.any():
        animal, dead = (np.mean(found["label"][members] == label) for label in (ANIMAL, DEAD))
        caption = f"{members.sum():,}: {animal:.0%} animal, {dead:.0%} dead"
    live = members & found["trainable"]
    rows = _spread(live if live.any() else members, _NODE_SAMPLES)
    return figures.NodeView(name, caption, _images(found, rows))


def _spread(members: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, evenly spaced among the members."""
    rows = np.flatnonzero(members)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _images(found: Columns, rows: np.ndarray) -> np.ndarray:
    """Observations to look at: an animal is centred, as it may lie across an edge of the torus."""
    images = found["observation"][rows]
    if "label" in found:
        for index in np.flatnonzero(found["label"][rows] == ANIMAL):
            images[index] = _centred(images[index])
    return images
