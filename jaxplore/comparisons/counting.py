"""Counting the same rollouts for each method, although some methods keep only a few of them."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import HasPreview, hardware_of, offers
from jaxplore.core.protocols import Explorer, Info, System
from jaxplore.core.rollout import roll_out
from jaxplore.explorers.random import RandomSearch, RandomState


def needing_a_log(explorers: Mapping[str, Explorer]) -> set[str]:
    """The methods that must be measured on a log of their rollouts, and not on their archives.

    There are none if all keep the same share of their rollouts, as novelty searches do, or if the
    others keep elites. Otherwise it is every method that does not keep them all.
    """
    shares = {name: _share_kept(explorer) for name, explorer in explorers.items()}
    fixed = {share for share in shares.values() if share is not None}
    if 1 not in fixed and len(fixed) <= 1:
        return set()
    # With previews, a search for elites makes whole rollouts only of those that it would keep.
    return {
        name
        for name, share in shares.items()
        if share != 1 and not (share is None and offers(explorers[name].system, HasPreview))
    }


def _share_kept(explorer: Explorer) -> int | float | None:
    """The share of its rollouts that the archive has room for; `None` if it keeps elites."""
    archive = jax.eval_shape(explorer.init, jax.random.key(0)).archive
    if archive.ledger is not None:
        return None
    return min(archive.capacity / (explorer.steps * explorer.batch_size), 1)


class LoggedState(NamedTuple):
    archive: Archive
    """Every valid rollout so far."""
    step: Int[Array, ""]
    inner: Any


@dataclasses.dataclass(frozen=True)
class Logged:
    """Searches exactly as `inner` does, and keeps every valid rollout in an archive of its own."""

    inner: Explorer

    @property
    def system(self) -> System:
        return self.inner.system

    @property
    def batch_size(self) -> int:
        return self.inner.batch_size

    @property
    def steps(self) -> int:
        return self.inner.steps

    @property
    def hardware(self) -> Hardware:
        return hardware_of(self.inner)

    def init(self, key: PRNGKeyArray) -> LoggedState:
        return LoggedState(*self._log.init(key), self.inner.init(key))

    def enlarge(self, state: LoggedState) -> LoggedState:
        log = self._log.enlarge(RandomState(state.archive, state.step))
        return LoggedState(*log, self.inner.enlarge(state.inner))

    def ask(self, key: PRNGKeyArray, state: LoggedState) -> Proposal:
        return self.inner.ask(key, state.inner)

    def tell(
        self, key: PRNGKeyArray, state: LoggedState, proposal: Proposal, outcomes: Any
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
        """A random search stores all that it is told."""
        return RandomSearch(
            self.system,
            budget=self.steps * self.batch_size,
            batch_size=self.batch_size,
            path=self.hardware.path,
            mesh=self.hardware.mesh,
        )
