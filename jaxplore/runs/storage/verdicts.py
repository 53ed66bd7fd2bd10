"""The verdicts of a triage, which a run's folder keeps once they are made."""

import contextlib
import json
from pathlib import Path

from jaxplore.core.settings import JaxploreError
from jaxplore.core.verdicts import FATES, Verdict
from jaxplore.runs.storage import files
from jaxplore.runs.storage.folder import TRIAGE


def read(folder: Path, count: int) -> dict[int, Verdict]:
    """The stored verdicts on the first `count` discoveries, by id."""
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
            write(folder, kept)


def write(folder: Path, verdicts: dict[int, Verdict]) -> None:
    with files.whole(folder / TRIAGE) as partial:
        partial.write_text(json.dumps(verdicts))
