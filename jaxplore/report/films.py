"""A saved discovery, run again as an animation."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, PyTree
from PIL import Image

from jaxplore.core.images import coloured
from jaxplore.core.outcome import unpack
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.system import System
from jaxplore.report import figures
from jaxplore.runs.storage import files, transfer
from jaxplore.runs.storage.saves import Saves

Film = Callable[[Array, PyTree, int], Array]
"""A function from a rollout's key, its parameters and a count to at most that many pictures."""

PICTURES = 100
MOST_FRAMES = 100_000
_LEAST_SIDE = 256


def replay(
    system: System, saves: Saves, id: int, out: Path, frames: int | None, size: int | None
) -> str | None:
    """Write a discovery's rollout to a new GIF. Returns a note for the user, or `None`."""
    if not (system.can_make("rollout") or system.spec.is_video):
        raise JaxploreError(
            f"a replay needs the system of {saves.folder}, which only its script has"
        )
    block, place = _discovery(saves, id)
    params = transfer.params_at(example_of(system)[0], block, place)
    return animate(
        system, block["key"][place], params, block["observation"][place], out, frames, size
    )


def animate(
    system: System | None,
    key_data: np.ndarray,
    params: PyTree,
    stored: np.ndarray,
    out: Path,
    frames: int | None,
    size: int | None,
) -> str | None:
    """`replay` one discovery from its arrays. Without a film, show its stored observation."""
    is_varied = frames is not None or size is not None
    system = system or System()
    film: Film | None = system.film if system.can_make("film") else None
    film = _varied(system, frames, size) if is_varied else film
    with files.new_file(out) as path:
        pictures = camera(system, film, PICTURES)(key_data, params) if film else still(stored)
        write_gif(path, pictures)
    if film is None:
        is_video = stored.ndim == 4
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


def camera(system: System, film: Film, count: int) -> Callable[[np.ndarray, PyTree], np.ndarray]:
    """Make a function from a rollout's key data and parameters to its film, in the stored form."""

    @jax.jit
    def shoot(key_data: jax.Array, params: PyTree) -> jax.Array:
        pictures = unpack(film(jax.random.wrap_key_data(key_data), params, count))
        if pictures.ndim == 3 and system.spec.is_visual:
            pictures = pictures[..., None]
        return system.spec.pack(pictures)

    def filmed(key_data: np.ndarray, params: PyTree) -> np.ndarray:
        pictures = np.asarray(shoot(key_data, params))
        return figures.as_frames(pictures) if pictures.ndim == 4 else pictures

    return filmed


def still(stored: np.ndarray | Array) -> np.ndarray:
    """A stored video's frames, or any other observation as a film of one picture."""
    stored = np.asarray(stored)
    return figures.as_frames(stored) if stored.ndim == 4 else stored[None]


def durations(pictures: int, milliseconds: int = 50) -> list[int]:
    """How many milliseconds each picture is shown for. The last one stays for a second."""
    return [milliseconds] * (pictures - 1) + [1000]


def _discovery(saves: Saves, id: int) -> tuple[files.Columns, int]:
    """The block that holds a discovery, and its row there."""
    found = next(saves.find([id]), None)
    if found is None:
        raise saves.no_such(id)
    _, block, place = found
    return block, place


def _varied(system: System, frames: int | None, size: int | None) -> Film:
    """A stepped system's film, for longer or in a larger world."""
    if (dynamics := system.dynamics if size is None else system.enlarged(size)) is None:
        raise JaxploreError("frames can change only for a stepped system")
    if frames is not None:
        Setting(2, "", 2, MOST_FRAMES).check("frames", frames)
        dynamics = dataclasses.replace(dynamics, steps=frames - 1)
    return dynamics.film


def write_gif(path: Path, observations: np.ndarray) -> None:
    def picture(pixels: np.ndarray) -> Image.Image:
        zoom = -(-_LEAST_SIDE // max(pixels.shape[:2]))
        return Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))

    first, *rest = map(picture, coloured(figures.as_images(observations)))
    times = durations(len(observations))
    first.save(path, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
