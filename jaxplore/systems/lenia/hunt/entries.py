"""What the field guide holds of each creature."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from jaxplore.core.settings import Json


class Specimen(NamedTuple):
    entry: Json
    """The creature as it stands in a file of creatures, with its `code` and its `name`."""
    way: str
    """How it lives, such as `gliding`."""
    kind: tuple[int, ...]
    traits: dict[str, float]
    place: np.ndarray
    """The creature's traits, scaled so that distances along them are comparable."""
    rule: Json
    """What the page needs to play it."""
    cells: np.ndarray


class Clip(NamedTuple):
    """A short film. Lengths are in the radius of the creature's rule."""

    frames: Array
    """The pictures as uint8, of shape `(pictures, side, side, channels)`."""
    field: Array
    """How wide a picture is."""
    shift: Array
    """How far the camera moves, down and across."""
    track: Array
    """Where the creature is after each unit of time."""
