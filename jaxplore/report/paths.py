"""The paths that robots took, simulated again for the report."""

import base64
import dataclasses

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.control import take
from jaxplore.core.hardware import Hardware
from jaxplore.report.snapshot import Snapshot

_POINTS = 100
_LEAST, _ROLLOUTS_A_PATH = 500, 20  # so that this takes a small share of a long run's time


def of_rows(
    snapshot: Snapshot, rows: np.ndarray, view: list[int | float], rollouts: int
) -> dict[int, str]:
    """The paths of a sample of these rows by id, as alternating x and y bytes in Base64."""
    system, archive = snapshot.system, snapshot.archive
    if not (system and system.can_make("path") and len(rows)):
        return {}
    rows = rows[:: -(-len(rows) // max(_LEAST, rollouts // _ROLLOUTS_A_PATH))]
    hardware = dataclasses.replace(snapshot.hardware, cpu_chunk=system.spec.chunk)

    def one(key_data: jax.Array, params: PyTree) -> jax.Array:
        return system.path(jax.random.wrap_key_data(key_data), params, _POINTS)

    individuals = take(jax.device_get((archive.key, archive.params)), rows)
    paths = np.asarray(jax.jit(Hardware.map, static_argnums=(0, 1))(hardware, one, *individuals))
    left, right, bottom, top = view
    shares = np.nan_to_num((paths - (left, top)) / (right - left, bottom - top))
    packed = np.round(255 * shares.clip(0, 1)).astype(np.uint8)
    return {
        id: base64.b64encode(points.tobytes()).decode()
        for id, points in zip(snapshot.ids[rows].tolist(), packed, strict=True)
    }
