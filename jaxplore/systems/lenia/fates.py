"""Triage: what becomes of a pattern in a long run. Many young animals are only growing blobs."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxplore.core.dynamics import repeat
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import unpack
from jaxplore.core.settings import Setting
from jaxplore.core.verdicts import Verdict
from jaxplore.systems.lenia import creatures, kernels
from jaxplore.systems.lenia.classes import ANIMAL, DEAD, NON_ANIMAL, classify
from jaxplore.systems.lenia.creatures import Creature
from jaxplore.systems.lenia.kernels import Kernels
from jaxplore.systems.lenia.torus import centre_of_mass

_CHECKS = 5
_NOTABLE = 0.02  # the share of the mass that counts as a change
_RETURNED = 0.25  # the share of the greatest difference below which a pattern has returned
_COMPACT = 0.3  # the `_compact` of a bar across three quarters of the world


class _Watch(NamedTuple):
    label: Array
    length: Array
    """How many frames were watched: fewer than planned if the first came back exactly."""
    rows: Array
    """Each frame's mass, difference from the first frame, centre, and compactness."""


def triage(creature: Creature, steps: int = 2000, size: int = 256) -> Verdict:
    """Run a creature for `steps` updates, and judge it by the second half of them."""
    return triage_many([creature], steps, size, Hardware())[0]


def triage_many(
    batch: Sequence[Creature], steps: int, size: int, hardware: Hardware
) -> list[Verdict]:
    Setting(1, "", 2 * _CHECKS, creatures.MOST_UPDATES).check("steps", steps)
    creatures.check_size(size)
    channels = max(creature.channels for creature in batch)
    cells = np.stack([creatures.placed(creature, size, channels) for creature in batch])
    watched = jax.device_get(_watch_all(cells, creatures.stacked_rules(batch), steps, hardware))
    return [
        _judge(int(label), rows[:length].astype(np.float64), creature.radius, size)
        for creature, label, length, rows in zip(batch, *watched, strict=True)
    ]


@functools.partial(jax.jit, static_argnums=(2, 3))
def _watch_all(cells: Array, rules: Kernels, steps: int, hardware: Hardware) -> _Watch:
    return hardware.map(functools.partial(_watch, steps=steps), cells, rules)


def _watch(cells: Array, rule: Kernels, steps: int) -> _Watch:
    """Let a pattern mature for half of the steps, then note each frame of an animal."""
    lenia, params = kernels.from_cells(steps), (rule, unpack(cells).transpose(2, 0, 1))
    stretch = steps // 2 // _CHECKS
    frames = steps - _CHECKS * stretch + 1

    def class_of(state: kernels.State) -> Array:
        frame = state.world.transpose(1, 2, 0)
        label = classify(frame, frame, rule.radius)
        return jnp.where((label == DEAD) & frame.any(), NON_ANIMAL, label)  # it filled the world

    def mature(carry: tuple[Array, kernels.State]) -> tuple[Array, kernels.State]:
        state = lenia.advanced(params, carry[1], stretch)
        return class_of(state), state

    young = jnp.int32(ANIMAL), lenia.start(jax.random.key(0), params)
    label, first = repeat(mature, young, _CHECKS, lambda carry: carry[0] != ANIMAL)

    def is_decided(carry: tuple[Array, Array, kernels.State]) -> Array:
        length, rows, _ = carry
        return (label != ANIMAL) | ((length > 1) & (rows[length - 1, 1] == 0))

    def note(carry: tuple[Array, Array, kernels.State]) -> tuple[Array, Array, kernels.State]:
        length, rows, state = carry
        plane, difference = state.world.sum(axis=0), jnp.abs(state.world - first.world).sum()
        row = jnp.stack([plane.sum(), difference, *centre_of_mass(plane), *_compact(plane)])
        return length + 1, rows.at[length].set(row), lenia.advance(params, state)

    blank = jnp.zeros((frames, 6), jnp.float32)
    length, rows, last = repeat(note, (jnp.int32(0), blank, first), frames, is_decided)
    return _Watch(class_of(last), length, rows)


def _compact(plane: Float[Array, "side side"]) -> Float[Array, "2"]:
    """The length of the circular mean along each axis: 1 for a point, and 0 for an even spread."""
    profiles = jnp.stack([plane.sum(axis=1), plane.sum(axis=0)])
    return jnp.abs(jnp.fft.rfft(profiles)[:, 1]) / plane.sum()


def _judge(
    label: int, rows: Float[np.ndarray, "frames 6"], radius: int | float, size: int
) -> Verdict:
    if label != ANIMAL:
        return Verdict("dying" if label == DEAD else "spreading")
    mass, difference = rows[:, 0], rows[:, 1]
    early, *_, late = np.array_split(mass, min(4, len(mass)))
    if difference[-1] > 0 and late.min() > (1 + _NOTABLE) * early.max():
        return Verdict("spreading")
    if difference[-1] > 0 and late.max() < (1 - _NOTABLE) * early.min():
        return Verdict("dying")
    if difference.max() < _NOTABLE * mass.mean():
        return Verdict("still")

    # Along an axis that a pattern all but girdles, the least change can swing its centre far.
    path = np.unwrap(rows[:, 2:4], period=size, axis=0) * (rows[:, 4:].min(axis=0) > _COMPACT)
    distances = np.linalg.norm(path - path[0], axis=1)
    has_returned = distances[distances.argmax() :].min() < _RETURNED * distances.max()
    if distances[-1] > radius and not has_returned:
        gaps = [
            np.abs(mass[lag:] - mass[: len(mass) - lag]).mean() for lag in range(len(mass) // 2)
        ]
        pulse = _period(np.array(gaps)) if max(gaps) > _NOTABLE * mass.mean() else 0
        return Verdict("moving", round(float(distances[-1] / (len(path) - 1)), 4), pulse)
    period = _period(difference)
    return Verdict("periodic", period=period) if period else Verdict("restless")


def _period(gaps: Float[np.ndarray, " lags"]) -> int:
    """The lag of the first return: the least gap in the first dip after they have grown."""
    is_near = gaps < _RETURNED * gaps.max()
    has_left = np.maximum.accumulate(gaps > 2 * _RETURNED * gaps.max())
    dip = np.maximum.accumulate(is_near & has_left)
    dip &= ~np.maximum.accumulate(dip & ~is_near)
    return int(np.where(dip, gaps, np.inf).argmin())
