"""One compiled program that makes one step or several, and records what each of them did."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Jaxpr
from jax.stages import Wrapped
from jaxtyping import Array, ArrayLike, Bool, Int, PRNGKeyArray, PyTree

from jaxplore.core.control import blank, put
from jaxplore.core.explorer import Attempts, BaseExplorer, ExplorerState, Info
from jaxplore.core.host_calls import calls_a_users_python
from jaxplore.runs.machine import compiler_options

_MOST_STEPS = 64
_MOST_RECORDED_BYTES = 2**20


def run_keys(seed: int) -> tuple[Array, Array]:
    """The key of `init`, and the key into which each step's number is folded."""
    init_key, steps_key = jax.random.split(jax.random.key(seed))
    return init_key, steps_key


class StepRecord(NamedTuple):
    """The values that a step's metrics need, and that a later step would overwrite."""

    info: Info
    discoveries: PyTree
    """How many rows of the archive are filled."""
    for_figures: PyTree = None
    """The part of the state that `figures` reads, if the explorer keeps elites."""
    measures: PyTree = None
    """The archive's measures, if the metrics need them and its rows can be replaced."""

    @staticmethod
    def of(explorer: BaseExplorer, state: ExplorerState, info: Info) -> "StepRecord":
        system, archive = explorer.system, state.archive
        are_read = system.position_bounds is not None or system.defines("summary")
        measures = archive.measures if are_read and archive.ledger is not None else None
        return StepRecord(info, archive.count, explorer.for_figures(state), measures)


class Steps(NamedTuple):
    """The result of one call."""

    state: ExplorerState
    info: Info
    """The `Info` of the last step."""
    attempts: Attempts | None = None
    """The rollouts of the last step, which is the only one in which any can have failed."""
    made: ArrayLike = 1
    """How many steps the call made."""
    log: StepRecord | None = None
    """A record with a row for each step, if a call can make several."""

    @property
    def room(self) -> int:
        """The most steps that one call of this program makes."""
        return 1 if self.log is None else len(self.log.discoveries)

    def records(self) -> list[StepRecord]:
        """A record of each step. A single step's record is read from the state itself."""
        made, archive = int(np.asarray(self.made)), self.state.archive
        if made == 1:
            info, count = jax.tree.map(np.asarray, (self.info, archive.count))
            return [StepRecord(info, count, self.state, archive.measures)]
        columns, structure = jax.tree.flatten(jax.device_get(self.log))
        by_step = zip(*(column[:made] for column in columns), strict=True)
        return [jax.tree.unflatten(structure, values) for values in by_step]


def jitted_steps(explorer: BaseExplorer) -> Wrapped:
    """Jit a function `(steps_key, first, count, state) -> Steps`, which donates the state.

    It makes at least the step with the number `first`, and at most `count` steps. As the count is
    not compiled in, there is one program, and how a run is cut into calls changes no result.
    """

    # This is traced for its shapes and again in the loop. `jit` makes the second time free.
    @jax.jit
    def step(
        steps_key: PRNGKeyArray, number: Int[Array, ""], state: ExplorerState
    ) -> tuple[ExplorerState, Info, Attempts | None]:
        return explorer.step_with_failures(jax.random.fold_in(steps_key, number), state)

    def steps(
        steps_key: PRNGKeyArray, first: Int[Array, ""], count: Int[Array, ""], state: ExplorerState
    ) -> Steps:
        replicate = explorer.hardware.replicate
        first = replicate(first)  # as in the loop, or the step would be traced anew there
        program, (_, info, attempts) = jax.make_jaxpr(step, return_shape=True)(
            steps_key, first, state
        )
        record = StepRecord.of(explorer, state, info)
        most = _most_steps(program.jaxpr, record)
        if most == 1:
            return Steps(*step(steps_key, first, state))

        def goes_on(so_far: Steps) -> Bool[Array, ""]:
            has_room = so_far.made < jnp.minimum(count, most)
            return ~_needs_the_host(so_far.info) & has_room

        def one_more(so_far: Steps) -> Steps:
            state, info, attempts = step(steps_key, first + so_far.made, so_far.state)
            log = put(so_far.log, so_far.made, StepRecord.of(explorer, state, info))
            return Steps(state, *replicate((info, attempts, so_far.made + 1, log)))

        start = blank(info), blank(attempts), jnp.int32(0), blank(record, most)
        return lax.while_loop(goes_on, one_more, Steps(state, *replicate(start)))

    return jax.jit(steps, donate_argnums=3, compiler_options=compiler_options())


def _needs_the_host(info: Info) -> Bool[Array, ""]:
    """Whether a call ends after this step, however many more it was asked for.

    A step that has trained a network may have taken a thousand times as long as the others.
    The parameters of a rollout that has failed are to be kept, and the run may give up.
    """
    has_trained = info.training is not None and info.training.steps > 0
    return jnp.logical_or(has_trained, info.invalid > 0)


def _most_steps(step: Jaxpr, record: StepRecord) -> int:
    """How many steps one call may make.

    A user's Python code in a step may raise, or take any time, so such a step has a call to itself.
    """
    if calls_a_users_python(step):
        return 1
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(record))
    return max(1, min(_MOST_STEPS, _MOST_RECORDED_BYTES // size))
