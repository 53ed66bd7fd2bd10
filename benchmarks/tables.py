"""The results as Markdown."""

from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.races import RACES


def markdown(results: dict[str, Any]) -> str:
    machine = results["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    tables = (
        table("work|side|a second: median (range)|compile|memory|ratio|target", _sides(results)),
        table("whole HOLMES runs|measured|target", _whole_runs(results)),
        table("work|operations an item|bytes an item|time over the floor", _floors(results)),
    )
    rates = (
        f"Floors are for {machine['operations_a_second'] / 1e9:,.0f} GFLOP/s and "
        f"{machine['bytes_a_second'] / 1e9:,.0f} GB/s, as measured.\n"
    )
    return "\n".join([f"{machine['hardware']}; {versions}\n", *filter(None, tables), rates])


def table(heads: str, rows: Iterator[tuple[str, ...]]) -> str:
    """A table under these heads, which `|` divides; or nothing, if it has no rows."""
    lines = ["| " + " | ".join(cells) + " |" for cells in (heads.split("|"), *rows)]
    rule = "|---" * len(heads.split("|")) + "|"
    return "\n".join([lines[0], rule, *lines[1:], ""]) if lines[1:] else ""


def _sides(results: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    def figures(side: dict[str, Any]) -> tuple[str, ...]:
        digits = 0 if min(side["rates"]) >= 100 else 1
        middle, low, high = (f"{pick(side['rates']):,.{digits}f}" for pick in (median, min, max))
        memory = f"{side['peak_bytes'] / 1e9:.1f} GB"
        return f"{middle} ({low} to {high})", f"{side['compile_seconds']:.1f} s", memory

    on_cpu = results["machine"]["platform"] == "cpu"
    for name, found in results["races"].items():
        race, ours = RACES[name], found["jaxplore"]
        yield f"{race.title}; {race.unit}", "**jaxplore**", *figures(ours), "", ""
        for rival in race.rivals:
            tried = found["rivals"][rival.name]
            if "skipped" in tried[0]:
                yield "", rival.name, f"skipped: {tried[0]['skipped']}", "", "", "", ""
                continue
            best = max(tried, key=lambda side: median(side["rates"]))
            ratio = median(ours["rates"]) / median(best["rates"])
            target = rival.on_cpu if on_cpu else rival.on_accelerator
            judged = verdict(f"{target}×", ratio >= target) if target else ""
            yield "", rival.name, *figures(best), f"{ratio:.1f}×", judged


def _whole_runs(results: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for preset in ("standard", "paper"):
        if run := results.get(preset):
            rolling, training = (
                run[name] / run["seconds"] for name in ("rollouts", "gradient_steps")
            )
            measured = (
                f"{run['seconds']:.0f} s and {run['peak_bytes'] / 1e9:.1f} GB: "
                f"{rolling:.0%} in rollouts, {training:.0%} in gradient steps"
            )
            judged = verdict("85% in both", rolling + training >= 0.85)
            if preset == "paper":
                judged = verdict("300 s on an H100", run["seconds"] < 300)
            yield f"at `{preset}`", measured, judged
    if sizes := results.get("archive"):
        small, large = median(sizes["5000"]), median(sizes["50000"])
        title = "a step without training on 64² Lenia, 50,000 against 5,000 in the archive"
        measured = f"{large / small:.2f}×: {1000 * large:.0f} ms against {1000 * small:.0f} ms"
        yield title, measured, verdict("1.3×", large <= 1.3 * small)
    for kind, limit in ("cold", 30), ("from the cache", 8):
        if seconds := results.get("compilation", {}).get(kind):
            yield (
                f"compilation, {kind}",
                f"{seconds:.1f} s",
                verdict(f"{limit} s", seconds < limit),
            )


def _floors(results: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """Worlds that settle skip updates which the count includes, so that race has no floor."""
    for name, found in results["races"].items():
        if name != "lenia" and "operations" in found:
            each = {kind: found[kind] / found["items"] for kind in ("operations", "bytes")}
            floor = max(each[kind] / results["machine"][f"{kind}_a_second"] for kind in each)
            over = 1 / (median(found["jaxplore"]["rates"]) * floor)
            yield name, f"{each['operations']:,.0f}", f"{each['bytes']:,.0f}", f"{over:.1f}×"


def verdict(target: str, is_met: bool) -> str:
    return f"{target}, {'met' if is_met else '**missed**'}"
