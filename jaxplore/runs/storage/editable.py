"""Files of a run that a person may edit, and that a resume writes again without losing the edit."""

import itertools
import json
import zlib
from pathlib import Path

from jaxplore.core.settings import warn
from jaxplore.runs.storage import files

CHECKSUMS = ".checksums.json"
"""The file that holds the CRC-32 of what the run last wrote to each editable file."""


def write(path: Path, text: str) -> None:
    """Write a file. If it exists and may have been edited, the old one is first renamed.

    If the run has nothing new to write, an edited file stays as it is.
    """
    content, checksums = text.encode(), _checksums(path.parent)
    new, last_written = zlib.crc32(content), checksums.get(path.name)
    if path.exists():
        if new == last_written:
            return
        if zlib.crc32(path.read_bytes()) not in (last_written, new):
            _set_aside(path)
    with files.whole(path) as partial:
        partial.write_bytes(content)
    with files.whole(path.with_name(CHECKSUMS)) as partial:
        files.write_json(partial, checksums | {path.name: new})


def _checksums(folder: Path) -> dict[str, int]:
    try:
        return dict(json.loads((folder / CHECKSUMS).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def _set_aside(path: Path) -> None:
    files.require_unmoved(path)
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    warn(f"{path} may have been edited, so it is kept as {kept.name} before it is written anew")
