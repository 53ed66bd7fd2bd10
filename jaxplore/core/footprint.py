"""How much memory a function needs for each individual of a batch, so that chunks can be sized."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, Var, jaxpr_as_fun, jaxprs_in_params
from jaxtyping import PyTree

_SAMPLE = 8  # individuals in the program that is compiled


def bytes_each(function: Callable[..., Any], individual: tuple[PyTree, ...], enough: int) -> int:
    """The working memory of `vmap(function)` for each individual, from the compiled program.

    Compiling takes seconds, so the traced program is asked first. It holds every array that the
    compiler may later fuse away. If even that needs no more than `enough`, its figure is returned.
    """
    traced = jax.make_jaxpr(function)(*individual)
    unfused = _peak_bytes(traced.jaxpr)
    if unfused <= enough:
        return unfused

    def on_a_batch(constants: list[jax.Array], rows: list[jax.Array]) -> Any:
        return jax.vmap(jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, constants)))(*rows)

    constants = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in traced.consts]
    rows = [jax.ShapeDtypeStruct((_SAMPLE, *each.shape), each.dtype) for each in traced.in_avals]
    # Tuning would take longer, and might give each host of a run another figure.
    options: dict[str, Any] = {"xla_gpu_autotune_level": 0}
    compiled = jax.jit(on_a_batch).lower(constants, rows).compile(options)
    memory: Any = compiled.memory_analysis()
    return (memory.temp_size_in_bytes + memory.output_size_in_bytes) // _SAMPLE


def _peak_bytes(program: Jaxpr) -> int:
    """A program's peak memory in bytes, if each array is freed after its last use."""
    needed = {value for value in program.outvars if isinstance(value, Var)}
    made = {value for equation in program.eqns for value in equation.outvars}
    held = peak = _size(needed & made)
    for equation in reversed(program.eqns):
        results = set(equation.outvars)
        operands = {value for value in equation.invars if isinstance(value, Var)} & made
        held += _size((results | operands) - needed)
        inside = max(map(_peak_bytes, jaxprs_in_params(equation.params)), default=0)
        peak = max(peak, held + inside)
        needed |= operands
        held -= _size(results)
    return peak


def _size(values: set[Var]) -> int:
    arrays: list[Any] = [value.aval for value in values if hasattr(value.aval, "dtype")]
    return sum(array.size * array.dtype.itemsize for array in arrays)
