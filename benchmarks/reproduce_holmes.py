"""Reproduce HOLMES (Etcheverry et al. 2020): shares, reconstruction, RSA and diversity on Lenia."""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np

import jaxplore as jx
from benchmarks import goal_spaces, holmes_findings, reproducing
from benchmarks.holmes_findings import METHODS, PUBLISHED_SHARES
from jaxplore import analysis, report
from jaxplore.analysis.intervals import estimate
from jaxplore.comparisons import folder, tables
from jaxplore.comparisons.running import SEEDS
from jaxplore.comparisons.tables import cell, grid

Measured = list[dict[str, Any]]
"""For each seed, what `goal_spaces.measure` gave."""


def main(arguments: list[str] | None = None) -> int:
    return reproducing.run(reproducing.parser("holmes", __doc__).parse_args(arguments), reproduce)


def reproduce(options: argparse.Namespace) -> str:
    comparison, measured = gather(options)
    draw(options.out, measured)
    hand_defined = [name for name in comparison.finals["random"] if name.endswith("diversity")]
    sections = {
        "Shares": [shares(comparison), "![Curves](lenia/curves.png)\n"],
        "Coarse to fine": [errors(measured), "![Errors](errors.png)\n"],
        "RSA": ["![Heat map](rsa-seed-0.png)\n"],
        "Diversity in learned spaces": [diversities(measured), "![Curves](diversity.png)\n"],
        "Diversity in hand-defined spaces": [tables.markdown(comparison, hand_defined)],
        "Findings": [reproducing.statement(holmes_findings.findings(comparison, measured))],
    }
    parts = [part for title, body in sections.items() for part in (f"## {title}\n", *body)]
    return "\n".join([f"# HOLMES, on {comparison.title}\n", *parts])


def gather(options: argparse.Namespace) -> tuple[jx.Comparison, Measured]:
    """Seed by seed: the measures across a seed's runs need all their folders."""
    kept, out = reproducing.KEPT / options.preset / "lenia", options.out / "lenia"
    given = {"out": out, "preset": options.preset, "mesh": options.mesh}
    SEEDS.check("seeds", options.seeds)
    reproducing.take_kept(kept, out, options)
    measured = []
    for seed in range(options.seeds):
        comparison = jx.compare("lenia", METHODS, seeds=seed + 1, **given)
        path, runs = (
            out / f"goal-spaces/seed-{seed}.json",
            goal_spaces.checksums(out, METHODS, seed),
        )
        if not path.exists() or folder.read_json(path, "runs")["runs"] != runs:
            print(f"measuring the goal spaces of seed {seed}", file=sys.stderr)
            folder.write_json(path, goal_spaces.measure(out, METHODS, seed, options.mesh))
        measured.append(folder.read_json(path))
        if options.keep:
            reproducing.keep(out, kept, [seed])
    return comparison, measured


def shares(comparison: jx.Comparison) -> str:
    rows, kinds = [], ("animal", "non_animal", "dead")
    for method, row in comparison.table.items():
        both = ((cell(row[kind], 100), PUBLISHED_SHARES[method].get(kind, "")) for kind in kinds)
        rows.append([f"`{method}`", *itertools.chain(*both)])
    headings = itertools.chain(*((tables.heading(kind, 100), "published") for kind in kinds))
    return grid(["method", *headings], rows)


def errors(measured: Measured) -> str:
    rows = []
    for method, found in holmes_findings.errors(measured).items():
        gain = cell(estimate(1 - found["leaves"] / found["root"]), 100)
        cells = [cell(estimate(values)) for values in found.values()]
        rows.append(
            [f"`{method}`", *cells[:2], *(["", ""] if "vae" in method else [cells[2], gain])]
        )
    return grid(["method", "mean image", "root", "leaves", "gain, %"], rows)


def diversities(measured: Measured) -> str:
    rows = [
        [group, *(cell(estimate(curves[method][:, -1])) for method in METHODS)]
        for group, curves in holmes_findings.diversity_by_group(measured).items()
    ]
    return grid(["bins occupied in", *(f"`{method}`" for method in METHODS)], rows)


def draw(out: Path, measured: Measured) -> None:
    rollouts = np.array(measured[0]["rollouts"])
    trees = {k: v for k, v in holmes_findings.errors(measured).items() if k.startswith("holmes")}
    report.errors(trees, "Cross-entropy of the independent set").savefig(out / "errors.png")
    panels = {
        group.replace("`", ""): {method: (rollouts, values) for method, values in curves.items()}
        for group, curves in holmes_findings.diversity_by_group(measured).items()
    }
    report.curves(panels, "Diversity: bins occupied").savefig(out / "diversity.png")
    for seed, each in enumerate(measured):
        rho, shared = np.array(each["rho"], float), np.array(each["shared"])
        similarity = analysis.Similarity(list(each["spaces"]), rho, shared)
        title = f"RSA between all goal spaces, seed {seed}"
        report.heat_map(similarity, title).savefig(out / f"rsa-seed-{seed}.png")
    panels = {
        name: {method: (rollouts, values) for method, values in space["diversity"].items()}
        for name, space in measured[0]["spaces"].items()
        if space["diversity"]
    }
    title = "Diversity in each goal space, seed 0"
    report.curves(panels, title).savefig(out / "diversity-seed-0.png", dpi=80)


if __name__ == "__main__":
    sys.exit(main())
