"""A saved discovery, run again as an animation."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from jaxplore.core.dynamics import dynamics_of, function_of
from jaxplore.core.offers import Enlargeable, offers
from jaxplore.core.outcome import unpack
from jaxplore.core.rollout import example_of, has_rollout
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.report import figures
from jaxplore.runs.storage import files, transfer
from jaxplore.runs.storage.saves import Saves

PICTURES = 100
MOST_FRAMES = 100_000
_LEAST_SIDE = 256


def replay(
    system: Any, saves: Saves, id: int, out: Path, frames: int | None, size: int | None
) -> str | None:
    """Write a discovery's rollout to a new GIF. Returns a remark on it, if one is due."""
    if not (has_rollout(system) or system.spec.is_video):
        raise JaxploreError(
            f"a replay needs the system of {saves.folder}, which only its script has"
        )
    block, place = _discovery(saves, id)
    params = transfer.params_at(example_of(system)[0], block, place)
    return animate(
        system, block["key"][place], params, block["observation"][place], out, frames, size
    )


def animate(
    system: Any, key_data: Any, params: Any, stored: Any, out: Path, frames: Any, size: Any
) -> str | None:
    """`replay` of one discovery. Without a film, its stored observation is shown."""
    is_varied = frames is not None or size is not None
    film = _varied(system, frames, size) if is_varied else function_of(system, "film")
    with files.new_file(out) as path:
        pictures = camera(system, film, PICTURES)(key_data, params) if film else still(stored)
        write_gif(path, pictures)
    if film is None:
        is_video = system.spec.is_video
        return (
            None if is_video else "this system has no film, so the picture is of its outcome alone"
        )
    ending, saved = unpack(pictures[-1]), unpack(stored)
    is_comparable = not is_varied and ending.shape == saved.shape
    if is_comparable and not np.allclose(ending, saved, rtol=0.02, atol=0.02):
        return "it ends otherwise than in the run: the system is chaotic, or has been changed"
    return None


def check_name(out: Path) -> None:
    if out.suffix.lower() != ".gif":
        raise JaxploreError(f"out must end in .gif, not {out.name!r}")
    files.require_new(out)


def camera(system: Any, film: Any, count: int) -> Callable[[Any, Any], np.ndarray]:
    """From a rollout's key data and parameters, its film in the stored form."""

    @jax.jit
    def shoot(key_data: jax.Array, params: Any) -> jax.Array:
        pictures = unpack(film(jax.random.wrap_key_data(key_data), params, count))
        if pictures.ndim == 3 and system.spec.is_visual:
            pictures = pictures[..., None]
        return system.spec.pack(pictures)

    def filmed(key_data: Any, params: Any) -> np.ndarray:
        pictures = np.asarray(shoot(key_data, params))
        return figures.as_frames(pictures) if pictures.ndim == 4 else pictures

    return filmed


def still(stored: Any) -> np.ndarray:
    """A stored video's frames, or any other observation as a film of one picture."""
    stored = np.asarray(stored)
    return figures.as_frames(stored) if stored.ndim == 4 else stored[None]


def durations(pictures: int, milliseconds: int = 50) -> list[int]:
    """The last picture stays for a second."""
    return [milliseconds] * (pictures - 1) + [1000]


def _discovery(saves: Saves, id: int) -> tuple[files.Columns, int]:
    """The block that holds a discovery, and its row there."""
    for _, block, place in saves.find([id]):
        return block, place
    raise saves.no_such(id)


def _varied(system: Any, frames: int | None, size: int | None) -> Any:
    """A stepped system's film, for longer or in a larger world."""
    if size is not None and not offers(system, Enlargeable):
        raise JaxploreError("size can change only for a system that can be enlarged, such as Lenia")
    if (dynamics := dynamics_of(system) if size is None else system.enlarged(size)) is None:
        raise JaxploreError("frames can change only for a stepped system")
    if frames is not None:
        Setting(2, "", 2, MOST_FRAMES).check("frames", frames)
        dynamics = dataclasses.replace(dynamics, steps=frames - 1)
    return dynamics.film


def write_gif(path: Path, observations: np.ndarray) -> None:
    def picture(pixels: np.ndarray) -> Image.Image:
        zoom = -(-_LEAST_SIDE // max(pixels.shape[:2]))
        return Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))

    first, *rest = map(picture, figures.coloured(figures.as_images(observations)))
    times = durations(len(observations))
    first.save(path, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
