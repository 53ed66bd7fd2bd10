"""The one place that imports Brax and MuJoCo, which are optional, and noisy when they start."""

import contextlib
import functools
import importlib
import io
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax import lax

from jaxplore.core.settings import JaxploreError, one_line


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hide the libraries' notices.

    MJX prints that Warp is absent, and Brax warns at every model.
    """
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        yield


def need(name: str) -> Any:
    """Import a module of the extra `brax`, or raise an error that says how to install it."""
    try:
        with quietly():
            return importlib.import_module(name)
    except Exception as error:  # a version that does not suit JAX can raise anything
        raise JaxploreError(
            f"this system needs Brax, which does not import ({one_line(error)}): "
            'install the extra with pip install "jaxplore[brax]"'
        ) from error


@contextlib.contextmanager
def tracing_physics() -> Iterator[None]:
    """Trace MJX at full float32 precision, and with a fusion barrier after each level of bodies.

    XLA's CPU back end may fuse a chain of bodies into one loop that computes each parent anew for
    every use. That is exponential in the chain's length: the Kuka's kinematics took 1,000 times as
    long. MJX has no hook for this, so its walk down the tree is wrapped for as long as we trace.
    """
    scan = need("mujoco.mjx._src.scan")
    body_tree = scan.body_tree

    def with_barriers(model: Any, level: Callable, *arguments: Any, **options: Any) -> Any:
        return body_tree(
            model, lambda *given: lax.optimization_barrier(level(*given)), *arguments, **options
        )

    scan.body_tree = with_barriers
    try:
        with (
            jax.default_matmul_precision("highest"),
            jax.numpy_rank_promotion("allow"),
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        ):
            yield
    finally:
        scan.body_tree = body_tree


@functools.cache
def environment(name: str, **options: Any) -> Any:
    """One of Brax's registered environments, on MJX and with no wrapper."""
    envs = need("brax.envs")
    if name not in envs._envs:
        raise JaxploreError(f"environment must be one of {', '.join(envs._envs)}, not {name!r}")
    mujoco = need("mujoco")
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # or it prints, and leaves a log file behind
    try:
        with quietly():
            return envs.get_environment(name, backend="mjx", **options)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise JaxploreError(f"Brax cannot run {name} on MJX ({one_line(error)})") from error
    finally:
        mujoco.set_mju_user_warning(handler)


def check(env: Any) -> None:
    """Refuse what is not a Brax environment on MJX that keeps its last state."""
    envs = need("brax.envs")
    if not isinstance(env, envs.Env):
        raise JaxploreError(f"environment must be a name or a brax.envs.Env, not {env!r}")
    if not hasattr(env, "sys") or env.backend != "mjx":
        raise JaxploreError('environment must have physics, and be made with backend="mjx"')
    batching = envs.training.VmapWrapper, envs.training.DomainRandomizationVmapWrapper
    for wrapper in _wrappers(env):
        if isinstance(wrapper, batching):
            raise JaxploreError(
                "environment must be for one individual, as jaxplore makes the batches: "
                "make it without batch_size"
            )
        if isinstance(wrapper, envs.training.AutoResetWrapper):
            raise JaxploreError(
                "environment must not reset itself, which would erase an outcome: "
                "make it with auto_reset=False"
            )


def step_seconds(env: Any) -> Any:
    """The seconds that one call of `step` covers. `env.dt` alone leaves out repeated actions."""
    episodes = need("brax.envs").training.EpisodeWrapper
    repeats = (each.action_repeat for each in _wrappers(env) if isinstance(each, episodes))
    return env.dt * math.prod(repeats)


def _wrappers(env: Any) -> Iterator[Any]:
    while isinstance(env, need("brax.envs").Wrapper):
        yield env
        env = env.env
