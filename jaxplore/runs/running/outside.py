"""A step whose rollouts are made by a plain Python function."""

import json
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.control import take
from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.outcome import Outcome
from jaxplore.core.settings import JaxploreError, Json
from jaxplore.runs.machine import compiler_options
from jaxplore.runs.running.stepping import Steps
from jaxplore.runs.running.workers import Failure, Workers


class OutsideStep:
    """Stands in for `jitted_steps`, with one step a call: ask, let the workers simulate, tell."""

    def __init__(self, explorer: BaseExplorer, workers: Workers) -> None:
        def ask(steps_key: jax.Array, number: jax.Array, state: ExplorerState) -> tuple:
            ask_key, tell_key = jax.random.split(jax.random.fold_in(steps_key, number))
            proposal = explorer.ask(ask_key, state)
            return tell_key, proposal, jax.vmap(jax.random.bits)(proposal.keys) >> 1

        self._system, self._workers = explorer.system, workers
        self._ask = jax.jit(ask, compiler_options=compiler_options())
        self._tell = jax.jit(explorer.tell, donate_argnums=1, compiler_options=compiler_options())
        self.failures: list[Json] = []
        """Those of the latest step: each one's `rollout`, `message`, `seed` and `params`."""

    def __call__(
        self, steps_key: jax.Array, number: np.int32, count: np.int32, state: ExplorerState
    ) -> Steps:
        tell_key, proposal, seeds = self._ask(steps_key, number, state)
        batch, seeds = jax.tree.map(np.array, proposal.params), np.asarray(seeds).tolist()
        tasks = [(int(seed), self._plain(take(batch, row))) for row, seed in enumerate(seeds)]
        results = self._workers.map(tasks)
        self.failures = [
            {
                "rollout": int(number) * len(tasks) + row,
                "message": result.message,
                "seed": seeds[row],
                "params": json.dumps(tasks[row][1], default=lambda array: array.tolist()),
            }
            for row, result in enumerate(results)
            if isinstance(result, Failure)
        ]
        outcomes = jax.tree.map(lambda *rows: np.stack(rows), *map(self._outcome, results, tasks))
        return Steps(*self._tell(tell_key, state, proposal, outcomes))

    def _plain(self, params: PyTree) -> PyTree:
        """Numbers as Python's own, and a choice as its option."""
        params = jax.tree.map(lambda leaf: leaf if leaf.ndim else leaf.item(), params)
        if not self._system.options:
            return params
        return params | {name: each[params[name]] for name, each in self._system.options.items()}

    def _outcome(self, result: PyTree, task: tuple) -> Outcome:
        """One result in the form that the spec declares, so that `tell` compiles only once."""
        spec = self._system.spec
        if isinstance(result, Failure):
            blank: Any = np.zeros(spec.shape)
            result = Outcome(blank, dict(spec.measures), valid=False)
        if isinstance(result, dict | None) or type(result) is tuple:
            raise JaxploreError(
                "simulate must return an array or an Outcome(observation, measures), "
                f"not a {type(result).__name__}"
            )
        given, measures, *flags = result if isinstance(result, Outcome) else Outcome(result)
        found: Any = np.atleast_1d(given)
        found = found[..., None] if spec.is_visual and found.ndim < len(spec.shape) else found
        forms = {name: np.shape(value) for name, value in measures.items()}
        wanted = {name: np.shape(value) for name, value in spec.measures.items()}
        if (found.shape, forms) != (spec.shape, wanted):
            raise JaxploreError(
                f"simulate gave an observation of shape {found.shape} and the measures {forms}, "
                f"but the system's spec says {spec.shape} and {wanted}; its seed and "
                f"parameters were {task!r:.300}"
            )
        found = found / 255 if spec.is_packed and found.dtype == np.uint8 else found
        valid, trainable = (bool(flag) and not np.isnan(flag) for flag in flags)
        valid = valid and all(np.isfinite(value).all() for value in measures.values())
        kept = {
            name: _as_declared(name, measures[name] if valid else example, example)
            for name, example in spec.measures.items()
        }
        return Outcome(found.astype(np.result_type(found, 1.0)), kept, valid, trainable)


def _as_declared(name: str, value: PyTree, example: PyTree) -> PyTree:
    """A measure in the type of its example, which must hold it but for a float's rounding."""
    kind = jax.dtypes.canonicalize_dtype(np.asarray(example).dtype)
    if kind.kind not in "biu":
        return np.asarray(value, np.result_type(kind, np.float64))
    with np.errstate(invalid="ignore"):
        kept = np.asarray(value).astype(kind)
    if (kept != value).any():
        raise JaxploreError(
            f"simulate gave {value!r:.60} for the measure {name}, but the example in the system's "
            f"spec makes it {kind}: give a float there, such as 0.0"
        )
    return kept
