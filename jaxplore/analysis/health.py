"""Whether a run is well: what its space makes use of, and where its time goes."""

from typing import Any

import numpy as np
from jaxtyping import Float

_LEAST_SPREAD = 0.1


def unused_latents(codes: Float[np.ndarray, "members latents"], has_prior: bool) -> int:
    """The axes whose spread is under a tenth of a VAE's prior, or else of the widest axis."""
    if len(codes) < 2:
        return codes.shape[1]
    spread = codes.std(axis=0)
    return int(np.sum(spread <= _LEAST_SPREAD * (1 if has_prior else spread.max())))


def where_the_time_went(metrics: list[dict[str, Any]], totals: dict[str, Any]) -> dict[str, Any]:
    """Seconds by kind of work. Learning is what its steps took beyond the median of the others."""
    seconds = np.diff([totals["compile_seconds"], *(row["seconds"] for row in metrics)]).clip(0)
    learns = np.array([row["gradient_steps"] > 0 for row in metrics], bool)
    usual = np.median(seconds[~learns]) if not learns.all() else 0
    times = {
        "learning": float((seconds[learns] - usual).clip(0).sum()),
        "starting": totals["compile_seconds"],
        "saving": totals["save_seconds"],
    }
    return {"rollouts": max(totals["seconds"] - sum(times.values()), 0)} | times
