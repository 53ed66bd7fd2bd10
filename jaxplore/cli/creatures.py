"""`jaxplore creature`: list the creatures of a file, or animate one."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from jaxplore.core.settings import JaxploreError
from jaxplore.report import films
from jaxplore.runs.storage import files
from jaxplore.systems.lenia import Creature, Verdict, creatures, read_creatures, triage
from jaxplore.systems.lenia.creature_files import choose


def show(options: Namespace) -> int:
    creatures.check_steps(options.steps)
    creatures.check_size(options.size)
    indices = None if options.index is None else [options.index]
    chosen = choose(read_creatures(options.file), indices, options.name)
    is_asked_for = options.index is not None or options.name is not None or options.out is not None
    if len(chosen) > 1 or not (is_asked_for or options.triage):
        print(f"index  {'cells':<11} {'R':>4} kernels  code and name")
        print("\n".join(_line(index, creature) for index, creature in chosen.items()))
        if options.out is not None or options.triage:
            raise JaxploreError(f"{len(chosen)} creatures match: choose one with --index")
        if is_asked_for:
            print(f"{len(chosen)} creatures match: animate one with --index", file=sys.stderr)
        return 0

    ((index, creature),) = chosen.items()
    if options.triage:
        print(f"{creature.title}: {in_words(triage(creature, size=options.size))}")
    if options.out is not None or not options.triage:
        out = options.out or Path(f"{options.file.stem}-{index}.gif")
        films.check_name(out)
        shown = np.linspace(0, options.steps, min(films.PICTURES, options.steps + 1)).astype(int)
        frames = creatures.film(creature, shown, options.size)
        with files.new_file(out) as partial:
            films.write_gif(partial, np.round(255 * np.asarray(frames)).astype(np.uint8))
        print(f"{options.steps:,} updates of {creature.title} written to {out}")
    return 0


def in_words(verdict: Verdict) -> str:
    speed = f", {verdict.speed:.3g} cells an update" if verdict.speed else ""
    return verdict.fate + speed + (f", period {verdict.period}" if verdict.period else "")


def _line(index: int, creature: Creature) -> str:
    cells = "×".join(map(str, creature.cells.shape[: 2 + (creature.channels > 1)]))
    return (
        f"{index:5}  {cells:<11} {creature.radius:4g} {len(creature.kernels):7}  {creature.title}"
    )
