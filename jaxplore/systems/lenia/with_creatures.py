"""What Lenia's two systems share: each discovery is a creature, which can be triaged."""

import abc
import itertools
from collections.abc import Collection, Iterator

import jax
import numpy as np
from jaxtyping import ArrayLike, PyTree
from tqdm import tqdm

from jaxplore.core.archive import Archive
from jaxplore.core.classes import featured_label
from jaxplore.core.control import take
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import Validated
from jaxplore.core.system import System
from jaxplore.core.verdicts import FATES, Verdict
from jaxplore.systems.lenia.creatures import MOST_UPDATES, Creature
from jaxplore.systems.lenia.fates import triage_many

_TRIAGED_ON_A_DEVICE = 16  # creatures at a time


class WithCreatures(Validated, System, abc.ABC):
    """A system of Lenia. Its `featured_class` is that of the discoveries that are triaged."""

    fates = FATES

    @abc.abstractmethod
    def creature(self, params: PyTree, observation: ArrayLike) -> Creature:
        """One row of an archive as a creature."""

    @property
    @abc.abstractmethod
    def triage_world(self) -> tuple[int, int]:
        """The number of updates with which a discovery is triaged, and the side of its world."""

    def shown_params(self, params: PyTree) -> PyTree:
        """The numbers of the rule, which are all that a report lists."""
        return params.rule

    def triage(
        self, archive: Archive, known: Collection[int], hardware: Hardware, progress: bool
    ) -> Iterator[dict[int, Verdict]]:
        ids, params = archive.ids(), jax.device_get(archive.params)
        is_animal = np.asarray(archive.measures["label"])[: len(ids)] == featured_label(self)
        rows = np.flatnonzero(is_animal & ~np.isin(ids, list(known))).tolist()
        waiting = (
            (int(ids[row]), self.creature(take(params, (row, ...)), archive.observation[row]))
            for row in rows
        )
        return self.verdicts(waiting, len(rows), hardware, progress)

    def verdicts(
        self,
        waiting: Iterator[tuple[int, Creature]],
        count: int,
        hardware: Hardware,
        progress: bool,
    ) -> Iterator[dict[int, Verdict]]:
        """Triage `count` creatures, and yield their verdicts by id in batches."""
        size, (steps, side) = min(_TRIAGED_ON_A_DEVICE * hardware.devices, count), self.triage_world
        with tqdm(total=count, unit=" animals", disable=not (progress and count)) as bar:
            while batch := dict(itertools.islice(waiting, size)):
                # A short batch is filled up with copies, so that one program serves for all.
                full = list(itertools.islice(itertools.cycle(batch.values()), size))
                found = triage_many(full, min(steps, MOST_UPDATES), side, hardware)
                yield dict(zip(batch, found, strict=False))
                bar.update(len(batch))
