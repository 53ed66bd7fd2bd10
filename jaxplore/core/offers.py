"""Groups of functions that only some spaces and containers have, and that have no default."""

import functools
from collections.abc import Callable
from typing import Protocol, TypeGuard, TypeVar, runtime_checkable

from jaxtyping import Array, PyTree
from typing_extensions import get_protocol_members

from jaxplore.core.hardware import Hardware
from jaxplore.core.space import Encoding, View

T = TypeVar("T")


def offers(part: object, protocol: type[T]) -> TypeGuard[T]:
    """Whether a part has every function of a protocol."""
    return all(callable(getattr(part, name, None)) for name in _members(protocol))


_members: Callable[[type], frozenset[str]] = functools.cache(get_protocol_members)


class Reconstructs(Protocol):
    """A space that can turn a code back into an observation."""

    def view(self, state: PyTree, node: Array, stored: Array, hardware: Hardware) -> View:
        """One node's code, input and reconstruction for a stored observation."""


class Projects(Protocol):
    """A space that keeps a long feature vector for each discovery, and only projects it again."""

    def projected(self, state: PyTree, encodings: Encoding) -> Encoding:
        """The encodings with new codes, from their `features` alone."""


@runtime_checkable
class Variational(Protocol):
    """A space whose codes have a standard normal prior, and whose error is a cross-entropy."""

    def pooled(self, stored: Array) -> Array:
        """A stored observation at the size of the network's input."""


@runtime_checkable
class Hierarchical(Variational, Protocol):
    """A space that is a tree of `Variational` spaces."""

    def trail(self, state: PyTree, stored: Array, hardware: Hardware) -> tuple[Array, Array, Array]:
        """Whether an observation passes through each node, and its code and error there."""

    def root_error(self, state: PyTree, stored: Array, hardware: Hardware) -> Array:
        """The error with which the root alone reconstructs an observation."""


class HasCells(Protocol):
    """A container that divides the space into cells, each of which is one of its slots."""

    def cell_of(self, state: PyTree, codes: Array) -> Array:
        """The slot in whose cell each code lies."""


class HasBox(Protocol):
    """A container whose cells fill a box, beyond which a code may lie."""

    def outside(self, codes: Array) -> Array:
        """A mask of the codes that lie beyond the box, and so count in a cell at its edge."""


class HasBounds(Protocol):
    """A robot's policy whose parameters have bounds."""

    def clipped(self, params: PyTree) -> PyTree:
        """The nearest parameters that are allowed."""
