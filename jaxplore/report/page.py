"""The report: one HTML file that holds all that it shows."""

from pathlib import Path
from typing import Any

import jax
import jinja2
import numpy as np

from jaxplore.core.classes import featured_label
from jaxplore.core.control import take
from jaxplore.core.dynamics import function_of
from jaxplore.core.offers import HasFieldGuide, offers
from jaxplore.core.settings import JaxploreError
from jaxplore.report import contents, field_guide, figures, films, paths, thumbnails
from jaxplore.report.snapshot import Snapshot, spread
from jaxplore.runs import hosts
from jaxplore.runs.experiments.catalogue import CUSTOM
from jaxplore.runs.storage import files
from jaxplore.runs.storage.folder import REPORT, Record
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering

_ANIMATED, _PICTURES = 6, 40
_BYTES, _BYTES_BESIDE_A_GUIDE = 10**7, 10**6  # of thumbnails, in a file that can be mailed

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxplore.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(title: str, data: dict[str, Any] | None) -> str:
    """The page. Without data it is the live one, which asks its server for them."""
    return _TEMPLATES.get_template("page.html").render(
        title=title, data=data, has_guide=bool(data and data.get("guide"))
    )


def title_of(record: Record) -> str:
    if record.experiment.method == CUSTOM:
        return record.outline["title"]
    return f"{record.experiment.method} on {contents.shown_settings(record)['system']}"


def check_name(out: Path) -> None:
    if out.suffix.lower() != ".html":
        raise JaxploreError(f"out must end in .html, not {out.name!r}")
    files.require_new(out)


def write(
    record: Record,
    saves: Saves,
    explorer: Any,
    state: Any,
    totals: dict[str, Any],
    out: Path | None = None,
    other: field_guide.Catalogue | None = None,
    *,
    metrics: list[dict[str, Any]] | None = None,
    fates: dict[int, Any] | None = None,
) -> Path:
    """Write the report of a state, by default into the run's folder.

    The `metrics` and the `fates` are by default that folder's.
    """
    out, snapshot = out or saves.folder / REPORT, Snapshot(explorer, state)
    steering = Steering.read(saves.folder)
    shown = contents.sample(snapshot.ids, steering.stars)
    described = contents.Contents(record, saves.folder)
    data = described.of(snapshot, shown, metrics or saves.metrics, totals)
    data["fates"] |= {id: fates[id] for id in snapshot.ids.tolist() if fates and id in fates}
    has_guide = offers(explorer.system, HasFieldGuide)
    side = thumbnails.fitting_side(snapshot, shown, _BYTES_BESIDE_A_GUIDE if has_guide else _BYTES)
    replaced = steering.stars.keys() - snapshot.ids.tolist()
    pictures = dict(thumbnails.of_rows(snapshot, shown, side))
    pictures |= thumbnails.of_replaced(saves, list(replaced), side)
    data |= {
        "pictures": {id: thumbnails.as_address(file) for id, file in pictures.items()},
        "stars": {id: note for id, note in steering.stars.items() if id in pictures},
        "scores": steering.scores_at(saves.step, snapshot.names),
    }
    if data["scene"]:
        data["paths"] = paths.of_rows(snapshot, shown, data["scene"]["view"], totals["rollouts"])
    data["guide"] = field_guide.of(snapshot, other) if has_guide else None
    with hosts.together():
        if hosts.is_writer():
            data["films"] = (
                [] if has_guide else _animations(snapshot, _chosen(snapshot, shown, data))
            )
            out.parent.mkdir(parents=True, exist_ok=True)
            with files.whole(out) as partial:
                partial.write_text(render(title_of(record), data), "utf-8")
    return out


def _chosen(snapshot: Snapshot, shown: np.ndarray, data: dict[str, Any]) -> list[int]:
    """The starred; then of the most promising kind that there is, the most unlike each other."""
    rows = np.arange(snapshot.count)
    kinds = [
        np.isin(snapshot.ids, [id for id, (fate, *_) in data["fates"].items() if fate == "moving"])
    ]
    if (featured := featured_label(snapshot.explorer.system)) is not None:
        kinds.append(np.equal(snapshot.filled(snapshot.state.archive.measures["label"]), featured))
    if snapshot.fitness is not None and snapshot.count:
        kinds.append(snapshot.fitness >= np.median(snapshot.fitness))
    chosen = np.flatnonzero(np.isin(snapshot.ids, list(data["stars"]))).tolist()
    for kind in (*kinds, snapshot.filled(snapshot.state.archive.trainable), rows >= 0):
        kind &= np.isin(rows, shown) & ~np.isin(rows, chosen)
        chosen += _far_apart(snapshot, spread(kind, 300), _ANIMATED - len(chosen))
    return chosen[:_ANIMATED]


def _far_apart(snapshot: Snapshot, rows: np.ndarray, count: int) -> list[int]:
    """By position if there is one, else a leaf at a time."""
    position = snapshot.state.archive.measures.get("position")
    if position is None:
        places = np.column_stack(
            [np.eye(len(snapshot.names))[snapshot.leaves[rows]], rows / snapshot.count]
        )
    else:
        places = snapshot.filled(position)[rows].reshape(len(rows), position[0].size)
    chosen, gaps = [], rows + 1e9
    for _ in range(min(count, len(rows))):
        chosen.append(int(rows[gaps.argmax()]))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[gaps.argmax()], axis=1))
        gaps[np.isin(rows, chosen)] = -1
    return chosen


def _animations(snapshot: Snapshot, rows: list[int]) -> list[tuple[int, str]]:
    system, archive = snapshot.explorer.system, snapshot.state.archive
    if film := function_of(system, "film"):
        shoot = films.camera(system, film, _PICTURES)
        individuals = jax.device_get((archive.key, archive.params))
        shots = [figures.as_images(shoot(*take(individuals, (row, ...)))) for row in rows]
    elif system.spec.is_video and hosts.count() == 1:
        shots = [films.still(archive.observation[row]) for row in rows]
    else:
        return []
    return [
        (int(snapshot.ids[row]), thumbnails.animation(images, films.durations(len(images), 100)))
        for row, images in zip(rows, shots, strict=True)
    ]
