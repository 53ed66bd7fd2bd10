"""What tells one object from another, so that a kept result is never shown for a changed one."""

import dataclasses
import math
import re
import zlib
from typing import Any

import jax
import numpy as np

from jaxplore.core.settings import DefaultWait
from jaxplore.runs.experiments import fingerprints
from jaxplore.runs.experiments.catalogue import SYSTEMS

_DEEPEST = 6
_LATER = "ranges snapshots edit as_bytes symmetric starts frozen mutate space_from"
"""Fields that results of earlier releases lack. They count only when they are set."""


def flattened(part: Any, path: str) -> dict[str, Any]:
    """An object's class and fields as plain values, by paths such as `explorer.space.latents`.

    An explorer's system and mesh are left out.
    """
    part = int(part) if isinstance(part, DefaultWait) else part
    if type(part) in (bool, int, str, type(None)) or (type(part) is float and math.isfinite(part)):
        return {path: part}
    if isinstance(part, np.ndarray | jax.Array):
        return {path: f"an array with CRC {zlib.crc32(repr(part.tolist()).encode())}"}
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    elif hasattr(part, "__dict__") and not callable(part) and path.count(".") < _DEEPEST:
        fields = {name: value for name, value in vars(part).items() if not callable(value)}
    else:
        return {path: re.sub(r" at 0x\w+", "", repr(part))}
    values = {path: type(part).__name__}
    for name in sorted(fields):
        is_unset = name in _LATER.split() and repr(fields[name]) in ("None", "False", "0", "''")
        if name not in ("mesh", "system") and not is_unset and not name.startswith("_"):
            values |= flattened(fields[name], f"{path}.{name}")
    return values


def program(system: Any) -> fingerprints.Prints:
    """A checksum of a user's own system. Ours have none: their settings say it all."""
    is_ours = type(system) in SYSTEMS.values()
    return {} if is_ours else fingerprints.of_system(system)
