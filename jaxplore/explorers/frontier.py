"""Frontier search: breed the most novel discoveries, favouring the ways that have worked."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.control import put, run_if, take
from jaxplore.core.explorer import Info
from jaxplore.core.magnitudes import unit_of
from jaxplore.core.neighbours import points_together, smallest_distances
from jaxplore.core.outcome import Outcome
from jaxplore.core.settings import JaxploreError, setting
from jaxplore.core.space import Encoding, TrainingStats
from jaxplore.explorers.base import account
from jaxplore.explorers.children import Way, child
from jaxplore.explorers.spatial import SpatialExplorer

_MEMORY, _LEAST_SHARE = 0.9, 0.2
_RENEWED_AT_A_STAGE = 1024


class FrontierState(NamedTuple):
    archive: Archive
    step: Array
    space: PyTree
    encodings: Encoding
    novelty: Array
    """Each row's novelty in each view, as last measured; −1 if the row may not be a parent."""
    payoff: Array
    """Decaying counts for each `Way`: its children, and those that reached the frontier."""


@dataclasses.dataclass(frozen=True)
class Frontier(SpatialExplorer[FrontierState]):
    """Keeps every rollout, and draws its parents from the most novel. It needs no label.

    It is made for the space `Sketch`, but takes any of one leaf. A child may lie between two
    discoveries, or have parts of both, if the system's `clipped` says which parameters are allowed.
    Without that, or with a `mutate` of your own, children are made only by mutations.

    Examples:
        >>> explorer = jx.Frontier(jx.FlowLenia(size=64), jx.Sketch(), budget=2000)
    """

    _: dataclasses.KW_ONLY
    random_rollouts: int = setting(
        500, "rollouts of random parameters, before any mutation", is_wait=True
    )
    neighbours: int = setting(
        5, "how many nearest codes novelty is the mean distance to", low=1, high=1000
    )
    frontier_size: int = setting(
        100,
        "how far down the novelty ranking parents are drawn from; more explores more widely",
        low=1,
        high=10_000,
    )
    adaptive: bool = setting(
        True, "also cross discoveries, and favour the ways that find novelty; else only mutate"
    )

    can_ask_ahead = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._most_nodes > 1:
            raise JaxploreError(
                "space must have one leaf: codes in different leaves have no distance"
            )

    def init(self, key: PRNGKeyArray) -> FrontierState:
        """The state before any rollout."""
        archive = self._empty_archive(key, self.steps * self.batch_size)
        novelty = jnp.full((archive.capacity, self._views), -1, jnp.float32)
        payoff = jnp.ones((len(Way), 2), jnp.float32)
        rest = jnp.int32(0), *self._new_space(key, archive.capacity), novelty, payoff
        return FrontierState(archive, *self.hardware.replicate(rest))

    def ask(self, key: PRNGKeyArray, state: FrontierState) -> Proposal:
        parent_key, partner_key, vary_key, rollout_key = jax.random.split(key, 4)
        parents, ways = self._parents(parent_key, state), self._ways(state)
        is_fresh = self._is_early(state) | (parents < 0)

        def vary(key: PRNGKeyArray, is_fresh: Array, way: Array, pair: PyTree) -> PyTree:
            parent, partner = pair
            bred = child(key, way, parent, partner, self.mutated, self.system.clipped)
            return optax.tree.where(is_fresh, self.system.sample(key), bred)

        keys = jax.random.split(vary_key, self.batch_size)
        partners = self._partners(partner_key, state, ways)
        pairs = [take(state.archive.params, rows) for rows in (parents, partners)]
        proposal = Proposal(
            params=self.hardware.map(vary, keys, is_fresh, ways, pairs),
            keys=jax.random.split(rollout_key, self.batch_size),
            parents=jnp.where(is_fresh, -1, parents),
            leaves=jnp.full(self.batch_size, -1, jnp.int32),
        )
        return self._started(state.step, proposal)

    @property
    def _views(self) -> int:
        return self.goal_space.views(self.system.spec)

    @property
    def _open_ways(self) -> Bool[np.ndarray, " ways"]:
        """A mask of the usable ways. Mixing two discoveries needs `clipped` to keep them legal."""
        may_mix = self.system.defines("clipped") and self.mutate is None
        return np.array([may_mix or way in (Way.MUTATION, Way.LEAP) for way in Way])

    def _is_early(self, state: FrontierState) -> Array:
        numbers = state.step * self.batch_size + jnp.arange(self.batch_size, dtype=jnp.int32)
        return numbers < self.random_rollouts

    def _parents(self, key: PRNGKeyArray, state: FrontierState) -> Int[Array, " batch"]:
        """Draw a row for each parent, or −1 if there is none.

        The views take turns, and a parent's rank by novelty is drawn from an exponential
        distribution.
        """
        places = 5 * self.frontier_size  # even in a smaller archive: no draw depends on the budget
        spare = (0, 0), (0, max(places - state.archive.capacity, 0))
        values, rows = lax.top_k(jnp.pad(state.novelty.T, spare, constant_values=-1), places)
        logits = jnp.where(values >= 0, -jnp.arange(places)[None] / self.frontier_size, -jnp.inf)
        view = (jnp.arange(self.batch_size) + state.step) % self._views
        chosen = jax.random.categorical(key, logits[view].astype(jnp.float32))
        return jnp.where(values[view, chosen] >= 0, rows[view, chosen], -1).astype(jnp.int32)

    def _partners(
        self, key: PRNGKeyArray, state: FrontierState, ways: Int[Array, " batch"]
    ) -> Int[Array, " batch"]:
        """Draw each child's partner: any row for a drift, and otherwise a row like a parent's."""
        frontier_key, any_key = jax.random.split(key)
        anyone = jax.random.randint(any_key, ways.shape, 0, state.archive.count, jnp.int32)
        return jnp.where(ways == Way.DRIFT, anyone, self._parents(frontier_key, state))

    def _ways(self, state: FrontierState) -> Int[Array, " batch"]:
        """Each child's `Way`. This uses no randomness, so `tell` can compute the same ways."""
        if not self.adaptive:
            return jnp.full(self.batch_size, Way.MUTATION, jnp.int32)
        ways = np.flatnonzero(self._open_ways).astype(np.int32)
        merit = (state.payoff[ways, 1] / state.payoff[ways, 0]) ** 2
        shares = (1 - _LEAST_SHARE) * merit / merit.sum() + _LEAST_SHARE / len(ways)
        marks = (jnp.arange(self.batch_size) + state.step * 0.618034 % 1) / self.batch_size
        return jnp.asarray(ways)[jnp.sum(marks[:, None] > jnp.cumsum(shares)[None, :-1], axis=1)]

    def _store(
        self, key: PRNGKeyArray, state: FrontierState, proposal: Proposal, outcomes: Outcome
    ) -> tuple[FrontierState, Info]:
        encode_key, learn_key = jax.random.split(key)
        new, outcomes = self._encode(encode_key, state.space, proposal.params, outcomes)
        archive, rows = state.archive.add(state.step, proposal, outcomes, self.hardware)
        encodings = put(state.encodings, rows, new)
        # Novelty only falls as the archive grows, so a row is measured again only after its use.
        used = jnp.where(proposal.parents < 0, archive.capacity, proposal.parents)
        novelty = self._measured(state.novelty, jnp.concatenate([rows, used]), archive, encodings)
        payoff = self._paid(state, novelty, rows)

        def learn(carry: tuple[PyTree, Encoding, Array, TrainingStats]) -> tuple:
            space, encodings, stats = self._learn(
                learn_key, carry[0], archive.examples(), archive, carry[1]
            )
            _, best = lax.top_k(carry[2].max(axis=1), min(_RENEWED_AT_A_STAGE, archive.capacity))
            return space, encodings, self._measured(carry[2], best, archive, encodings), stats

        carry = state.space, encodings, novelty, TrainingStats.none()
        due = self._is_due(state.step, state.archive)
        *rest, stats = run_if(due, learn, carry) if self._learns else carry
        after = FrontierState._make(
            [archive, *self.hardware.replicate((state.step + 1, *rest, payoff))]
        )
        return after, account(state.archive, archive, outcomes, jnp.int32(1), stats)

    def _measured(
        self, novelty: Array, rows: Int[Array, " n"], archive: Archive, encodings: Encoding
    ) -> Float[Array, "capacity views"]:
        """Recompute the novelty of these rows. A row past the end is ignored."""
        unit = unit_of(encodings.code)
        views = (encodings.code / unit).T.reshape(self._views, -1, archive.capacity)
        chunk = points_together(len(rows), self.hardware, on_cpu=1024)

        def in_view(points: Array, row: Array) -> Array:
            near = smallest_distances(
                points[:, row], points, archive.count, self.neighbours + 1, chunk
            )
            return jnp.mean(near, where=jnp.isfinite(near))  # the first is the row itself

        found = self.hardware.map(lambda row: jnp.stack([in_view(x, row) for x in views]), rows)
        may_breed = (archive.trainable & archive.filled)[rows]
        return put(novelty, rows, jnp.where(may_breed[:, None], unit * found, -1))

    def _paid(self, state: FrontierState, novelty: Array, rows: Int[Array, " batch"]) -> Array:
        """Update the payoff of each way with this batch's children."""
        capacity = len(novelty)
        threshold = lax.top_k(novelty.T, min(2 * self.frontier_size, capacity))[0][:, -1]
        is_new = (rows < capacity) & (novelty[rows] >= jnp.maximum(threshold, 0)[None]).any(axis=1)
        made = jax.nn.one_hot(self._ways(state), len(Way), dtype=jnp.float32)
        made *= ~self._is_early(state)[:, None]
        counts = jnp.stack([made.sum(axis=0), made.sum(axis=0, where=is_new[:, None])], axis=1)
        return _MEMORY * state.payoff + (1 - _MEMORY) + counts
