"""The folder of a comparison. docs/comparing.md describes the format."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxplore.comparisons import tables
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import files, folder

FORMAT = 1

MARK = "comparison.json"
PATTERNS = "independent-set.npz"
_MARKDOWN, _TABLE, _CURVES, _PICTURE = "table.md", "table.csv", "curves.csv", "curves.png"
_PARTS = "settings", "summary", "rollouts", "curves"


@contextlib.contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Be the only writer of a folder that is a comparison's, or has none of its files."""
    if out.exists() and not out.is_dir():
        raise JaxploreError(f"out must be a folder, but {out} is a file")
    if (out / MARK).exists():
        read_json(out / MARK)
    else:
        for name in folder.RECORD, PATTERNS, _MARKDOWN, _TABLE, _CURVES, _PICTURE:
            if (out / name).exists():
                raise JaxploreError(
                    f"out must be a comparison's or a new folder, but it has {name}"
                )
    out.mkdir(parents=True, exist_ok=True)
    with folder.locked(out):
        write_json(out / MARK, {})
        yield


def run_folder(out: Path, method: str, seed: int) -> Path:
    """Beside this are the run's result, as `.json`, and an object's discoveries, as `.npz`."""
    return out / method / f"seed-{seed}"


def kept_result(run: Path, settings: dict[str, Any]) -> dict[str, Any] | None:
    """The result of a finished run, which must have had these settings."""
    if not (path := run.with_suffix(".json")).exists():
        return None
    result = read_json(path, *_PARTS)
    for name, value in result["settings"].items():
        if settings.get(name) != value:
            raise JaxploreError(
                f"{path} is of a run with {name} {value!s:.80}, not {settings.get(name)!s:.80}: "
                "compare in another folder"
            )
    return result


def read_json(path: Path, *parts: str) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
        is_newer = values["format"] > FORMAT
        is_whole = values.keys() >= set(parts)
    except (KeyError, TypeError, ValueError):
        is_newer = is_whole = False
    if is_newer:
        raise JaxploreError(
            f"{path} has format {values['format']}, but this jaxplore reads only up to {FORMAT}: "
            "upgrade it"
        )
    if not is_whole:
        raise JaxploreError(f"{path} is damaged: delete it, and it is made again")
    return values


def write_json(path: Path, values: dict[str, Any]) -> None:
    """A line for each entry, where indenting would give one to each number."""
    lines = [
        f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in ({"format": FORMAT} | values).items()
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.whole(path) as partial:
        partial.write_text("{\n " + ",\n ".join(lines) + "\n}\n", "utf-8")


def write_tables(out: Path, comparison: tables.Comparison) -> None:
    with files.whole(out / _MARKDOWN) as partial:
        partial.write_text(str(comparison), "utf-8")
    for name, rows in (_TABLE, tables.table_rows), (_CURVES, tables.curve_rows):
        with files.whole(out / name) as partial:
            files.write_csv(partial, rows(comparison))
    with files.whole(out / _PICTURE) as partial:
        comparison.figure().savefig(partial)
