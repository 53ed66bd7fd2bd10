"""Flow Lenia (Plantec et al. 2023, arXiv 2212.07906): Lenia whose matter flows, and is conserved.

Lenia's growth is read as an affinity. Matter moves up its gradient, and away from crowding.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.dynamics import SNAPSHOTS, Dynamics, check_snapshots
from jaxplore.core.outcome import Outcome, Spec
from jaxplore.core.ranges import MEANING, as_text, parsed
from jaxplore.core.settings import setting
from jaxplore.systems.lenia.convolution import convolve_transformed, spectrum_of, transform
from jaxplore.systems.lenia.torus import distance_from_origin
from jaxplore.systems.morphology import morphology
from jaxplore.systems.ranges import Ranges, WithRanges

Planes = Float[Array, "channels side side"]
Params = dict[str, PyTree]

TIME_STEP, REACH, SPREAD, BUMPS = 0.2, 5, 0.65, 3
"""The paper's dt; dd, the furthest that mass goes; and σ, the half-width of its square."""
RANGES = {
    "radius": (2, 25),
    "reach": (0.2, 1),
    "growth_centre": (0.05, 0.5),
    "growth_width": (0.001, 0.18),
    "weight": (0.01, 1),
    "bump_place": (0, 1),
    "bump_height": (0.001, 1),
    "bump_width": (0.01, 0.5),
}
_SYMBOLS = dict(zip("Rrmshabw", RANGES, strict=True))
_LIMITS = {name: (min(low, 1e-4), 1000) for name, (low, _) in RANGES.items()}
_MUTATION, _PATCH_SHARE, _MUTANT_SIDE = 0.05, 40 / 128, 20


class State(NamedTuple):
    matter: Array
    spectra: Array
    """The spectra of the kernels."""
    weights: Array
    """Each kernel's h: one number, or with species one for each cell."""
    key: Array


def shell(
    distance: Array, radius: Any, reach: Any, places: Any, heights: Any, widths: Any
) -> Array:
    """A kernel before it is scaled to sum to 1: some bumps, which fade beyond `(R + 15)·r`."""
    scaled = distance / ((radius + 15) * reach)
    bumps = zip(places, heights, widths, strict=True)
    profile = sum(b * jnp.exp(-((scaled - a) ** 2) / w) for a, b, w in bumps)
    return jax.nn.sigmoid(-10 * (scaled - 1)) * profile


def sobel(planes: Planes, is_torus: bool) -> Float[Array, "2 channels side side"]:
    """Eight times the slope along y and along x."""
    padded = _padded(planes, 1, is_torus)
    down, right = padded[:, 2:] - padded[:, :-2], padded[:, :, 2:] - padded[:, :, :-2]
    along_y = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return jnp.stack([along_y, right[:, :-2] + 2 * right[:, 1:-1] + right[:, 2:]])


def arrivals(
    matter: Planes, shift: Float[Array, "2 channels side side"], is_torus: bool
) -> Iterator[tuple[tuple[slice, ...], Planes]]:
    """Reintegration tracking: for each offset, where mass comes from and how much arrives.

    A cell's mass is shifted, and spread over a square. Its overlap with another cell is a product
    of one along each axis, so 22 planes of overlaps serve for all 121 offsets. The slices are of a
    world that is padded by `REACH`.
    """
    side, shift = matter.shape[-1], shift.clip(SPREAD - REACH, REACH - SPREAD)
    if not is_torus:
        centres = np.indices((1, side, side), np.float32)[1:] + 0.5
        shift = shift.clip(SPREAD - centres, side - SPREAD - centres)
    offsets = np.arange(-REACH, REACH + 1, dtype=np.float32).reshape(-1, 1, 1, 1)
    along_y, along_x = (
        jnp.clip(0.5 + SPREAD - jnp.abs(offsets - _padded(part, REACH, is_torus)[None]), 0, 1)
        / (2 * SPREAD)
        for part in shift
    )
    along_y *= _padded(matter, REACH, is_torus)[None]
    # Without the barrier, XLA computes each 11 times.
    along_y, along_x = lax.optimization_barrier((along_y, along_x))
    for y, x in itertools.product(range(2 * REACH + 1), repeat=2):
        source = slice(None), *(slice(2 * REACH - at, 2 * REACH - at + side) for at in (y, x))
        yield source, along_y[y, *source] * along_x[x, *source]


def _padded(planes: Any, width: int, is_torus: bool) -> Array:
    margins = (0, 0), (width, width), (width, width)
    return jnp.pad(planes, margins, "wrap" if is_torus else "constant")


@dataclasses.dataclass(frozen=True)
class FlowLenia(WithRanges):
    """Flow Lenia from a patch of noise, with the ranges and defaults of its authors' code.

    The parameters are a dict with the names of `ranges`, most with a value for each kernel. The
    observation is the `tanh` of the matter. The measures are `peak`, the most matter in a cell, and
    `area`, the share of cells with over 0.1.

    Examples:
        >>> explorer = jx.RandomSearch(jx.FlowLenia(size=64, world_channels=3, kernels=3))
    """

    size: int = setting(128, "side of the world, in cells", low=16, high=2048)
    frames: int = setting(200, "frames in a rollout, the initial world included", low=2)
    world_channels: int = setting(1, "channels of the world", low=1, high=8)
    kernels: int = setting(
        10, "kernels from each channel to itself; one more goes to the next channel", low=1, high=32
    )
    border: str = setting("walls", "the border of the world", choices=("walls", "torus"))
    speciation: float = setting(
        0.0, "chance at each step that a patch gets weights of its own, which flow with it", high=1
    )
    ranges: Any = setting("", MEANING, or_object=True)
    snapshots: int = setting(0, SNAPSHOTS)

    descriptors = {"morphology": morphology}
    fitnesses = {"peak": 0, "area": 0}
    grid_axes = {"area": (0, 1), "peak": (0, 10)}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_snapshots(self.snapshots, self.frames - 1)
        bounds = parsed(self.ranges, _LIMITS, _SYMBOLS)
        object.__setattr__(self, "ranges", as_text(bounds))

    @property
    def spec(self) -> Spec:
        shape, is_torus = (self.size, self.size, self.world_channels), self.border == "torus"
        return Spec(shape, periodic=is_torus, symmetric=True).over_time(self.snapshots)

    @functools.cached_property
    def dynamics(self) -> Dynamics:
        functions = self._start, self._advance, self._observe
        return Dynamics(*functions, self.frames - 1, snapshots=self.snapshots)

    @property
    def _wiring(self) -> list[tuple[int, int]]:
        """The channel that each kernel reads, and the one that it feeds."""
        count = self.world_channels
        onward = [(channel, (channel + 1) % count) for channel in range(count) if count > 1]
        return [(channel, channel) for channel in range(count)] * self.kernels + onward

    @functools.cached_property
    def _ranges(self) -> Ranges:
        def shape(name: str) -> tuple[int, ...]:
            return () if name == "radius" else (len(self._wiring), BUMPS)[: 1 + ("bump" in name)]

        ends = (RANGES | parsed(self.ranges, _LIMITS)).items()
        low, high = ({n: np.full(shape(n), pair[end]) for n, pair in ends} for end in (0, 1))
        return Ranges.between(low, high, _MUTATION)

    def _start(self, key: PRNGKeyArray, params: Params) -> State:
        own = [params[name] for name in ("reach", "bump_place", "bump_height", "bump_width")]
        distance = distance_from_origin(self.size, self.size)
        shells = jax.vmap(functools.partial(shell, distance, params["radius"]))(*own)
        spectra = spectrum_of(shells / jnp.maximum(shells.sum((1, 2), keepdims=True), 1e-30))
        spare = self.size - (side := round(_PATCH_SHARE * self.size))
        margins = (0, 0), *2 * [(spare // 2, spare - spare // 2)]
        patch_key, later_key = jax.random.split(key)
        matter = jnp.pad(draws.uniform(patch_key, self.world_channels, side, side), margins)
        cells = self.size if self.speciation else 1
        weights = jnp.broadcast_to(params["weight"][:, None, None], (len(spectra), cells, cells))
        return State(matter, spectra, weights, later_key)

    def _advance(self, params: Params, state: State) -> State:
        matter, is_torus = state.matter, self.border == "torus"
        sources, targets = np.transpose(self._wiring)
        potential = convolve_transformed(
            transform(matter, "fft")[sources], state.spectra, self.size, "fft"
        )
        centre, width = (params[name][:, None, None] for name in ("growth_centre", "growth_width"))
        growth = state.weights * (2 * jnp.exp(-(((potential - centre) / width) ** 2) / 2) - 1)
        affinity = [
            sum(growth[k] for k in np.flatnonzero(targets == c)) for c in range(len(matter))
        ]
        fields = lax.optimization_barrier(jnp.stack([*affinity, matter.sum(axis=0)]))
        slopes = sobel(fields, is_torus)

        crowding = jnp.minimum((matter / (2 if self.speciation else len(matter))) ** 2, 1)[None]
        flow = (1 - crowding) * slopes[:, :-1] - crowding * slopes[:, -1:]
        flow = flow.clip(SPREAD - REACH, REACH - SPREAD) if self.speciation else flow
        parts = list(arrivals(matter, lax.optimization_barrier(TIME_STEP * flow), is_torus))
        state = state._replace(matter=sum((part for _, part in parts[1:]), parts[0][1]))
        return self._speciated(state, parts) if self.speciation else state

    def _speciated(self, state: State, parts: list[tuple[tuple[slice, ...], Array]]) -> State:
        """Each cell takes the weights of one source, drawn by its mass. Then a patch may mutate."""
        key, draw_key, patch_key, change_key = jax.random.split(state.key, 4)
        running = jnp.cumsum(jnp.stack([part.sum(axis=0) for _, part in parts]), axis=0)
        mark = running[-1] * (1 - draws.uniform(draw_key, self.size, self.size))
        starts = jnp.array([[rows.start, columns.start] for (_, rows, columns), _ in parts])
        y, x = starts[jnp.argmax(running >= mark[None], axis=0)].transpose(2, 0, 1)
        rows, columns = np.indices((self.size, self.size))
        drawn = _padded(state.weights, REACH, self.border == "torus")[:, rows + y, columns + x]
        weights = jnp.where(running[-1:] > 0, drawn, state.weights)

        coin, top, left = draws.uniform(patch_key, 3)
        down, across = rows - top * self.size, columns - left * self.size
        is_hit = (coin < self.speciation) & (jnp.maximum(abs(down), abs(across)) < _MUTANT_SIDE / 2)
        change = draws.normal(change_key, len(weights), 1, 1)
        return state._replace(weights=weights + is_hit[None] * change, key=key)

    def _observe(self, params: Params, state: State) -> Outcome:
        total = state.matter.sum(axis=0)
        measures = {"peak": total.max(), "area": jnp.mean(total > 0.1, dtype=jnp.float32)}
        return Outcome(
            jnp.tanh(state.matter).transpose(1, 2, 0), measures, jnp.array(True), jnp.array(True)
        )
