"""Diagnostics of a run: unused latents, where its time went, and signs of trouble."""

from collections.abc import Container

import numpy as np
from jaxtyping import Float

from jaxplore.core.settings import Json

_LEAST_SPREAD = 0.1
_FEWEST_MEMBERS, _MOSTLY_DEAD, _OFTEN_INVALID, _RISE = 20, 0.8, 0.1, 1.1


def unused_latents(codes: Float[np.ndarray, "members latents"], has_prior: bool) -> int:
    """Count the latents that hardly vary.

    Their spread is at most a tenth of that of a VAE's prior, or of the widest axis if there is no
    prior.
    """
    if len(codes) < 2:
        return codes.shape[1]
    spread = codes.std(axis=0)
    return int(np.sum(spread <= _LEAST_SPREAD * (1 if has_prior else spread.max())))


def findings(
    nodes: list[Json], losses: list[int | float], totals: Json, settings: Container[str]
) -> list[str]:
    """Describe each problem that a run shows, with advice on what to try.

    Args:
        nodes: a dict for each node, with its `name`. A leaf may also have `unused`, the pair
            (unused latents, all latents), and `dead`, the pair (dead members, all members).
        losses: the loss of each stage of learning.
        settings: the names of the run's settings. The advice names no others.
    """
    found = []
    # A space that is fitted in one go has no training to tune. Its loss rises with the variety.
    is_trained = "stage_steps" in settings and "learning_rate" in settings
    for node in nodes:
        name = f"Leaf {node['name']}" if len(nodes) > 1 else "The space"
        (dead, members), (unused, latents) = node.get("dead", (0, 0)), node.get("unused", (0, 0))
        if members >= _FEWEST_MEMBERS and dead >= _MOSTLY_DEAD * members:
            advice = "Steer the run, and score the other leaves higher"
            advice = advice if len(nodes) > 1 else "Narrow the system's parameters"
            found.append(
                f"{name} is {dead / members:.0%} dead ({dead:,} of {members:,}), so its goals "
                f"mostly lead to more of those. {advice}."
            )
        if losses and latents > 1 and unused >= latents - (latents > 2) and members > dead + 1:
            finding = (
                f"{name} leaves {unused} of {latents} latents unused, so it can hardly tell its "
                "discoveries apart. If they really are all alike, nothing is lost."
            )
            if is_trained:
                finding += " Otherwise train for longer, with more epochs or stage_steps."
            found.append(finding)
    if is_trained and len(losses) > 1 and losses[-1] > _RISE * min(losses):
        found.append(
            f"The loss has risen from {min(losses):.4g} to {losses[-1]:.4g}. Either the search "
            "finds harder outcomes faster than the space learns them, and more stage_steps will "
            "help; or, if the reconstructions have got worse, lower learning_rate."
        )
    for change in totals.get("changes", ()):
        found.append(
            f"After {change['rollouts']:,} rollouts the run went on in spite of a change, so it "
            f"mixes two searches. Before, it had {change['what']}."
        )
    if totals["invalid"] > _OFTEN_INVALID * totals["rollouts"]:
        found.append(
            f"{totals['invalid'] / totals['rollouts']:.0%} of the rollouts were invalid, and are "
            "wasted. Narrow the system's parameters, or look for NaNs and images outside [0, 1]."
        )
    return found


def where_the_time_went(metrics: list[Json], totals: Json) -> Json:
    """The seconds that a run spent on each kind of work.

    The time for learning is what the steps that trained took beyond the median of the other steps.
    """
    seconds = np.diff([totals["compile_seconds"], *(row["seconds"] for row in metrics)]).clip(0)
    learns = np.array([row["gradient_steps"] > 0 for row in metrics], bool)
    usual = np.median(seconds[~learns]) if not learns.all() else 0
    times = {
        "learning": float((seconds[learns] - usual).clip(0).sum()),
        "starting": totals["compile_seconds"],
        "saving": totals["save_seconds"],
    }
    return {"rollouts": max(totals["seconds"] - sum(times.values()), 0)} | times
