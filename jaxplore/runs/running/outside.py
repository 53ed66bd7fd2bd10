"""The steps of a search whose rollouts are made by a plain Python function.

Several batches are in flight at once, so that one slow call leaves no worker idle. Their number
follows the budget alone, and they are told in order. So a seed gives the same run on any workers.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from jaxplore.core.archive import Proposal
from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.outcome import Spec
from jaxplore.core.settings import JaxploreError, Json
from jaxplore.core.starts import first_state
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.machine import compiler_options
from jaxplore.runs.running import opening
from jaxplore.runs.running.failures import HOPELESS_ROLLOUTS, as_failure
from jaxplore.runs.running.opening import OpenRun
from jaxplore.runs.running.stepping import Steps, run_keys
from jaxplore.runs.simulators import forms
from jaxplore.runs.simulators.calls import Failure
from jaxplore.runs.simulators.journal import Journal
from jaxplore.runs.simulators.outputs import Output
from jaxplore.runs.simulators.simulator import Batch, Queue, Simulator, tasks_of
from jaxplore.runs.storage import folder, transfer
from jaxplore.runs.storage.formats import named
from jaxplore.runs.storage.saves import Saves

_MOST_BATCHES_IN_FLIGHT = 6
_SHARE_IN_FLIGHT = 1 / 8  # of the budget, as a proposal knows nothing of those that are in flight


def with_a_simulator(
    run: OpenRun, simulator: Simulator, seed: int, held: contextlib.ExitStack
) -> tuple[OpenRun, "OutsideStep"]:
    """Start the workers, and learn the form of the outcomes from the first calls if it is new."""
    explorer, record, saves = run
    queue = held.enter_context(simulator.started(Journal(saves.folder if record else None)))
    batches = _Batches(queue, saves)
    spec = record.outline.spec if record else None
    if spec is None:
        spec = explorer.system.spec if saves.notes else _learned_form(explorer, batches, seed)

    if not explorer.system.knows_its_form:
        explorer = opening.fitted_to_the_machine(opening.with_form(explorer, spec))
    if record and not record.outline.form:
        record = dataclasses.replace(record, outline=record.outline.with_form(spec))
        if not saves.notes:
            folder.write(saves.folder, record)
    held.callback(batches.tidy)
    return OpenRun(explorer, record, saves), OutsideStep(
        explorer, simulator.function, spec, batches
    )


def _learned_form(explorer: BaseExplorer, batches: "_Batches", seed: int) -> Spec:
    """Make the first calls of the run, and give the form of their outcomes."""
    system, (init_key, steps_key) = explorer.system, run_keys(seed)
    said = system.observation
    if not system.knows_its_form:  # so it can have no state yet; but any search starts at random
        sizes = {"budget": explorer.steps * explorer.batch_size, "batch_size": explorer.batch_size}
        blind = system.with_spec(Spec((1,)))
        explorer = RandomSearch(blind, starts=vars(explorer).get("starts"), **sizes)  # type: ignore[arg-type]
    ask, state = _asking(explorer), first_state(explorer.init, init_key)

    for step in range(explorer.steps):
        batch = batches.of(step, explorer, functools.partial(ask, steps_key, step, 0, state))
        results = []
        for result in batches.queue.results(batch):
            results.append(result)
            if isinstance(result, Output) and not system.knows_its_form:
                forms.kind_of(result, said)  # so that any question is asked at once
        outputs = [one for one in results if isinstance(one, Output) and one.valid]
        if system.knows_its_form:
            spec = _with_names(system.spec, outputs)
        else:
            spec = forms.learned(outputs, said) if outputs else Spec((1,))
        fitted = [forms.fitted(result, spec) for result in results]
        failures = [one for one in fitted if isinstance(one, Failure)]
        if len(failures) == len(results) and (wrong := [f for f in failures if f.is_malformed]):
            raise JaxploreError(wrong[0].message)
        if outputs or system.knows_its_form:
            return spec
        if (step + 1) * explorer.batch_size >= HOPELESS_ROLLOUTS:
            break
    made = (step + 1) * explorer.batch_size
    raise JaxploreError(f"all {made:,} rollouts were invalid: {failures[-1].message}")


def _with_names(spec: Spec, outputs: list[Output]) -> Spec:
    """A spec that the user gave, with the names of the first output if it has none of its own."""
    names = outputs[0].names if outputs else ()
    is_new = not spec.names and len(names) == spec.shape[-1]
    return dataclasses.replace(spec, names=names) if is_new else spec


def _asking(explorer: BaseExplorer) -> Callable[..., Proposal]:
    """A function that gives the proposal of step `number`, from the state after `told` steps."""

    def ask(
        steps_key: PRNGKeyArray, number: PyTree, told: PyTree, state: ExplorerState
    ) -> Proposal:
        if explorer.can_ask_ahead:
            state = state._replace(step=state.step + number - told)
        return explorer.ask(jax.random.split(jax.random.fold_in(steps_key, number))[0], state)

    return jax.jit(ask, compiler_options=compiler_options())


class _Batches:
    """The batches in flight. A step that the journal has a proposal for is not asked again."""

    def __init__(self, queue: Queue, saves: Saves) -> None:
        self.queue, self._saves = queue, saves
        self._open: dict[int, Batch] = {}
        self._tidied = 0

    def of(self, step: int, explorer: BaseExplorer, ask: Callable[[], Proposal]) -> Batch:
        if step not in self._open:
            proposal = ask()
            arrays = proposal._replace(keys=jax.random.key_data(proposal.keys))
            if (kept := self.queue.journal.proposal(step)) is None:
                arrays = jax.device_get(arrays)
                self.queue.journal.begin(step, named(arrays._asdict()))
            else:
                arrays = Proposal(**transfer.shaped(arrays._asdict(), kept))
            tasks = tasks_of(explorer.system, arrays.keys, arrays.params)
            self._open[step] = self.queue.add(step, arrays, tasks)
        return self._open[step]

    def close(self, step: int) -> None:
        del self._open[step]
        self.tidy()

    def tidy(self) -> None:
        if self._saves.step > self._tidied:
            self.queue.journal.forget_before(self._saves.step)
            self._tidied = self._saves.step


class OutsideStep:
    """Stands in for `jitted_steps`, with one step a call: ask, let the workers simulate, tell."""

    def __init__(
        self, explorer: BaseExplorer, simulate: Callable, spec: Spec, batches: _Batches
    ) -> None:
        def tell(
            steps_key: PRNGKeyArray, number: PyTree, state: ExplorerState, *told: PyTree
        ) -> PyTree:
            proposal, outcomes = told
            proposal = proposal._replace(keys=jax.random.wrap_key_data(proposal.keys))
            key = jax.random.split(jax.random.fold_in(steps_key, number))[1]
            return explorer.tell(key, state, proposal, outcomes)

        self.simulate, self.spec = simulate, spec
        self._explorer, self._batches = explorer, batches
        self._ask = _asking(explorer)
        self._tell = jax.jit(tell, donate_argnums=2, compiler_options=compiler_options())
        in_flight = min(max(int(_SHARE_IN_FLIGHT * explorer.steps), 1), _MOST_BATCHES_IN_FLIGHT)
        self._in_flight = in_flight if explorer.can_ask_ahead else 1
        self.failures: list[Json] = []
        """Each rollout of the latest step that failed: see `as_failure`."""
        self.is_asked_to_stop: Callable[[], bool] = bool
        """If this says so and the run has a journal, a step is left unfinished."""

    def __call__(
        self, steps_key: PRNGKeyArray, number: np.int32, count: np.int32, state: ExplorerState
    ) -> Steps | None:
        """One step; or `None` if the run is to stop first, and the state is then as it was."""
        first, explorer, queue = int(number), self._explorer, self._batches.queue
        batch, *_ = (
            self._batches.of(
                step, explorer, functools.partial(self._ask, steps_key, step, first, state)
            )
            for step in range(first, min(first + self._in_flight, explorer.steps))
        )
        gives_up = self.is_asked_to_stop if queue.journal.is_kept else bool
        results = [forms.fitted(one, self.spec) for one in queue.results(batch, gives_up)]
        if len(results) < len(batch.tasks):
            return None

        self.failures = [
            as_failure(first * len(results) + row, result.message, *batch.tasks[row])
            for row, result in enumerate(results)
            if isinstance(result, Failure)
        ]
        blank = forms.blank_outcome(self.spec)
        rows = [blank if isinstance(result, Failure) else result for result in results]
        outcomes = jax.tree.map(lambda *rows: np.stack(rows), *rows)
        made = Steps(*self._tell(steps_key, number, state, batch.proposal, outcomes))
        self._batches.close(first)
        return made
