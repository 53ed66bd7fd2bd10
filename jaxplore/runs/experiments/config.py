"""Settings as a TOML file."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path

from jaxplore.core.settings import JaxploreError, Json, settings_of
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.own_system import not_named

START = "start-creatures.json"
WARM = "# This run began from an earlier one: add --start-from or --space-from with {}.\n"
_PATHS = "start_from", "space_from"
_MOST_BYTES = 2**14
_BY_A_SCRIPT = "# A script built this run's explorer, so these settings alone may not give it.\n"


def as_toml(
    experiment: Experiment, built: Mapping[str, object] = {}, by_script: bool = False
) -> str:
    """Every setting as TOML, with its meaning. The values in `built` replace the experiment's."""
    declared = settings_of(Experiment) | experiment.declared
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}"
        + (f"  # {declared[name].meaning}\n" if name in declared else "\n")
        for name, value in (experiment.describe() | dict(built)).items()
    ]
    start = f'start_from = "{START}"  # creatures, in a file beside this one\n'
    if by_script:
        lines.insert(0, _BY_A_SCRIPT)
    return "".join([*lines, start] if experiment.creatures else lines)


def read(path: Path) -> Json:
    """The file's settings by name. As in a flag, `-` may stand for `_`."""
    if not path.is_file():
        why = f"{path} is a folder" if path.is_dir() else f"there is no file {path}"
        raise JaxploreError(f"config must be a TOML file, but {why}")
    if path.stat().st_size > _MOST_BYTES:
        raise JaxploreError(f"config must be a TOML file of at most 16 KiB, but {path} is larger")
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise JaxploreError(f"{path} must be saved as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise JaxploreError(f"{path} is not valid TOML: {error}") from error
    except (RecursionError, ValueError) as error:
        raise JaxploreError(f"{path} is nested too deeply, or has an endless number") from error

    values: Json = {}
    for key, value in written.items():
        name = key.replace("-", "_")
        if isinstance(value, dict) and name != "ranges":
            raise JaxploreError(f"{path}: settings go in no table, so take out [{key}]")
        if isinstance(value, list) or (isinstance(value, int) and value.bit_length() > 64):
            raise JaxploreError(f"{path}: {key:.60} must be one word, or a number of 64 bits")
        if name in values:
            raise JaxploreError(f"{path}: {name} is given twice")
        values[name] = value
    return values


def path_in(path: Path, key: str) -> Path | None:
    """The path that a config file gives for `key`, relative to the file's own folder."""
    name = read(path).get(key)
    if not isinstance(name, str | None):
        raise JaxploreError(f"{path}: {key} must be the name of a file, not {name!r}")
    return None if name is None else path.parent / Path(name).expanduser()


def combine(path: Path, flags: Json) -> Experiment:
    """The experiment of a file, with flags that override it.

    If the flags name another system or method than the file does, the file's settings that no
    longer apply are left out.
    """
    written = {name: value for name, value in read(path).items() if name not in _PATHS}
    names = {name: (flags | written).get(name) for name in ("system", "method")}
    try:
        own = Experiment.from_settings(written | names)
    except JaxploreError as error:
        raise JaxploreError(f"{path}: {error}") from error
    if own.imports_code and "system" not in flags:
        raise not_named(own.system, path, "begin the command with run {}")
    if flags.get("preset", own.preset) != own.preset and own.changes.keys() == own.declared.keys():
        raise JaxploreError(f"preset would change nothing, as {path} gives every setting")
    dropped = own.changes.keys() - Experiment.from_settings(names | flags).declared.keys()
    return Experiment.from_settings(
        {name: value for name, value in written.items() if name not in dropped} | flags
    )
