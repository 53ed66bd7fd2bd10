"""A user's code that calls Python from inside a compiled step, as `jax.pure_callback` does.

If such a call raises on one of several devices, the others wait for that device for ever. So a
search that has one keeps to a single device, where the error simply ends the step.
"""

import jax
from jaxtyping import PRNGKeyArray, PyTree

from jaxplore.core.explorer import BaseExplorer
from jaxplore.core.host_calls import calls_a_users_python
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import hosts
from jaxplore.runs.experiments.description import describe, is_ours


def safe_from_callbacks(explorer: BaseExplorer) -> BaseExplorer:
    """Remove the explorer's mesh if its step calls the user's Python."""
    if explorer.hardware.devices == 1 or not _calls_python(explorer):
        return explorer
    if hosts.count() == 1:
        return explorer.with_mesh(None)
    if jax.local_device_count() > 1:  # a process that fails ends the others, but a device does not
        raise JaxploreError(
            "this search calls Python from its step, so each process must have one device: start "
            "a process for each, with JAX_NUM_CPU_DEVICES=1 or one GPU"
        )
    return explorer


def _calls_python(explorer: BaseExplorer) -> bool:
    """Whether the explorer's step calls back into the user's Python.

    A whole step takes seconds to trace, so only the part that holds the user's code is traced.
    """
    described, system = describe(explorer), explorer.system
    if is_ours(described):
        return False

    def of_the_system(key: PRNGKeyArray) -> PyTree:
        params = system.clipped(system.mutate(key, system.sample(key)))
        return system.rollout(key, params) if system.can_make("rollout") else params

    def whole_step(key: PRNGKeyArray) -> PyTree:
        return explorer.step(key, explorer.init(key))

    is_in_the_system = is_ours(described | {"system": None}) or not system.can_make("rollout")
    traced = jax.make_jaxpr(of_the_system if is_in_the_system else whole_step)(jax.random.key(0))
    return calls_a_users_python(traced.jaxpr)
