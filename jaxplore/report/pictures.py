"""The figures of a search, for notebooks and for a run's folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxplore.analysis.bins import coverage
from jaxplore.core.classes import classes_of, featured_label
from jaxplore.core.offers import (
    HasPositions,
    HasViability,
    Hierarchical,
    KeepsElites,
    Reconstructs,
    offers,
    space_of,
)
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.report import figures
from jaxplore.report.snapshot import Snapshot, spread
from jaxplore.runs import hosts
from jaxplore.runs.storage import files
from jaxplore.runs.storage.exports import as_words
from jaxplore.runs.storage.folder import GALLERY, POSITIONS, RECONSTRUCTIONS, TREE

_NODE_SAMPLES = 9
_COUNT = Setting(1, "", 1, 400)


def gallery(explorer: Explorer, state: Any, only: Any = None, count: int = 40) -> Figure:
    """Up to `count` discoveries with their ids, evenly through the run.

    Args:
        only: one of the system's classes by name, such as Lenia's `animal`; or a sequence of ids.
    """
    _COUNT.check("count", count)
    snapshot = Snapshot(explorer, state)
    members, title = np.ones(snapshot.count, bool), f"{snapshot.count:,} discoveries"
    if isinstance(only, str):
        if snapshot.labels is None:
            raise JaxploreError("only names a class, but this system has none")
        Setting("", "", choices=tuple(snapshot.classes)).check(
            "only", only := only.replace("_", "-")
        )
        members = snapshot.labels == snapshot.classes.index(only)
        title = f"{only}: {members.sum():,} of {title}"
    elif only is not None:
        for id in np.ravel(only).tolist():
            Setting(0, "", 0, int(snapshot.ids.max(initial=-1))).check("an id", id)
            if id not in snapshot.ids:
                raise JaxploreError(f"an id must be that of an elite, not {id}")
        members = np.isin(snapshot.ids, only)
        title = f"{members.sum():,} of {title}"
    rows = spread(members, count)
    if len(rows) < members.sum():
        title += f" ({len(rows)} shown, evenly through the run)"
    captions = [f"id {id}" for id in snapshot.ids[rows]]
    position = state.archive.measures.get("position")
    if position is not None and position.shape[1:] == (2,):
        places = zip(captions, snapshot.filled(position)[rows].round(2) + 0, strict=True)
        captions = [f"{caption} at {x:.3g}, {y:.3g}" for caption, (x, y) in places]
    return figures.gallery(snapshot.images(rows), captions, title)


def tree(explorer: Explorer, state: Any) -> Figure:
    """The HOLMES tree, with nine observations that passed through each node."""
    snapshot = Snapshot(explorer, state)

    def node(name: str) -> figures.NodeView:
        members = snapshot.members(name)
        caption, names = f"{members.sum():,} discoveries", snapshot.classes
        if snapshot.labels is not None and members.any():
            shares = np.bincount(snapshot.labels[members], minlength=len(names)) / members.sum()
            featured = featured_label(explorer.system)
            labels = [shares.argmax()] if featured is None else [featured, int(featured == 0)]
            words = (f"{shares[label]:.0%} {names[label]}" for label in labels[: len(names)])
            caption = f"{members.sum():,}: {', '.join(words)}"
        return figures.NodeView(
            name, caption, snapshot.images(snapshot.samples(members, _NODE_SAMPLES))
        )

    title = f"HOLMES tree after {int(state.step) * explorer.batch_size:,} rollouts"
    return figures.tree([node(name) for name in snapshot.names], title)


def positions(explorer: Explorer, state: Any) -> Figure:
    """Every final position, over the world."""
    if not offers(system := explorer.system, HasPositions):
        raise JaxploreError("positions needs a system that has position_bounds")
    snapshot = Snapshot(explorer, state)
    points = snapshot.filled(state.archive.measures["position"])
    title = f"{len(points):,} final positions cover {coverage(points, system.position_bounds):.1%}"
    rollouts = snapshot.filled(state.archive.step) * explorer.batch_size
    return figures.positions(*snapshot.scenery(), points, rollouts, title)


def reconstructions(explorer: Explorer, state: Any, count: int = 8) -> Figure:
    """Some observations as a learned space is given them, and what it makes of each."""
    _COUNT.check("count", count)
    snapshot = Snapshot(explorer, state)
    if not snapshot.reconstructs:
        raise JaxploreError("reconstructions needs a learned space that decodes, such as VAE")
    rows = snapshot.samples(np.ones(snapshot.count, bool), count)
    images = figures.as_images(np.concatenate(snapshot.views(snapshot.leaves[rows], rows)[1:]))
    errors = snapshot.filled(state.encodings.error)[rows]
    captions = [f"id {id}" for id in snapshot.ids[rows]] + [
        f"error {error:.4g}" for error in errors
    ]
    title = "observations, and below them their reconstructions"
    return figures.gallery(images, captions, title, max(len(rows), 1))


def draw(folder: Path, explorer: Explorer, state: Any) -> None:
    """Write each picture that applies to this system and this space."""
    for name, figure in _applicable(explorer, state):
        with hosts.together():
            if hosts.is_writer():
                with files.whole(folder / name) as partial:
                    figure.savefig(partial)


def _applicable(explorer: Explorer, state: Any) -> Iterator[tuple[str, Figure]]:
    space, spec = space_of(explorer), explorer.system.spec
    has_only_viable = offers(explorer.system, HasViability) and offers(explorer, KeepsElites)
    for name in ([] if has_only_viable else as_words(classes_of(explorer.system))) or [""]:
        yield GALLERY.format(f"-{name}" if name else ""), gallery(explorer, state, name or None)
    if offers(explorer.system, HasPositions):
        yield POSITIONS, positions(explorer, state)
    if offers(space, Hierarchical):
        yield TREE, tree(explorer, state)
    elif offers(space, Reconstructs) and spec.is_image:
        yield RECONSTRUCTIONS, reconstructions(explorer, state)
