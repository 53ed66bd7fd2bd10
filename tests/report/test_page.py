"""Reports of the stored runs, in a browser."""

import shlex
import shutil

import numpy as np
import pytest

import jaxplore as jx
from jaxplore import report
from jaxplore.analysis import health
from jaxplore.report import contents
from jaxplore.runs.steering import Steering
from tests.commands import refusal, succeed
from tests.runs.test_format import STORED

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_from_a_node_to_a_discovery_and_its_parent(tab, tmp_path, capsys):
    folder = shutil.copytree(STORED / "holmes", tmp_path / "a <b>run")
    found = jx.load(folder).discoveries
    row = np.flatnonzero(found["parent"] >= 0)[-1]
    Steering().starred(int(row), MARKUP).write(folder)
    succeed("report", folder)
    assert "exists" in refusal(capsys, "report", folder, "--out", folder / "report.html")
    tab.goto((folder / "report.html").as_uri())
    assert tab.locator("#films img").count() == 6

    name = tab.evaluate("leaf => run.nodes[leaf].name", int(found["leaf"][row]))
    tab.click(f"[data-node='{name}']")
    members = found["leaf"] == found["leaf"][row]
    assert tab.locator(".gallery .tile").count() == members.sum()
    path = [name[: end + 1] for end in range(len(name))]
    assert tab.locator(".strips p").all_inner_texts() == ["observed", *path]
    assert tab.locator("aside canvas").is_visible()
    label = found["label"][row]
    tab.click(f"[data-filter='{['dead', 'animal', 'non-animal'][label]}']")
    assert tab.locator(".gallery .tile").count() == np.sum(members & (found["label"] == label))

    tab.click(f".gallery [data-id='{row}']")
    sheet = tab.inner_text("#discovery")
    assert MARKUP in sheet
    assert f"{found['params.rule.growth_centre'][row]:.4g}" in sheet
    assert tab.locator(".lineage .tile").count() == found["depth"][row]
    command = shlex.split(tab.inner_text("#discovery code"))
    assert command[:4] == ["jaxplore", "replay", str(folder), str(row)]
    tab.click(".lineage .tile")
    assert tab.inner_text("#discovery h2") == f"Discovery {found['parent'][row]}"
    assert tab.evaluate(
        "[...document.images].every(image => image.loading == 'lazy' || image.naturalWidth)"
    )


def test_a_robots_report_shows_its_reach_and_says_when_it_is_a_sample(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MOST_SHOWN", 4)
    succeed("report", STORED / "taxons", "--out", tmp_path / "a.html")
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto((tmp_path / "a.html").as_uri())
    assert f"a sample of {tab.locator('.gallery .tile').count()}," in tab.inner_text("#subtitle")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.locator("#reach svg path").count() == 1
    assert "unused latents" in tab.inner_text("#health")

    x, y = jx.load(STORED / "taxons").discoveries["position"][-1]
    left, right, bottom, top = tab.evaluate("run.scene.view")
    side = tab.locator("#reach canvas").bounding_box()["width"]
    place = {
        "x": side * float(x - left) / (right - left),
        "y": side * float(top - y) / (top - bottom),
    }
    tab.click("#reach canvas", position=place)
    assert tab.locator("#discovery").is_visible()


def test_the_figures_are_public_and_a_notebook_can_show_them():
    explorer, state, found = jx.load(STORED / "vectors")
    (axes,) = report.gallery(explorer, state, only=[3, 1]).axes
    assert [text.get_text() for text in axes.texts][1:] == ["id 1", "id 3"]
    figure = report.reconstructions(explorer, state, count=3)
    assert len(figure.axes[0].images) == 6
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(jx.JaxploreError, match=f"from 0 to {len(found['step']) - 1}, not -1"):
        report.gallery(explorer, state, only=[-1])


def test_health_matches_counts_by_hand():
    codes = np.array([[0, 0, 0], [1, 0.1, 30]])
    assert (health.unused_latents(codes, True), health.unused_latents(codes, False)) == (1, 2)
    ends = {12: 0, 14: 0, 21: 5, 23: 0}
    metrics = [{"seconds": end, "gradient_steps": steps} for end, steps in ends.items()]
    totals = {"seconds": 24, "compile_seconds": 10, "save_seconds": 1}
    times = health.where_the_time_went(metrics, totals)
    assert times == {"rollouts": 8, "learning": 5, "starting": 10, "saving": 1}
