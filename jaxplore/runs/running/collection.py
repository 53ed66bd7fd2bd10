"""The creatures among a run's discoveries, and the file that they are written to."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxplore.core.control import take
from jaxplore.core.offers import HasFieldGuide, offers
from jaxplore.core.specimens import Specimen
from jaxplore.runs import hosts
from jaxplore.runs.experiments.catalogue import entries_as_text
from jaxplore.runs.storage import editable
from jaxplore.runs.storage.folder import CREATURES


def specimens(system: Any, archive: Any) -> dict[int, Specimen]:
    """By row, in the order of their ways of life and then of their kinds."""
    ids, (params, measures) = archive.ids(), jax.device_get((archive.params, archive.measures))
    rows = np.flatnonzero(np.asarray(system.is_viable(archive.measures))[: len(ids)]).tolist()
    found = {
        row: system.specimen(int(ids[row]), *take((params, measures), (row, ...))) for row in rows
    }
    return dict(sorted(found.items(), key=lambda item: (item[1].way, item[1].kind)))


def write(folder: Path, system: Any, archive: Any) -> None:
    """`creatures.json`, if the system has creatures."""
    with hosts.together():
        if offers(system, HasFieldGuide) and hosts.is_writer():
            entries = (found.entry for found in specimens(system, archive).values())
            editable.write(folder / CREATURES, "".join(entries_as_text(entries)))
