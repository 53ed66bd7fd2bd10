"""What the two reproductions share: their options, the kept results, and their verdicts."""

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import jaxplore as jx
from jaxplore.comparisons.tables import grid
from jaxplore.runs import machine
from jaxplore.runs.experiments.presets import PRESETS
from jaxplore.runs.storage import files

KEPT = Path(__file__).parent / "results"
"""The results of finished runs, by preset and then by system, as `jaxplore compare` leaves them."""

Finding = tuple[str, str, bool | None]
"""What a paper found, what we find, and whether that agrees; `None` if the runs cannot tell."""


def parser(paper: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m benchmarks.reproduce_{paper}", None, description)
    parser.add_argument("--preset", choices=PRESETS, default="standard")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, help=f"by default runs/reproduce-{paper}-PRESET")
    parser.add_argument("--fresh", action="store_true", help="take nothing from benchmarks/results")
    parser.add_argument("--keep", action="store_true", help="put the results in benchmarks/results")
    parser.set_defaults(paper=paper)
    return parser


def run(options: argparse.Namespace, reproduce: Callable[[argparse.Namespace], str]) -> int:
    """Write the page that `reproduce` gives, and return the exit status."""
    options.out = options.out or Path("runs", f"reproduce-{options.paper}-{options.preset}")
    options.mesh = jx.use_all_cores()
    machine.cache_compilations()
    try:
        page = reproduce(options)
        with files.whole(options.out / "results.md") as partial:
            partial.write_text(page, "utf-8")
    except (jx.JaxploreError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("stopped; the same command goes on", file=sys.stderr)
        return 130
    print(f"{page}\nThis page and its figures are in {options.out}")
    return 0


def results_in(folder: Path, seeds: Iterable[int]) -> list[Path]:
    return [path.relative_to(folder) for n in seeds for path in folder.glob(f"*/seed-{n}.json")]


def take_kept(kept: Path, out: Path, options: argparse.Namespace) -> None:
    """Copy results into a comparison's folder, but for the runs that it has made or begun.

    With `--fresh`, take out such copies.
    """
    for name in results_in(kept, range(options.seeds)):
        if (copy := out / name).with_suffix("").exists():
            continue
        if not (copy.exists() or options.fresh):
            _copy(kept / name, copy)
        elif options.fresh and copy.exists() and copy.read_bytes() == (kept / name).read_bytes():
            copy.unlink()


def keep(out: Path, kept: Path, seeds: Iterable[int]) -> None:
    for name in results_in(out, seeds):
        _copy(out / name, kept / name)


def statement(findings: Iterable[Finding]) -> str:
    verdicts = {True: "yes", False: "**no**", None: "cannot tell"}
    rows = [(claim, ours, verdicts[holds]) for claim, ours, holds in findings]
    return grid(["finding", "here", "holds"], rows)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with files.whole(target) as partial:
        shutil.copyfile(source, partial)
