"""One run of a comparison: making it or resuming it, measuring it, and keeping its result."""

import contextlib
import dataclasses
import functools
import json
import signal
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from tqdm import trange

from jaxplore.analysis.patterns import independent_set
from jaxplore.comparisons import folder, identity
from jaxplore.comparisons.entrants import Entrant
from jaxplore.comparisons.measures import Yardstick, checkpoints
from jaxplore.core.archive import Archive
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs import (
    discoveries,
    files,
    fingerprints,
    machine,
    memory,
    opening,
    results,
    runner,
)
from jaxplore.runs.experiment import SYSTEMS, Experiment
from jaxplore.runs.failures import Drought
from jaxplore.runs.files import Columns
from jaxplore.runs.folder import holds_run, read, read_saved
from jaxplore.runs.steering import Guide, Steering
from jaxplore.testing import check_image_range, why_invalid

Result = dict[str, Any]


@dataclasses.dataclass
class Contest:
    """What the runs of a comparison share."""

    out: Path
    entrants: list[Entrant]
    rollouts: int
    patterns: int
    mesh: Mesh | None
    progress: bool
    _built: dict[str, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    _prints: dict[str, fingerprints.Prints] = dataclasses.field(default_factory=dict)

    def check(self, entrant: Entrant, seed: int, needs_discoveries: bool) -> None:
        """Refuse now what would else be refused at this run's turn, perhaps hours later."""
        run = self._folder(entrant, seed)
        if (result := self.kept(entrant, seed)) is None:
            self._explorer(entrant)
            if not entrant.built and holds_run(run):
                begun = read(run)[0].experiment.describe()
                folder.require_same(run, begun, entrant.settings | {"seed": seed})
                if Steering.read(run).scores:
                    raise JaxploreError(f"{run} was steered by hand: compare in another folder")
            return
        if changed := fingerprints.changed(result["program"], self._programs(entrant)):
            warn(
                f"{' and '.join(changed)} of {entrant.name} changed since {run}.json, whose result "
                "is shown all the same: delete it to run that seed again"
            )
        if needs_discoveries or not self._is_measured(result):
            path = run.with_suffix(".npz") if entrant.built else run
            if not path.exists():
                raise JaxploreError(
                    f"{path} is gone, but your measures, or other patterns, need its discoveries: "
                    f"delete {run.name}.json beside it, and it is run again"
                )

    def kept(self, entrant: Entrant, seed: int) -> Result | None:
        """The result of a finished run, which must be of this method and this system."""
        if not (path := self._folder(entrant, seed).with_suffix(".json")).exists():
            return None
        result, wanted = folder.read_json(path, *folder.RESULT), entrant.settings | {"seed": seed}
        # A later release may give our methods more settings; your own has changed if it has more.
        unset = {} if entrant.recipe else dict.fromkeys(wanted)
        folder.require_same(path, unset | result["settings"], wanted)
        if "the system" in fingerprints.changed(result["program"], self._program):
            raise JaxploreError(f"the system has changed since {path}: compare in another folder")
        return result

    def finished(self, entrant: Entrant, seed: int) -> Result:
        """A run's result, after doing and keeping whatever is missing of it."""
        if (result := self.kept(entrant, seed)) is None:
            summary = (self._in_memory if entrant.built else self._in_a_folder)(entrant, seed)
            result = {
                "settings": entrant.settings | {"seed": seed},
                "program": self._programs(entrant),
                "hardware": machine.describe_hardware(),
                "versions": machine.versions(),
                "summary": summary,
                "rollouts": (entrant.settings["batch_size"] * self._checkpoints(entrant)).tolist(),
            }
        elif self._is_measured(result):
            return result
        reference = self._reference if self.patterns else None
        yardstick = Yardstick(self._system, reference, Hardware(self.mesh))
        result["patterns"] = self.patterns
        result["curves"] = yardstick.curves(*self.discoveries(entrant, seed))
        folder.write_json(self._folder(entrant, seed).with_suffix(".json"), result)
        return result

    def discoveries(self, entrant: Entrant, seed: int) -> tuple[Columns, np.ndarray]:
        """Those of a finished run, and how many there were at each checkpoint."""
        run = self._folder(entrant, seed)
        if entrant.built:
            found = folder.read_npz(run.with_suffix(".npz"))
        else:
            found = discoveries.table(read_saved(run)[1])
        return found, np.searchsorted(found["step"], self._checkpoints(entrant))

    def _in_a_folder(self, entrant: Entrant, seed: int) -> dict[str, Any]:
        (explorer, step), run = self._explorer(entrant), self._folder(entrant, seed)
        experiment = Experiment.from_settings(entrant.settings | {"seed": seed})
        with contextlib.ExitStack() as held:
            if holds_run(run):
                _, record, saves = opening.saved(run, experiment, lambda _: explorer, held)
            else:
                _, record, saves = opening.new(experiment, run, lambda _: explorer, held)
            stop, guide = held.enter_context(runner.deferred_signals()), Guide(explorer, Steering())
            state = runner.explore(
                explorer, record, saves, stop, guide, progress=self.progress, jitted=step
            )
            if stop.fault:
                raise JaxploreError(f"{entrant.name} stops, saved in {run}: {stop.fault}")
            if not stop.signal:
                results.write(saves, summary := results.summarise(explorer, state, saves))
        if stop.signal:  # which has waited for the save
            signal.raise_signal(stop.signal)
            raise KeyboardInterrupt
        return summary

    def _in_memory(self, entrant: Entrant, seed: int) -> dict[str, Any]:
        """Any `Explorer` can run so, with the runner's keys. Only its discoveries are saved."""
        (explorer, jitted), (init_key, steps_key) = self._explorer(entrant), runner.keys(seed)
        began, drought = time.perf_counter(), Drought()
        state = jax.jit(explorer.init)(init_key)
        step = jitted.lower(steps_key, state).compile()
        compiled, counting = time.perf_counter(), {"unit_scale": explorer.batch_size}
        for number in trange(
            explorer.steps, unit=" rollouts", disable=not self.progress, **counting
        ):
            state, info = step(jax.random.fold_in(steps_key, number), state)
            drought.add(explorer.batch_size, int(info.invalid))
            if drought.is_hopeless(self.rollouts):
                fault = f"{drought.in_words(self.rollouts)}: {why_invalid(explorer, state)}"
                raise JaxploreError(f"{entrant.name} stops: {fault}")
        ended, found = time.perf_counter(), discoveries.of_archive(state.archive)
        if np.any(np.diff(found["step"]) < 0):
            raise JaxploreError(f"method {entrant.name} must only add to its archive, in order")

        path = self._folder(entrant, seed).with_suffix(".npz")
        path.parent.mkdir(exist_ok=True)
        with files.whole(path) as partial:
            files.write_npz(partial, found)
        return {
            "rollouts": self.rollouts,
            "invalid": drought.rollouts - drought.valid,
            "discoveries": len(found["step"]),
            "seconds": round(ended - began, 1),
            "compile_seconds": round(compiled - began, 1),
        }

    def _explorer(self, entrant: Entrant) -> tuple[Any, Any]:
        """With its jitted step, which all seeds share so that it compiles once."""
        if entrant.name not in self._built:
            explorer = entrant.explorer(self.mesh)
            state = jax.eval_shape(explorer.init, jax.random.key(0))
            if not isinstance(getattr(state, "archive", None), Archive):
                raise JaxploreError(f"the state of {entrant.name} must have an Archive as archive")
            memory.check(explorer)
            if self._program and not self._built:
                check_image_range(explorer.system)
            self._built[entrant.name] = explorer, jax.jit(explorer.step, donate_argnums=1)
        return self._built[entrant.name]

    def _programs(self, entrant: Entrant) -> fingerprints.Prints:
        """Checksums of the user's own code in an entrant."""
        if entrant.name not in self._prints:
            own = {} if entrant.recipe else fingerprints.of_explorer(entrant.built)
            self._prints[entrant.name] = own | self._program
        return self._prints[entrant.name]

    @functools.cached_property
    def _system(self) -> Any:
        return self.entrants[0].explorer(self.mesh).system

    @functools.cached_property
    def _program(self) -> dict[str, Any]:
        is_ours = self.entrants[0].settings["system"] in SYSTEMS  # and so need not be built
        return {} if is_ours else identity.program(self._system)

    def _reference(self) -> Columns:
        """The independent set, which is made once for a folder."""
        described = identity.flattened(self._system, "system") | self._program
        path, made_for = self.out / folder.PATTERNS, json.dumps([self.patterns, described])
        if not path.exists() or folder.read_npz(path).get("made_for") != made_for:
            system, count = self._system, self.patterns
            found = independent_set(system, count, mesh=self.mesh, progress=self.progress)
            with files.whole(path) as partial:
                files.write_npz(partial, found | {"made_for": np.array(made_for)})
        return folder.read_npz(path)

    def _is_measured(self, result: Result) -> bool:
        return result["patterns"] == self.patterns or "coverage" in result["curves"]

    def _checkpoints(self, entrant: Entrant) -> np.ndarray:
        return checkpoints(self.rollouts // entrant.settings["batch_size"])

    def _folder(self, entrant: Entrant, seed: int) -> Path:
        return folder.run_folder(self.out, entrant.name, seed)
