"""When a run's state is saved, and the copy on the host that stands in for it between two saves."""

import dataclasses
import time

import jax
import numpy as np

from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import Json, StepError
from jaxplore.runs import hosts
from jaxplore.runs.running.failures import explained, in_words
from jaxplore.runs.storage import folder, transfer
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.record import Record
from jaxplore.runs.storage.saves import Saves

# The most work that a failing step may undo: a share of the run, and seconds.
_SHARE_AT_RISK, _SECONDS_AT_RISK = 0.05, 60.0
_MOST_HELD_BYTES = 2**26
_BYTES_AT_ONCE, _LEAST_ROWS_AT_ONCE = 2**19, 64


class Checkpointer:
    """Keeps a run's clock and metrics, and decides when its state is saved, or copied to the host.

    Without a record, the run has no folder, and nothing is saved.
    """

    def __init__(
        self,
        explorer: BaseExplorer,
        record: Record | None,
        saves: Saves,
        save_every: int | float = 60,
    ) -> None:
        self.explorer, self.record, self.saves = explorer, record, saves
        self.metrics = saves.metrics
        """A row of metrics for each step so far."""
        self.save_every, self._copy = save_every, HostCopy(saves)
        self._began = time.perf_counter() - saves.total("seconds")
        self.compile_seconds = self._saved_at = self._kept_at = self._earlier_seconds = 0.0

    @property
    def seconds(self) -> float:
        """The seconds that the whole run has taken so far, without its pauses."""
        return time.perf_counter() - self._began

    def adopt_folder(self) -> None:
        """Write the record of a resumed run. Call this once its saved state is seen to fit."""
        with hosts.together():
            if self.record and self.saves.notes and hosts.is_writer():
                folder.write(self.saves.folder, self.record)

    def start(self) -> None:
        """Record the time that compiling took. Call this once the step is compiled."""
        self._saved_at = self._kept_at = self.seconds
        before = self.saves.total("seconds") - self.saves.total("compile_seconds")
        self.compile_seconds = self._saved_at - before - self._earlier_seconds

    def count_in(self, seconds: float) -> None:
        """Add work that was done before this object was made, such as a simulator's first calls."""
        self._began -= seconds
        self._earlier_seconds += seconds

    def leave_out(self, seconds: float) -> None:
        """Take a pause off the run's clock."""
        self._began += seconds

    def keep(self, state: ExplorerState, must_save: bool) -> None:
        """Save or copy the state if that is due. Call this after each call of the steps."""
        if self.record is None:
            return
        now = self.seconds
        is_late, is_at_risk = hosts.highest(
            now - self._saved_at >= self.save_every,
            now - self._kept_at >= self._seconds_at_risk,
        )
        if must_save or is_late or self._copy.is_full:
            self.saves.add(state, self.explorer.hardware, self._note(state))
            self._copy = HostCopy(self.saves)
            self._saved_at = self._kept_at = self.seconds
        elif is_at_risk:
            self._copy.take(state, self.explorer.hardware, self._note(state))
            self._kept_at = self.seconds

    def failure(self, first: int, count: int, cause: Exception) -> Exception:
        """Save the copy on the host, and return the error to raise for a failed call of steps."""
        cause = explained(cause)
        if self.record is None:
            return cause
        self._copy.save()
        self._copy = HostCopy(self.saves)
        size = self.explorer.batch_size
        return StepError(
            f"one of the rollouts {first * size + 1:,} to {(first + count) * size:,} failed, or "
            f"the work on them, and the first {self.saves.step * size:,} are saved:"
            f"{in_words(cause)}"
        )

    @property
    def _seconds_at_risk(self) -> float:
        """How many seconds of work a failing step may undo."""
        return min(_SHARE_AT_RISK * (self.seconds - self.compile_seconds), _SECONDS_AT_RISK)

    def _note(self, state: ExplorerState) -> Json:
        space, notes = self.explorer.goal_space, self.saves.notes
        changes = self.record.changes if self.record else ()
        is_new = not notes or len(notes[-1].get("changes", ())) != len(changes)
        return {
            **self.saves.note_of(state, len(self.metrics)),
            "seconds": self.seconds,
            "compile_seconds": self.compile_seconds,
            **(self.record.as_json(with_creatures=is_new) if self.record else {}),
            "nodes": np.asarray(space.nodes(state.space).parent).tolist() if space else [],
            "metrics": self.metrics[self.saves.step :],
        }


@dataclasses.dataclass
class HostCopy:
    """A recent state on the host, to save if a step fails and so loses the state donated to it.

    Taking one costs far less than a save, as nothing is compressed or written.
    """

    saves: Saves
    _blocks: list[tuple[int, Columns]] = dataclasses.field(default_factory=list)
    _rest: Columns = dataclasses.field(default_factory=dict)
    _note: Json = dataclasses.field(default_factory=dict)
    _held_bytes: int = 0

    @property
    def step(self) -> int:
        """How many steps the copied state has made; 0 if there is none."""
        return self._note.get("step", 0)

    @property
    def is_full(self) -> bool:
        """Whether it holds so many discoveries that they are better saved."""
        return self._held_bytes > _MOST_HELD_BYTES

    def take(self, state: ExplorerState, hardware: Hardware, note: Json) -> None:
        first = self._note.get("count", self.saves.total("count"))
        at_once = max(_BYTES_AT_ONCE // transfer.row_bytes(state.archive), _LEAST_ROWS_AT_ONCE)
        new = transfer.blocks(state.archive, first, hardware, at_once)
        copies = [(row, jax.tree.map(np.array, block)) for row, block in new]
        rest = jax.tree.map(np.array, transfer.beside_archive(state, hardware))
        self._blocks, self._rest, self._note = self._blocks + copies, rest, note
        self._held_bytes += sum(rows.nbytes for _, block in copies for rows in block.values())

    def restored(self, fresh: ExplorerState, hardware: Hardware) -> ExplorerState:
        """The state that was copied, in the memory of one from `init`."""
        return transfer.restore(fresh, self._rest, self._blocks, hardware)

    def save(self) -> None:
        """Write the copy as a save. No other process takes part, as one of them may have failed."""
        if self._note and hosts.is_writer():
            self.saves.write(iter(self._blocks), self._rest, self._note)
