"""The reference in the docs is complete and true."""

import importlib
from pathlib import Path

import pytest

from jaxplore.core.settings import settings_of
from jaxplore.runs.experiments.catalogue import PARTS
from jaxplore.systems.brax import MLP, Camera, Trajectories

REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
PUBLIC = "", ".analysis", ".cli", ".report", ".testing", ".systems.lenia", ".systems.brax"


def table(part):
    rows = [
        f"| `{name}` | {known.default} | {known.allowed} | {known.meaning} |"
        for name, known in settings_of(part).items()
    ]
    head = f"### {part.__name__}", "", "| setting | default | allowed | meaning |", "|---" * 4 + "|"
    return "\n".join([*head, *rows, ""])


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_name_is_there(module):
    names = importlib.import_module(f"jaxplore{module}").__all__
    assert [name for name in names if f"`{name}" not in REFERENCE] == []


def test_every_setting_is_there_as_it_is_declared():
    for part in filter(settings_of, (*PARTS, Camera, MLP, Trajectories)):
        assert table(part) in REFERENCE, f"docs/reference.md should have:\n{table(part)}"
