"""The folder of a run: what says that it is one, and who may write to it."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from jaxplore.core.settings import JaxploreError, StepError, warn
from jaxplore.runs.experiments import config, fingerprints
from jaxplore.runs.experiments.catalogue import (
    CUSTOM,
    creatures_as_json,
    creatures_from_json,
    entries_as_text,
    has_field_guide,
)
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.own_system import source_checksum
from jaxplore.runs.machine import conditions, versions
from jaxplore.runs.storage import editable, files
from jaxplore.runs.storage.formats import FORMAT
from jaxplore.runs.storage.salvage import Salvage
from jaxplore.runs.storage.saves import BrokenChainError, DamageError, Saves, listed, whole_notes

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
TRIAGE = "triage.json"
CREATURES = "creatures.json"
WARM_START = "warm-start.npz"
FAILURES = "failures.csv"
_LOCK = ".lock"
_OURS = (
    *(RECORD, "saves", SETTINGS, config.START, SUMMARY, METRICS, STEERING, TRIAGE),
    *(REPORT, TREE, POSITIONS, RECONSTRUCTIONS, WARM_START, FAILURES, editable.CHECKSUMS),
)


class Record(NamedTuple):
    """What a run is."""

    experiment: Experiment
    own_explorer: bool
    """Whether a script built an explorer that the settings alone do not give."""
    built: Mapping[str, Any] = {}
    """The settings in which that explorer differs from the experiment's."""
    programs: Mapping[str, int] = {}
    """Checksums of the user's own code: see `fingerprints`."""
    outline: Mapping[str, Any] = {}
    """What it takes to open the run without that explorer: see `outline`."""
    arithmetic: str = ""
    """Which of its ways to compute the system takes, if it has several."""
    weights: str = ""
    """The revision of a pretrained model."""
    has_preset: bool = True
    """False if the explorer came as an object. Its experiment's preset then decides nothing."""

    @property
    def settings(self) -> dict[str, Any]:
        """Those that the run really has."""
        return self.experiment.describe() | dict(self.built)

    def as_json(self, whole: bool = False) -> dict[str, Any]:
        """The record as JSON. `whole` adds the creatures that it starts from, which may be many."""
        start = creatures_as_json(self.experiment.creatures if whole else ())
        way = {"arithmetic": self.arithmetic} if self.arithmetic else {}
        way |= {"weights": self.weights} if self.weights else {}
        return {
            "format": FORMAT,
            "settings": self.experiment.describe(),
            "own_explorer": self.own_explorer,
            "has_preset": self.has_preset,
            "built": self.built,
            "programs": self.programs,
            "outline": self.outline,
            "versions": versions(),
            "conditions": conditions() | {"source": source_checksum(self.experiment.system)} | way,
        } | ({"start_from": start} if start else {})

    def changes_since(self, note: dict[str, Any]) -> list[str]:
        """Which of the things that decide a result, beside the settings, differ from a save's."""
        then, now = (each["versions"] | each["conditions"] for each in (note, self.as_json()))
        changes = [name for name in then if name in now and then[name] != now[name]]
        changes += fingerprints.changed(note.get("programs", {}), self.programs)
        saved = note["settings"] | note.get("built", self.built)
        return changes + [
            f"{name}, from {saved[name]} to {value}"
            for name, value in self.settings.items()
            if name != "budget" and saved.get(name, value) != value
        ]

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Record":
        creatures = creatures_from_json(values.get("start_from", []))
        experiment = Experiment.from_settings(values["settings"], creatures)
        known = (values.get(name, {}) for name in ("built", "programs", "outline"))
        ways = {
            name: values.get("conditions", {}).get(name, "") for name in ("arithmetic", "weights")
        }
        has_preset = values.get("has_preset", values["settings"].get("method") != CUSTOM)
        record = Record(experiment, values["own_explorer"], *known)
        return record._replace(has_preset=has_preset, **ways)


def holds_run(folder: Path) -> bool:
    return (folder / RECORD).is_file() or bool(whole_notes(folder))


def require_run(folder: Path) -> None:
    if not holds_run(folder):
        why = f"it has no {RECORD}" if folder.exists() else "it does not exist"
        raise JaxploreError(f"{folder} is not the folder of a run: {why}")


def read(
    folder: Path, last_good: bool = False, with_state: bool = False, to_resume: bool = False
) -> tuple[Record, Saves]:
    """Open a run. This takes no lock, and works while the run goes on.

    Args:
        to_resume: refuse a setting that was edited in `run.json`, as the run would not follow it.
    """
    record, summary = _record(folder, last_good, to_resume), summary_of(folder)
    saves = Saves.open(folder, last_good, with_state)
    last = saves.metrics[-1] if saves.notes else {"rollouts": 0, "discoveries": 0}
    made = last["rollouts"]
    if summary.get("rollouts", 0) > made and not last_good:
        warn(
            f"the saves of {folder} end after {made:,} rollouts and {last['discoveries']:,} "
            f"discoveries, but its {SUMMARY} has {summary['rollouts']:,} and "
            f"{summary['discoveries']:,}: a later save is lost"
        )
    return record, saves


def read_saved(
    folder: Path, last_good: bool = False, with_state: bool = True
) -> tuple[Record, Saves]:
    """`read`, for those who need something to have been saved."""
    if not listed(folder):
        _record(folder, last_good)  # for its own refusals, which say more
        raise JaxploreError(f"{folder} has no save yet: wait for one, or resume it")
    return read(folder, last_good, with_state)


def read_intact(folder: Path, last_good: bool) -> tuple[Record, Saves]:
    """`read_saved`; but of a damaged run, all the discoveries that are intact.

    Where an earlier save is whole, that takes `last_good`, as with every other command.
    """
    try:
        return read_saved(folder)
    except JaxploreError as error:
        if not (last_good or isinstance(error, BrokenChainError)):
            raise
        record = _record(folder, last_good=True)
        left = Salvage.of(folder, summary_of(folder).get("discoveries", 0))
        if not left.is_kept.any():
            raise
        warn(f"{error.__cause__ or error}; {left.lost()}")
        return record, left


def _record(folder: Path, last_good: bool, to_resume: bool = False) -> Record:
    """That of `run.json`. Each save has a copy, which counts where the two disagree."""
    require_run(folder)
    path, notes = folder / RECORD, whole_notes(folder)
    saved: Any = notes[0] | notes[-1] if notes else None
    try:
        values = json.loads(path.read_bytes()) if path.exists() else saved
        if (found := values["format"]) > FORMAT:
            raise _NewerError(
                f"{folder} has format {found}, but this jaxplore reads only up to {FORMAT}: "
                "upgrade it"
            )
        record = Record.from_json(values)
    except _NewerError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        if not (saved and last_good):
            is_ours = isinstance(error, JaxploreError)
            damage = DamageError(path, f"is wrong: {error}") if is_ours else DamageError(path)
            hint = f"; --last-good opens the save of step {saved['step']}" if saved else ""
            raise JaxploreError(f"{damage}{hint}") from damage
        return Record.from_json(saved)
    if not path.exists():
        warn(f"{path} is missing, so the copy in the last save is used")
    return _as_saved(path, record, notes, to_resume and not last_good) if notes else record


class _NewerError(JaxploreError):
    """A later release wrote this folder."""


def _as_saved(path: Path, record: Record, notes: list[dict[str, Any]], is_strict: bool) -> Record:
    """A record with the settings that its saves were made with. Only the budget may differ."""
    written, creatures = record.experiment.describe(), record.experiment.creatures
    saved = notes[-1]["settings"] | {name: written[name] for name in written.keys() & {"budget"}}
    edits = [
        f"{name} {written.get(name)}, but the run was saved with {value}"
        for name, value in saved.items()
        if written.get(name) != value
    ]
    start = notes[0].get("start_from", [])
    if notes[0]["after"] == 0 and start != creatures_as_json(creatures):
        edits.append("another start_from than the run was saved with")
        creatures = creatures_from_json(start)
    if not edits:
        return record
    if is_strict:
        raise JaxploreError(
            f"{path} has {edits[0]}, and only the budget can change: undo that edit, or give "
            "--last-good to go on as it was saved"
        )
    warn(f"{path} has {edits[0]}, which is kept: only the budget can change")
    return record._replace(experiment=Experiment.from_settings(saved, creatures))


def summary_of(folder: Path) -> dict[str, int]:
    """The counts in `summary.json`, if it has them."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return {name: int(summary[name]) for name in ("rollouts", "discoveries")}
    except (KeyError, OSError, TypeError, ValueError):
        return {}


def write(folder: Path, record: Record) -> None:
    """The record comes first, and in one piece: with it, a folder can be resumed."""
    with files.whole(folder / RECORD) as partial:
        files.write_json(partial, record.as_json(whole=True))
    text = config.as_toml(record.experiment, record.built, record.own_explorer)
    if (folder / WARM_START).exists():
        text = config.WARM.format(WARM_START) + text
    editable.write(folder / SETTINGS, text)
    if entries := creatures_as_json(record.experiment.creatures):
        editable.write(folder / config.START, "".join(entries_as_text(entries)))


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
        with files.held(folder):
            yield
    finally:
        lock.release()


@contextlib.contextmanager
def claimed(
    wanted: Path | None, record: Record, warm: files.Columns | None = None
) -> Iterator[Path]:
    """Make a folder a new run's, and lock it. Nothing is ever overwritten.

    A run that is refused before it has saved anything gives the folder back.
    """
    is_new = wanted is None or not wanted.exists()
    folder = wanted or _new_folder(record.experiment)
    _require_unused(folder, record.experiment.system)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        _require_unused(folder, record.experiment.system)
        try:
            if warm:
                with files.whole(folder / WARM_START) as partial:
                    files.write_npz(partial, warm)
            write(folder, record)
            yield folder
        except Exception as error:
            files.require_unmoved(folder)
            if not isinstance(error, StepError) and not any(folder.glob("saves/[0-9]*")):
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


def _require_unused(folder: Path, system: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise JaxploreError(f"out must be a folder, but {folder} is a file")
    if holds_run(folder):
        raise JaxploreError(
            f"out must be a folder without a run, but {folder} holds one: "
            "--resume goes on with it, as does resume=True"
        )
    for pattern in (*_OURS, GALLERY.format("*"), *[CREATURES] * has_field_guide(system)):
        for taken in folder.glob(pattern):
            raise JaxploreError(f"out must not hold a file that a run writes, but {taken} exists")
