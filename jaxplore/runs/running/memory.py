"""Whether a run fits in memory, and if not, which setting is at fault."""

import dataclasses
from pathlib import Path

import jax
import psutil
from jaxtyping import PyTree

from jaxplore.core.archive import Archive
from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.hardware import Hardware
from jaxplore.core.rollout import observation_bytes
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import hosts
from jaxplore.runs.storage.formats import named

_BESIDE_STATE = 1.5e9  # bytes for the libraries and the compiler
_SURE_SHARE = 0.25  # the share of `Hardware.working_bytes` to count, as that estimate is generous
_GROUPS, _OWN_GROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_BY_BATCH = "lower batch_size, or the size of the observations"


def check(explorer: BaseExplorer, without_steps: str = "") -> None:
    """Refuse, before anything is compiled, a run that is larger than the devices' memory.

    Args:
        without_steps: the advice to give if a state that is only to be read does not fit.
    """
    state: ExplorerState = jax.eval_shape(lambda: explorer.init(jax.random.key(0)))
    if not isinstance(getattr(state, "archive", None), Archive):
        raise JaxploreError("an explorer's state must have an Archive, as its attribute archive")
    hardware = explorer.hardware
    held = _of_the_state(explorer, state, hardware.devices)
    working = {} if without_steps else _of_a_step(explorer, state, hardware)
    needed = sum(held.values()) + sum(working.values())

    on_a_device = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    available = hardware.devices * on_a_device or hosts.count() * _host_memory()
    needed += 0 if on_a_device else hosts.count() * _BESIDE_STATE
    if needed > available:
        in_a_step = sum(working.values())
        is_the_step = needed - in_a_step <= available or in_a_step > sum(held.values())
        at_fault = working if is_the_step else held
        raise JaxploreError(
            f"this run needs {needed / 1e9:,.1f} GB for {state.archive.capacity:,} discoveries, "
            f"but there are only {available / 1e9:,.1f} GB: "
            f"{without_steps or max(at_fault, key=at_fault.__getitem__)}"
        )


def _of_the_state(
    explorer: BaseExplorer, state: ExplorerState, devices: int
) -> dict[str, int | float]:
    """The memory that the state needs, in bytes, keyed by the advice that would reduce it.

    The observations are shared out among the devices, and each has a copy of all the rest.
    """
    arrays = named(state)
    space = _size(state.space) if explorer.goal_space else 0
    stored, ring = _size(state.archive.observation), _size(arrays.get("recent.observation"))
    rows = stored + devices * (_size(state) - stored - ring - space)
    by_budget = "lower budget, or the size of the observations"
    if state.archive.ledger:
        by_budget = "use fewer bins or elites, or smaller observations"
    needs = {"lower the space's channels, hidden, latents or max_splits": devices * space}
    if explorer.steps == 1:  # a budget is rounded up to a whole batch
        return needs | {_BY_BATCH: rows + ring}
    return needs | {by_budget: rows, "lower learn_every": ring}


def _of_a_step(
    explorer: BaseExplorer, state: ExplorerState, hardware: Hardware
) -> dict[str, int | float]:
    """The memory that one step needs, in bytes, keyed by the advice that would reduce it.

    Each device gets the outcomes of the whole batch.
    """
    a_row = _size(state.archive) / state.archive.capacity
    if not hardware.working_bytes:
        estimate = observation_bytes(explorer.system.spec)
        hardware = dataclasses.replace(hardware, working_bytes=estimate)
    together = min(hardware.chunk * hardware.devices, max(explorer.batch_size, hardware.devices))
    working = _SURE_SHARE * together * hardware.working_bytes
    return {
        _BY_BATCH: (hardware.devices + 1) * explorer.batch_size * a_row,
        "lower the size of the observations, or the space's input_size or channels": working,
    }


def _host_memory() -> int:
    """The usable bytes: the machine's, or a lower limit of a container, a job or this process."""
    return min([psutil.virtual_memory().total, *_group_limits(), *_process_limits()])


def _group_limits() -> list[int]:
    """The memory limits of this process's cgroups and their ancestors, in versions 1 and 2."""
    if not _OWN_GROUP.exists():
        return []
    files = []
    for line in _OWN_GROUP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        groups = (own := Path(name.lstrip("/"))), *own.parents
        if not controllers:
            files += [_GROUPS / group / "memory.max" for group in groups]
        elif "memory" in controllers.split(","):
            files += [_GROUPS / "memory" / group / "memory.limit_in_bytes" for group in groups]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(text) for text in limits if text != "max"]


def _process_limits() -> list[int]:
    """The bytes that are left under `ulimit -v` and `ulimit -d`."""
    if not psutil.LINUX:
        return []
    process = psutil.Process()
    used = {
        psutil.RLIMIT_AS: process.memory_info().vms,
        psutil.RLIMIT_DATA: process.memory_info().data,
    }
    limits = {kind: process.rlimit(kind)[0] for kind in used}
    return [limits[kind] - used[kind] for kind in used if limits[kind] != psutil.RLIM_INFINITY]


def _size(tree: PyTree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
