"""The results of the stages so far, as JSON and as Markdown. Nothing here imports JAX."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.accelerator import stages
from benchmarks.tables import table, verdict

Result = dict[str, Any]

_RUN_TARGETS = {
    "lenia holmes --preset quick": 90,
    "lenia holmes --preset paper": 300,
    "lenia-creatures hunt --preset standard": 60,
}
_PUBLISHED = (
    "Etcheverry et al. (2020) have 15.4 ± 2.4% animal, 62.2 ± 2.3% non-animal and 22.4 ± 0.8% dead"
    " at `paper`, and leaves that beat the root by 11.8%.\n"
)
_RACES = (
    ("Lenia rollouts, over CAX", stages.OURS, stages.CAX),
    ("Lenia rollouts, over a plain `vmap`", stages.OURS, stages.PLAIN),
    ("VAE training at 256², over PyTorch", stages.OUR_VAE, stages.PYTORCH),
)
_RACE_TARGET = 2


class Log:
    """By stage, its `results` by name and how it ended. Each change is written at once."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / "stages.json"
        folder.mkdir(parents=True, exist_ok=True)
        self.stages = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        self._write()

    def has_ended(self, stage: str) -> bool:
        return self.stages.get(stage, {}).get("status", "paused") != "paused"

    def names(self, stage: str) -> list[str]:
        return list(self.stages.get(stage, {}).get("results", {}))

    def add(self, stage: str, result: Result) -> None:
        """A result replaces an earlier one of its name."""
        self._stage(stage)["results"][result["name"]] = result
        self._write()

    def end(self, stage: str, ending: dict[str, Any]) -> None:
        self._stage(stage).update({"last_lines": ""} | ending)
        self._write()

    @property
    def results(self) -> list[Result]:
        return [result for stage in self.stages.values() for result in stage["results"].values()]

    @property
    def has_faults(self) -> bool:
        is_wrong = any("failed" in each or each.get("agrees") is False for each in self.results)
        return is_wrong or any(stage["status"] == "failed" for stage in self.stages.values())

    def markdown(self) -> str:
        """A folder may go from one machine to another, so figures are set apart by hardware."""
        parts = []
        for hardware in dict.fromkeys(r["hardware"] for r in self.results if "hardware" in r):
            own = [result for result in self.results if result.get("hardware") == hardware]
            rows = ((result["name"], *_cells(result)) for result in own)
            heads = "work|measured|compile|peak memory|against the CPU"
            parts += [f"## {hardware}\n", table(heads, rows)]
            if own[0]["platform"] != "cpu":
                parts += [table("work|measured|target on an H100 or H200", _targets(own))]
        parts += [_PUBLISHED] if any("unseen" in result for result in self.results) else []
        endings = [(name, *_ending(each)) for name, each in self.stages.items()]
        parts += [table("stage|status|why", (row for row in endings if row[1] != "done"))]
        return "\n".join(filter(None, parts))

    def _stage(self, name: str) -> dict[str, Any]:
        return self.stages.setdefault(name, {"status": "paused", "results": {}})

    def _write(self) -> None:
        partial = self._path.with_suffix(".partial")
        partial.write_text(json.dumps(self.stages, indent=1), "utf-8")
        partial.replace(self._path)
        self._path.with_suffix(".md").write_text(self.markdown(), "utf-8")


def line(result: Result) -> str:
    labels = "", "compiled in ", "at most ", ""
    cells = (label + cell for label, cell in zip(labels, _cells(result), strict=True) if cell)
    return f"{result['name']}: {'; '.join(cells)}"


def _cells(result: Result) -> tuple[str, str, str, str]:
    """What was measured, the compilation, the memory, and the check."""
    for kind in ("failed", "skipped"):
        if kind in result:
            return f"{kind}: {result[kind]}", "", "", ""
    if "versions" in result:
        rates = (
            f"{result['operations_a_second'] / 1e9:,.0f} GFLOP/s in float32, and "
            f"{result['bytes_a_second'] / 1e9:,.0f} GB/s, by JAX {result['versions']['jax']}"
        )
        return rates, "", "", ""
    if "killed_at" in result:
        ending = "ends bit for bit as an unbroken run"
        if result["differing"]:
            ending = f"**{result['differing']} of {result['arrays']} arrays differ** at the end"
        return f"killed after step {result['killed_at']} of {result['steps']}, {ending}", "", "", ""
    checks = {True: "agrees", False: "**differs**"}
    return (
        f"{result['rate']:,.1f} {result['unit']} a second" if "rate" in result else _run(result),
        f"{result['compile_seconds']:.1f} s",
        f"{result['peak_bytes'] / 1e9:.2f} GB",
        f"{checks[result['agrees']]}, to {result['gap']:.1g}" if "gap" in result else "not checked",
    )


def _run(run: Result) -> str:
    facts = [f"{run['rollouts']:,} of {run['budget']:,} rollouts in {run['seconds']:.0f} s"]
    facts += ["with a resume"] if run["is_resumed"] else []
    facts += [f"an estimated {run['estimate']:,.0f} s or more for all"] if run["estimate"] else []
    facts += [f"{share:.1%} {kind}" for kind, share in run.get("shares", {}).items()]
    facts += [f"{run['coverage']:.1%} coverage"] if "coverage" in run else []
    facts += [f"{run['creatures']:,} creatures of {run['kinds']:,} kinds"] if "kinds" in run else []
    facts += [f"{run['leaves']} leaves"] if run.get("leaves", 0) > 1 else []
    if errors := run.get("unseen"):
        facts += [f"which beat the root by {1 - errors['leaves'] / errors['root']:.1%} when unseen"]
    return ", ".join(facts)


def _targets(results: list[Result]) -> Iterator[tuple[str, ...]]:
    """Each side of a race counts with the best of its cases that agree with the CPU."""

    def best(side: str) -> float:
        rates = (r["rate"] for r in results if r["name"].startswith(side) and r.get("agrees"))
        return max(rates, default=0)

    for title, ours, theirs in _RACES:
        if best(ours) and best(theirs):
            ratio = best(ours) / best(theirs)
            yield title, f"{ratio:.1f}×", verdict(f"{_RACE_TARGET}×", ratio >= _RACE_TARGET)
    for run in results:
        if (limit := _RUN_TARGETS.get(run["name"])) and run.get("finished"):
            seconds = run["seconds"]
            yield run["name"], f"{seconds:.0f} s", verdict(f"{limit} s", seconds <= limit)


def _ending(stage: dict[str, Any]) -> tuple[str, str]:
    """A stage's status, and its last words or why it was skipped."""
    skipped = [each["skipped"] for each in stage["results"].values() if "skipped" in each]
    lines = skipped or stage.get("last_lines", "").splitlines()[-2:]
    return "skipped" if skipped else stage["status"], "; ".join(lines).replace("|", "\\|")
