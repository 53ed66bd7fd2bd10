"""What tells one object from another, so that a kept result is never shown for a changed one."""

import dataclasses
import math
import re
import zlib
from typing import Any

import jax
import numpy as np

from jaxplore.runs import machine
from jaxplore.runs.experiment import SYSTEMS

_DEEPEST = 6


def flattened(part: Any, path: str) -> dict[str, Any]:
    """An object's class and fields as plain values, by paths such as `explorer.space.latents`.

    An explorer's system and mesh are left out.
    """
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
        if name not in ("mesh", "system") and not name.startswith("_"):
            values |= flattened(fields[name], f"{path}.{name}")
    return values


def program(system: Any) -> dict[str, Any]:
    """A checksum of what a user's own system computes, under a name for all else that changes it.

    Ours have none: their settings say it all.
    """
    if type(system) in (kind.build for kind in SYSTEMS.values()):
        return {}

    def everything(key: jax.Array) -> Any:
        return system.rollout(key, system.mutate(key, system.sample(key)))

    versions, x64 = machine.versions(), jax.config.values["jax_enable_x64"]
    made_by = f"jaxplore {versions['jaxplore']}, jax {versions['jax']}, {jax.default_backend()}"
    text = jax.jit(everything).lower(jax.random.key(0)).as_text()
    return {made_by + ", x64" * x64: zlib.crc32(text.encode())}
