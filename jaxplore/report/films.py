"""A saved discovery, run again as an animation."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, PyTree
from PIL import Image

from jaxplore.core.images import coloured
from jaxplore.core.outcome import Spec, unpack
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
        system,
        system.spec,
        block["key"][place],
        params,
        block["observation"][place],
        out,
        frames,
        size,
    )


def animate(
    system: System | None,
    spec: Spec | None,
    key_data: np.ndarray,
    params: PyTree,
    stored: np.ndarray,
    out: Path,
    frames: int | None,
    size: int | None,
) -> str | None:
    """Write one discovery's rollout to a new GIF. Without a film, its observation is shown."""
    is_varied, system = frames is not None or size is not None, system or System()
    if not (is_varied or system.can_make("film")):
        with files.new_file(out) as path:
            write_gif(path, still(stored, spec))
        if moves(stored.ndim, spec):
            return None
        return "this system has no film, so the picture is of its outcome alone"

    film = _varied(system, frames, size) if is_varied else system.film
    with files.new_file(out) as path:
        recorded = _recorder(system, film, PICTURES)(key_data, params)
        write_gif(path, _as_pictures(recorded, system.spec))
    ending, saved = unpack(recorded[-1]), unpack(stored)
    is_comparable = not is_varied and ending.shape == saved.shape
    if is_comparable and not np.allclose(ending, saved, rtol=0.02, atol=0.02):
        return "it ends otherwise than in the run: the system is chaotic, or has been changed"
    return None


def check_name(out: Path) -> None:
    if out.suffix.lower() != ".gif":
        raise JaxploreError(f"out must end in .gif, not {out.name!r}")
    files.require_new(out)


def camera(system: System, film: Film, count: int) -> Callable[[np.ndarray, PyTree], np.ndarray]:
    """A function from a rollout's key data and parameters to the pictures of its film."""
    record = _recorder(system, film, count)
    return lambda key_data, params: _as_pictures(record(key_data, params), system.spec)


def _recorder(system: System, film: Film, count: int) -> Callable[[np.ndarray, PyTree], np.ndarray]:
    """The same, but for observations in their stored form."""

    @jax.jit
    def shoot(key_data: PyTree, params: PyTree) -> Array:
        observations = unpack(film(jax.random.wrap_key_data(key_data), params, count))
        if observations.ndim == 3 and system.spec.is_visual:
            observations = observations[..., None]
        return system.spec.pack(observations)

    return lambda key_data, params: np.asarray(shoot(key_data, params))


def _as_pictures(film: np.ndarray, spec: Spec) -> np.ndarray:
    if spec.particles:
        return figures.scatter(film)
    return figures.as_frames(film) if film.ndim == 4 else figures.as_images(film)


def moves(axes: int, spec: Spec | None) -> bool:
    """Whether an observation with so many axes is a video or a series of particles."""
    return axes == (3 if spec and spec.particles else 4)


def still(stored: np.ndarray | Array, spec: Spec | None) -> np.ndarray:
    """The pictures of an observation: several if it `moves`, and otherwise one."""
    stored = np.asarray(stored)
    if spec and spec.particles:
        return figures.scatter(stored)
    return figures.as_frames(stored) if stored.ndim == 4 else figures.as_images(stored[None], spec)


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


def write_gif(path: Path, pictures: np.ndarray) -> None:
    def picture(pixels: np.ndarray) -> Image.Image:
        zoom = -(-_LEAST_SIDE // max(pixels.shape[:2]))
        return Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))

    first, *rest = map(picture, coloured(pictures))
    times = durations(len(pictures))
    first.save(path, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
