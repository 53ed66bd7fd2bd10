"""Calls from a compiled program to Python: jaxplore's own, and finding those of a user."""

from collections.abc import Callable, Sequence

import jax
from jax.extend.core import Jaxpr, jaxprs_in_params
from jaxtyping import Array

from jaxplore.core.settings import JaxploreError

_OUR_SCOPE = "jaxplore_on_the_host"


def on_the_host(
    function: Callable, shapes: Sequence[jax.ShapeDtypeStruct], *arguments: Array
) -> Sequence[Array]:
    """Call a NumPy function from a compiled program. It must not raise an exception."""
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):  # JAX would only fail at the first call
        raise JaxploreError(
            f"this search calls NumPy code, for which JAX needs a CPU device beside the others: "
            f"set JAX_PLATFORMS to {platforms},cpu or leave it unset"
        )
    with jax.named_scope(_OUR_SCOPE):
        return jax.pure_callback(function, tuple(shapes), *arguments, vmap_method="sequential")


def calls_a_users_python(program: Jaxpr) -> bool:
    """Whether a traced program has a callback that may raise, or take any time."""
    for step in program.eqns:
        if _OUR_SCOPE in str(step.source_info.name_stack):
            continue
        inner = jaxprs_in_params(step.params)
        if step.primitive.name.endswith("_callback") or any(map(calls_a_users_python, inner)):
            return True
    return False
