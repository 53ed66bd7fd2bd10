"""The pictures that a run leaves in its folder."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from matplotlib.figure import Figure

from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import unpack
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.report import figures
from jaxplore.runs import files, hosts, transfer
from jaxplore.runs.folder import GALLERY, POSITIONS, RECONSTRUCTIONS, TREE
from jaxplore.spaces.autoencoder import Autoencoder, AutoencoderState
from jaxplore.spaces.inputs import pool
from jaxplore.systems.lenia import ANIMAL, CLASSES, DEAD, Lenia
from jaxplore.systems.lenia.torus import centred

_GALLERY_SIZE = 40
_NODE_SAMPLES = 9
_STRIP_LENGTH = 8
_SCENERY_SIDE = 600

_centred = jax.jit(lambda stored: (255 * centred(unpack(stored))).round().astype(stored.dtype))


def draw(folder: Path, explorer: BatchedExplorer, state: Any, summary: dict[str, Any]) -> None:
    """Write each picture that applies to this system and this space."""
    for name, figure in _Album(explorer, state, summary).pages():
        with hosts.together():
            if hosts.is_writer():
                with files.whole(folder / name) as partial:
                    figure.savefig(partial)


@dataclasses.dataclass
class _Album:
    explorer: Any
    state: Any
    summary: dict[str, Any]

    def pages(self) -> Iterator[tuple[str, Figure]]:
        everything = np.ones(self.summary["discoveries"], bool)
        if self.labels is None:
            yield GALLERY.format(""), self.gallery(None, everything)
        else:
            for label, name in enumerate(CLASSES):
                name = name.replace("_", "-")
                yield GALLERY.format(f"-{name}"), self.gallery(name, self.labels == label)
        if "coverage" in self.summary:
            yield POSITIONS, self.positions()
        if "nodes" in self.summary:
            title = f"HOLMES tree after {self.summary['rollouts']:,} rollouts"
            yield TREE, figures.tree([self.node(name) for name in self.summary["nodes"]], title)
        space = getattr(self.explorer, "space", None)
        if isinstance(space, Autoencoder) and self.explorer.system.spec.is_image:
            yield RECONSTRUCTIONS, self.reconstructions(space, _spread(everything, _STRIP_LENGTH))

    @property
    def labels(self) -> np.ndarray | None:
        is_lenia = isinstance(self.explorer.system, Lenia)
        return self.filled(self.state.archive.measures["label"]) if is_lenia else None

    def filled(self, column: Array) -> np.ndarray:
        return np.asarray(column)[: self.summary["discoveries"]]

    def observations(self, rows: np.ndarray) -> np.ndarray:
        padded = jnp.asarray(np.resize(rows, _GALLERY_SIZE), jnp.int32)  # one shape, one program
        stored = transfer.observations(self.state.archive, padded, self.explorer.hardware)
        return np.array(stored)[: len(rows)]

    def images(self, rows: np.ndarray) -> np.ndarray:
        """Observations to look at: an animal is centred, as it may lie across an edge."""
        images = figures.as_images(self.observations(rows))
        if self.labels is not None:
            for index in np.flatnonzero(self.labels[rows] == ANIMAL):
                images[index] = _centred(images[index])
        return images

    def gallery(self, name: str | None, members: np.ndarray) -> Figure:
        rows, title = _spread(members, _GALLERY_SIZE), f"{len(members):,} discoveries"
        if name:
            title = f"{name}: {members.sum():,} of {title}"
        if len(rows) < members.sum():
            title += f" ({len(rows)} shown, evenly through the run)"
        captions = [f"id {row}" for row in rows]
        positions = self.state.archive.measures.get("position")
        if positions is not None and positions.shape[1:] == (2,):
            places = zip(captions, self.filled(positions)[rows].round(2) + 0, strict=True)
            captions = [f"{caption} at {x:.3g}, {y:.3g}" for caption, (x, y) in places]
        return figures.gallery(self.images(rows), captions, title)

    def positions(self) -> Figure:
        system, archive = self.explorer.system, self.state.archive
        scenery, view = np.zeros((1, 1, 3)), tuple(np.ravel(system.position_bounds).tolist())
        if hasattr(system, "scenery"):
            scenery = np.asarray(jax.jit(system.scenery, static_argnums=0)(_SCENERY_SIDE))
            view = system.view
        points = self.filled(archive.measures["position"])
        title = f"{len(points):,} final positions cover {self.summary['coverage']:.1%}"
        rollouts = self.filled(archive.step) * self.explorer.batch_size
        return figures.positions(scenery, view, points, rollouts, title)

    def reconstructions(self, space: Autoencoder, rows: np.ndarray) -> Figure:
        def both(state: AutoencoderState, stored: Array) -> tuple[Array, Array]:
            return pool(stored, space.input_size), space.reconstruct(state, stored, Hardware())

        pairs = jax.jit(jax.vmap(both, (None, 0)))(self.state.space, self.observations(rows))
        images = np.round(255 * np.concatenate(pairs).clip(0, 1)).astype(np.uint8)
        errors = self.filled(self.state.encodings.error)[rows]
        captions = [f"id {row}" for row in rows] + [f"error {error:.2g}" for error in errors]
        title = "observations, and below them their reconstructions"
        return figures.gallery(images, captions, title, max(len(rows), 1))

    def node(self, name: str) -> figures.NodeView:
        """All that passed through a node, shown by trainable observations if it has any."""
        below = np.array([other.startswith(name) for other in self.summary["nodes"]])
        members = below[self.filled(self.state.encodings.leaf)]
        caption = f"{members.sum():,} discoveries"
        if self.labels is not None and members.any():
            animal, dead = (np.mean(self.labels[members] == label) for label in (ANIMAL, DEAD))
            caption = f"{members.sum():,}: {animal:.0%} animal, {dead:.0%} dead"
        live = members & self.filled(self.state.archive.trainable)
        rows = _spread(live if live.any() else members, _NODE_SAMPLES)
        return figures.NodeView(name, caption, self.images(rows))


def _spread(members: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, evenly spaced among the members."""
    rows = np.flatnonzero(members)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
