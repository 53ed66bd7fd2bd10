"""What every picture of a search is made from: its discoveries, on the host."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxplore.core.classes import classes_of
from jaxplore.core.control import in_blocks, take
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import (
    HasScenery,
    Reconstructs,
    ShowsOutcomes,
    hardware_of,
    offers,
    space_of,
)
from jaxplore.core.protocols import View
from jaxplore.report import figures
from jaxplore.runs.storage import transfer
from jaxplore.runs.storage.exports import as_words

_ROWS_AT_ONCE = 40  # one shape, one program
_SCENERY_SIDE = 600


@dataclasses.dataclass
class Snapshot:
    """An explorer's state, read onto the host as the pictures ask for it."""

    explorer: Any
    state: Any

    @functools.cached_property
    def count(self) -> int:
        return int(self.state.archive.count)

    @functools.cached_property
    def ids(self) -> np.ndarray:
        """The id in each row. Pictures are made by row, and named by id."""
        return self.state.archive.ids()

    @functools.cached_property
    def fitness(self) -> np.ndarray | None:
        ledger = self.state.archive.ledger
        return ledger and self.filled(ledger.fitness)

    @functools.cached_property
    def labels(self) -> np.ndarray | None:
        return self.filled(self.state.archive.measures["label"]) if self.classes else None

    @property
    def classes(self) -> list[str]:
        return as_words(classes_of(self.explorer.system))

    @property
    def space(self) -> Any:
        return space_of(self.explorer)

    @functools.cached_property
    def names(self) -> list[str]:
        """Of the nodes, by index. An explorer without a space has just a root."""
        return self.space.nodes(self.state.space).names() if self.space else ["0"]

    @functools.cached_property
    def leaves(self) -> np.ndarray:
        """The index of each discovery's leaf."""
        if self.space is None:
            return np.zeros(self.count, np.int32)
        return self.filled(self.state.encodings.leaf)

    @property
    def reconstructs(self) -> bool:
        return offers(self.space, Reconstructs)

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
        """Observations to look at, as the system would have them shown."""

        def block(rows: np.ndarray) -> Array:
            if not offers(system := self.explorer.system, ShowsOutcomes):
                return self._read(rows)
            return _shown(system.shown, self._read(rows), self.state.archive.measures, rows)

        return figures.as_images(in_blocks(block, _ROWS_AT_ONCE, rows.astype(np.int32)))

    def views(self, nodes: np.ndarray, rows: np.ndarray) -> View:
        """What each of these nodes makes of the discovery beside it."""

        def block(nodes: np.ndarray, rows: np.ndarray) -> View:
            hardware = hardware_of(self.explorer)
            return _views(self.space, hardware, self.state.space, nodes, self._read(rows))

        def as_observed(inputs: np.ndarray) -> np.ndarray:
            if not (spec := self.explorer.system.spec).is_video:
                return inputs if spec.is_image else inputs.reshape(len(inputs), *spec.shape)
            frames, _, _, channels = spec.shape
            return np.moveaxis(inputs.reshape(*inputs.shape[:3], frames, channels), 3, 1)

        code, *both = in_blocks(block, _ROWS_AT_ONCE, nodes.astype(np.int32), rows.astype(np.int32))
        return View(code, *map(as_observed, both))

    def scenery(self) -> tuple[np.ndarray, tuple[Any, ...]]:
        """The world of a system that has positions; and its left, right, bottom and top."""
        system = self.explorer.system
        if not offers(system, HasScenery):
            return np.zeros((1, 1, 3)), tuple(np.ravel(system.position_bounds).tolist())
        return np.asarray(jax.jit(system.scenery, static_argnums=0)(_SCENERY_SIDE)), system.view

    def _read(self, rows: np.ndarray) -> Array:
        return transfer.observations(self.state.archive, rows, hardware_of(self.explorer))


def spread(members: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, evenly spaced among the members."""
    rows = np.flatnonzero(members)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


@functools.partial(jax.jit, static_argnums=0)
def _shown(show: Any, stored: Array, measures: dict[str, Array], rows: Array) -> Array:
    return jax.lax.map(lambda pair: show(*pair), (stored, take(measures, rows)))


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
