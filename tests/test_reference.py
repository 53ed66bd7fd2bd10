"""The reference in the docs is complete and true."""

import doctest
import importlib
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import jaxplore as jx
from jaxplore.core.settings import settings_of
from jaxplore.runs.experiments.methods import PARTS
from jaxplore.systems.brax import MLP, Camera, Trajectories
from tests.toys import skip_without_brax

DOCS = Path(__file__).parents[1] / "docs"
REFERENCE = (DOCS / "reference.md").read_text("utf-8")
LISTED = set(re.findall(r"::: (\S+)", (DOCS / "api.md").read_text("utf-8")))
PUBLIC = (
    "",
    ".analysis",
    ".cli",
    ".report",
    ".testing",
    ".systems.lenia",
    ".systems.brax",
    ".systems.sbml",
)


def table(part):
    rows = [
        f"| `{name}` | {known.default} | {known.allowed} | {known.meaning} |"
        for name, known in settings_of(part).items()
    ]
    head = f"## {part.__name__}", "", "| setting | default | allowed | meaning |", "|---" * 4 + "|"
    return "\n".join([*head, *rows, ""])


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_name_is_there(module):
    names = importlib.import_module(f"jaxplore{module}").__all__
    assert [
        name for name in names if not {f"jaxplore{module}.{name}", f"jaxplore.{name}"} & LISTED
    ] == []


def test_every_setting_is_there_as_it_is_declared():
    for part in filter(settings_of, (*PARTS, Camera, MLP, Trajectories)):
        assert table(part) in REFERENCE, f"docs/reference.md should have:\n{table(part)}"


@pytest.mark.whole
@pytest.mark.parametrize("name", [name for name in jx.__all__ if name[0].isupper()])
def test_each_public_class_has_an_example_that_runs(name, tmp_path, monkeypatch, unchecked):
    if name in ("Ant", "Brax", "Kuka"):
        skip_without_brax()
    monkeypatch.chdir(tmp_path)
    names = {"jax": jax, "jnp": jnp, "jx": jx}
    example = doctest.DocTestParser().get_doctest(getattr(jx, name).__doc__, names, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert failed == 0 < tried
