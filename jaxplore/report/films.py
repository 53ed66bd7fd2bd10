"""A saved discovery, run again as an animation."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from jaxplore.core.outcome import unpack
from jaxplore.core.rollout import example_of, screen
from jaxplore.core.settings import JaxploreError
from jaxplore.report import figures
from jaxplore.runs.storage import files, transfer
from jaxplore.runs.storage.saves import Saves
from jaxplore.systems.lenia import Lenia

PICTURES = 100
MOST_FRAMES = 100_000
_LEAST_SIDE = 256


def replay(
    system: Any, saves: Saves, row: int, out: Path, frames: int | None, size: int | None
) -> str | None:
    """Write a discovery's rollout to a new GIF. Returns a remark on it, if one is due."""
    stored, is_varied = _discovery(saves, row), frames is not None or size is not None
    film = _varied(system, frames, size) if is_varied else getattr(system, "film", None)
    genes = {name: values for name, values in stored.items() if name.startswith("params")}
    params = transfer.shaped({"params": example_of(system)[0]}, genes)["params"]
    with files.new_file(out) as path:
        pictures = camera(system, film, PICTURES)(stored["key"], params)
        write_gif(path, pictures)
    if film is None:
        return "this system has no film, so the picture is of its outcome alone"
    ending, saved = unpack(pictures[-1]), unpack(stored["observation"])
    if not is_varied and not np.allclose(ending, saved, rtol=0.02, atol=0.02):
        return "it ends otherwise than in the run: the system is chaotic, or has been changed"
    return None


def check_name(out: Path) -> None:
    if out.suffix.lower() != ".gif":
        raise JaxploreError(f"out must end in .gif, not {out.name!r}")
    files.require_new(out)


def camera(system: Any, film: Any, count: int) -> Callable[[Any, Any], np.ndarray]:
    """From a rollout's key data and parameters, its film in the stored form; or its outcome."""

    @jax.jit
    def shoot(key_data: jax.Array, params: Any) -> jax.Array:
        key = jax.random.wrap_key_data(key_data)
        if film is None:
            return screen(system.spec, system.rollout(key, params)).observation[None]
        pictures = system.spec.pack(unpack(film(key, params, count)))
        return pictures[..., None] if pictures.ndim == 3 else pictures

    return lambda key_data, params: np.asarray(shoot(key_data, params))


def durations(pictures: int, milliseconds: int = 50) -> list[int]:
    """The last picture stays for a second."""
    return [milliseconds] * (pictures - 1) + [1000]


def _discovery(saves: Saves, row: int) -> files.Columns:
    for first, block in saves.blocks():
        if first <= row < first + len(block["parent"]):
            return {name: values[row - first, ...] for name, values in block.items()}
    raise JaxploreError(f"id must be from 0 to {saves.total('count') - 1}, not {row}")


def _varied(system: Any, frames: int | None, size: int | None) -> Any:
    """Lenia's film, for longer or in a larger world."""
    if not isinstance(system, Lenia):
        raise JaxploreError("frames and size can change only for Lenia")
    frames = system.frames if frames is None else frames
    size = system.size if size is None else size
    Lenia(size=size, frames=frames)  # checks them
    if size < system.size:
        raise JaxploreError(f"size must be at least the run's, {system.size}, not {size}")
    if frames > MOST_FRAMES:
        raise JaxploreError(f"frames must be at most {MOST_FRAMES}, not {frames}")
    return partial(dataclasses.replace(system, frames=frames).film, size=size)


def write_gif(path: Path, observations: np.ndarray) -> None:
    def picture(pixels: np.ndarray) -> Image.Image:
        zoom = -(-_LEAST_SIDE // max(pixels.shape[:2]))
        return Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))

    first, *rest = map(picture, figures.coloured(figures.as_images(observations)))
    times = durations(len(observations))
    first.save(path, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
