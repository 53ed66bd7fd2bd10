"""An SBML model as a simulator, through libroadrunner. It needs the extra `sbml`."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError, Number, Setting, nearest_name, one_line

__all__ = ["Model"]


@dataclasses.dataclass(frozen=True)
class Model:
    """A simulator for `explore`: it integrates a model, and gives each species against time.

    Examples:
        model = Model.read("mapk.xml", duration=4000)
        run = jaxplore.explore(model, jaxplore.around(model.constants(), 10))
    """

    text: str = dataclasses.field(repr=False)
    species: tuple[str, ...]
    duration: Number
    points: int

    @staticmethod
    def read(
        path: str | os.PathLike,
        species: Sequence[str] = (),
        duration: Number = 100,
        points: int = 200,
    ) -> "Model":
        """Read a file. By default, every floating species and variable with a rate rule is kept."""
        Setting(1.0, "", low=1e-30).check("duration", duration)
        Setting(2, "", low=2, high=100_000).check("points", points)
        library = _library()
        try:
            text = Path(path).expanduser().read_text("utf-8-sig")
            if "<sbml" not in text:  # libroadrunner would take other text for a path
                raise JaxploreError(f"{path} is not an SBML model, as it has no <sbml> element")
            # The parameters that are local to a reaction become global, as REACTION_PARAMETER.
            text = library.RoadRunner.getParamPromotedSBML(text)
            model = _loaded(text)
        except (RuntimeError, UnicodeDecodeError) as error:
            raise JaxploreError(f"{path} is not an SBML model ({one_line(error)})") from error
        usual = dict.fromkeys([*model.model.getFloatingSpeciesIds(), *model.getRateRuleIds()])
        _require_among("species", species, [*usual, *model.getAssignmentRuleIds()])
        return Model(text, tuple(species or usual), duration, points)

    def constants(self, names: Sequence[str] = ()) -> dict[str, float]:
        """The values of these parameters, or of all that no rule sets and that are not 0."""
        model = _loaded(self.text)
        model.resetToOrigin()
        ruled = {*model.getAssignmentRuleIds(), *model.getRateRuleIds()}
        ruled |= {*model.getInitialAssignmentIds()}
        values = {
            name: model[name] for name in model.model.getGlobalParameterIds() if name not in ruled
        }
        _require_among("parameters", names, list(values))
        return {name: values[name] for name in names or filter(values.get, values)}

    def __call__(self, seed: int, params: Mapping[str, Number]) -> dict[str, np.ndarray]:
        model = _loaded(self.text)
        model.resetToOrigin()
        for name, value in params.items():
            model[name] = value
        model.reset()  # so that the initial values follow these parameters
        floating = model.model.getFloatingSpeciesIds()
        selections = [f"[{name}]" if name in floating else name for name in self.species]
        table = np.array(model.simulate(0, self.duration, self.points, ["time", *selections]))
        return dict(zip(["time", *self.species], table.T, strict=True))


@functools.cache
def _loaded(text: str) -> Any:
    """Each process compiles a model once."""
    return _library().RoadRunner(text)


def _library() -> ModuleType:
    try:
        import roadrunner
    except ImportError as error:
        raise JaxploreError(
            f'SBML needs libroadrunner ({error}): install it with pip install "jaxplore[sbml]"'
        ) from error
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)  # a failed call is noted by the run
    return roadrunner


def _require_among(kind: str, names: Sequence[str], known: list[str]) -> None:
    if not known:
        raise JaxploreError(f"the model has no {kind}")
    for name in names:
        if name not in known:
            raise JaxploreError(
                f"{name} is not among the model's {kind}; "
                f"the nearest is {nearest_name(name, known)}"
            )
