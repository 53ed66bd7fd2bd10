"""A run keeps the defaults that it began with, whatever they would be today."""

import dataclasses
import re
from typing import Any

from jaxplore.core.settings import left_open, settings_of
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.storage.folder import Record


def with_recorded_defaults(explorer: Any, record: Record) -> Any:
    """The explorer with the run's value for each setting that its caller has left open."""
    had = record.settings
    if record.own_explorer and not record.outline:  # such a folder does not say what was built
        had = {name: settings_of(explorer)[name].default for name in left_open(explorer)}
    changes = {name: had[name] for name in left_open(explorer) if name in had}
    emitter: Any = getattr(explorer, "emitter", None)
    # An emitter that came as an object is recorded by its `repr`.
    had = had | dict(re.findall(r"(\w+)=([^,)]+)", had.get("emitter_object", "")))
    if numbers := {name: float(had[name]) for name in left_open(emitter) if name in had}:
        changes["emitter"] = dataclasses.replace(emitter, **numbers)
    return dataclasses.replace(explorer, **changes) if changes else explorer


def settings_to_resume(wanted: Experiment, before: Experiment) -> dict[str, Any]:
    """What a command asks of a run, with the run's value for each setting that it leaves open."""
    had = before.describe()
    is_open = [name for name, known in wanted.declared.items() if known.adapts]
    is_open += wanted.on_an_accelerator  # what followed the devices when the run began
    return wanted.describe() | {
        name: had[name] for name in is_open if name in had and name not in wanted.changes
    }
