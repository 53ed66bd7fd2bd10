"""The HOLMES paper's measures across the runs of one seed, as plain values that can be kept."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from jax.sharding import Mesh

import jaxplore as jx
from jaxplore import analysis
from jaxplore.comparisons import folder
from jaxplore.systems.lenia import ANIMAL

_POINTS = 10


def measure(out: Path, methods: tuple[str, ...], seed: int, mesh: Mesh) -> dict[str, Any]:
    """Of the runs in a comparison's folder. A space is named by its method and its node."""
    runs = {name: jx.load(folder.run_folder(out, name, seed), mesh=mesh) for name in methods}
    with np.load(out / folder.PATTERNS) as patterns:
        independent, is_animal = patterns["observation"], patterns["label"] == ANIMAL
    first = runs[methods[0]].explorer  # the presets give all the same batches
    steps = np.linspace(0, first.steps, _POINTS + 1).round().astype(int)[1:]

    placed, spaces, errors = {}, {}, {}
    for owner, (explorer, state, _) in runs.items():
        if not hasattr(explorer, "space"):
            continue
        reference = analysis.goal_spaces(explorer, state, independent)
        curves = {name: _curves(runs[owner], reference, run, steps) for name, run in runs.items()}
        for node, placement in reference.items():
            placed[f"{owner} {node}"] = placement
            spaces[f"{owner} {node}"] = {
                "is_leaf": node + "0" not in reference,
                "patterns": int(placement.reached.sum()),
                "animals": int(placement.reached[is_animal].sum()),
                "diversity": {name: curves[name][node] for name in runs if node in curves[name]},
            }
        kinds = {"all": independent, "animals": independent[is_animal]}
        errors[owner] = {
            kind: analysis.coarse_to_fine(explorer, state, observations)
            for kind, observations in kinds.items()
            if len(observations)
        }

    _, rho, shared = analysis.similarity(placed)
    return {
        "runs": checksums(out, methods, seed),
        "rollouts": (steps * first.batch_size).tolist(),
        "errors": errors,
        "spaces": spaces,
        "rho": np.where(np.isnan(rho), None, rho.round(3)).tolist(),
        "shared": shared.tolist(),
    }


def checksums(out: Path, methods: tuple[str, ...], seed: int) -> dict[str, int]:
    """Of the runs' curves, to know these measures as theirs."""
    paths = {name: folder.run_folder(out, name, seed).with_suffix(".json") for name in methods}
    curves = {name: folder.read_json(path)["curves"] for name, path in paths.items()}
    return {name: zlib.crc32(json.dumps(curves[name]).encode()) for name in methods}


def _curves(owner: Any, reference: Any, run: Any, steps: np.ndarray) -> dict[str, list[int]]:
    """The diversity of one run's patterns after these steps, in each node of another run."""
    found = analysis.goal_spaces(owner.explorer, owner.state, run.discoveries["observation"])
    counts = np.searchsorted(run.discoveries["step"], steps)
    curves = analysis.diversity_curves(found, reference)
    return {node: np.append(0, curve)[counts].tolist() for node, curve in curves.items()}
