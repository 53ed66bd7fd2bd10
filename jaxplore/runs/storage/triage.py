"""The long-run verdicts on a Lenia run's animals, kept in its folder once they are made."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from jaxplore.core.control import take
from jaxplore.core.hardware import Hardware
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError
from jaxplore.runs.storage import files, transfer
from jaxplore.runs.storage.folder import TRIAGE
from jaxplore.runs.storage.saves import Saves
from jaxplore.systems.lenia import ANIMAL, Creature, Lenia, Verdict
from jaxplore.systems.lenia.creatures import MOST_UPDATES
from jaxplore.systems.lenia.fates import FATES, triage_many

_TIMES_LONGER = 10
_EACH_DEVICE = 16


def creatures(system: Any, saves: Saves, wanted: np.ndarray) -> Iterator[tuple[int, Creature]]:
    """The discoveries that a mask selects, with their ids."""
    if not isinstance(system, Lenia):
        raise JaxploreError(f"{saves.folder} is not a run of Lenia, and so has no creatures")
    template = {"params": example_of(system)[0]}
    for first, block in saves.blocks():
        genes = {name: values for name, values in block.items() if name.startswith("params")}
        for row in np.flatnonzero(wanted[first : first + len(block["parent"])]).tolist():
            params = transfer.shaped(template, take(genes, (row, ...)))["params"]
            yield first + row, system.creature(params, block["observation"][row])


def read(folder: Path, count: int) -> dict[int, Verdict]:
    """By id, the verdicts so far on the first `count` discoveries."""
    path = folder / TRIAGE
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        verdicts = {
            int(row): Verdict(FATES[FATES.index(fate)], float(speed), int(period))
            for row, (fate, speed, period) in stored.items()
        }
    except (AttributeError, TypeError, ValueError) as error:
        raise JaxploreError(f"{path} is damaged: delete it, and triage again") from error
    return {row: verdict for row, verdict in verdicts.items() if 0 <= row < count}


def forget_from(folder: Path, count: int) -> None:
    """Drop the verdicts on the ids from `count` on."""
    with contextlib.suppress(JaxploreError):  # a damaged file names no discovery
        if (kept := read(folder, count)) != read(folder, 2**31):
            _write(folder, kept)


def _write(folder: Path, verdicts: dict[int, Verdict]) -> None:
    with files.whole(folder / TRIAGE) as partial:
        partial.write_text(json.dumps(verdicts))


def complete(system: Any, saves: Saves, hardware: Hardware, progress: bool) -> dict[int, Verdict]:
    """Judge each animal that has no verdict yet, from its last frame on."""
    verdicts, due = read(saves.folder, saves.total("count")), np.zeros_like(saves.is_kept)
    if isinstance(system, Lenia):
        for first, block in saves.blocks(images=False):
            due[first : first + len(block["parent"])] = block["measures.label"] == ANIMAL
        due[list(verdicts)] = False
    waiting, size = creatures(system, saves, due), _EACH_DEVICE * hardware.devices
    with tqdm(total=int(due.sum()), unit=" animals", disable=not (progress and due.any())) as bar:
        while batch := dict(itertools.islice(waiting, size)):
            full = list(itertools.islice(itertools.cycle(batch.values()), min(size, bar.total)))
            steps = min((_TIMES_LONGER - 1) * system.frames, MOST_UPDATES)
            verdicts |= zip(batch, triage_many(full, steps, system.size, hardware), strict=False)
            # In a folder that cannot be written to, they are only made again next time.
            with contextlib.suppress(OSError):
                _write(saves.folder, verdicts)
            bar.update(len(batch))
    return verdicts
