"""Compile a step for an H100, on a machine with or without a GPU, and say what is in the program.

It needs the extra `cuda`, with JAX 0.11 or later. Nothing is run or tuned, so it gives counts and
no speeds. The HOLMES boundary is `2-means`, as only a real card can compile a call to the host.
"""

import argparse
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks.hlo import Program
from benchmarks.tables import table
from jaxplore import JaxploreError
from jaxplore.cli import Experiment
from jaxplore.runs.machine import REPRODUCIBLE_ON_A_GPU

# An H100 SXM, as XLA's GpuTargetConfigProto describes a card.
_H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 12 }
runtime_version { major: 13 }
gpu_device_info {
    cuda_compute_capability { major: 9 minor: 0 feature_extension: ACCELERATED_FEATURES }
    core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
    device_memory_size: 84942979072 memory_bandwidth: 3352320000000 l2_cache_size: 52428800
    threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
    registers_per_block_limit: 65536 registers_per_core_limit: 65536
    shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
    shared_memory_per_core: 233472
    block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
}
"""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.h100", description=__doc__)
    parser.add_argument("system", nargs="?", default="lenia")
    parser.add_argument("method", nargs="?", default="holmes")
    parser.add_argument("--preset", default="paper")
    parser.add_argument(
        "--set", nargs="+", default=[], metavar="LINE", help="as in a config file: channels=64"
    )
    parser.add_argument("--hlo", type=Path, help="a file for the text of the optimised program")
    options = parser.parse_args(arguments)

    jax.config.update("jax_platforms", "cpu")
    names = options.system, options.method, options.preset
    try:
        changes = {"boundary": "2-means"} if "boundary" in Experiment(*names).declared else {}
        experiment = Experiment(*names, changes=changes | tomllib.loads("\n".join(options.set)))
        compiled, seconds = compile_step(experiment)
    except (JaxploreError, tomllib.TOMLDecodeError) as error:
        parser.error(str(error))
    text = compiled.as_text()
    if options.hlo:
        options.hlo.write_text(text, "utf-8")
    program = Program(text)
    print(f"{' '.join(names)} for an H100, by JAX {jax.__version__}\n")
    print(table("a step|count", _counts(program, compiled.memory_analysis(), seconds)))
    print(table("loop|turns|kernels a turn|copies a turn, MB", _loops(program)))


def compile_step(experiment: Experiment) -> tuple[Any, float]:
    """The compiled step, and the CPU-seconds of the compiler and of its assembler's processes."""
    try:
        card = topologies.get_topology_desc("h100", "cuda", target_config=_H100, topology="1x1x1")
    except (NotImplementedError, jax.errors.JaxRuntimeError) as error:
        raise JaxploreError(
            f'this needs CUDA\'s compiler, pip install ".[cuda]": {error}'
        ) from error
    mesh = Mesh(card.devices, ("population",))
    explorer, key = experiment.explorer(mesh), jax.random.key(0)
    whole = NamedSharding(mesh, PartitionSpec())
    arguments = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=whole),
        (key, jax.eval_shape(explorer.init, key)),
    )
    lowered = jax.jit(explorer.step, donate_argnums=1).lower(*arguments)
    start = sum(os.times()[:4])
    # With no card to ask, XLA finds a reproducible matrix product only outside Triton.
    options = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
    return lowered.compile(REPRODUCIBLE_ON_A_GPU | options), sum(os.times()[:4]) - start


def _counts(program: Program, memory: Any, seconds: float) -> Iterator[tuple[str, ...]]:
    yield "different convolutions to tune", f"{len(program.convolutions())}"
    yield "different matrix products to tune", f"{len(program.products())}"
    yield "convolutions with a dilated or huge window", f"{len(program.slow_convolutions())}"
    yield "scatters", f"{len(program.scatters())}"
    yield "kernels", f"{len(list(program.kernels())):,}"
    yield "memory for the state, MB", f"{memory.argument_size_in_bytes / 1e6:,.0f}"
    yield "memory for the work, MB", f"{memory.temp_size_in_bytes / 1e6:,.0f}"
    yield "compilation without tuning, CPU-seconds", f"{seconds:.0f}"


def _loops(program: Program) -> Iterator[tuple[str, ...]]:
    for depth, place, turns, kernels, copied in program.loops():
        turns = turns or "the host decides"
        yield "· " * depth + place, f"{turns}", f"{kernels}", f"{copied / 1e6:.1f}"


if __name__ == "__main__":
    main()
