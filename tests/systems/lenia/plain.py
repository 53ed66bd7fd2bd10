"""Lenia's update as a direct convolution in float64, and some rules to try it on."""

import numpy as np
from scipy import ndimage

from jaxplore.core.control import take
from jaxplore.systems.lenia import Creature, Kernel
from jaxplore.systems.lenia.creatures import stacked_rules

CORES = {
    "polynomial": lambda r: (4 * r * (1 - r)) ** 4,
    "exponential": lambda r: np.exp(4 - 1 / np.maximum(r * (1 - r), 1e-9)),
    "step": lambda r: 1.0 * ((r >= 0.25) & (r <= 0.75)),
    "staircase": lambda r: np.where(r < 0.25, 0.5, r <= 0.75),
    "gaussian": lambda r: np.exp(-(((r - 0.5) / 0.15) ** 2) / 2),
}
GROWTHS = {
    "polynomial": lambda gap: np.maximum(0, 1 - gap**2 / 9) ** 4,
    "gaussian": lambda gap: np.exp(-(gap**2) / 2),
    "step": lambda gap: np.abs(gap) <= 1,
}
KERNELS = (
    Kernel((1, 0.25), 0.45, 0.05, weight=0.5),
    Kernel((0.5,), 0.55, 0.1, weight=2.0, reach=0.7, source=1),
    Kernel((0.2, 1, 0.4), 0.5, 0.08, weight=0.3, reach=0.9, target=1),
)


def plain_update(world, creature):
    distance = np.hypot(*np.mgrid[-7:8, -7:8]) / creature.radius
    growth, total = np.zeros_like(world), np.zeros((len(world), 1, 1))
    for rings, centre, width, weight, reach, core, source, target in creature.kernels:
        ring, within = np.divmod(len(rings) * distance / reach, 1)
        cells = (
            (distance < reach) * np.take(rings, ring.astype(int), mode="clip") * CORES[core](within)
        )
        potential = ndimage.convolve(world[source], cells / cells.sum(), mode="wrap")
        growth[target] += weight * (2 * GROWTHS[creature.growth]((potential - centre) / width) - 1)
        total[target] += weight
    return np.clip(world + growth / np.where(total > 0, total, 1) / creature.time_scale, 0, 1)


def example(random, shape, core="polynomial", growth="gaussian"):
    kernels = [kernel._replace(core=core) for kernel in KERNELS[: 1 if shape[0] == 1 else 3]]
    creature = Creature(np.zeros((1, 1, shape[0])), 6.9, 5, kernels, growth)
    return random.random(shape, np.float32), take(stacked_rules([creature]), 0), creature
