"""Lenia in float64, from Chan's JSON. It imports nothing of jaxplore, so it can check a hunt.

It knows the polynomial core and growth, which are a hunt's, with any channels and kernels.
"""

import math
import re
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import fft, ndimage


def cells_of(text: str) -> np.ndarray:
    rows: list[list[int]] = [[]]
    for count, high, low in re.findall(r"(\d*)([p-y]?)([A-X.$])", text):
        for _ in range(int(count or 1)):
            if low == "$":
                rows.append([])
            else:
                rows[-1].append(
                    0 if low == "." else 24 * "_pqrstuvwxy".index(high or "_") + ord(low) - 64
                )
    width = max(map(len, rows))
    return np.array([row + [0] * (width - len(row)) for row in rows]) / 255


class World:
    """A torus with a margin of `room` times `R` round the creature."""

    def __init__(self, entry: dict[str, Any], room: float = 2.0) -> None:
        self.kernels, texts = (
            x if isinstance(x, list) else [x] for x in (entry["params"], entry["cells"])
        )
        self.radius, self.time_scale = self.kernels[0]["R"], self.kernels[0]["T"]
        assert all(kernel["kn"] == kernel["gn"] == 1 for kernel in self.kernels)
        planes = list(map(cells_of, texts))
        self.side = fft.next_fast_len(int(max(planes[0].shape) + 2 * room * self.radius), real=True)
        self.cells = np.zeros((len(planes), self.side, self.side))
        for channel, plane in enumerate(planes):
            self.cells[channel, : plane.shape[0], : plane.shape[1]] = plane
        self.spectra = [fft.rfft2(self._shell(kernel)).real for kernel in self.kernels]

    def _shell(self, kernel: dict[str, Any]) -> np.ndarray:
        heights = np.array([float(Fraction(height)) for height in kernel["b"].split(",")])
        offsets = np.minimum(np.arange(self.side), self.side - np.arange(self.side))
        ring = (
            len(heights)
            * np.hypot(*np.meshgrid(offsets, offsets))
            / (self.radius * kernel.get("r", 1))
        )
        weights = np.append(heights, 0)[np.minimum(ring.astype(int), len(heights))]
        weights = weights * (4 * (ring % 1) * (1 - ring % 1)) ** 4
        return weights / weights.sum()

    def update(self) -> None:
        transformed = fft.rfft2(self.cells)
        growth, weights = np.zeros_like(self.cells), np.zeros((len(self.cells), 1, 1))
        for kernel, spectrum in zip(self.kernels, self.spectra, strict=True):
            source, target = kernel.get("c", (0, 0))
            potential = fft.irfft2(transformed[source] * spectrum, self.cells.shape[1:])
            bump = np.maximum(0, 1 - np.square((potential - kernel["m"]) / (3 * kernel["s"])))
            growth[target] += kernel.get("h", 1) * (2 * np.square(np.square(bump)) - 1)
            weights[target] += kernel.get("h", 1)
        self.cells = np.clip(self.cells + growth / (weights * self.time_scale), 0, 1)

    def places(self) -> list[np.ndarray] | None:
        """The rows and the columns, counted on from an empty one; or None if there is none."""
        plane, found = self.cells.sum(axis=0), []
        for profile in plane.sum(axis=1), plane.sum(axis=0):
            is_clear = ndimage.maximum_filter1d(profile, int(self.radius) // 2, mode="wrap") == 0
            if not is_clear.any():
                return None
            gaps = ndimage.distance_transform_edt(np.tile(is_clear, 3))[self.side : 2 * self.side]
            first = gaps.argmax()
            found.append((np.arange(self.side) - first) % self.side + first)
        return found


def traits(entry: dict[str, Any], room: float = 2.0) -> dict[str, float] | None:
    """Over the second half of 200 units of time; or None if it does not last in one piece."""
    world, rows = World(entry, room), []
    for _ in range(100):
        for _ in range(round(2 * world.time_scale)):
            world.update()
        plane, places = world.cells.sum(axis=0), world.places()
        if plane.sum() < 1:
            return None
        if places is None:
            return traits(entry, 6.0) if room < 6 else None
        points = np.stack(np.meshgrid(*places, indexing="ij")).reshape(2, -1)
        spreads = np.linalg.eigvalsh(np.cov(points, aweights=plane.ravel(), ddof=0))
        rows.append([plane.sum(), *spreads, *np.average(points, axis=1, weights=plane.ravel())])

    mass, short, long = np.array(rows)[50:, :3].T
    plane = np.roll(plane, [-place.argmin() for place in places], axis=(0, 1))
    near = ndimage.distance_transform_edt(plane < 0.05) <= world.radius / 4
    parts, count = ndimage.label(near, np.ones((3, 3)))
    largest = max(ndimage.sum_labels(plane, parts, range(1, count + 1)), default=0)
    if (
        abs(mass[:25].mean() - mass[25:].mean()) > 0.03 * mass.mean()
        or largest < 0.95 * plane.sum()
    ):
        return None
    path = np.unwrap(np.array(rows)[49:, 3:], period=world.side, axis=0) / world.radius
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    return {
        "mass": mass.mean() / world.radius**2,
        "gyration": np.sqrt(short + long).mean() / world.radius,
        "elongation": np.sqrt(long / short).mean(),
        "speed": length / 100,
        "straightness": np.linalg.norm(path[-1] - path[0]) / max(length, 1e-9),
        "pulse": mass.std() / mass.mean(),
        "travel": np.linalg.norm(path - path[0], axis=1).max(),
    }


def kind_of(found: dict[str, float]) -> tuple[int, ...]:
    def band(name: str, *edges: float) -> int:
        return sum(int(found[name] > edge) for edge in edges)

    speed = band("speed", 0.03, 0.08, 0.15, 0.3, 0.45)
    return (
        math.floor(2 * math.log2(found["mass"])),
        math.floor(found["gyration"] / 0.15),
        band("elongation", 1.2, 1.7),
        speed,
        band("straightness", 0.3, 0.85) if speed else 0,
        band("pulse", 0.008),
    )
