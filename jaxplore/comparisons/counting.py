"""Counting the same rollouts for each method, although some methods keep only a few of them."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.explorer import BaseExplorer, ExplorerState, Info
from jaxplore.core.hardware import Hardware
from jaxplore.core.rollout import roll_out
from jaxplore.explorers.random import RandomSearch, RandomState


def needing_a_log(explorers: Mapping[str, BaseExplorer]) -> set[str]:
    """The methods that must be measured on a log of their rollouts, and not on their archives.

    There are none if all keep the same share of their rollouts, as novelty searches do, or if the
    others keep elites. Otherwise it is every method that does not keep them all.
    """
    shares = {name: _share_kept(explorer) for name, explorer in explorers.items()}
    fixed = {share for share in shares.values() if share is not None}
    if 1 not in fixed and len(fixed) <= 1:
        return set()
    # A hunt cannot be logged: it makes whole rollouts only of candidates that it would keep.
    return {name for name, share in shares.items() if share != 1 and explorers[name].rolls_out_all}


def _share_kept(explorer: BaseExplorer) -> int | float | None:
    """The share of its rollouts that the archive has room for; `None` if it keeps elites."""
    archive = jax.eval_shape(explorer.init, jax.random.key(0)).archive
    if archive.ledger is not None:
        return None
    return min(archive.capacity / (explorer.steps * explorer.batch_size), 1)


class LoggedState(NamedTuple):
    archive: Archive
    """Every valid rollout so far."""
    step: Int[Array, ""]
    inner: ExplorerState


@dataclasses.dataclass(frozen=True)
class Logged(BaseExplorer):
    """Searches exactly as `inner` does, and keeps every valid rollout in an archive of its own."""

    inner: BaseExplorer

    def __post_init__(self) -> None:
        vars(self).update(system=self.inner.system, batch_size=self.inner.batch_size)

    @property
    def steps(self) -> int:
        return self.inner.steps

    @property
    def hardware(self) -> Hardware:
        return self.inner.hardware

    def with_mesh(self, mesh: Mesh | None) -> BaseExplorer:
        return dataclasses.replace(self, inner=self.inner.with_mesh(mesh))

    def init(self, key: PRNGKeyArray) -> LoggedState:
        return LoggedState(*self._log.init(key), self.inner.init(key))

    def enlarge(self, state: LoggedState) -> LoggedState:
        log = self._log.enlarge(RandomState(state.archive, state.step))
        return LoggedState(*log, self.inner.enlarge(state.inner))

    def ask(self, key: PRNGKeyArray, state: LoggedState) -> Proposal:
        return self.inner.ask(key, state.inner)

    def tell(
        self, key: PRNGKeyArray, state: LoggedState, proposal: Proposal, outcomes: PyTree
    ) -> tuple[LoggedState, Info]:
        inner, info = self.inner.tell(key, state.inner, proposal, outcomes)
        # The parents are rows of the inner archive, and mean nothing in the log.
        orphans = proposal._replace(parents=jnp.full_like(proposal.parents, -1))
        log, _ = self._log.tell(key, RandomState(state.archive, state.step), orphans, outcomes)
        return LoggedState(*log, inner), info

    def step(self, key: PRNGKeyArray, state: LoggedState) -> tuple[LoggedState, Info]:
        ask_key, tell_key = jax.random.split(key)
        proposal = self.ask(ask_key, state)
        return self.tell(tell_key, state, proposal, roll_out(self.system, proposal, self.hardware))

    @property
    def _log(self) -> RandomSearch:
        """A random search that serves as the log, since it stores every valid rollout."""
        return RandomSearch(
            self.system,
            budget=self.steps * self.batch_size,
            batch_size=self.batch_size,
            path=self.hardware.path,
            mesh=self.hardware.mesh,
        )
