"""Getting the work so far out of a run that has no folder, when it ends in an exception."""

from typing import Any

import jax

from jaxplore.core.offers import hardware_of
from jaxplore.core.starts import first_state
from jaxplore.runs.running import runner
from jaxplore.runs.running.keeping import Keeper, Spare
from jaxplore.runs.storage.saves import NOWHERE, Saves

_LEAST_SECONDS_AT_RISK = 5  # so that a short run spends nothing on copies


class MemoryKeeper(Keeper):
    """Saves nothing, but can give a recent state after the run has been cut short."""

    def __init__(self, explorer: Any) -> None:
        super().__init__(explorer, None, Saves(NOWHERE))
        self._latest: tuple[Any, int] = None, 0
        """The state after the last whole step, and the number of steps that led to it."""

    def keep(self, state: Any, must_save: bool) -> None:
        self._latest = state, len(self.metrics)
        if must_save:  # no step follows that could take this state with it
            self._spare = Spare(self.saves)
        elif self.seconds - self._kept_at >= max(self._seconds_at_risk, _LEAST_SECONDS_AT_RISK):
            # Elites are copied anew each time, as the replaced ones would pile up.
            spare = self._spare if state.archive.ledger is None else Spare(self.saves)
            spare.take(state, hardware_of(self.explorer), self._note(state))
            self._spare, self._kept_at = spare, self.seconds

    def rescued(self, seed: int) -> tuple[Any, int]:
        """The newest state that is left and its number of steps; or `None` and 0."""
        state, steps = self._latest
        arrays = (leaf for leaf in jax.tree.leaves(state) if isinstance(leaf, jax.Array))
        if not any(array.is_deleted() for array in arrays):
            return state, steps
        spare, self._spare = self._spare, Spare(self.saves)
        if not spare.step:
            return None, 0
        fresh = first_state(self.explorer.init, runner.keys(seed)[0])
        return spare.restored(fresh, hardware_of(self.explorer)), spare.step
