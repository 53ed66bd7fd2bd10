"""Checksums of what a user's own code computes, so that a change of it is noticed.

Each is of a lowered program, and so covers the constants and the functions that the code reaches.
Other libraries may lower the same code otherwise, so its name says which made it.
"""

import contextlib
import dataclasses
import functools
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxplore.core.dynamics import function_of
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import Rebudgetable, offers, space_of
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import left_open

Prints = dict[str, int]

_STEPS = 100
_OF_AN_EXPLORER = "score", "fitness", "container", "emitter", "mutate"


def of_system(system: Any) -> Prints:
    def everything(key: jax.Array) -> Any:
        params = system.mutate(key, system.sample(key))
        return rollout(key, params) if (rollout := function_of(system, "rollout")) else params

    return _print("the system", everything, jax.random.key(0))


def of_explorer(explorer: Any) -> Prints:
    """Of its system and its space's encoder; and of its step, if that holds code of the user's."""
    key, prints = jax.random.key(0), of_system(explorer.system)
    parts = [explorer, *(getattr(explorer, name, None) for name in _OF_AN_EXPLORER)]
    if space := space_of(explorer):
        parts.append(explorer.space)
        state = jax.eval_shape(lambda: space.init(key, explorer.system.spec))
        encode = functools.partial(space.encode, hardware=Hardware(path="cpu"))
        prints |= _print("the space", encode, key, state, *example_of(explorer.system))
        if weights := jax.tree.leaves(getattr(space, "weights", None)):
            prints["the weights (the saved ones are used)"] = zlib.crc32(
                b"".join(np.asarray(w).tobytes() for w in weights)
            )
    if not all(isinstance(part, str | None) or _is_ours(part) for part in parts):
        with contextlib.suppress(Exception):  # a user's code need not work with another budget
            prints |= _of_a_step(explorer)
    return prints


def _of_a_step(explorer: Any) -> Prints:
    """With one budget and no mesh, as both may change."""
    if waits := {name: int(getattr(explorer, name)) for name in left_open(explorer)}:
        explorer = dataclasses.replace(explorer, **waits)  # or they would follow that budget
    if offers(explorer, Rebudgetable):
        explorer = explorer.with_budget(_STEPS * explorer.batch_size, None)
    key = jax.random.key(0)
    state = jax.eval_shape(explorer.init, key)
    return _print("the explorer", functools.partial(explorer.step, key), state)


def changed(then: Mapping[str, int], now: Mapping[str, int]) -> list[str]:
    """Which parts differ, such as `the system`. Under other libraries, `perhaps` they do."""
    by_part = {_part(name): checksum for name, checksum in now.items()}
    return [
        _part(name) if name in now else f"perhaps {_part(name)}"
        for name, checksum in then.items()
        if by_part.get(_part(name), checksum) != checksum
    ]


def _part(name: str) -> str:
    """The part that a checksum is of. A name that says none, as old ones do, means the system."""
    return name.partition(",")[0] if name.startswith("the ") else "the system"


def _is_ours(part: Any) -> bool:
    return type(part).__module__.startswith("jaxplore.")


def _print(part: str, function: Callable, *arguments: Any) -> Prints:
    text = jax.jit(function).lower(*arguments).as_text()
    made_by = f"jaxplore {_own_source():08x}, jax {jax.__version__}, {jax.default_backend()}"
    x64 = ", x64" * jax.config.values["jax_enable_x64"]
    return {f"{part}, by {made_by}{x64}": zlib.crc32(text.encode())}


@functools.cache
def _own_source() -> int:
    """A checksum of jaxplore's own source, as a version would not tell two commits apart."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))
