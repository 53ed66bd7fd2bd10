"""The report: one HTML file that holds all that it shows."""

from pathlib import Path
from typing import Any

import jax
import jinja2
import numpy as np

from jaxplore.core.control import take
from jaxplore.report import contents, figures, films, paths, thumbnails
from jaxplore.report.album import Album, spread
from jaxplore.runs import files, hosts
from jaxplore.runs.folder import REPORT, Record
from jaxplore.runs.saves import Saves
from jaxplore.runs.steering import Steering
from jaxplore.systems.lenia import ANIMAL

_ANIMATED, _PICTURES = 6, 40

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxplore.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(title: str, data: dict[str, Any] | None) -> str:
    """The page. Without data it is the live one, which asks its server for them."""
    return _TEMPLATES.get_template("page.html").render(title=title, data=data)


def title_of(record: Record) -> str:
    return f"{record.experiment.method} on {record.experiment.system}"


def write(
    record: Record,
    saves: Saves,
    explorer: Any,
    state: Any,
    totals: dict[str, Any],
    out: Path | None = None,
) -> Path:
    """Write the report of a saved state, by default into the run's folder."""
    out, album = out or saves.folder / REPORT, Album(explorer, state)
    steering = Steering.read(saves.folder)
    shown = contents.sample(album.count, steering.stars)
    data = contents.Contents(record, saves.folder).of(album, shown, saves.metrics, totals)
    pictures = thumbnails.of_rows(album, shown, thumbnails.fitting_side(album, shown))
    data |= {
        "pictures": {row: thumbnails.as_address(file) for row, file in pictures},
        "stars": {row: note for row, note in steering.stars.items() if row < album.count},
        "scores": steering.scores_at(saves.step, album.names),
    }
    if data["scene"]:
        data["paths"] = paths.of_rows(album, shown, data["scene"]["view"], totals["rollouts"])
    with hosts.together():
        if hosts.is_writer():
            data["films"] = _animations(album, _chosen(album, shown, data))
            out.parent.mkdir(parents=True, exist_ok=True)
            with files.whole(out) as partial:
                partial.write_text(render(title_of(record), data), "utf-8")
    return out


def _chosen(album: Album, shown: np.ndarray, data: dict[str, Any]) -> list[int]:
    """The starred; then of the most promising kind that there is, the most unlike each other."""
    rows = np.arange(album.count)
    kinds = [np.isin(rows, [row for row, (fate, *_) in data["fates"].items() if fate == "moving"])]
    kinds += [] if album.labels is None else [album.labels == ANIMAL]
    chosen = list(data["stars"])
    for kind in (*kinds, album.filled(album.state.archive.trainable), rows >= 0):
        kind &= np.isin(rows, shown) & ~np.isin(rows, chosen)
        chosen += _far_apart(album, spread(kind, 300), _ANIMATED - len(chosen))
    return chosen[:_ANIMATED]


def _far_apart(album: Album, rows: np.ndarray, count: int) -> list[int]:
    """By position if there is one, else a leaf at a time."""
    position = album.state.archive.measures.get("position")
    if position is None:
        places = np.column_stack([np.eye(len(album.names))[album.leaves[rows]], rows / album.count])
    else:
        places = album.filled(position)[rows].reshape(len(rows), position[0].size)
    chosen, gaps = [], rows + 1e9
    for _ in range(min(count, len(rows))):
        chosen.append(int(rows[gaps.argmax()]))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[gaps.argmax()], axis=1))
        gaps[np.isin(rows, chosen)] = -1
    return chosen


def _animations(album: Album, rows: list[int]) -> list[tuple[int, str]]:
    system, archive = album.explorer.system, album.state.archive
    if getattr(system, "film", None) is None:
        return []
    shoot = films.camera(system, system.film, _PICTURES)
    individuals = jax.device_get((archive.key, archive.params))
    shots = (figures.as_images(shoot(*take(individuals, (row, ...)))) for row in rows)
    return [
        (row, thumbnails.animation(images, films.durations(len(images), 100)))
        for row, images in zip(rows, shots, strict=True)
    ]
