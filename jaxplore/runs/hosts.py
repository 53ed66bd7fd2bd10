"""One run on several processes, under `jax.distributed`.

Every process runs the same program on the same mesh, and the first alone writes files. So whatever
only one of them can know, such as its clock, a signal or a full disk, is agreed before any acts.
"""

import contextlib
import json
import os
import socket
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError, one_line, warn


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Meet the other processes. JAX finds what is left out under Slurm, MPI, or on a TPU slice."""
    if coordinator is not None and not coordinator.rpartition(":")[2].isdecimal():
        raise JaxploreError(f"coordinator must be HOST:PORT, not {coordinator!r}")
    # JAX's own handler would swallow a SIGTERM, to tell those who ask for it. We never do.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(coordinator, processes, process_id)
    except (RuntimeError, TypeError, ValueError) as error:
        raise JaxploreError(
            f"cannot join the other processes ({one_line(error)}); outside Slurm, Open MPI before "
            "version 5, and TPU slices, give --coordinator, --processes and --process-id"
        ) from error
    use_all_cores()
    _check_slurms_gpus(os.environ, jax.device_count())


def _check_slurms_gpus(variables: Mapping[str, str], used: int) -> None:
    """Warn if a Slurm job has idle GPUs.

    Under `srun`, JAX gives each process one GPU, however many its node has.
    """
    each, nodes = (int(variables.get(f"SLURM_{n}", 0)) for n in ("GPUS_ON_NODE", "STEP_NUM_NODES"))
    if used < each * nodes:
        warn(
            f"this run uses {used} of the job's {each * nodes} GPUs: "
            f"start a task for each, with srun --ntasks-per-node {each}"
        )


def whose() -> str:
    """The words ` on HOST` if there are several processes, as process 0 may be on any host."""
    return f" on {socket.gethostname()}" if count() > 1 else ""


def count() -> int:
    """The number of processes. With only one, this call does not start JAX's devices."""
    return jax.process_count() if jax.distributed.is_initialized() else 1


def index() -> int:
    return jax.process_index() if count() > 1 else 0


def is_writer() -> bool:
    return index() == 0


def highest(*numbers: int) -> list[int]:
    """The highest of each number over all processes, which must all call this."""
    if count() == 1:
        return list(numbers)
    return multihost_utils.process_allgather(np.array(numbers, np.int32)).max(axis=0).tolist()


@contextlib.contextmanager
def together() -> Iterator[None]:
    """If one process fails in this block, make all of them fail, so that none is left waiting."""
    try:
        yield
    except (JaxploreError, OSError):
        highest(index())
        raise
    (failed,) = highest(-1)
    if failed >= 0:
        raise JaxploreError(f"process {failed} cannot go on: see its message")


def require_same(values: Any, otherwise: str) -> None:
    checksum = zlib.crc32(json.dumps(values).encode()) // 2
    if sum(highest(checksum, -checksum)):
        raise JaxploreError(otherwise)
