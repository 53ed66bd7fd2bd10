"""One run of a comparison: making it or resuming it, measuring it, and keeping its result."""

import contextlib
import dataclasses
import functools
import json
import signal
import time
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from tqdm import trange

from jaxplore.analysis.patterns import independent_set
from jaxplore.comparisons import folder
from jaxplore.comparisons.entrants import Entrant, flattened
from jaxplore.comparisons.measures import Yardstick, checkpoints
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import discoveries, files, machine, opening, results, runner
from jaxplore.runs.files import Columns
from jaxplore.runs.folder import RECORD, read, read_saved
from jaxplore.runs.steering import Guide, Steering


@dataclasses.dataclass
class Contest:
    """What the runs of a comparison share."""

    out: Path
    rollouts: int
    patterns: int
    mesh: Mesh | None
    progress: bool
    _built: dict[str, tuple[Any, Any]] = dataclasses.field(default_factory=dict)

    def explorer(self, entrant: Entrant) -> tuple[Any, Any]:
        """With its jitted step, which all seeds share so that it compiles once."""
        if entrant.name not in self._built:
            explorer = (
                entrant.experiment.explorer(self.mesh) if entrant.experiment else entrant.built
            )
            machine.check_memory(explorer)
            self._built[entrant.name] = explorer, jax.jit(explorer.step, donate_argnums=1)
        return self._built[entrant.name]

    def kept(self, entrant: Entrant, seed: int) -> dict[str, Any] | None:
        return folder.kept_result(self._folder(entrant, seed), self._settings(entrant, seed))

    def run(self, entrant: Entrant, seed: int) -> dict[str, Any]:
        """Finish a run, measure it, and keep the result."""
        summary = (self._in_a_folder if entrant.experiment else self._in_memory)(entrant, seed)
        explorer, _ = self.explorer(entrant)
        reference = functools.partial(self._reference, explorer.system) if self.patterns else None
        yardstick = Yardstick(explorer.system, reference, Hardware(self.mesh))
        result = {
            "settings": self._settings(entrant, seed),
            "hardware": machine.describe_hardware(),
            "versions": machine.versions(),
            "summary": summary,
            "rollouts": (explorer.batch_size * checkpoints(explorer.steps)).tolist(),
            "curves": yardstick.curves(*self.discoveries(entrant, seed)),
        }
        folder.write_json(self._folder(entrant, seed).with_suffix(".json"), result)
        return result

    def discoveries(self, entrant: Entrant, seed: int) -> tuple[Columns, np.ndarray]:
        """Those of a finished run, and how many there were at each checkpoint."""
        run = self._folder(entrant, seed)
        if entrant.experiment:
            found = discoveries.table(read_saved(run)[1])
        else:
            found = _read_npz(run.with_suffix(".npz"))
        steps = checkpoints(self.rollouts // entrant.settings["batch_size"])
        return found, np.searchsorted(found["step"], steps)

    def _in_a_folder(self, entrant: Entrant, seed: int) -> dict[str, Any]:
        assert entrant.experiment is not None
        experiment, run = (
            dataclasses.replace(entrant.experiment, seed=seed),
            self._folder(entrant, seed),
        )
        explorer, step = self.explorer(entrant)
        with contextlib.ExitStack() as held:
            if (run / RECORD).exists():
                if (budget := read(run)[0].experiment.describe()["budget"]) != explorer.budget:
                    raise JaxploreError(
                        f"{run} holds a run with budget {budget}, not {explorer.budget}: "
                        "compare in another folder"
                    )
                _, record, saves = opening.saved(run, experiment, lambda _: explorer, held)
            else:
                _, record, saves = opening.new(experiment, run, lambda _: explorer, held)
            if Steering.read(run).scores:
                raise JaxploreError(f"{run} was steered by hand: compare in another folder")
            stop, guide = held.enter_context(runner.deferred_signals()), Guide(explorer, Steering())
            state = runner.explore(
                explorer, record, saves, stop, guide, progress=self.progress, jitted=step
            )
            if not stop.signal:
                results.write(saves, summary := results.summarise(explorer, state, saves))
        if stop.signal:  # which has waited for the save
            signal.raise_signal(stop.signal)
            raise KeyboardInterrupt
        return summary

    def _in_memory(self, entrant: Entrant, seed: int) -> dict[str, Any]:
        """Any `Explorer` can run so, with the runner's keys. Only its discoveries are saved."""
        (explorer, jitted), (init_key, steps_key) = self.explorer(entrant), runner.keys(seed)
        began, invalid = time.perf_counter(), 0
        state = jax.jit(explorer.init)(init_key)
        step = jitted.lower(steps_key, state).compile()
        compiled = time.perf_counter()
        size = explorer.batch_size
        for number in trange(
            explorer.steps, unit=" rollouts", unit_scale=size, disable=not self.progress
        ):
            state, info = step(jax.random.fold_in(steps_key, number), state)
            invalid += int(info.invalid)
        ended = time.perf_counter()

        path = self._folder(entrant, seed).with_suffix(".npz")
        path.parent.mkdir(exist_ok=True)
        with files.whole(path) as partial:
            files.write_npz(partial, discoveries.of_archive(state.archive))
        return {
            "rollouts": self.rollouts,
            "invalid": invalid,
            "discoveries": int(state.archive.count),
            "seconds": round(ended - began, 1),
            "compile_seconds": round(compiled - began, 1),
        }

    def _reference(self, system: Any) -> Columns:
        """The independent set, which is made once for a folder."""
        path, made_for = self.out / folder.PATTERNS, json.dumps(flattened(system, "system"))
        if not path.exists() or _read_npz(path)["made_for"] != f"{self.patterns} of {made_for}":
            found = independent_set(system, self.patterns, mesh=self.mesh, progress=self.progress)
            with files.whole(path) as partial:
                files.write_npz(
                    partial, found | {"made_for": np.array(f"{self.patterns} of {made_for}")}
                )
        return _read_npz(path)

    def _folder(self, entrant: Entrant, seed: int) -> Path:
        return folder.run_folder(self.out, entrant.name, seed)

    def _settings(self, entrant: Entrant, seed: int) -> dict[str, Any]:
        return entrant.settings | {"seed": seed, "patterns": self.patterns}


def _read_npz(path: Path) -> Columns:
    try:
        with np.load(path) as columns:
            return dict(columns)
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise JaxploreError(f"{path} is damaged: delete it, and any .json of its name") from error
