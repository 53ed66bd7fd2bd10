"""The independent set: patterns that no search has trained on, to measure all searches by."""

import collections

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array
from tqdm import tqdm

from jaxplore.core.classes import featured_label
from jaxplore.core.outcome import Outcome
from jaxplore.core.plain_system import as_system
from jaxplore.core.rollout import roll_out
from jaxplore.core.settings import Setting
from jaxplore.explorers.random import RandomSearch, random_proposal

COUNT = Setting(750, "patterns in the independent set", low=2, high=10_000)

_SEED = np.uint32(2**31)  # outside the range of seeds that a run accepts
_ROLLOUTS_A_PATTERN = 20


def independent_set(
    system: object, count: int = 750, *, mesh: Mesh | None = None, progress: bool = False
) -> dict[str, np.ndarray]:
    """The first usable outcomes of a random search, whose seed is reserved for this purpose.

    Half are of the system's featured class, if it has one, such as Lenia's animals. The search
    gives up after 20 rollouts for each pattern, so the set is smaller where those are rare.

    Returns:
        Arrays with a row for each pattern: `observation`, and each of the system's measures.
    """
    COUNT.check("count", count)
    search = RandomSearch(as_system(system), budget=_ROLLOUTS_A_PATTERN * count, mesh=mesh)
    featured = featured_label(search.system)
    wanted = {False: count} if featured is None else {True: count // 2, False: count - count // 2}

    @jax.jit
    def batch(step: Array) -> Outcome:
        key = jax.random.fold_in(jax.random.key(_SEED), step)
        return roll_out(search.system, random_proposal(key, search), search.hardware)

    columns: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    with tqdm(desc="independent set", total=count, unit=" patterns", disable=not progress) as bar:
        for step in range(search.steps):
            outcomes = jax.device_get(batch(np.int32(step)))
            kinds = False if featured is None else outcomes.measures["label"] == featured
            taken = np.zeros(search.batch_size, bool)
            for kind, missing in wanted.items():
                fits = outcomes.valid & outcomes.trainable & (kinds == kind)
                taken[np.flatnonzero(fits)[:missing]] = True
                wanted[kind] = max(missing - int(fits.sum()), 0)
            for name, rows in (outcomes.measures | {"observation": outcomes.observation}).items():
                columns[name].append(rows[taken])
            bar.update(int(taken.sum()))
            if not any(wanted.values()):
                break
    return {name: np.concatenate(parts) for name, parts in columns.items()}
