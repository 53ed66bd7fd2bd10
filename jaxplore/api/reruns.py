"""Running a discovery again, with its own seed and with others."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.archive import Proposal
from jaxplore.core.control import take
from jaxplore.core.outcome import unpack
from jaxplore.core.rollout import roll_out
from jaxplore.core.settings import JaxploreError
from jaxplore.report.snapshot import Snapshot
from jaxplore.runs.simulators import forms, outputs
from jaxplore.runs.simulators.calls import Failure, attempt
from jaxplore.runs.simulators.simulator import tasks_of


def observations(snapshot: Snapshot, simulate: Callable | None, row: int, seeds: int) -> np.ndarray:
    """The float32 observation of a row's parameters for each seed, or NaN where it fails."""
    system, spec, archive = snapshot.system, snapshot.spec, snapshot.archive
    if system is None or spec is None or not (simulate or system.can_make("rollout")):
        raise JaxploreError(
            "a rerun needs your code: give load the run's system, and any simulate; or call "
            "explore again with resume=True"
        )
    own_key = jax.random.wrap_key_data(np.asarray(archive.key)[row])
    keys = jnp.concatenate([own_key[None], jax.random.split(own_key, seeds)[1:]])
    params = take(jax.device_get(archive.params), np.full(seeds, row))
    if simulate is None:
        none = jnp.full(seeds, -1, jnp.int32)
        run = jax.jit(lambda proposal: roll_out(system, proposal, snapshot.hardware))
        outcomes = run(Proposal(params, keys, none, none))
        found = np.array(unpack(outcomes.observation))
        found[~np.asarray(outcomes.valid)] = np.nan
        return found

    def observed(result: PyTree) -> np.ndarray:
        outcome = forms.fitted(outputs.read(result), spec)
        failed = np.full(spec.shape, np.nan, np.float32)
        return failed if isinstance(outcome, Failure) else np.asarray(outcome.observation)

    tasks = tasks_of(system, jax.random.key_data(keys), params)
    return np.stack([observed(attempt(simulate, task)) for task in tasks])
