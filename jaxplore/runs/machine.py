"""What a run is made on: the libraries, the devices, and the compiler's cache."""

import contextlib
import os
import platform
import re
import sys
import time
from importlib import metadata
from pathlib import Path

import jax
import joblib

from jaxplore.core.settings import Json

_LIBRARIES = "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn", "orbax-checkpoint"
_CACHE_SECONDS = 14 * 24 * 3600

REPRODUCIBLE_ON_A_GPU = {"xla_gpu_exclude_nondeterministic_ops": True}
"""The options that make a GPU reproducible.

Without them, XLA chooses kernels by timing them, and lets some sums take any order.
"""


def compiler_options() -> Json:
    """The options with which a run's steps are compiled, so that a seed gives the same run."""
    return REPRODUCIBLE_ON_A_GPU if jax.default_backend() == "gpu" else {}


def versions() -> dict[str, str]:
    physics = ("brax", "mujoco", "mujoco-mjx") if "brax.envs" in sys.modules else ()
    own = {"jaxplore": sys.modules["jaxplore"].__version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in (*_LIBRARIES, *physics)}


def conditions() -> Json:
    """The devices and the JAX flags that can change a result, beside settings and versions."""
    flags = jax.config.values
    return {
        "devices": describe_devices(),
        "x64": flags["jax_enable_x64"],
        "prng": flags["jax_default_prng_impl"],
    }


def describe_devices(count: int | None = None) -> str:
    """The devices in words, such as `2 × cpu`. By default, all of them are counted."""
    return f"{count or jax.device_count()} × {jax.devices()[0].device_kind}"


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
        with contextlib.suppress(OSError):
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            for entry in cache.glob("*-cache"):
                if entry.stat().st_mtime < time.time() - _CACHE_SECONDS:
                    entry.unlink()


def mend_the_cache(warning: str) -> str:
    """Remove a damaged cache entry that JAX has warned of, as JAX would never overwrite it.

    Returns:
        What to say about the warning.
    """
    found = re.match(r"Error reading persistent compilation cache entry for '([\w.-]+)'", warning)
    cache = jax.config.values["jax_compilation_cache_dir"]
    if not (found and cache):
        return warning
    with contextlib.suppress(OSError):
        for entry in Path(cache).glob(f"{found[1]}-*cache"):
            entry.unlink()
    return f"the program {found[1]} in the cache {cache} was damaged, and is compiled again"
