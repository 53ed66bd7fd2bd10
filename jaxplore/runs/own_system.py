"""A user's own system, by the name `module:object`."""

import functools
import importlib
import sys
from pathlib import Path

from jaxplore.core.protocols import System
from jaxplore.core.rollout import has_rollout
from jaxplore.core.settings import JaxploreError, nearest_name
from jaxplore.testing import check_shapes


def import_system(name: str) -> System:
    """The object, or an instance if it is a class. The module may also be the path of a .py file.

    An error in the module's own code is left to show its traceback.
    """
    source, _, attribute = name.rpartition(":")
    path = Path(source).expanduser()
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), source)
    if not all(module.split(".")):
        raise JaxploreError(f"system must be written as module:object, not {name!r}")
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        names = vars(importlib.import_module(module))
    except ModuleNotFoundError as error:
        raise JaxploreError(f"cannot import {source} from {Path.cwd()}: {error}") from error
    if attribute not in names:
        raise JaxploreError(
            f"{source} has no {attribute!r}; the nearest is {nearest_name(attribute, names)}"
        )
    system = names[attribute]
    if isinstance(system, type):
        system = _instance(system)
    check_shapes(system)
    if not has_rollout(system):
        raise JaxploreError(f"{name} has no rollout, so only ask and tell can drive it")
    return system


@functools.cache
def _instance(kind: type) -> System:
    """One for each class, so that two explorers of the same name are equal."""
    return kind()
