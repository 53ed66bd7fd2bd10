"""Novelty search, of which TAXONS (Paolo et al. 2020, arXiv 1909.05508) is a setting."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.control import blank, put, run_if, take
from jaxplore.core.examples import Examples
from jaxplore.core.explorer import Info
from jaxplore.core.hardware import Hardware
from jaxplore.core.magnitudes import unit_of
from jaxplore.core.neighbours import points_together, smallest_distances
from jaxplore.core.offers import Reconstructs, offers
from jaxplore.core.outcome import Outcome
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError, setting
from jaxplore.core.space import Encoding, TrainingStats
from jaxplore.explorers.spatial import SpatialExplorer


class Population(NamedTuple):
    params: PyTree
    ancestors: Array
    """The row of each individual's nearest ancestor in the repertoire, itself included, or −1."""
    viable: Array
    """Whether each individual survives. One that does not is replaced by a random one."""


class Recent(NamedTuple):
    """A ring buffer of the observations since the last stage of learning."""

    observation: Array
    trainable: Array


class NoveltyState(NamedTuple):
    archive: Archive
    """The repertoire."""
    step: Array
    space: PyTree
    encodings: Encoding
    """The encoding of each archive row in the current space."""
    population: Population
    recent: Recent | None


def novelty(
    codes: Float[Array, "population axes"],
    valid: Bool[Array, " population"],
    repertoire: Float[Array, "capacity axes"],
    count: Int[Array, ""],
    neighbours: int,
    hardware: Hardware,
) -> Float[Array, " population"]:
    """Each code's mean distance to its nearest neighbours in the repertoire and the valid codes."""
    points = jnp.concatenate([jnp.where(valid[:, None], codes, jnp.inf), repertoire]).T
    unit = unit_of(points)
    codes, points = codes / unit, points / unit
    chunk = points_together(len(codes), hardware, on_cpu=1024)

    def mean_distance(code: Array) -> Array:
        distances = smallest_distances(code, points, len(codes) + count, neighbours + 1, chunk)
        others = distances[1:]  # the nearest is the code itself
        found = jnp.isfinite(others)
        return jnp.sum(others, where=found) / jnp.maximum(found.sum(dtype=jnp.float32), 1)

    return unit * hardware.map(mean_distance, codes)


@dataclasses.dataclass(frozen=True)
class NoveltySearch(SpatialExplorer[NoveltyState]):
    """Evolves a population, and keeps the best of each generation in a repertoire.

    A step is a generation. In an `Autoencoder`, with `criterion="either"`, this is TAXONS. The
    other defaults are those of its paper.

    Examples:
        >>> explorer = jx.NoveltySearch(jx.Maze(), jx.Measured("position"), budget=10_000)
    """

    _: dataclasses.KW_ONLY
    budget: int = setting(100_000, "rollouts in all, rounded up to whole generations", low=1)
    batch_size: int = setting(100, "individuals in a generation", low=2)
    learn_every: int = setting(3000, "rollouts between two stages of learning", low=1, is_wait=True)
    criterion: str = setting(
        "novelty",
        "what to select for; either: chosen at random each generation; none: all drawn anew",
        choices=("novelty", "surprise", "either", "none"),
    )
    novelty_first: int = setting(
        3000, "rollouts before the criterion either may choose surprise", is_wait=True
    )
    neighbours: int = setting(
        15, "how many nearest codes novelty is the mean distance to", low=1, high=1000
    )
    elites: int = setting(
        5, "how many of a generation's best are kept, and copied over its worst", low=1
    )
    mutation_rate: float = setting(0.9, "chance that an individual is mutated", high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if 2 * self.elites > self.batch_size:
            raise JaxploreError(
                f"elites must be at most half of batch_size ({self.batch_size}), not {self.elites}"
            )
        if self._most_nodes > 1:
            raise JaxploreError(
                "space must have one leaf: codes in different leaves have no distance"
            )
        if self.criterion in ("surprise", "either") and not offers(self.goal_space, Reconstructs):
            raise JaxploreError(
                f"criterion must be novelty or none in a space that does not reconstruct, "
                f"not {self.criterion!r}"
            )

    def init(self, key: PRNGKeyArray) -> NoveltyState:
        """The state before any rollout."""
        archive = self._empty_archive(key, self.steps * self.elites)
        params, outcome = example_of(self.system)
        none = jnp.full(self.batch_size, -1, jnp.int32)
        population = Population(blank(params, self.batch_size), none, none >= 0)
        rest = jnp.int32(0), *self._new_space(key, archive.capacity), population
        recent = None
        if self._learns:
            rows = min(-(-self.learn_every // self.batch_size), self.steps) * self.batch_size
            store = self.hardware.new_store(rows, outcome.observation)
            recent = Recent(store, self.hardware.replicate(jnp.zeros(rows, bool)))
        return NoveltyState._make([archive, *self.hardware.replicate(rest), recent])

    def ask(self, key: PRNGKeyArray, state: NoveltyState) -> Proposal:
        """The next generation: the population, mutated."""
        coin_key, vary_key, rollout_key = jax.random.split(key, 3)
        params, ancestors, viable = state.population

        def vary(key: PRNGKeyArray, params: PyTree, viable: Array, mutates: Array) -> PyTree:
            params = optax.tree.where(mutates, self.mutated(key, params), params)
            return optax.tree.where(viable, params, self.system.sample(key))

        mutates = draws.uniform(coin_key, self.batch_size) < self.mutation_rate
        vary_keys = jax.random.split(vary_key, self.batch_size)
        proposal = Proposal(
            params=self.hardware.map(vary, vary_keys, params, viable, mutates),
            keys=jax.random.split(rollout_key, self.batch_size),
            parents=jnp.where(viable, ancestors, -1),
            leaves=jnp.full(self.batch_size, -1, jnp.int32),
        )
        return self._started(state.step, proposal)

    def _store(
        self, key: PRNGKeyArray, state: NoveltyState, proposal: Proposal, outcomes: Outcome
    ) -> tuple[NoveltyState, Info]:
        encode_key, score_key, learn_key = jax.random.split(key, 3)
        new, outcomes = self._encode(encode_key, state.space, proposal.params, outcomes)
        scores = self._score(score_key, state, new, outcomes.valid)
        ranking = jnp.argsort(jnp.where(outcomes.valid, -scores, jnp.inf))
        best, worst = ranking[: self.elites], ranking[-self.elites :]

        elite, elite_outcomes = take((proposal, outcomes), best)
        wanted = elite_outcomes.valid & ~_is_archived(elite, state.archive)
        archive, rows = state.archive.add(
            state.step, elite, elite_outcomes._replace(valid=wanted), self.hardware
        )
        ancestors = jnp.where(rows < archive.capacity, rows, elite.parents)
        viable = outcomes.valid & (self.criterion != "none")
        population = Population(proposal.params, proposal.parents.at[best].set(ancestors), viable)
        population = put(population, worst, take(population, best))

        encodings = put(state.encodings, rows, take(new, best))
        space, recent, stats = state.space, state.recent, TrainingStats.none()
        if recent is not None:
            recent = self._remember(recent, state.step, outcomes)
            examples, due = _examples(archive, recent), self._is_due(state.step, state.archive)
            space, encodings, stats = run_if(
                due,
                lambda old: self._learn(learn_key, old[0], examples, archive, old[1]),
                (space, encodings, stats),
            )
            recent = recent._replace(trainable=self.hardware.replicate(recent.trainable & ~due))

        stored = archive.count - state.archive.count
        invalid = jnp.sum(~outcomes.valid, dtype=jnp.int32)
        info = Info(stored, invalid, wanted.sum(dtype=jnp.int32) - stored, jnp.int32(1), stats)
        rest = self.hardware.replicate((state.step + 1, space, encodings, population))
        return NoveltyState(archive, *rest, recent), info

    def _score(
        self,
        key: PRNGKeyArray,
        state: NoveltyState,
        new: Encoding,
        valid: Bool[Array, " population"],
    ) -> Float[Array, " population"]:
        if self.criterion == "none":
            return draws.uniform(key, self.batch_size)
        if self.criterion == "surprise":
            return new.error
        repertoire = state.encodings.code, state.archive.count
        scores = novelty(new.code, valid, *repertoire, self.neighbours, self.hardware)
        if self.criterion == "novelty":
            return scores
        may_surprise = state.step * self.batch_size >= self.novelty_first
        return jnp.where(may_surprise & (draws.uniform(key) < 0.5), new.error, scores)

    def _remember(self, recent: Recent, step: Int[Array, ""], outcomes: Outcome) -> Recent:
        rows = step * self.batch_size + jnp.arange(self.batch_size, dtype=jnp.int32)
        rows %= len(recent.trainable)
        return Recent(
            self.hardware.write(recent.observation, rows, outcomes.observation),
            recent.trainable.at[rows].set(outcomes.valid & outcomes.trainable),
        )


def _is_archived(proposal: Proposal, archive: Archive) -> Bool[Array, " individuals"]:
    """A mask of the individuals that have not changed since they entered the repertoire."""
    pairs = map(jax.tree.leaves, (proposal.params, take(archive.params, proposal.parents)))
    same = [
        (now == then).reshape(len(now), -1).all(axis=1) for now, then in zip(*pairs, strict=True)
    ]
    return jnp.stack([proposal.parents >= 0, *same]).all(axis=0)


def _examples(archive: Archive, recent: Recent) -> Examples:
    return Examples(
        stores=(archive.observation, recent.observation),
        lengths=(archive.capacity, len(recent.trainable)),
        filled=jnp.concatenate([archive.filled, jnp.ones_like(recent.trainable)]),
        trainable=jnp.concatenate([archive.trainable, recent.trainable]),
    )
