"""Run the benchmarks on the devices that there are, and write a table and JSON.

Every side has a process of its own, and they run one after another.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import apart, tables
from benchmarks.races import RACES, Race

WHOLE_RUNS = "archive", "compilation", "standard", "paper"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*RACES, *WHOLE_RUNS],
        help="by default all; on a CPU, not paper",
    )
    parser.add_argument("--repeats", type=int, default=5, help="timings of each side")
    parser.add_argument("--out", type=Path, help="a new folder; by default one in runs/")
    options = parser.parse_args(arguments)
    out = options.out or Path("runs", time.strftime("benchmarks-%Y%m%d-%H%M%S"))
    if options.repeats < 1 or out.exists():
        parser.error(f"{out} exists" if out.exists() else "repeats must be at least 1")
    out.mkdir(parents=True)

    results: dict[str, Any] = {"machine": apart.call("machine:describe"), "races": {}}
    on_cpu = results["machine"]["platform"] == "cpu"
    for name in options.only or [*RACES, *WHOLE_RUNS[: -1 if on_cpu else None]]:
        print(f"{name} ...", file=sys.stderr)
        if name in RACES:
            results["races"][name] = run_race(RACES[name], options.repeats, on_cpu)
        else:
            results[name] = whole_run(name, options.repeats, out)
        (out / "results.json").write_text(json.dumps(results, indent=1), "utf-8")
        (out / "results.md").write_text(tables.markdown(results), "utf-8")
    print(f"{tables.markdown(results)}\nThe table and its JSON are in {out}")


def run_race(race: Race, repeats: int, on_cpu: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        found = apart.call("trial:prepare", work=race.work, sizes=race.sizes, folder=folder)
        shared = {"folder": folder, "tolerance": race.tolerance, "repeats": repeats}
        found["jaxplore"] = apart.call("trial:measure", trial=race.ours, settings={}, **shared)
        found["rivals"] = {
            rival.name: [
                apart.call(
                    "trial:measure", rival.environment, trial=rival.trial, settings=each, **shared
                )
                for each in rival.settings
                if on_cpu or not each.get("chunk")
            ]
            for rival in race.rivals
        }
    return found


def whole_run(name: str, repeats: int, out: Path) -> Any:
    if name == "archive":
        return apart.call("whole:archive_sizes", repeats=repeats)
    if name == "compilation":
        with tempfile.TemporaryDirectory() as cache:
            shared = [("XDG_CACHE_HOME", cache)]
            return {
                kind: apart.call("whole:compilation", shared) for kind in ("cold", "from the cache")
            }
    return apart.call("whole:run", preset=name, out=str(out / name))


if __name__ == "__main__":
    main()
