"""What the HOLMES paper found, and whether our runs do too. Each rule is on means over seeds."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import jaxplore as jx
from benchmarks.reproducing import Finding

PUBLISHED_SHARES = {
    # The first two are from the result files of the later paper, arXiv 2007.01195.
    "random": {"animal": "8.3", "non_animal": "55.7", "dead": "36.0"},
    "imgep-vae": {"animal": "26.2", "non_animal": "47.1", "dead": "26.7"},
    "holmes": {"animal": "15.4 ± 2.4", "non_animal": "62.2 ± 2.3", "dead": "22.4 ± 0.8"},
    "holmes-animals": {"animal": "26.5 ± 3.8", "non_animal": "45.9 ± 3.7", "dead": "27.7 ± 1.1"},
    "holmes-non-animals": {"animal": "4.9 ± 0.4", "non_animal": "79.6 ± 3.4", "dead": "15.5 ± 3.1"},
}
METHODS = tuple(PUBLISHED_SHARES)

_LEAST_SHARED = 30  # a ρ on fewer patterns is mostly chance


def _leaves_of(kind: str) -> Callable[[str, dict[str, Any]], bool]:
    """A leaf is of the kind that most of its patterns of the independent set are."""
    return lambda _, space: (
        space["is_leaf"] and (2 * space["animals"] > space["patterns"]) == (kind == "animal")
    )


GROUPS = {
    "the space of `imgep-vae`": ("imgep-vae", lambda node, _: node == "0"),
    "animal leaves of `holmes`": ("holmes", _leaves_of("animal")),
    "animal leaves of `holmes-animals`": ("holmes-animals", _leaves_of("animal")),
    "the root of `holmes`": ("holmes", lambda node, _: node == "0"),
    "non-animal leaves of `holmes`": ("holmes", _leaves_of("non-animal")),
    "non-animal leaves of `holmes-non-animals`": ("holmes-non-animals", _leaves_of("non-animal")),
}
"""Trees differ from seed to seed, so their nodes are summed by kind: a method, and which nodes."""

_MOST_DIVERSE = dict(
    zip(
        GROUPS,
        ["imgep-vae", *2 * ["holmes-animals"], None, *2 * ["holmes-non-animals"]],
        strict=True,
    )
)


def errors(measured: list[dict[str, Any]]) -> dict[str, dict[str, np.ndarray]]:
    """By method and then by level, the error of the independent set for each seed."""
    return {
        method: {
            level: np.array([each["errors"][method]["all"][level] for each in measured])
            for level in kinds["all"]
        }
        for method, kinds in measured[0]["errors"].items()
    }


def diversity_by_group(measured: list[dict[str, Any]]) -> dict[str, dict[str, np.ndarray]]:
    """By group and then by method, a curve for each seed."""

    def total(each: dict[str, Any], group: str, method: str) -> np.ndarray:
        owner, belongs = GROUPS[group]
        curves = [
            space["diversity"][method]
            for node, space in _nodes(each, owner).items()
            if space["diversity"] and belongs(node, space)
        ]
        return np.sum([np.zeros_like(each["rollouts"]), *curves], axis=0)

    return {
        group: {name: np.array([total(each, group, name) for each in measured]) for name in METHODS}
        for group in GROUPS
    }


def findings(comparison: jx.Comparison, measured: list[dict[str, Any]]) -> list[Finding]:
    return [
        *_of_shares(comparison),
        *_of_errors(errors(measured)["holmes"]),
        *_of_similarity(measured),
        *_of_diversity(measured),
    ]


def _of_shares(comparison: jx.Comparison) -> Iterator[Finding]:
    """The bounds are the published means, less one standard deviation."""
    guided = "holmes-non-animals", "holmes", "holmes-animals"
    animal, other = (
        [100 * comparison.finals[method][kind].mean() for method in guided]
        for kind in ("animal", "non_animal")
    )
    yield "`holmes-animals` finds at least 22.7% animals", f"{animal[2]:.1f}%", animal[2] >= 22.7
    yield (
        "`holmes-non-animals` finds at least 76.2% non-animals",
        f"{other[0]:.1f}%",
        other[0] >= 76.2,
    )
    yield (
        "`holmes` lies between them on both counts",
        f"{animal[1]:.1f}% and {other[1]:.1f}%",
        animal[0] < animal[1] < animal[2] and other[0] > other[1] > other[2],
    )


def _of_errors(found: dict[str, np.ndarray]) -> Iterator[Finding]:
    mean_image, root, leaves = found.values()
    for claim, gains in (
        ("the root beats the mean image", 1 - root / mean_image),
        ("the leaves beat the root (published: by 11.8%)", 1 - leaves / root),
    ):
        yield claim, f"by {gains.mean():.1%}", gains.mean() > 0


def _of_similarity(measured: list[dict[str, Any]]) -> Iterator[Finding]:
    """A node is compared with those above and below it, as two branches share no pattern."""
    vae, root, below = "imgep-vae 0", "holmes 0", "holmes 0[01]+"
    alike, from_vae = _mean_rho(measured, vae, root), _mean_rho(measured, vae, below)
    from_root, among = _mean_rho(measured, root, below), _mean_rho(measured, below, below)
    for claim, rho in (
        ("the single VAE resembles the root more than it does the other nodes", from_vae),
        ("those differ more from the root than the VAE does", from_root),
        ("and from each other", among),
    ):
        holds = None if np.isnan(alike + rho) else alike > rho
        yield claim, f"ρ is {rho:.2f}, against {alike:.2f} for VAE and root", holds


def _mean_rho(measured: list[dict[str, Any]], first: str, second: str) -> float:
    """Over the pairs of spaces whose names match these patterns, and then over the seeds."""
    means = []
    for each in measured:
        rows, columns = (
            np.array([bool(re.fullmatch(pattern, name)) for name in each["spaces"]])
            for pattern in (first, second)
        )
        rho = np.array(each["rho"], float)
        counts = np.outer(rows, columns) & ~np.eye(len(rho), dtype=bool) & ~np.isnan(rho)
        if (counts := counts & (np.array(each["shared"]) >= _LEAST_SHARED)).any():
            means.append(rho[counts].mean())
    return np.mean(means) if means else np.nan


def _of_diversity(measured: list[dict[str, Any]]) -> Iterator[Finding]:
    for group, curves in diversity_by_group(measured).items():
        if expected := _MOST_DIVERSE[group]:
            ends = {method: values[:, -1].mean() for method, values in curves.items()}
            own, rival = ends.pop(expected), max(ends, key=ends.get)
            yield (
                f"`{expected}` is the most diverse in {group}",
                f"{own:,.0f} bins against {ends[rival]:,.0f} for `{rival}`",
                own > ends[rival] if own or ends[rival] else None,
            )


def _nodes(measured: dict[str, Any], method: str) -> dict[str, dict[str, Any]]:
    named = ((*name.split(), space) for name, space in measured["spaces"].items())
    return {node: space for owner, node, space in named if owner == method}
