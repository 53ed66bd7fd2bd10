"""How work on a population is laid out: in chunks on each device, and over a mesh of devices."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import joblib
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Bool, Float, Int, PyTree, Shaped

from jaxplore.core import footprint
from jaxplore.core.control import blank, put, take

T = TypeVar("T")

PATHS = ("auto", "cpu", "accelerator")
_WIDEST_CHUNK = 4096
# Bytes, for a device that reports no limit, such as a CPU on the accelerator's path.
_ASSUMED_MEMORY = 2**34
_READ_BYTES = 16  # for each value of a stored row that is read and shrunk
_CPU_FLAGS = {
    "--xla_cpu_multi_thread_eigen": "false",
    "--xla_cpu_collective_call_terminate_timeout_seconds": 365 * 24 * 3600,
}
_THREADS_VARIABLE = "PJRT_NPROC"
_DEVICES_FLAG = "--xla_force_host_platform_device_count"
_WHOLE = PartitionSpec()


def use_all_cores() -> Mesh:
    """Make a JAX device of each CPU core, and return a mesh to give to an explorer.

    Call it before any other JAX computation: after one, the mesh is of the devices that there
    already are. Where there are accelerators, it is of those. A count that was set through
    `JAX_NUM_CPU_DEVICES` or `XLA_FLAGS` is kept.

    This also sets up XLA for such devices, through the environment. Flags that you gave are kept.

    - Every core has work of its own, so no matrix product or FFT is spread over threads.
    - The devices wait for each other as long as it takes. XLA would abort the process after 40
      seconds, which one slow rollout or a Ctrl-Z can exceed.
    - There are two threads for each device. When a Python loop has queued many steps, the next
      launch blocks one thread for each device, and the steps before it need the others.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 1 and _DEVICES_FLAG not in flags:
        with contextlib.suppress(RuntimeError):  # JAX has started
            jax.config.update("jax_num_cpu_devices", joblib.cpu_count())
    added = [f"{flag}={value}" for flag, value in _CPU_FLAGS.items() if flag not in flags]
    os.environ["XLA_FLAGS"] = " ".join([flags, *added]).strip()
    in_flags = map(int, re.findall(rf"{_DEVICES_FLAG}=(\d+)", flags))
    devices = max([jax.config.values["jax_num_cpu_devices"], *in_flags])
    threads = int(os.environ.get(_THREADS_VARIABLE) or joblib.cpu_count())
    os.environ[_THREADS_VARIABLE] = str(max(threads, 2 * devices))
    return Mesh(jax.devices(), ("population",))


@dataclasses.dataclass(frozen=True)
class Hardware:
    """Runs a function of one individual over a population, in the way that suits the devices.

    A CPU takes one individual at a time: the working set stays in cache, and a branch or an early
    stop really skips work. An accelerator takes wide batches under `vmap`. With a mesh, each device
    takes an equal share, and all end up with the whole result.
    """

    mesh: Mesh | None = None
    path: str = "auto"
    cpu_chunk: int = 1
    """How many individuals a CPU takes together, for work that is too small alone."""
    working_bytes: int = 0
    """About how much memory the work on one individual needs. If it is 0, `map` measures it."""
    convolutions: str = "auto"
    """How networks convolve: `native` (XLA's own), `matrix` products, or `auto` by the path."""

    def __post_init__(self) -> None:
        if self.mesh is not None:  # `jax.make_mesh` gives explicit axes, which refuse indexing
            automatic = (AxisType.Auto,) * len(self.mesh.axis_names)
            object.__setattr__(self, "mesh", self.mesh.update(axis_types=automatic))

    @property
    def wide(self) -> bool:
        """Whether to take the accelerator's path."""
        if self.path != "auto":
            return self.path == "accelerator"
        platform = (
            jax.default_backend() if self.mesh is None else self.mesh.devices.item(0).platform
        )
        return platform != "cpu"

    @property
    def native(self) -> bool:
        """Whether the networks use XLA's own convolutions."""
        return self.wide if self.convolutions == "auto" else self.convolutions == "native"

    @property
    def devices(self) -> int:
        return 1 if self.mesh is None else self.mesh.size

    @property
    def chunk(self) -> int:
        """The most individuals that a device takes together.

        For an accelerator, those that fit in a quarter of its memory. That is rounded down to a
        power of two, so that hosts whose figures differ a little still compile the same program.
        """
        if not self.wide:
            return self.cpu_chunk
        fitting = min(max(_working_memory() // max(self.working_bytes, 1), 1), _WIDEST_CHUNK)
        return 1 << fitting.bit_length() - 1

    def map(self, function: Callable[..., T], *population: PyTree) -> T:
        """Equal to `jax.vmap(function)(*population)`, with memory bounded by a chunk."""

        def on_device(chunks: PyTree) -> T:
            results = lax.map(lambda chunk: self._over_chunk(function, chunk), chunks)
            if self.mesh is None:
                return results
            return lax.all_gather(results, self.mesh.axis_names, tiled=True)

        size = _length(population)
        chunks = self._sized_for(function, population)._chunks(population)
        results = self._on_devices(on_device, chunks)
        return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[:size], results)

    def map_where(
        self,
        is_due: Bool[Array, " n"],
        function: Callable[..., T],
        otherwise: T,
        *population: PyTree,
        costs: Float[Array, " n"] | None = None,
    ) -> T:
        """Apply `map` where `is_due`, and give `otherwise` elsewhere. A CPU skips the rest.

        The individuals that are due are dealt out to the devices in turn. If `costs` estimates how
        long each will take, the cores of a CPU are instead given equal total costs.
        """

        def one(is_due: Array, *individual: PyTree) -> T:
            return lax.cond(is_due, lambda: function(*individual), lambda: otherwise)

        size, places = len(is_due), self._indices(len(is_due)).size
        is_due = jnp.pad(is_due, (0, places - size))  # so that the padding repeats no work
        if costs is None or self.wide or self.devices == 1:
            turns = np.argsort(
                np.argsort(np.arange(places) % (places // self.devices), kind="stable")
            )
            order = jnp.argsort(~is_due)[turns]
        else:
            order = _balanced(
                jnp.where(is_due, jnp.pad(costs, (0, places - size)), 0), self.devices
            )
        results = self.map(one, is_due[order], *take(population, order % size))
        return take(results, jnp.argsort(order)[:size])

    def mean_gradient(
        self, loss: Callable[..., tuple[Array, Array]], params: T, *batch: PyTree
    ) -> tuple[T, Float[Array, ""]]:
        """Average `loss(params, *example)` over a batch. It gives a loss and a value to report.

        Returns:
            The gradient of the mean loss, and the mean of the reported value.
        """

        def chunk_loss(params: T, chunk: PyTree, weights: Array) -> tuple[Array, Array]:
            losses, values = self._over_chunk(lambda *example: loss(params, *example), chunk)
            return jnp.sum(weights * losses), jnp.sum(weights * values)

        def accumulate(total: PyTree, weighted_chunk: PyTree) -> tuple[PyTree, None]:
            part = jax.grad(chunk_loss, has_aux=True)(params, *weighted_chunk)
            return jax.tree.map(jnp.add, total, part), None

        def on_device(weighted_chunks: PyTree) -> PyTree:
            zero = blank(params), jnp.zeros((), jnp.float32)
            return self._sum(lax.scan(accumulate, zero, weighted_chunks)[0])

        size = _length(batch)
        weights = (self._indices(size) < size).astype(jnp.float32) / size
        return self._on_devices(on_device, (self._chunks(batch), weights))

    def replicate(self, tree: T) -> T:
        """Place a pytree whole on every device."""
        if self.mesh is None:
            return tree
        return lax.with_sharding_constraint(tree, NamedSharding(self.mesh, _WHOLE))

    def share_out(self, batch: Shaped[Array, "n ..."]) -> Shaped[Array, "n ..."]:
        """Within `jit`, split rows among the devices, and with them the work that follows."""
        if self.mesh is None:
            return batch
        return lax.with_sharding_constraint(batch, NamedSharding(self.mesh, self._by_row))

    def new_store(self, rows: int, like: Array | jax.ShapeDtypeStruct) -> Array:
        """An array of zeros whose rows are split among the devices, rounded up to equal shares."""
        shape = (rows + -rows % self.devices, *like.shape)
        if self.mesh is None:
            return jnp.zeros(shape, like.dtype)
        # `device` places the array outside `jit`, and `share_out` inside it.
        sharding = NamedSharding(self.mesh, self._by_row)
        return self.share_out(jnp.zeros(shape, like.dtype, device=sharding))

    def read(
        self, store: Array, rows: Int[Array, " n"], shrink: Callable[[Array], Array] = jnp.asarray
    ) -> Shaped[Array, "n ..."]:
        """`vmap(shrink)(store[rows])`. A row is shrunk on its own device, before it travels."""

        def on_device(share: Array) -> Array:
            elsewhere = blank(jax.eval_shape(shrink, share[0]))

            def if_here(row: Array) -> Array:
                if self.wide:  # under `vmap`, a `cond` would give each row a copy of the store
                    return jnp.where(row < len(share), shrink(share[row]), elsewhere)
                return lax.cond(row < len(share), lambda: shrink(share[row]), lambda: elsewhere)

            alone = Hardware(
                None, "accelerator" if self.wide else "cpu", 1, _READ_BYTES * share[0].size
            )
            return self._sum(alone.map(if_here, self._local(share, rows)))

        return self._on_devices(on_device, store)

    def write(self, store: Array, rows: Int[Array, " n"], values: Shaped[Array, "n ..."]) -> Array:
        """`store.at[rows].set(values)`. A row past the end is dropped."""

        def on_device(share: Array) -> Array:
            return put(share, self._local(share, rows), values)

        return self._on_devices(on_device, store, result=self._by_row)

    @property
    def _by_row(self) -> PartitionSpec:
        return _WHOLE if self.mesh is None else PartitionSpec(self.mesh.axis_names)

    def _on_devices(
        self, function: Callable[[Any], T], shared_out: PyTree, result: PartitionSpec = _WHOLE
    ) -> T:
        if self.mesh is None:
            return function(shared_out)
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=self._by_row, out_specs=result, check_vma=False
        )(shared_out)

    def _sum(self, tree: T) -> T:
        return tree if self.mesh is None else lax.psum(tree, self.mesh.axis_names)

    def _local(self, share: Array, rows: Int[Array, " n"]) -> Int[Array, " n"]:
        """Convert a store's rows to indices in this device's share; past its end if elsewhere."""
        if self.mesh is None:
            return rows
        local = rows - lax.axis_index(self.mesh.axis_names) * len(share)
        return jnp.where(local < 0, len(share), local)

    def _sized_for(self, function: Callable[..., T], population: tuple[PyTree, ...]) -> "Hardware":
        """This hardware, with `working_bytes` measured for `function` if that may limit a chunk."""
        if self.working_bytes or not self.wide:
            return self
        share = min(-(-_length(population) // self.devices), _WIDEST_CHUNK)
        # A chunk is rounded down to a power of two, so the share fits only if the next one does.
        enough = _working_memory() >> (share - 1).bit_length()
        one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), population)
        return dataclasses.replace(self, working_bytes=footprint.bytes_each(function, one, enough))

    def _indices(self, size: int) -> Int[Array, "chunks width"]:
        """The indices 0, 1, 2, ... in equal chunks that cover `size`, as many for each device."""
        share = -(-size // self.devices)
        chunks = -(-share // self.chunk)
        width = -(-share // chunks)
        return jnp.arange(self.devices * chunks * width).reshape(-1, width)

    def _chunks(self, population: PyTree) -> PyTree:
        """Cut a population into chunks, padded with copies of its first individuals."""
        size = _length(population)
        indices = self._indices(size)
        # Otherwise XLA would also shard whatever computed the population, which costs
        # communication.
        population = self.replicate(population)
        if indices.size > size:
            return take(population, indices % size)
        return jax.tree.map(
            lambda array: array.reshape(indices.shape + array.shape[1:]), population
        )

    def _over_chunk(self, function: Callable[..., T], chunk: PyTree) -> T:
        if self.wide or self.cpu_chunk > 1:
            return jax.vmap(function)(*chunk)
        return jax.tree.map(lambda array: jnp.expand_dims(array, 0), function(*take(chunk, 0)))


def _working_memory() -> int:
    """The bytes that one chunk may use on an accelerator: a quarter of its memory."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", _ASSUMED_MEMORY) // 4


def _length(population: PyTree) -> int:
    return len(jax.tree.leaves(population)[0])


def _balanced(costs: Float[Array, " n"], devices: int) -> Int[Array, " n"]:
    """An order of jobs whose equal parts, one for each device, cost about the same.

    The costliest go first, each to the device that has least to do so far (Graham 1969).
    """
    share, costliest_first = len(costs) // devices, jnp.argsort(-costs)

    def deal(hands: tuple[Array, Array], cost: Array) -> tuple[tuple[Array, Array], Array]:
        totals, counts = hands
        device = jnp.where(counts < share, totals, jnp.inf).argmin()
        return (totals.at[device].add(cost), counts.at[device].add(1)), device

    empty = jnp.zeros(devices, costs.dtype), jnp.zeros(devices, jnp.int32)
    _, owners = lax.scan(deal, empty, costs[costliest_first])
    return costliest_first[jnp.argsort(owners)]
