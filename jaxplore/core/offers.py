"""What a part may offer beyond its protocol. Shared code asks for these, and never for a class."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeGuard, TypeVar, cast, get_origin

from jax.sharding import Mesh
from jaxtyping import Array, PyTree
from typing_extensions import get_protocol_members

from jaxplore.core.hardware import Hardware
from jaxplore.core.protocols import Encoding, GoalSpace, View
from jaxplore.core.specimens import Clip, Specimen

T = TypeVar("T")


def offers(part: object, protocol: type[T]) -> TypeGuard[T]:
    """Whether a part has every member of a protocol, and not just something else of that name."""

    return all(fits(getattr(part, name, None)) for name, fits in _members(cast(Any, protocol)))


@functools.cache
def _members(protocol: type) -> list[tuple[str, Callable[[Any], bool]]]:
    def test_for(name: str) -> Callable[[Any], bool]:
        if callable(getattr(protocol, name, None)):
            return callable
        if get_origin(protocol.__annotations__.get(name)) is Mapping:
            return lambda member: isinstance(member, Mapping) and bool(member)
        return lambda member: member is not None

    return [(name, test_for(name)) for name in sorted(get_protocol_members(protocol))]


# Of a system


class HasPositions(Protocol):
    position_bounds: Any
    """`((x_low, x_high), (y_low, y_high))` of the measure `position`, for coverage."""


class HasScenery(Protocol):
    view: tuple[Any, ...]
    """The left, right, bottom and top of the scenery."""

    def scenery(self, side: int) -> Array:
        """A picture of the empty world, to draw positions on."""


class HasDescriptors(Protocol):
    descriptors: Mapping[str, Callable[[Array], Array]]
    """Hand-defined spaces by name, each a function from an observation to a vector."""


class HasFitness(Protocol):
    fitnesses: Mapping[str, Any]
    """Measures that suit as a fitness, the default first, each with its lowest value or `None`."""


class HasGrid(Protocol):
    grid_axes: Mapping[str, tuple[Any, Any]]
    """The measures that span the grid of `map-elites`, each with its low and its high bound."""


class HasBounds(Protocol):
    def clipped(self, params: Any) -> PyTree:
        """The nearest parameters that are allowed."""


class HasLaterMeasures(Protocol):
    later_measures: tuple[str, ...]
    """Those that outcomes given to `tell` may lack. They are then stored as NaN."""


class ShowsOutcomes(Protocol):
    def shown(self, observation: Array, measures: dict[str, Array]) -> Array:
        """A stored observation as a person should see it, in the same shape and dtype."""


class ShowsParams(Protocol):
    def shown_params(self, params: Any) -> PyTree:
        """The part of the parameters that a report lists."""


class Enlargeable(Protocol):
    def enlarged(self, size: int) -> Any:
        """The `Dynamics` of the same individuals in a larger world."""


class HasCreatures(Protocol):
    def creature(self, params: Any, observation: Any) -> Any:
        """A discovery as a creature, which can be triaged and written to a file."""


class HasFates(HasCreatures, Protocol):
    def verdicts(self, animals: Any, hardware: Hardware) -> list[Any]:
        """The `Verdict` of a triage on each of some creatures."""


class HasOptions(Protocol):
    options: Mapping[str, Any]
    """For each parameter that is an index, what its values stand for."""


class HasArithmetic(Protocol):
    """It has several ways to compute, which round differently."""

    def arithmetic(self) -> str:
        """The way that it takes on this machine, which a run records."""

    def with_arithmetic(self, name: str) -> Any:
        """The system that takes the recorded way, if its settings leave that open."""


class HasViability(Protocol):
    def is_viable(self, measures: dict[str, Array]) -> Array:
        """Whether an outcome may become an elite. One that may not is still valid."""


class HasPreview(HasViability, Protocol):
    """Its rollouts are so long that quality diversity first tries a short one."""

    dynamics: Any
    preview: Any
    """`Dynamics` with fewer steps, and outcomes of the same form."""

    def matured(self, params: Any, state: Any) -> PyTree:
        """The parameters to roll out and to keep, from the last state of their preview."""

    def perturbed(self, key: Array, params: Any) -> PyTree:
        """Slightly different parameters, with which an elite must come to the same cell."""

    def cost(self, measures: dict[str, Array]) -> Array:
        """About how long a whole rollout takes, in any unit, from the measures of its preview."""

    def appeal(self, measures: dict[str, Array]) -> Array:
        """A positive factor on how often an elite is drawn, among the rare parents of a grid."""


class HasKinds(Protocol):
    niche_bounds: Any
    """The lowest of each whole number of the measure `niche`, and one more than the highest."""

    def census(self, measures: Mapping[str, Any]) -> dict[str, int]:
        """Counts of what some outcomes hold, such as `kinds`."""


class HasFieldGuide(HasViability, HasKinds, Protocol):
    def specimen(self, id: int, params: Any, measures: Mapping[str, Any]) -> Specimen:
        """A viable discovery, on the host."""

    def clip(self, params: Any, pictures: int, side: int) -> Clip: ...


# Of a goal space


class Reconstructs(Protocol):
    def view(self, state: Any, node: Array, stored: Array, hardware: Hardware) -> View:
        """What one node makes of a stored observation."""


class Projects(Protocol):
    def projected(self, state: Any, encodings: Encoding) -> Encoding:
        """The encodings with new codes, from their `features` alone."""


class HasViews(Protocol):
    def views(self, spec: Any) -> int:
        """Into how many equal parts a code falls, each of which describes an outcome by itself."""


class HasWeights(Protocol):
    """It runs a network whose weights no save holds."""

    def revision(self) -> str:
        """What tells those weights from others. A run records it."""

    def at_revision(self, revision: str) -> Any:
        """The same space with the recorded weights. It refuses if they cannot be had."""


class Variational(Protocol):
    """Its codes have a standard normal prior, and its error is a cross-entropy."""

    def pooled(self, stored: Array) -> Array:
        """A stored observation at the size of the network's input."""


class Hierarchical(Variational, Protocol):
    def trail(self, state: Any, stored: Array, hardware: Hardware) -> tuple[Array, Array, Array]:
        """For each node: whether an observation passes it, and its code and error there."""

    def root_error(self, state: Any, stored: Array, hardware: Hardware) -> Array:
        """The error with which the root alone reconstructs an observation."""


# Of an explorer


class HasSpace(Protocol):
    """Its state has the space's state as `space`, and the archive's codes as `encodings`."""

    goal_space: GoalSpace


class Steerable(Protocol):
    def leaves(self, state: Any) -> list[str]: ...

    def with_scores(self, state: Any, scores: Mapping[str, Any]) -> Any: ...


class KeepsElites(Protocol):
    """Its archive has a `ledger`, and its rows are replaced."""

    container: Any
    fitness_floor: float

    def fitness_of(self, outcome: Any) -> Array: ...

    def figures(self, state: Any) -> dict[str, Any]: ...

    def for_figures(self, state: Any) -> Any:
        """The state, with `None` in place of each array that `figures` does not read."""


class Grows(Protocol):
    """Its archive may begin with fewer rows than it will need."""

    batch_size: int
    possible_elites: int

    def with_room_for(self, elites: int) -> Any:
        """The same explorer, whose `init` and `enlarge` make rows for at least so many."""


class Rebudgetable(Protocol):
    batch_size: int

    def with_budget(self, budget: int, mesh: Mesh | None) -> Any:
        """The same explorer, but for its budget and its devices."""


# Of a container


class HasCells(Protocol):
    slots: int

    def cell_of(self, state: Any, codes: Array) -> Array:
        """The slot in whose cell each code lies."""


def later_measures(system: object) -> tuple[str, ...]:
    return system.later_measures if offers(system, HasLaterMeasures) else ()


def space_of(explorer: object) -> Any:
    return explorer.goal_space if offers(explorer, HasSpace) else None


def hardware_of(explorer: object) -> Hardware:
    """An explorer that says nothing of its devices is taken to use one."""
    hardware = getattr(explorer, "hardware", None)
    return hardware if isinstance(hardware, Hardware) else Hardware()
