"""What is left of a damaged run: every discovery whose own file is whole."""

import contextlib
import dataclasses
import functools
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.runs.storage import saves
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import DamageError, Saves


@dataclasses.dataclass
class Salvage(Saves):
    """Saves that can be read but not added to. Their `notes` are the whole ones, with gaps."""

    count: int = 0
    """How many discoveries there were, as far as anything still says."""
    _files: list[tuple[int, Path]] = dataclasses.field(default_factory=list)
    _kept: list[range] = dataclasses.field(default_factory=list)

    @staticmethod
    def of(folder: Path, least_count: int) -> "Salvage":
        found = Salvage(folder, saves.whole_notes(folder))
        for save in saves.listed(folder):
            for path in sorted(save.glob("discoveries-" + "[0-9]" * 10 + ".npz")):
                # Each array in the file has a checksum of its own, which reading it checks.
                with contextlib.suppress(
                    EOFError, KeyError, OSError, ValueError, zipfile.BadZipFile, zlib.error
                ):
                    first, rows = int(path.stem[-10:]), len(saves.read_block(path)["parent"])
                    found._files.append((first, path))
                    found._kept.append(range(first, first + rows))
        ends = [note["count"] for note in found.notes] + [rows.stop for rows in found._kept]
        found.count = max([least_count, *ends])
        return found

    def total(self, name: str) -> Any:
        return self.count if name == "count" else super().total(name)

    @functools.cached_property
    def is_kept(self) -> np.ndarray:
        kept = np.zeros(self.count, bool)
        for rows in self._kept:
            kept[rows.start : rows.stop] = True
        return kept

    @functools.cached_property
    def state(self) -> Columns:
        """The newest whole one, if there is any."""
        for number in reversed(range(len(self.notes))):
            with contextlib.suppress(DamageError):
                return Saves(self.folder, self.notes[: number + 1]).checked_state()
        return {}

    def lost(self) -> str:
        """The ids that are lost, in words."""
        edges = np.flatnonzero(np.diff(~self.is_kept, prepend=False, append=False)).reshape(-1, 2)
        spans = ", ".join(f"{first} to {end - 1}" for first, end in edges)
        return f"the ids {spans} are lost" if spans else "no discovery is lost"

    def _block_files(self) -> Iterator[tuple[int, Path]]:
        return iter(self._files)
