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

from jaxplore.runs.storage import saves, transfer
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import DamageError, Saves


@dataclasses.dataclass
class Salvage(Saves):
    """Saves that can be read but not added to. Their `notes` are the whole ones, with gaps."""

    count: int = 0
    """How many discoveries there were, as far as the remaining files tell."""
    _files: list[tuple[int, Path]] = dataclasses.field(default_factory=list)
    _intact: list[np.ndarray] = dataclasses.field(default_factory=list)
    _replaces_rows: bool = False

    @staticmethod
    def of(folder: Path, least_count: int) -> "Salvage":
        found = Salvage(folder, saves.whole_notes(folder))
        for save in saves.listed(folder):
            for path in sorted(save.glob("discoveries-" + "[0-9]" * 10 + ".npz")):
                # Each array in the file has a checksum of its own, which reading it checks.
                with contextlib.suppress(
                    EOFError, KeyError, OSError, ValueError, zipfile.BadZipFile, zlib.error
                ):
                    first, block = int(path.stem[-10:]), saves.read_block(path)
                    found._files.append((first, path))
                    found._intact.append(transfer.ids_of(first, block))
                    found._replaces_rows = "ledger.id" in block
        ends = [note["count"] for note in found.notes] + [
            int(ids.max()) + 1 for ids in found._intact
        ]
        found.count = max([least_count, *ends])
        return found

    def total(self, name: str) -> Any:
        return self.count if name == "count" else super().total(name)

    @functools.cached_property
    def ids(self) -> np.ndarray:
        """The ids of the discoveries.

        In a run of elites, they are those of the newest whole state, and all that were saved after
        it.
        """
        if not self._replaces_rows:
            return np.arange(self.count, dtype=np.int32)
        elites, intact = (
            self.state.get(transfer.IDS, np.zeros(0, np.int32)),
            np.hstack(self._intact),
        )
        return np.hstack([elites, intact[intact > elites.max(initial=-1)]])

    @functools.cached_property
    def is_kept(self) -> np.ndarray:
        return np.isin(self.ids, np.hstack([[], *self._intact]))

    @functools.cached_property
    def state(self) -> Columns:
        """The newest state that is whole, if there is any."""
        for number in reversed(range(len(self.notes))):
            with contextlib.suppress(DamageError):
                return Saves(self.folder, self.notes[: number + 1]).checked_state()
        return {}

    def lost(self) -> str:
        """The ids that are lost, in words."""
        if self._replaces_rows:
            return f"{np.sum(~self.is_kept):,} elites are lost, and some others may be outdated"
        edges = np.flatnonzero(np.diff(~self.is_kept, prepend=False, append=False)).reshape(-1, 2)
        spans = ", ".join(f"{first} to {end - 1}" for first, end in edges)
        return f"the ids {spans} are lost" if spans else "no discovery is lost"

    def _block_files(self) -> Iterator[tuple[int, Path]]:
        return iter(self._files)
