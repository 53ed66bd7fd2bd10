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

from jaxplore.core.protocols import System
from jaxplore.core.rollout import has_rollout
from jaxplore.core.settings import JaxploreError, nearest_name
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
    system = names[attribute]
    if isinstance(system, type):
        system = _instance(system)
    check_shapes(system)
    if not has_rollout(system):
        raise JaxploreError(f"{name} has no rollout, so only ask and tell can drive it")
    return system


def not_named(name: str, place: Path, how: str = "add --system {}") -> JaxploreError:
    """The refusal to import a system that only a folder or a file names."""
    return JaxploreError(
        f"the system of {place} is Python code, which is run only if you name it: "
        f"if you trust it, {how.format(shlex.quote(name))}"
    )


@functools.cache
def source_checksum(name: str) -> int | None:
    """Of the file that a system is in, as first seen; `None` for one of ours."""
    source = name.rpartition(":")[0]
    file = getattr(_module(source), "__file__", None) if source else None
    return zlib.crc32(Path(file).read_bytes()) if file else None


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
    """Under a name of its own, as two folders may each have a `model.py`."""
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{zlib.crc32(bytes(path))}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def _instance(kind: type) -> System:
    """One for each class, so that two explorers of the same name are equal."""
    return kind()
