"""Reproduce TAXONS (Paolo et al. 2020): the coverage of eight methods on four robots."""

import argparse
import sys

import jaxplore as jx
from benchmarks import reproducing
from jaxplore import report
from jaxplore.comparisons.tables import cell, grid

SYSTEMS = "maze", "billiard", "ant", "kuka"
CONTROLS = "pns", "rns", "rs"
METHODS = "ns", "taxons", "taxon", "taxos", "nt", *CONTROLS


def main(arguments: list[str] | None = None) -> int:
    parser = reproducing.parser("taxons", __doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument(
        "--whole-budget",
        action="store_true",
        help="at standard, Ant and Kuka get their 50,000 rollouts, and not the 10,000 of quick",
    )
    return reproducing.run(parser.parse_args(arguments), reproduce)


def reproduce(options: argparse.Namespace) -> str:
    found = {system.capitalize(): compare(system, options) for system in options.systems}
    panels = {
        f"{system}: coverage, %": {
            method: (rollouts, 100 * values["coverage"])
            for method, (rollouts, values) in comparison.curves.items()
        }
        for system, comparison in found.items()
    }
    report.curves(panels).savefig(options.out / "coverage.png")
    titles = "".join(f"- {comparison.title}\n" for comparison in found.values())
    return "\n".join(
        ["# TAXONS\n", titles, coverages(found), "![Coverage](coverage.png)\n", findings(found)]
    )


def compare(system: str, options: argparse.Namespace) -> jx.Comparison:
    is_slow = system in ("ant", "kuka") and not options.whole_budget
    preset = "quick" if is_slow and options.preset == "standard" else options.preset
    kept, out, seeds = reproducing.KEPT / preset / system, options.out / system, options.seeds
    reproducing.take_kept(kept, out, options)
    try:
        return jx.compare(system, METHODS, out=out, seeds=seeds, preset=preset, mesh=options.mesh)
    finally:  # after Ctrl-C too, so that the hours can be spent in parts
        if options.keep:
            reproducing.keep(out, kept, range(seeds))


def coverages(found: dict[str, jx.Comparison]) -> str:
    tables = [comparison.table for comparison in found.values()]
    rows = [
        [f"`{method}`", *(cell(table[method]["coverage"], 100) for table in tables)]
        for method in METHODS
    ]
    return grid(["coverage, %", *found], rows)


def findings(found: dict[str, jx.Comparison]) -> str:
    verdicts = [
        published_order({method: each.finals[method]["coverage"].mean() for method in METHODS})
        for each in found.values()
    ]
    rows = [
        [claim, *("yes" if holds[claim] else "**no**" for holds in verdicts)]
        for claim in verdicts[0]
    ]
    return grid(["the published order", *found], rows)


def published_order(mean: dict[str, float]) -> dict[str, bool]:
    """Whether each part of it holds. The paper has words alone, so the numbers are our reading."""
    ns, taxons, controls = mean["ns"], mean["taxons"], [mean[name] for name in CONTROLS]
    return {
        "`ns` is highest": ns == max(mean.values()),
        "`taxons` is close to it: four fifths or more": taxons >= 0.8 * ns,
        "`taxons` is well above `pns`, `rns` and `rs`: by half or more": (
            taxons >= 1.5 * max(controls)
        ),
        "those three are alike: within a fifth of `ns` of each other": (
            max(controls) - min(controls) <= 0.2 * ns
        ),
        "`taxon` lies between them and `taxons`": max(controls) < mean["taxon"] <= taxons,
        "`taxos` does too": max(controls) < mean["taxos"] <= taxons,
    }


if __name__ == "__main__":
    sys.exit(main())
