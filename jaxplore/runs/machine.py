"""What a run is made on: the libraries, the devices, their memory, and the compiler's cache."""

import contextlib
import os
import platform
import sys
import time
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import joblib
import psutil
from jaxtyping import PyTree

from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import hosts

_LIBRARIES = "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn", "orbax-checkpoint"
_BESIDE_STATE = 1.5e9  # the libraries, the compiler, and a step's working memory
_CACHE_SECONDS = 14 * 24 * 3600
_GROUPS, _OWN_GROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def versions() -> dict[str, str]:
    physics = ("brax", "mujoco", "mujoco-mjx") if "brax.envs" in sys.modules else ()
    own = {"jaxplore": sys.modules["jaxplore"].__version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in (*_LIBRARIES, *physics)}


def conditions() -> dict[str, Any]:
    """What else, beside settings and versions, changes a result."""
    flags = jax.config.values
    return {
        "devices": describe_devices(),
        "x64": flags["jax_enable_x64"],
        "prng": flags["jax_default_prng_impl"],
    }


def describe_devices() -> str:
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


def describe_hardware() -> str:
    """The devices, and for a CPU its model."""
    if jax.default_backend() != "cpu":
        return describe_devices()
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{joblib.cpu_count()} cores of {names[0] if names else platform.machine()}"


def cache_compilations() -> None:
    """Keep compiled programs for two weeks, unless JAX has been told where to keep them.

    JAX's own cap on the size is not used: after one killed write, it refuses all later ones.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "jaxplore").expanduser()
        # A run needs no cache, so a fault in it is no news.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
        with contextlib.suppress(OSError):
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
            for entry in cache.glob("*-cache"):
                if entry.stat().st_mtime < time.time() - _CACHE_SECONDS:
                    entry.unlink()


def check_memory(
    explorer: Any, advice: str = "lower budget, or the size of the observations"
) -> None:
    """Refuse, before anything is compiled, a state that is larger than the devices' memory."""
    state: Any = jax.eval_shape(lambda: explorer.init(jax.random.key(0)))
    recent = getattr(state, "recent", None)
    shared_out = _size((state.archive.observation, recent and recent.observation))
    devices = getattr(explorer, "hardware", Hardware()).devices
    needed: float = shared_out + devices * (_size(state) - shared_out)

    available = devices * (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    if not available:
        available, needed = hosts.count() * _host_memory(), needed + hosts.count() * _BESIDE_STATE
    if needed > available:
        raise JaxploreError(
            f"this run needs {needed / 1e9:,.1f} GB for {state.archive.capacity:,} discoveries, "
            f"but there are only {available / 1e9:,.1f} GB: {advice}"
        )


def _host_memory() -> int:
    """The machine's, or the least limit of a container or a scheduler's job (cgroup v2)."""
    own = _OWN_GROUP.read_text().partition("0::")[2].strip() if _OWN_GROUP.exists() else ""
    group = Path(own.lstrip("/"))
    files = [_GROUPS / above / "memory.max" for above in (group, *group.parents)]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text != "max")])


def _size(tree: PyTree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
