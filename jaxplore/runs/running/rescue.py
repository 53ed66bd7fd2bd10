"""Getting the work so far out of a run that has no folder, when it ends in an exception."""

import jax

from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.starts import first_state
from jaxplore.runs.running.checkpoints import Checkpointer, HostCopy
from jaxplore.runs.running.stepping import run_keys
from jaxplore.runs.storage.saves import NOWHERE, Saves

_LEAST_SECONDS_AT_RISK = 5  # so that a short run spends nothing on copies


class InMemory(Checkpointer):
    """Saves nothing, but can give a recent state after the run has been cut short."""

    def __init__(self, explorer: BaseExplorer) -> None:
        super().__init__(explorer, None, Saves(NOWHERE))
        self._latest: tuple[ExplorerState, int] = None, 0
        """The state after the last whole step, and the number of steps that led to it."""

    def keep(self, state: ExplorerState, must_save: bool) -> None:
        self._latest = state, len(self.metrics)
        if must_save:  # no step follows that could consume this state
            self._copy = HostCopy(self.saves)
        elif self.seconds - self._kept_at >= max(self._seconds_at_risk, _LEAST_SECONDS_AT_RISK):
            # Elites are copied anew each time, as the replaced ones would pile up.
            copy = self._copy if state.archive.ledger is None else HostCopy(self.saves)
            copy.take(state, self.explorer.hardware, self._note(state))
            self._copy, self._kept_at = copy, self.seconds

    def rescued(self, seed: int) -> tuple[ExplorerState, int]:
        """The newest state that is left and its number of steps; or `None` and 0."""
        state, steps = self._latest
        arrays = (leaf for leaf in jax.tree.leaves(state) if isinstance(leaf, jax.Array))
        if not any(array.is_deleted() for array in arrays):
            return state, steps
        copy, self._copy = self._copy, HostCopy(self.saves)
        if not copy.step:
            return None, 0
        fresh = first_state(self.explorer.init, run_keys(seed)[0])
        return copy.restored(fresh, self.explorer.hardware), copy.step
