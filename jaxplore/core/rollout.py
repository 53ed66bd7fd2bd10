"""Rolling out a population."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray, PyTree

from jaxplore.core.archive import Proposal
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Outcome, Spec, is_usable
from jaxplore.core.protocols import System
from jaxplore.core.settings import JaxploreError


def screen(spec: Spec, outcome: Outcome) -> Outcome:
    """One outcome as it is stored: packed, and invalid if anything in it is not finite."""
    observation = jnp.asarray(outcome.observation)
    if observation.shape != spec.shape:
        raise JaxploreError(
            f"an observation has shape {observation.shape}, but the system's spec says {spec.shape}"
        )
    packed = spec.is_image and observation.dtype == jnp.uint8
    return Outcome(
        observation=observation if packed else spec.pack(observation),
        measures={name: jnp.asarray(value) for name, value in outcome.measures.items()},
        valid=is_usable(outcome),
        trainable=jnp.asarray(outcome.trainable, bool),
    )


def roll_out(system: System, proposal: Proposal, hardware: Hardware) -> Outcome:
    """The screened outcomes of a proposal. Neither chunks nor devices change a rollout's key."""

    def one(key: PRNGKeyArray, params: PyTree) -> Outcome:
        return screen(system.spec, system.rollout(key, params))

    return dataclasses.replace(hardware, cpu_chunk=system.spec.chunk).map(
        one, proposal.keys, proposal.params
    )
