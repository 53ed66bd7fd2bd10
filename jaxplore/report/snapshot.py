"""What every picture of a search is made from: its discoveries, on the host."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import unpack
from jaxplore.core.protocols import View
from jaxplore.report import figures
from jaxplore.runs.storage import transfer
from jaxplore.systems.lenia import ANIMAL, Lenia
from jaxplore.systems.lenia.torus import centred

_ROWS_AT_ONCE = 40  # one shape, one program
_SCENERY_SIDE = 600

_centred = jax.jit(lambda stored: (255 * centred(unpack(stored))).round().astype(stored.dtype))


@dataclasses.dataclass
class Snapshot:
    explorer: Any
    state: Any

    @functools.cached_property
    def count(self) -> int:
        return int(self.state.archive.count)

    @functools.cached_property
    def labels(self) -> np.ndarray | None:
        is_lenia = isinstance(self.explorer.system, Lenia)
        return self.filled(self.state.archive.measures["label"]) if is_lenia else None

    @functools.cached_property
    def names(self) -> list[str]:
        """Of the nodes, by index. An explorer without a space has just a root."""
        space = getattr(self.explorer, "space", None)
        return space.nodes(self.state.space).names() if space else ["0"]

    @functools.cached_property
    def leaves(self) -> np.ndarray:
        """The index of each discovery's leaf."""
        if not hasattr(self.state, "encodings"):
            return np.zeros(self.count, np.int32)
        return self.filled(self.state.encodings.leaf)

    @property
    def reconstructs(self) -> bool:
        return hasattr(getattr(self.explorer, "space", None), "view")

    def filled(self, column: Array) -> np.ndarray:
        """A copy: the next step may take over the state's memory."""
        return np.asarray(column)[: self.count].copy()

    def members(self, node: str) -> np.ndarray:
        """A mask of all that passed through a node."""
        return np.array([name.startswith(node) for name in self.names])[self.leaves]

    def samples(self, members: np.ndarray, most: int) -> np.ndarray:
        """Rows that stand for the members: trainable ones, if there are any."""
        live = members & self.filled(self.state.archive.trainable)
        return spread(live if live.any() else members, most)

    def images(self, rows: np.ndarray) -> np.ndarray:
        """Observations to look at: an animal is centred, as it may lie across an edge."""
        stored = [np.asarray(self._read(block)) for block in _blocks(rows)]
        images = figures.as_images(np.concatenate(stored)[: len(rows)])
        if self.labels is not None:
            for index in np.flatnonzero(self.labels[rows] == ANIMAL):
                images[index] = _centred(images[index])
        return images

    def views(self, nodes: np.ndarray, rows: np.ndarray) -> View:
        """What each of these nodes makes of the discovery beside it."""
        space, hardware = self.explorer.space, self.explorer.hardware
        parts = [
            jax.device_get(_views(space, hardware, self.state.space, some, self._read(block)))
            for some, block in zip(_blocks(nodes), _blocks(rows), strict=True)
        ]
        return jax.tree.map(lambda *blocks: np.concatenate(blocks)[: len(rows)], *parts)

    def scenery(self) -> tuple[np.ndarray, tuple[Any, ...]]:
        """The world of a system that has positions; and its left, right, bottom and top."""
        system = self.explorer.system
        if not hasattr(system, "scenery"):
            return np.zeros((1, 1, 3)), tuple(np.ravel(system.position_bounds).tolist())
        return np.asarray(jax.jit(system.scenery, static_argnums=0)(_SCENERY_SIDE)), system.view

    def _read(self, rows: Array) -> Array:
        return transfer.observations(self.state.archive, rows, self.explorer.hardware)


def spread(members: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, evenly spaced among the members."""
    rows = np.flatnonzero(members)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _blocks(rows: np.ndarray) -> list[Array]:
    padded = np.pad(rows, (0, -len(rows) % _ROWS_AT_ONCE if len(rows) else _ROWS_AT_ONCE))
    return list(map(jnp.asarray, padded.astype(np.int32).reshape(-1, _ROWS_AT_ONCE)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _views(space: Any, hardware: Hardware, state: Any, nodes: Array, stored: Array) -> View:
    """Images come with their channels last, as uint8."""

    def shown(values: Array) -> Array:
        if values.ndim == 1:
            return values
        return jnp.round(255 * values.clip(0, 1)).astype(jnp.uint8).transpose(1, 2, 0)

    def one(node: Array, stored: Array) -> View:
        code, given, made = space.view(state, node, stored, hardware)
        return View(code, shown(given), shown(made))

    return hardware.map(one, nodes, stored)
