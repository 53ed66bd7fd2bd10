"""The folder of a run: what says that it is one, and who may write to it."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from jaxplore.core.settings import JaxploreError
from jaxplore.runs import config, files
from jaxplore.runs.experiment import Experiment
from jaxplore.runs.machine import conditions, versions
from jaxplore.runs.own_system import source_checksum
from jaxplore.runs.saves import TRIAGE, DamageError, Saves
from jaxplore.systems.lenia import creature_files

FORMAT = 1

RECORD = "run.json"
SETTINGS = "settings.toml"
SUMMARY = "summary.json"
METRICS = "metrics.csv"
TREE = "tree.png"
POSITIONS = "positions.png"
RECONSTRUCTIONS = "reconstructions.png"
GALLERY = "gallery{}.png"
REPORT = "report.html"
STEERING = "steering.json"
_LOCK = ".lock"
_OURS = (
    *(RECORD, "saves", SETTINGS, config.START, SUMMARY, METRICS, STEERING, TRIAGE),
    *(REPORT, TREE, POSITIONS, RECONSTRUCTIONS),
)


class Record(NamedTuple):
    """What a run is."""

    experiment: Experiment
    own_explorer: bool
    """Whether a script built an explorer that the settings alone do not give."""

    def as_json(self, whole: bool = False) -> dict[str, Any]:
        """Only if `whole` with the creatures that it starts from, which may be many."""
        start = [creature_files.as_json(each) for each in self.experiment.creatures if whole]
        return {
            "format": FORMAT,
            "settings": self.experiment.describe(),
            "own_explorer": self.own_explorer,
            "versions": versions(),
            "conditions": conditions() | {"source": source_checksum(self.experiment.system)},
        } | ({"start_from": start} if start else {})

    def changes_since(self, note: dict[str, Any]) -> list[str]:
        """Which of the things that decide a result, beside the settings, differ from a save's."""
        then, now = (each["versions"] | each["conditions"] for each in (note, self.as_json()))
        return [name for name in then if name in now and then[name] != now[name]]

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Record":
        creatures = creature_files.parse(json.dumps(values.get("start_from", [])))
        return Record(
            Experiment.from_settings(values["settings"], creatures), values["own_explorer"]
        )


def require_run(folder: Path) -> None:
    if not (folder / RECORD).is_file():
        why = f"it has no {RECORD}" if folder.exists() else "it does not exist"
        raise JaxploreError(f"{folder} is not the folder of a run: {why}")


def read(folder: Path, last_good: bool = False, with_state: bool = False) -> tuple[Record, Saves]:
    """Open a run. This takes no lock, and works while the run goes on."""
    require_run(folder)
    try:
        values = json.loads((folder / RECORD).read_bytes())
        is_newer = values["format"] > FORMAT
        record = None if is_newer else Record.from_json(values)
    except JaxploreError as error:
        raise JaxploreError(f"{folder / RECORD}: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        saves = Saves.open(folder, last_good=True, with_state=with_state)
        if last_good and saves.notes:
            return Record.from_json(saves.notes[0] | saves.notes[-1]), saves
        hint = f"; --last-good opens the save of step {saves.step}" if saves.notes else ""
        raise JaxploreError(f"{DamageError(folder / RECORD)}{hint}") from error
    if record is None:
        raise JaxploreError(
            f"{folder} has format {values['format']}, but this jaxplore reads only up to "
            f"{FORMAT}: upgrade it"
        )
    return record, Saves.open(folder, last_good, with_state)


def read_saved(
    folder: Path, last_good: bool = False, with_state: bool = True
) -> tuple[Record, Saves]:
    """`read`, for those who need something to have been saved."""
    record, saves = read(folder, last_good, with_state)
    if not saves.notes:
        raise JaxploreError(f"{folder} has no save yet: wait for one, or resume it")
    return record, saves


def write(folder: Path, record: Record) -> None:
    """The record comes first, and in one piece: with it, a folder can be resumed."""
    with files.whole(folder / RECORD) as partial:
        files.write_json(partial, record.as_json(whole=True))
    with files.whole(folder / SETTINGS) as partial:
        partial.write_text(config.as_toml(record.experiment), "utf-8")
    if record.experiment.creatures:
        with files.whole(folder / config.START) as partial:
            creature_files.write_creatures(partial, record.experiment.creatures)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer. The operating system drops the lock if this process dies."""
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise JaxploreError(f"another process is writing to {folder}") from error
    except OSError as error:
        raise JaxploreError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def claimed(wanted: Path | None, record: Record) -> Iterator[Path]:
    """Make a folder a new run's, and lock it. Nothing is ever overwritten.

    A run that fails before it has saved anything gives the folder back.
    """
    is_new = wanted is None or not wanted.exists()
    folder = wanted or _new_folder(record.experiment)
    _require_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        _require_unused(folder)
        try:
            write(folder, record)
            yield folder
        except Exception:
            if not any(folder.glob("saves/[0-9]*")):
                for name in (*_OURS, _LOCK):
                    files.remove(folder / name)
                if is_new and not any(folder.iterdir()):
                    folder.rmdir()
            raise


def _new_folder(experiment: Experiment) -> Path:
    """Make `runs/SYSTEM-METHOD-PRESET`, with a number added if that exists."""
    system = Path(experiment.system.rpartition(":")[0] or experiment.system).stem
    name = f"{system}-{experiment.method}-{experiment.preset}"
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _require_unused(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise JaxploreError(f"out must be a folder, but {folder} is a file")
    if (folder / RECORD).exists():
        raise JaxploreError(
            f"out must be a folder without a run, but {folder} holds one: --resume goes on with it"
        )
    for pattern in (*_OURS, GALLERY.format("*")):
        for taken in folder.glob(pattern):
            raise JaxploreError(f"out must not hold a file that a run writes, but {taken} exists")
