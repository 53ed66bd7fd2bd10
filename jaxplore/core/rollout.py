"""Rolling out a population, and bringing outcomes into the form in which they are stored."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core.archive import Archive, Proposal
from jaxplore.core.checks import require_same_form
from jaxplore.core.classes import check_label, has_class
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec, as_outcome, is_usable
from jaxplore.core.settings import JaxploreError, Validated, warn
from jaxplore.core.system import System

_BYTES_A_VALUE = 256  # for each value of an observation
CAUSES = "they are marked so, are not finite, are images that leave [0, 1], or have no class"


def example_of(system: System) -> tuple[PyTree, Outcome]:
    """The shapes and dtypes of one individual's parameters and screened outcome."""
    if not system.knows_its_form:
        raise JaxploreError(
            "a system without rollout needs spec=Spec(observation_shape), unless run is given its "
            "simulate, and learns the form from that"
        )
    if _is_a_value(system):
        params, outcome = _shared_individual.eval_shape(system)
    else:
        params, outcome = jax.eval_shape(lambda: _individual(system))
    check_label(system, outcome.measures)
    return params, outcome


def _individual(system: System) -> tuple[PyTree, Outcome]:
    key, spec = jax.random.key(0), system.spec
    params = system.sample(key)
    if system.can_make("rollout"):
        return params, screen(spec, system.rollout(key, params))
    return params, screen(spec, Outcome(jnp.zeros(spec.shape), dict(spec.measures)))


# A run asks for these shapes many times as it starts, and a robot takes seconds to trace.
_shared_individual = jax.jit(_individual, static_argnums=0)


def _is_a_value(system: object) -> bool:
    """Whether a system consists of frozen settings, so that equal systems can share a trace."""
    try:
        hash(system)
    except TypeError:
        return False
    return isinstance(system, Validated)


def screen(spec: Spec, result: PyTree) -> Outcome:
    """Pack one outcome for storage, and mark it invalid if it is not finite or cannot be packed."""
    outcome = as_outcome(result)
    observation = outcome.observation
    if observation.shape != spec.shape:
        raise JaxploreError(
            f"an observation has shape {observation.shape}, but the system's spec says {spec.shape}"
        )
    for name in ("valid", "trainable"):
        if shape := getattr(outcome, name).shape:
            raise JaxploreError(f"an outcome's {name} must be one flag, not of shape {shape}")
    is_held = spec.can_hold(observation)
    packed = spec.is_packed and observation.dtype == jnp.uint8
    outcome = outcome._replace(observation=observation if packed else spec.pack(observation))
    return outcome._replace(valid=is_usable(outcome) & is_held)


def storable(system: System, archive: Archive, proposal: Proposal, outcomes: Outcome) -> Outcome:
    """Mark outcomes invalid if they have no class, or if the archive's dtypes would change them."""
    valid = outcomes.valid & has_class(system, outcomes.measures)
    given = {"params": proposal.params, "measures": outcomes.measures}
    columns = jax.tree.leaves({"params": archive.params, "measures": archive.measures})
    for (path, values), column in zip(jax.tree.leaves_with_path(given), columns, strict=False):
        if values.dtype == column.dtype or jnp.issubdtype(column.dtype, jnp.inexact):
            continue
        if jnp.promote_types(values.dtype, column.dtype) != column.dtype:
            warn(
                f"{jax.tree_util.keystr(path, simple=True, separator='.')} comes as {values.dtype}"
                f", but is stored as {column.dtype}, as in the system's sample or spec: a rollout "
                "whose value would change is counted as invalid"
            )
            is_kept = values.astype(column.dtype).astype(values.dtype) == values
            valid &= is_kept.reshape(len(valid), -1).all(axis=1)
    if not isinstance(valid, jax.core.Tracer) and not valid.any():
        warn(f"all {len(valid)} rollouts of this batch are invalid: {CAUSES}")
    return outcomes._replace(valid=valid)


def screen_batch(spec: Spec, results: PyTree, size: int, measures: dict[str, Array]) -> Outcome:
    """`screen` a batch that was simulated outside JAX. It must have the archive's `measures`."""
    outcomes = as_outcome(results)
    valid, trainable = (flag if flag.ndim else jnp.full(size, flag) for flag in outcomes[2:])
    outcomes = outcomes._replace(valid=valid, trainable=trainable)
    if outcomes.measures.keys() != measures.keys():
        raise JaxploreError(
            f"the measures must be the system's, {list(measures)}, not {list(outcomes.measures)}; "
            "a system without rollout declares them in Spec(measures=...)"
        )
    one = Outcome(jnp.zeros(spec.shape), {name: rows[0] for name, rows in measures.items()})
    for (path, values), like in zip(
        jax.tree.leaves_with_path(outcomes), jax.tree.leaves(one), strict=True
    ):
        name = f"outcomes{jax.tree_util.keystr(path)}"
        promise = f"{name} must have a row for each individual, and so the shape"
        require_same_form(promise, values, jnp.broadcast_to(like, (size, *jnp.shape(like))), False)
    return jax.vmap(lambda outcome: screen(spec, outcome))(outcomes)


def observation_bytes(spec: Spec) -> int:
    """A generous estimate of the memory that the work on one observation needs."""
    return _BYTES_A_VALUE * math.prod(spec.shape)


def roll_out(system: System, proposal: Proposal, hardware: Hardware) -> Outcome:
    """The screened outcomes of a proposal. Neither chunks nor devices change a rollout's key."""

    def one(key: PRNGKeyArray, params: PyTree) -> Outcome:
        return screen(system.spec, system.rollout(key, params))

    # What a rollout needs has nothing to do with the space's network, so it is measured afresh.
    suited = dataclasses.replace(hardware, cpu_chunk=system.spec.chunk, working_bytes=0)
    return suited.map(one, proposal.keys, proposal.params)
