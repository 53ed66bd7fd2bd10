"""A user's own system, by the name `module:object`.

A name that was read from a file is only data. It is imported only if the user gives it too.
"""

import functools
import importlib.util
import shlex
import sys
import zlib
from pathlib import Path
from types import ModuleType

from jaxplore.core.plain_system import as_system
from jaxplore.core.settings import JaxploreError, nearest_name
from jaxplore.core.system import System
from jaxplore.testing import check_shapes


def import_system(name: str) -> System:
    """The object, or an instance if it is a class. The module may also be the path of a .py file.

    An error in the module's own code is left to show its traceback.
    """
    source, _, attribute = name.rpartition(":")
    names = vars(_module(source))
    if attribute not in names:
        raise JaxploreError(
            f"{source} has no {attribute!r}; the nearest is {nearest_name(attribute, names)}"
        )
    found = names[attribute]
    system = as_system(_instance(found) if isinstance(found, type) else found)
    check_shapes(system)
    if not system.can_make("rollout"):
        raise JaxploreError(f"{name} has no rollout, so only ask and tell can drive it")
    return system


def not_named(name: str, place: Path, how: str = "add --system {}") -> JaxploreError:
    """The refusal to import a system that only a folder or a file names."""
    return JaxploreError(
        f"the system of {place} is Python code, which is run only if you name it: "
        f"if you trust it, {how.format(shlex.quote(name))}"
    )


def _module(source: str) -> ModuleType:
    is_file = source.endswith(".py")
    path = Path(source).expanduser().resolve()
    if not (path.is_file() if is_file else all(source.split("."))):
        raise JaxploreError(f"system must be module:object, but there is no module {source!r}")
    folder = str(path.parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return _run_file(path) if is_file else importlib.import_module(source)
    except ModuleNotFoundError as error:
        raise JaxploreError(f"cannot import {source} from {Path.cwd()}: {error}") from error


@functools.cache
def _run_file(path: Path) -> ModuleType:
    """Import a file as a module with a unique name, as two folders may each have a `model.py`."""
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{zlib.crc32(bytes(path))}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def _instance(kind: type) -> object:
    """The one shared instance of a class, so that two explorers of the same name are equal."""
    return kind()
