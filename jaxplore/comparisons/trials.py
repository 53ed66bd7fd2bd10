"""The runs of a comparison: making or resuming each, measuring it, and keeping its result."""

import contextlib
import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from jax.sharding import Mesh

from jaxplore.analysis.patterns import independent_set
from jaxplore.comparisons import folder, identity
from jaxplore.comparisons.common_grid import FIGURES, CommonGrid
from jaxplore.comparisons.counting import Logged, needing_a_log
from jaxplore.comparisons.measures import Measurer, checkpoints
from jaxplore.comparisons.methods import ComparedMethod
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import hardware_of
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs import machine
from jaxplore.runs.experiments import fingerprints
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.running import memory, opening
from jaxplore.runs.running.finishing import run_and_summarise
from jaxplore.runs.running.keeping import Keeper
from jaxplore.runs.running.stepping import jitted_steps
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.storage import discoveries, files
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.folder import holds_run, read, read_saved
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering
from jaxplore.testing import check_image_range

Result = dict[str, Any]


@dataclasses.dataclass
class Trials:
    """What the runs of a comparison share."""

    out: Path
    system: Any
    methods: list[ComparedMethod]
    rollouts: int
    patterns: int
    mesh: Mesh | None
    progress: bool
    limit: TimeLimit
    _built: dict[str, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    _prints: dict[str, fingerprints.Prints] = dataclasses.field(default_factory=dict)

    def check(self, method: ComparedMethod, seed: int, needs_discoveries: bool) -> None:
        """Refuse now what would else be refused at this run's turn, perhaps hours later."""
        run = self._folder(method, seed)
        if (result := self.kept(method, seed)) is None:
            self._explorer(method)
            if not method.built and holds_run(run):
                begun = read(run)[0].experiment.describe()
                folder.require_same(run, begun, method.settings | {"seed": seed})
                if Steering.read(run).scores:
                    raise JaxploreError(f"{run} was steered by hand: compare in another folder")
            return
        if changed := fingerprints.changed(result["program"], self._programs(method)):
            change = f"{' and '.join(changed)} of {method.name} changed since {run}.json"
            if "the explorer" in changed or "the space" in changed:
                raise JaxploreError(
                    f"{change}: delete {run.parent} to run it again, or give it another name"
                )
            warn(f"{change}, whose result is shown all the same: delete it to run that seed again")
        if needs_discoveries or not self._is_measured(result):
            path = run.with_suffix(".npz") if method.built else run
            if not path.exists():
                raise JaxploreError(
                    f"{path} is gone, but your measures, patterns or grid need its discoveries: "
                    f"delete {run.name}.json beside it, and it is run again"
                )

    def kept(self, method: ComparedMethod, seed: int) -> Result | None:
        """The result of a finished run, which must be of this method and this system."""
        if not (path := self._folder(method, seed).with_suffix(".json")).exists():
            return None
        result, wanted = folder.read_json(path, *folder.RESULT), method.settings | {"seed": seed}
        # A later release may give our methods more settings; your own has changed if it has more.
        unset = {} if method.experiment else dict.fromkeys(wanted)
        folder.require_same(path, unset | result["settings"], wanted)
        if "the system" in fingerprints.changed(result["program"], self._programs(method)):
            raise JaxploreError(f"the system has changed since {path}: compare in another folder")
        return result

    def finished(self, method: ComparedMethod, seed: int) -> Result | None:
        """A run's result, after doing and keeping what is missing of it; `None` if time ran out."""
        if (result := self.kept(method, seed)) is None:
            summary = self._run(method, seed)
            if not summary["finished"]:
                return None
            result = {
                "settings": method.settings | {"seed": seed},
                "program": self._programs(method),
                "hardware": machine.describe_hardware(),
                "versions": machine.versions(),
                "summary": summary,
                "rollouts": (method.settings["batch_size"] * self._checkpoints(method)).tolist(),
            }
        elif self._is_measured(result):
            if "grid" in result and not self.grid:  # others may have been scored on another
                result["curves"] = {n: c for n, c in result["curves"].items() if n not in FIGURES}
            return result
        reference = self._reference if self.patterns else None
        measurer = Measurer(self.system, reference, Hardware(self.mesh))
        result["patterns"] = self.patterns
        found = self.discoveries(method, seed)
        result["curves"] = measurer.curves(*found)
        result.pop("grid", None)
        if self.grid:
            result["grid"] = self.grid.described
            result["curves"] |= self.grid.curves(*found)
        folder.write_json(self._folder(method, seed).with_suffix(".json"), result)
        return result

    def discoveries(self, method: ComparedMethod, seed: int) -> tuple[Columns, np.ndarray]:
        """Those of a finished run, and how many there were at each checkpoint."""
        run = self._folder(method, seed)
        if method.built:
            found = folder.read_npz(run.with_suffix(".npz"))
        else:
            found = discoveries.table(read_saved(run)[1])
        if "id" in found:  # elites are in the order of their rows
            order = np.argsort(found["id"])
            found = {name: rows[order] for name, rows in found.items()}
        return found, np.searchsorted(found["step"], self._checkpoints(method))

    def _run(self, method: ComparedMethod, seed: int) -> dict[str, Any]:
        """Make or resume a run, and give its summary. Of an object, only discoveries are saved."""
        (explorer, step), run = self._explorer(method), self._folder(method, seed)
        with contextlib.ExitStack() as held:
            if method.built:
                # It could not be resumed, so it is never cut short.
                keeper, limit = Keeper(explorer, None, Saves(run)), TimeLimit()
            else:
                experiment = Experiment.from_settings(method.settings | {"seed": seed})
                opened = (
                    opening.reopen(run, experiment, lambda _: explorer, held)
                    if holds_run(run)
                    else opening.create(experiment, run, lambda _: explorer, held)
                )
                keeper, limit = Keeper(*opened), self.limit
                step = step if keeper.explorer.system == explorer.system else None
            try:
                state, summary = run_and_summarise(keeper, seed, limit, self.progress, jitted=step)
            except JaxploreError as error:
                raise type(error)(f"{method.name} stops: {error}") from error
        if method.built:
            run.parent.mkdir(exist_ok=True)
            with files.whole(run.with_suffix(".npz")) as partial:
                files.write_npz(partial, discoveries.of_state(state, hardware_of(explorer)))
        return summary

    def _explorer(self, method: ComparedMethod) -> tuple[Any, Any]:
        """With its jitted step, which all seeds share so that it compiles once."""
        if method.name not in self._built:
            explorer = method.explorer(self.mesh)
            if method.name in self.logged:
                explorer = Logged(explorer)
            memory.check(explorer)
            if self._program and not self._built:
                check_image_range(explorer.system)
            self._built[method.name] = explorer, jitted_steps(explorer)
        return self._built[method.name]

    def _programs(self, method: ComparedMethod) -> fingerprints.Prints:
        """Checksums of the user's own code in a method."""
        if method.name not in self._prints:
            own = {} if method.experiment else fingerprints.of_explorer(method.built)
            is_variant = method.built and method.built.system != self.system
            of_system = identity.program(method.built.system) if is_variant else self._program
            self._prints[method.name] = own | of_system
        return self._prints[method.name]

    @functools.cached_property
    def logged(self) -> set[str]:
        """The methods that are measured on more rollouts than they themselves keep."""
        if len(self.methods) == 1:
            return set()
        return needing_a_log({method.name: method.explorer(self.mesh) for method in self.methods})

    @functools.cached_property
    def grid(self) -> CommonGrid | None:
        may_keep_elites = [m for m in self.methods if m.built or "fitness" in m.settings]
        return CommonGrid.of([method.explorer(self.mesh) for method in may_keep_elites])

    @functools.cached_property
    def _program(self) -> dict[str, Any]:
        return identity.program(self.system)

    def _reference(self) -> Columns:
        """The independent set, which is made once for a folder."""
        described = identity.flattened(self.system, "system") | self._program
        path, made_for = self.out / folder.PATTERNS, json.dumps([self.patterns, described])
        if not path.exists() or folder.read_npz(path).get("made_for") != made_for:
            system, count = self.system, self.patterns
            found = independent_set(system, count, mesh=self.mesh, progress=self.progress)
            with files.whole(path) as partial:
                files.write_npz(partial, found | {"made_for": np.array(made_for)})
        return folder.read_npz(path)

    def _is_measured(self, result: Result) -> bool:
        has_grid = not self.grid or result.get("grid") == self.grid.described
        return has_grid and (result["patterns"] == self.patterns or "coverage" in result["curves"])

    def _checkpoints(self, method: ComparedMethod) -> np.ndarray:
        return checkpoints(self.rollouts // method.settings["batch_size"])

    def _folder(self, method: ComparedMethod, seed: int) -> Path:
        name = f"{method.name}.all" if method.name in self.logged else method.name
        return folder.run_folder(self.out, name, seed)
