"""A folder that someone sent runs no code, and a report that is sent gives away no path."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import Experiment, main
from jaxplore.runs.experiments import own_system
from tests.runs.test_format import STORED

SOURCE = """
import jaxplore as jx

def rollout(key, x):
    return jx.Outcome(x, {"label": x[0] > 0.5})

system = jx.Custom(rollout, low=[0.0, 0.0], high=[1.0, 1.0], classes=["left", "right"])
"""


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """A run whose system is named by its absolute path, and that name."""
    place = tmp_path_factory.mktemp("sender")
    (place / "model.py").write_text(SOURCE)
    name, options = f"{place}/model.py:system", "--preset smoke --budget 20 --quiet"
    assert main(["run", name, "random", *options.split(), "--out", str(place / "gift")]) == 0
    return place / "gift", name


@pytest.fixture
def received(sent, tmp_path, monkeypatch):
    """A copy in the working directory. Any import of a user's module fails the test."""
    monkeypatch.setattr(own_system, "_module", lambda source: pytest.fail(f"{source} was run"))
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(sent[0], Path("gift"))


def test_a_folder_is_read_without_its_code(received):
    run = jx.load(received)
    assert len(run.table()) == 20
    assert main(["report", "gift", "--out", "a.html"]) == 0
    assert main(["export", "gift", "--only", "right", "--out", "a.npz"]) == 0
    np.testing.assert_equal(np.load("a.npz")["id"], np.flatnonzero(run.discoveries["label"]))


@pytest.mark.parametrize("build", [None, Experiment.explorer])
@pytest.mark.parametrize(
    "words",
    [
        "resume gift",
        "report gift",
        "triage gift",
        "replay gift 0 --out a.gif",
        "export gift --out a.json",
        "run --config gift/settings.toml",
    ],
)
def test_what_needs_the_code_says_how_to_name_it(sent, received, words, build, capsys):
    assert main(words.split(), build) == 2
    said = capsys.readouterr().err
    assert "run only if you name it" in said
    assert sent[1] in said


def test_neither_an_object_nor_an_edited_record_makes_a_folder_run_its_code(received):
    system = jx.Custom(lambda key, x: x, low=[0.0, 0.0], high=[1.0, 1.0])
    with pytest.raises(jx.JaxploreError, match=r"other code in system\.rollout"):
        jx.run(jx.RandomSearch(system, budget=40, batch_size=20), received, resume=True)
    record = json.loads((received / "run.json").read_text())
    record["description"]["explorer"]["system"] = {"class": "Popen", "args": ["false"]}
    (received / "run.json").write_text(json.dumps(record))
    with pytest.warns(UserWarning, match="was edited"):
        assert jx.load(received).state.archive.count == 20


@pytest.mark.parametrize("name", ["format-1/vectors", "format-2/elites"])
def test_a_stored_folder_without_an_outline_is_read_without_its_code(name, monkeypatch):
    folder = STORED.parent / name
    whole = jx.load(folder, system="tests.toys:Needle")
    monkeypatch.delattr(own_system, "_module")
    run = jx.load(folder)
    np.testing.assert_equal(run.discoveries, whole.discoveries)
    np.testing.assert_equal(run.params(), whole.params())
    assert run.summary == whole.summary


def test_the_code_that_the_user_names_is_run_wherever_it_now_is(sent, tmp_path, capsys):
    (tmp_path / "moved.py").write_text(SOURCE)
    moved = f"{tmp_path}/moved.py:system"
    assert isinstance(jx.load(sent[0], system=moved).explorer, jx.RandomSearch)
    resume = ["resume", str(shutil.copytree(sent[0], tmp_path / "run")), "--quiet", "--no-report"]
    assert main([*resume, "--budget=40", "--system", moved]) == 0

    (tmp_path / "other.py").write_text(SOURCE.replace("0.5", "0.6"))
    other = ["--budget=60", "--system", f"{tmp_path}/other.py:system"]
    assert main([*resume, *other]) == 2
    assert "other code in system.rollout: only the budget" in capsys.readouterr().err
    assert main([*resume, *other, "--allow-changes"]) == 0
    assert "changed after 40 rollouts" in repr(jx.load(tmp_path / "run"))


def test_a_report_holds_no_path_of_this_machine(sent):
    page = (sent[0] / "report.html").read_text()
    assert "random on model.py:system" in page
    for path in sent[0].parent, Path.cwd(), sys.executable:
        assert str(path) not in page
