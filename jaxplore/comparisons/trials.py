"""The runs of a comparison: making or resuming each, measuring it, and keeping its result."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jax.sharding import Mesh
from jax.stages import Wrapped

from jaxplore.analysis.patterns import independent_set
from jaxplore.comparisons import folder
from jaxplore.comparisons.common_grid import FIGURES, CommonGrid
from jaxplore.comparisons.counting import Logged, needing_a_log
from jaxplore.comparisons.measures import Measurer, checkpoints
from jaxplore.comparisons.methods import ComparedMethod
from jaxplore.comparisons.simulated import INDEPENDENT_SET
from jaxplore.core.explorer import BaseExplorer
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import JaxploreError, Json, warn
from jaxplore.core.system import System
from jaxplore.runs import machine
from jaxplore.runs.experiments.description import describe, describe_run, differences, is_ours
from jaxplore.runs.running import opening
from jaxplore.runs.running.checkpoints import Checkpointer
from jaxplore.runs.running.finishing import run_and_summarise
from jaxplore.runs.running.outside import OutsideStep, with_a_simulator
from jaxplore.runs.running.stepping import jitted_steps
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.simulators.simulator import Simulator
from jaxplore.runs.storage import files
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.folder import holds_run, read
from jaxplore.runs.storage.steering import Steering
from jaxplore.testing import check_image_range

Result = Json
"""What is kept of a finished run: see docs/comparing.md."""


@dataclasses.dataclass
class Trials:
    """Makes, resumes and measures the runs of one comparison."""

    out: Path
    system: System
    methods: list[ComparedMethod]
    rollouts: int
    patterns: int
    mesh: Mesh | None
    progress: bool
    limit: TimeLimit
    allow_changes: bool
    simulator: Simulator | None
    _ready: dict[str, tuple[BaseExplorer, Wrapped]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        # Describe the user's code before any of it runs, since running it may change its state.
        self._described = {
            each.name: describe_run(self._search(each), 0, self._simulate) for each in self.methods
        }
        self._described_system = describe(self.system, depth=1)

    def check(self, method: ComparedMethod, seed: int, needs_discoveries: bool) -> None:
        """Raise now any error that this run would raise at its turn, perhaps hours later."""
        run, result = self._folder(method, seed), self.kept(method, seed)
        if result is None:
            self._explorer(method)
            if holds_run(run):
                record, saves = read(run)
                self._require_same_budget(record.outline.steps * record.outline.batch_size, run)
                settings = record.experiment.describe() if record.experiment else None
                if saves.notes:
                    self._changes(method, seed, settings, record.description, run)
                if Steering.read(run).scores:
                    raise JaxploreError(f"{run} was steered by hand: compare in another folder")
            return
        is_gone = not (holds_run(run) or run.with_suffix(".npz").exists())
        if is_gone and (needs_discoveries or not self._is_measured(result)):
            raise JaxploreError(
                f"{run} is gone, but your measures, patterns or grid need its discoveries: "
                f"delete {run.name}.json beside it, and it is run again"
            )

    def kept(self, method: ComparedMethod, seed: int) -> Result | None:
        """Read a finished run's stored result, if any. It must be of this method and system."""
        if not (path := self._folder(method, seed).with_suffix(".json")).exists():
            return None
        result = folder.read_result(path)
        self._require_same_budget(result["summary"]["rollouts"], path)
        if changed := self._changes(method, seed, result["settings"], result["description"], path):
            changes = [*result["changes"], {"what": "; ".join(changed)}]
            return result | self._identity(method, seed) | {"changes": changes, "is_new": True}
        has_digests = "python" in result["description"]
        if not (has_digests or is_ours(self._described[method.name]["explorer"])):
            warn(f"{self.out} does not record your code, so it is taken to be unchanged")
            return result | self._identity(method, seed) | {"is_new": True}
        return result

    def finished(self, method: ComparedMethod, seed: int) -> Result | None:
        """Finish, measure and store a run as needed.

        Returns its result, or `None` if time ran out.
        """
        path, result = self._folder(method, seed).with_suffix(".json"), self.kept(method, seed)
        if result is None:
            summary = self._run(method, seed)
            if not summary["finished"]:
                return None
            result = self._identity(method, seed) | {
                "changes": summary.get("changes", []),
                "hardware": machine.describe_hardware(),
                "versions": machine.versions(),
                "summary": summary,
                "rollouts": (method.explorer.batch_size * self._checkpoints(method)).tolist(),
            }
        has_changed = result.pop("is_new", False)
        if "curves" not in result or not self._is_measured(result):
            result = self._measured(result, method, seed)
        elif not has_changed:
            return self._as_shown(result)
        folder.write_json(path, {name: result[name] for name in result if name != "format"})
        return self._as_shown(result)

    def discoveries(self, method: ComparedMethod, seed: int) -> tuple[Columns, np.ndarray]:
        """The discoveries of a finished run, and how many there were at each checkpoint."""
        found = folder.discoveries_of(self._folder(method, seed))
        if "id" in found:  # elites are in the order of their rows
            order = np.argsort(found["id"])
            found = {name: rows[order] for name, rows in found.items()}
        return found, np.searchsorted(found["step"], self._checkpoints(method))

    @functools.cached_property
    def logged(self) -> set[str]:
        """The methods that are measured on more rollouts than they themselves keep."""
        if len(self.methods) == 1:
            return set()
        return needing_a_log({method.name: method.explorer for method in self.methods})

    @functools.cached_property
    def grid(self) -> CommonGrid | None:
        return CommonGrid.of(method.explorer for method in self.methods)

    @property
    def _simulate(self) -> Callable | None:
        return self.simulator.function if self.simulator else None

    def _identity(self, method: ComparedMethod, seed: int) -> Json:
        """The settings and the description that a stored result must match."""
        experiment = self._request(method, seed).experiment
        return {
            "settings": experiment and experiment.describe(),
            "description": self._described[method.name] | {"seed": seed},
        }

    def _require_same_budget(self, rollouts: int, place: Path) -> None:
        if rollouts != self.rollouts:
            raise JaxploreError(
                f"{place} is of a run with budget {rollouts}, not {self.rollouts}: "
                "compare in another folder"
            )

    def _changes(
        self, method: ComparedMethod, seed: int, settings: Json | None, described: Json, place: Path
    ) -> list[str]:
        """List how a stored run differs from this method's, or raise if changes are not allowed."""
        now = self._identity(method, seed)
        flags = now["settings"] or {}
        changed = [
            f"{name} {value}, not {flags.get(name)}"
            for name, value in (settings or {}).items()
            if flags and name != "budget" and flags.get(name) != value
        ]
        changed = changed or differences(described, now["description"])
        if changed and not self.allow_changes:
            raise JaxploreError(
                f"{place} is of a run with {'; '.join(changed[:3])}: compare in another folder, "
                f"or delete that method's folder; {opening.ALLOWING}"
            )
        return changed

    def _run(self, method: ComparedMethod, seed: int) -> Json:
        """Make or resume a run, and give its summary."""
        explorer, steps = self._explorer(method)
        request = self._request(method, seed)._replace(explorer=explorer)
        with contextlib.ExitStack() as held:
            opened = opening.open_run(request, self._folder(method, seed), held, True, True)
            jitted: Wrapped | OutsideStep | None = steps if opened.explorer is explorer else None
            if self.simulator:
                opened, jitted = with_a_simulator(opened, self.simulator, seed, held)
            try:
                checkpointer = Checkpointer(*opened)
                return run_and_summarise(
                    checkpointer, seed, self.limit, self.progress, None, jitted
                )[1]
            except JaxploreError as error:
                raise type(error)(f"{method.name} stops: {error}") from error

    def _request(self, method: ComparedMethod, seed: int) -> opening.Request:
        experiment = None
        if method.experiment and method.is_named:
            experiment = dataclasses.replace(method.experiment, seed=seed)
        is_wrapped = experiment is not None and method.name in self.logged
        return opening.Request(self._search(method), seed, self._simulate, experiment, is_wrapped)

    def _search(self, method: ComparedMethod) -> BaseExplorer:
        return Logged(method.explorer) if method.name in self.logged else method.explorer

    def _explorer(self, method: ComparedMethod) -> tuple[BaseExplorer, Wrapped]:
        """A method's explorer and its jitted steps, which all seeds share so as to compile once."""
        if method.name not in self._ready:
            explorer = opening.fitted_to_the_machine(self._search(method))
            if not self._ready and not is_ours(self._described_system):
                check_image_range(explorer.system)
            self._ready[method.name] = explorer, jitted_steps(explorer)
        return self._ready[method.name]

    def _measured(self, result: Result, method: ComparedMethod, seed: int) -> Result:
        reference = self._reference if self.patterns else None
        found = self.discoveries(method, seed)
        curves = Measurer(self.system, reference, Hardware(self.mesh)).curves(*found)
        result = {name: result[name] for name in result if name != "grid"}
        if self.grid:
            result["grid"] = self.grid.described
            curves |= self.grid.curves(*found)
        return result | {"patterns": self.patterns, "curves": curves}

    def _as_shown(self, result: Result) -> Result:
        """The result to show, without its grid figures if this comparison has no grid.

        Stored results may have been measured on different grids.
        """
        if "grid" not in result or self.grid:
            return result
        return result | {"curves": {n: c for n, c in result["curves"].items() if n not in FIGURES}}

    def _reference(self) -> Columns:
        """The independent set, which is made once for a folder."""
        if self.simulator:
            found = folder.discoveries_of(self.out / INDEPENDENT_SET)
            return {name: rows[: self.patterns] for name, rows in found.items()}
        path = self.out / folder.PATTERNS
        made_for = json.dumps([self.patterns, self._described_system])
        if not (path.exists() and self._can_use(str(folder.read_npz(path)["made_for"]), made_for)):
            system, count = self.system, self.patterns
            patterns = independent_set(system, count, mesh=self.mesh, progress=self.progress)
            with files.whole(path) as partial:
                files.write_npz(partial, patterns | {"made_for": np.array(made_for)})
        return folder.read_npz(path)

    def _can_use(self, stored: str, made_for: str) -> bool:
        """Whether the stored set is this system's, or is the one that kept results rest on.

        All the runs of a comparison must be measured in the same bins.
        """
        folders = (self._folder(method, 0).parent for method in self.methods)
        results = (folder.read_result(path) for one in folders for path in one.glob("*.json"))
        return stored == made_for or (
            json.loads(stored)[0] == self.patterns
            and any(result["patterns"] == self.patterns for result in results)
        )

    def _is_measured(self, result: Result) -> bool:
        has_grid = not self.grid or result.get("grid") == self.grid.described
        return has_grid and (result["patterns"] == self.patterns or "coverage" in result["curves"])

    def _checkpoints(self, method: ComparedMethod) -> np.ndarray:
        return checkpoints(self.rollouts // method.explorer.batch_size)

    def _folder(self, method: ComparedMethod, seed: int) -> Path:
        name = f"{method.name}.all" if method.name in self.logged else method.name
        return folder.run_folder(self.out, name, seed)
