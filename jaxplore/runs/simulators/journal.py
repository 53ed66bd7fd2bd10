"""The calls of a simulator that no save holds yet. Each is on the disk as soon as it has ended.

For each batch in flight, `calls/` has its proposal as `STEP.npz`, and a line for each of its
finished calls in `STEP.jsonl`. Both are removed once a save holds that step.
"""

import base64
import contextlib
import io
import json
import os
import threading
from pathlib import Path

import numpy as np

from jaxplore.core.settings import Json
from jaxplore.runs.simulators.calls import Failure
from jaxplore.runs.simulators.outputs import Output
from jaxplore.runs.storage import files
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.folder import CALLS

_COSTLY_SECONDS = 1  # beside which it costs nothing to wait until the disk has the result


class Journal:
    """Keeps proposals and results in a run's folder. Without a folder, it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder and folder / CALLS, threading.Lock()

    @property
    def is_kept(self) -> bool:
        return self._folder is not None

    def proposal(self, step: int) -> Columns | None:
        """The proposal that was made for a step, if there is one."""
        if self._folder is None or not (path := self._folder / f"{step:010}.npz").exists():
            return None
        with np.load(path) as arrays:
            return dict(arrays)

    def begin(self, step: int, proposal: Columns) -> None:
        if self._folder:
            files.require_unmoved(self._folder)
            self._folder.mkdir(exist_ok=True)
            files.remove(self._folder / f"{step:010}.jsonl")
            with files.whole(self._folder / f"{step:010}.npz") as partial:
                files.write_npz(partial, proposal)

    def add(self, step: int, row: int, result: Output | Failure, seconds: float) -> None:
        """Keep the result of one call. Several threads may do this at once."""
        if self._folder is None:
            return
        # The line starts anew, in case a kill has cut the one before it short.
        line = "\n" + json.dumps({"row": row} | _as_json(result))
        files.require_unmoved(self._folder)
        with self._lock, (self._folder / f"{step:010}.jsonl").open("a") as file:
            file.write(line)
            if seconds > _COSTLY_SECONDS:
                file.flush()
                os.fsync(file.fileno())

    def results(self, step: int) -> dict[int, Output | Failure]:
        """By row, those of a step's calls that have ended."""
        if self._folder is None or not (path := self._folder / f"{step:010}.jsonl").exists():
            return {}
        found = {}
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(KeyError, TypeError, ValueError):  # it was cut short
                entry = json.loads(line)
                found[entry["row"]] = _from_json(entry)
        return found

    def forget_before(self, step: int) -> None:
        """Remove what a save now holds."""
        if self._folder is None or not self._folder.exists():
            return
        for path in self._folder.glob("[0-9]" * 10 + ".*"):
            if int(path.stem) < step:
                path.unlink()


def _as_json(result: Output | Failure) -> Json:
    if isinstance(result, Failure):
        return {"failure": list(result)}
    return {
        "values": _as_text(result.values),
        "names": result.names,
        "times": None if result.times is None else _as_text(result.times),
        "measures": {name: _as_text(value) for name, value in result.measures.items()},
        "flags": [result.valid, result.trainable],
    }


def _from_json(entry: Json) -> Output | Failure:
    if "failure" in entry:
        return Failure(*entry["failure"])
    times = entry["times"] and _from_text(entry["times"])
    measures = {name: _from_text(text) for name, text in entry["measures"].items()}
    values, names = _from_text(entry["values"]), tuple(entry["names"])
    return Output(values, names, times, measures, *entry["flags"])


def _as_text(array: np.ndarray) -> str:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _from_text(text: str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
