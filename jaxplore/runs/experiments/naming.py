"""From an explorer that came as an object, back to the experiment that would build it."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError, settings_of
from jaxplore.runs.experiments.catalogue import CUSTOM, METHODS, SYSTEMS, name_of
from jaxplore.runs.experiments.experiment import Experiment


def experiment_of(explorer: Any, seed: int) -> Experiment:
    """The experiment that builds this explorer. A system or method without a name is `custom`."""
    values, creatures = settings_in(explorer), creatures_in(explorer)

    def with_values(method: str) -> Experiment:
        plain = Experiment(name_of(explorer.system) or CUSTOM, method, "paper", seed)
        changes = {name: values[name] for name in plain.declared if name in values}
        return dataclasses.replace(plain, changes=changes, creatures=creatures)

    unnamed = with_values(CUSTOM)
    for name, method in METHODS.items() if names_the_system(unnamed, explorer.system) else ():
        # A method of another space is not even built, as that may fetch a model.
        kinds = type(explorer), type(getattr(explorer, "space", None))
        if method.parts[:2] in (kinds, kinds[:1]):
            with contextlib.suppress(JaxploreError):  # this method does not suit the system
                named = with_values(name)
                if named.explorer(explorer.mesh, explorer.system) == explorer:
                    return named
    return unnamed


def names_the_system(experiment: Experiment, system: Any) -> bool:
    return type(system) is SYSTEMS.get(experiment.system) and experiment.build_system() == system


def settings_in(explorer: Any) -> dict[str, Any]:
    """The value of each setting of an explorer and of its parts."""
    space = getattr(explorer, "space", None)
    parts = explorer.system, explorer, space, getattr(space, "training", None)
    values = {"batch_size": explorer.batch_size} | {
        name: getattr(part, name)
        for part in parts
        if dataclasses.is_dataclass(part)
        for name in settings_of(part)
    }
    for name in "container", "emitter":
        if type(part := getattr(explorer, name, None)).__module__.startswith("jaxplore."):
            values[f"{name}_object"] = repr(part)
    return {name: np.asarray(value).item() for name, value in values.items() if np.isscalar(value)}


def creatures_in(explorer: Any) -> tuple[Any, ...]:
    return getattr(explorer.system, "start_from", ()) if name_of(explorer.system) else ()
