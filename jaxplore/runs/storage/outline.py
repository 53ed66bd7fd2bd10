"""Opening a run without the objects that made it, from an outline of them in its folder."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.archive import Archive, Ledger
from jaxplore.core.classes import classes_of
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import HasOptions, HasPositions, offers
from jaxplore.core.outcome import Spec
from jaxplore.core.protocols import Encoding, Nodes
from jaxplore.core.rollout import example_of
from jaxplore.core.settings import JaxploreError
from jaxplore.runs.storage import transfer
from jaxplore.runs.storage.formats import named
from jaxplore.runs.storage.saves import Saves


def outline_of(explorer: Any, is_system_named: bool) -> dict[str, Any]:
    system, archive = explorer.system, jax.eval_shape(explorer.init, jax.random.key(0)).archive
    bounds = system.position_bounds if offers(system, HasPositions) else None
    return {
        "title": f"{type(explorer).__name__} on {type(system).__name__}",
        "batch_size": int(explorer.batch_size),
        "steps": int(explorer.steps),
        "is_system_named": is_system_named,
        "shape": list(map(int, explorer.system.spec.shape)),
        "classes": classes_of(explorer.system),
        "options": dict(system.options) if offers(system, HasOptions) else {},
        "position_bounds": np.asarray(bounds).tolist(),
        "grid": grid_of(explorer),
        "params": _forms(named(archive.params)),
        "measures": _forms(archive.measures),
    }


def outline_from_saves(saves: Saves, settings: Mapping[str, Any]) -> dict[str, Any]:
    """For a folder that has no outline, as much of one as its discoveries show."""
    ((_, block),) = collections.deque(saves.blocks(), 1)

    def forms_under(field: str) -> dict[str, Any]:
        parts = (name.partition(".") for name in block)
        return _forms({rest: block[top + dot + rest] for top, dot, rest in parts if top == field})

    return {
        "batch_size": settings["batch_size"],
        "steps": -(-settings["budget"] // settings["batch_size"]),
        "shape": block["observation"].shape[1:],
        "classes": [],
        "position_bounds": None,
        "params": forms_under("params"),
        "measures": forms_under("measures"),
    }


def _forms(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The shape and the type of one row of each. NumPy's files hold bfloat16 as plain bytes."""
    return {
        name: [rows.shape[1:], "bfloat16" if rows.dtype == "V2" else str(rows.dtype)]
        for name, rows in columns.items()
    }


def grid_of(explorer: Any) -> dict[str, Any] | None:
    """The `low` and `high` bounds of an explorer's container, and any `bins`, if it has them."""
    container = getattr(explorer, "container", None)
    found = {
        name: np.asarray(getattr(container, name, None)).tolist()
        for name in ("low", "high", "bins")
    }
    names = getattr(getattr(explorer, "space", None), "names", None)
    return found | {"names": names if isinstance(names, tuple) else None} if found["low"] else None


class SavedSystem:
    """Has the shapes of the system that made a run, but cannot run."""

    def __init__(self, outline: Mapping[str, Any]) -> None:
        self._params, measures = (
            {name: np.zeros(shape, jnp.dtype(dtype)) for name, (shape, dtype) in forms.items()}
            for forms in (outline["params"], outline["measures"])
        )
        self.spec = Spec(tuple(outline["shape"]), measures=measures)
        self.class_names = outline["classes"] or None
        self.position_bounds = outline["position_bounds"]
        self.options = outline.get("options")

    def sample(self, key: Any) -> PyTree:
        return self._params.get("", self._params)

    def mutate(self, key: Any, params: Any) -> PyTree:
        return params


class SavedSpace:
    """Knows only the shape of its tree, which is its state."""

    ignores_observations = True

    def nodes(self, state: Nodes) -> Nodes:
        return state


class SavedState(NamedTuple):
    archive: Archive
    step: Any = None
    space: Nodes | None = None
    encodings: Encoding | None = None


@dataclasses.dataclass(frozen=True)
class SavedExplorer:
    """Stands in for the explorer that made a run. It is enough for reports, but cannot explore."""

    system: Any
    batch_size: int
    steps: int
    goal_space: SavedSpace | None

    def init(self, *arguments: Any) -> Any:
        raise JaxploreError(
            "to explore further, pass your own explorer or name your own system: "
            'load(path, explorer), or load(path, system="module:object")'
        )

    ask = tell = step = enlarge = init


def stand_in(outline: Mapping[str, Any], system: Any, saves: Saves) -> tuple[SavedExplorer, Any]:
    """An explorer and a state that hold a run's discoveries, and their places in its space."""
    rows, hardware = max(len(saves.ids), 1), Hardware()
    archive, rest = Archive.empty(rows, jax.random.key(0), *example_of(system), hardware), {}
    if saves.notes[-1].get("replaces_rows"):
        archive, rest = archive._replace(ledger=Ledger.empty(rows)), {transfer.IDS: saves.ids}
    state = transfer.restore(SavedState(archive), rest, saves.blocks(), hardware)
    state = state._replace(step=saves.step)
    if (parents := np.array(saves.notes[-1].get("nodes", []), np.int32)).size and len(saves.ids):
        is_leaf = ~np.isin(np.arange(len(parents)), parents)
        places = (jnp.array(saves.state[f"encodings.{name}"]) for name in ("code", "leaf", "error"))
        nodes = Nodes(jnp.array(parents), jnp.array(is_leaf))
        state = state._replace(space=nodes, encodings=Encoding(*places))
    space = SavedSpace() if state.space else None
    return SavedExplorer(system, outline["batch_size"], outline["steps"], space), state
