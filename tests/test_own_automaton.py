"""A user's stepped system with classes and no film gets all that our own systems get."""

import csv
import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxplore as jx
from jaxplore import report
from jaxplore.testing import check_system
from tests.commands import load, refusal, succeed

NAME = "tests.test_own_automaton:automaton"
CLASSES = "extinct", "sparse", "crowded"


def advance(rule, cells):
    """Conway's kind of rule: for each count of neighbours, whether a cell is born or survives."""
    around = sum(jnp.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)) - cells
    return (rule[cells.astype(int), around.astype(int)] > 0.6) * (around > 0) * jnp.float32(1)


def observe(rule, cells):
    return jx.Outcome(cells, {"label": cells.any() + (cells.mean() > 0.3).astype(int)})


automaton = jx.Custom(
    start=lambda key, rule: jnp.pad(jax.random.bernoulli(key, 0.5, (8, 8)), 12).astype("float32"),
    advance=advance,
    observe=observe,
    settled=lambda cells: ~cells.any(),
    steps=20,
    classes=CLASSES,
    low=np.zeros((2, 9)),
    high=np.ones((2, 9)),
)


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    out = tmp_path_factory.mktemp("guided")
    succeed("run", NAME, "holmes-crowded", "--preset=smoke", "--quiet", "--out", out)
    return out


def test_it_keeps_the_contract():
    check_system(automaton)


@pytest.mark.whole
def test_it_gets_a_gallery_and_an_export_by_class(guided, tmp_path, capsys):
    explorer, state, found = load(guided)
    counts = np.bincount(found["label"])
    shares = json.loads((guided / "summary.json").read_text())["shares"]
    assert shares == dict(zip(CLASSES, counts / 200, strict=True))
    assert {file.name for file in guided.glob("gallery*")} == {f"gallery-{c}.png" for c in CLASSES}
    title = report.gallery(explorer, state, "sparse").axes[0].texts[0].get_text()
    assert title.startswith(f"sparse: {counts[1]} of 200")
    succeed("export", guided, "--only", "sparse", "--out", tmp_path / "a.npz")
    assert np.load(tmp_path / "a.npz")["label"].tolist() == [1] * counts[1]
    line = refusal(capsys, "export", guided, "--only", "animal", "--out", tmp_path / "b.npz")
    assert "extinct, sparse, crowded" in line


@pytest.mark.whole
def test_goals_go_to_the_leaf_with_the_most_of_the_class(guided, capsys):
    explorer, state, found = load(guided)
    assert explorer.score == jx.Count("label", 2)
    goals = jax.jit(explorer.ask)(jax.random.key(0), state).leaves
    crowded = np.bincount(found["leaf"], found["label"] == 2)
    assert len(explorer.leaves(state)) > 1
    assert set(goals.tolist()) == {crowded.argmax()}
    assert "beside extinct, sparse, crowded" in refusal(capsys, "run", NAME, "holmes-animals")


@pytest.mark.whole
def test_it_replays_as_found_or_for_longer(guided, tmp_path, capsys):
    found = load(guided).discoveries
    row = int(np.argmax(found["label"] == 2))
    succeed("replay", guided, row, "--out", tmp_path / "a.gif")
    succeed("replay", guided, row, "--out", tmp_path / "b.gif", "--frames", 41)
    assert not capsys.readouterr().err  # which would say that it ends otherwise
    with Image.open(tmp_path / "a.gif") as same, Image.open(tmp_path / "b.gif") as longer:
        assert (same.n_frames, longer.n_frames) == (21, 41)


@pytest.mark.whole
def test_its_report_has_its_classes_and_animations(guided):
    page = (guided / "report.html").read_text()
    data = json.loads(re.search(r"<script[^>]*application/json[^>]*>(.*?)</script>", page, re.S)[1])
    assert (data["classes"], data["has_creatures"], len(data["films"])) == (list(CLASSES), False, 6)


def test_it_is_compared_by_the_shares_of_its_classes(tmp_path):
    given = {"preset": "smoke", "seeds": 1, "patterns": 20, "budget": 40, "progress": False}
    comparison = jx.compare(NAME, ["random"], out=tmp_path, **given)
    labels = load(tmp_path / "random/seed-0").discoveries["label"]
    (row,) = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert [float(row[name]) for name in CLASSES] == list(np.bincount(labels, minlength=3) / 40)
    assert "| extinct, % | sparse, % | crowded, % | diversity |" in str(comparison)
