"""Runs whose rows are replaced: their saves, stars, exports and comparisons."""

import csv
import json
import shutil

import chex
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.runs.storage import saves
from jaxplore.runs.storage.steering import Steering
from tests.commands import refusal, succeed
from tests.toys import Needle, small_elites

MAZE = "maze", "map-elites", "--preset=smoke", "--bins=6", "--quiet", "--no-report"


@pytest.fixture(scope="module")
def starred(tmp_path_factory):
    """A run in which every elite of the first step got a star, and those first elites."""
    out = tmp_path_factory.mktemp("starred")
    succeed("run", *MAZE, "--budget=40", "--out", out)
    first = jx.load(out).discoveries
    Steering(stars=dict.fromkeys(first["id"].tolist(), "early")).write(out)
    succeed("resume", out, "--budget=200", "--save-every=0", "--quiet")
    return out, first


def test_a_resumed_run_is_the_unbroken_one_and_each_save_has_only_the_new_elites(starred, mesh):
    explorer, state, found = jx.load(starred[0], mesh=mesh)
    whole = jx.run(explorer, progress=False)
    chex.assert_trees_all_equal(state, whole.state)
    np.testing.assert_equal(found, whole.discoveries)
    np.testing.assert_array_equal(found["fitness"], found["reward"])
    saved = np.concatenate(
        [block["ledger.id"] for _, block in saves.Saves.open(starred[0]).blocks()]
    )
    assert len(found["id"]) < len(saved) == len(set(saved))
    summary = json.loads((starred[0] / "summary.json").read_text())
    assert summary["coverage"] == len(found["id"]) / 36
    assert summary["qd_score"] == pytest.approx(np.sum(found["fitness"] + 32 * 200))
    assert summary["best_fitness"] == found["fitness"].max()


def test_a_starred_elite_that_was_replaced_can_still_be_exported_and_replayed(
    starred, tmp_path, capsys
):
    out, first = starred
    succeed("export", out, "--only", "starred", "--out", tmp_path / "a.npz")
    stars = np.load(tmp_path / "a.npz")
    np.testing.assert_array_equal(
        stars["elite"], np.isin(stars["id"], jx.load(out).discoveries["id"])
    )
    for name in "id", "fitness", "observation", "params.hidden":
        np.testing.assert_array_equal(
            stars[name][stars["id"].argsort()], first[name][first["id"].argsort()]
        )
    succeed("replay", out, stars["id"][~stars["elite"]][0], "--out", tmp_path / "a.gif")
    assert not capsys.readouterr().err
    never = min(set(range(40)) - set(first["id"]))
    assert "that of an elite" in refusal(
        capsys, "export", out, "--ids", never, "--out", tmp_path / "b.csv"
    )


def test_a_cell_of_the_heat_map_opens_its_elite_and_a_replaced_star_stays(starred, tab):
    out, first = starred
    found = jx.load(out).discoveries
    tab.goto((out / "report.html").as_uri())
    assert tab.locator("#elites svg.chart").count() == 3
    canvas = tab.locator("#elites canvas")
    for row in 0, len(found["id"]) - 1:
        x, y = (found["position"][row] // 100 + 0.5) / 6 * canvas.bounding_box()["width"]
        canvas.click(position={"x": float(x), "y": float(y)})
        assert tab.inner_text("#discovery h2") == f"Discovery {found['id'][row]}"
        tab.keyboard.press("Escape")
    assert tab.get_attribute(".gallery .tile", "data-id") == str(
        found["id"][found["fitness"].argmax()]
    )
    tab.click("[data-filter='starred']")
    assert tab.locator(".gallery img").count() == len(first["id"])
    tab.click(".gallery .tile:has-text('replaced')")
    assert "no longer an elite" in tab.inner_text("#discovery")


def test_after_damage_the_other_elites_are_still_exported(starred, tmp_path, capsys):
    copy, found = shutil.copytree(starred[0], tmp_path / "run"), jx.load(starred[0]).discoveries
    *_, block, _ = sorted(copy.glob("saves/*/discoveries-*"))
    lost = np.load(block)["ledger.id"]
    block.write_bytes(b"")
    (copy / "steering.json").unlink()
    succeed("export", copy, "--last-good", "--out", tmp_path / "a.npz")
    assert f"{np.isin(found['id'], lost).sum()} elites are lost" in capsys.readouterr().err
    assert set(np.load(tmp_path / "a.npz")["id"]) == set(found["id"]) - set(lost)


def test_the_elites_of_objects_open_alone_and_other_bounds_are_refused(tmp_path):
    run = jx.run(small_elites(Needle(0.3)), tmp_path, progress=False)
    np.testing.assert_equal(jx.load(tmp_path).discoveries, run.discoveries)
    np.testing.assert_array_equal(jx.load(tmp_path).state.archive.ids(), run.discoveries["id"])
    succeed("report", tmp_path)
    assert '"bins":[5,5]' in (tmp_path / "report.html").read_text()
    with pytest.raises(jx.JaxploreError, match="only the budget can change"):
        jx.run(
            small_elites(Needle(0.3), container=jx.Grid([0, 0], [2, 2], 5)), tmp_path, resume=True
        )


def test_any_system_may_have_gained_a_measure_since_its_save(tmp_path):
    def search(**measures):
        system = jx.Custom(lambda key, x: jx.Outcome(x, measures), low=0, high=1)
        return jx.RandomSearch(system, budget=2, batch_size=2)

    jx.run(search(), tmp_path, progress=False)
    with pytest.warns(UserWarning, match="other code in system"):
        assert np.isnan(
            jx.load(tmp_path, search(reward=1.0)).state.archive.measures["reward"]
        ).all()


def test_a_comparison_scores_old_and_new_methods_on_one_grid(tmp_path):
    given = {"preset": "smoke", "seeds": 1, "patterns": 0, "progress": False, "out": tmp_path}
    jx.compare("tests.toys:Needle", ["random"], **given)
    on_grid = {"fitness": "luck", "axes": "luck:0:2", "bins": 8}
    both = jx.compare("tests.toys:Needle", ["random", "map-elites"], **given, **on_grid)
    assert np.isfinite(both.curves["map-elites"].values["qd_score"]).sum() == 10
    finals = both.finals
    luck = jx.load(tmp_path / "random/seed-0").discoveries["luck"]
    best = [luck[(4 * luck).astype(int) == cell].max() for cell in range(4)]
    assert finals["random"]["qd_score"] == pytest.approx(sum(best))
    assert (finals["random"]["grid_coverage"], finals["random"]["best_fitness"]) == (0.5, max(best))
    (_, row) = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert row["discoveries"] == "200"
    alone = jx.compare("tests.toys:Needle", ["map-elites"], **given, **on_grid)
    assert np.isfinite(alone.curves["map-elites"].values["qd_score"]).sum() == 1
    summary = json.loads((tmp_path / "map-elites/seed-0/summary.json").read_text())
    assert float(row["qd_score"]) == pytest.approx(summary["qd_score"])
    assert "qd_score" not in jx.compare("tests.toys:Needle", ["random"], **given).finals["random"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("maze map-elites --fitness speed", "measures (position, reward), not 'speed'"),
        ("maze map-elites --fitness position", "must be one number"),
        ("lenia map-elites --axes mass:0", "as in mass:0:1"),
        ("lenia map-elites --axes mass:1:0", "low < high"),
        ("lenia map-elites --axes mas:0:1", "an axis must be one of"),
        ("lenia map-elites --bins 100000", "a grid may have"),
        ("lenia map-elites --bins 9000 --budget 2000000000", "use fewer bins"),
        ("lenia aurora --iso 0.1", "need --emitter iso-line"),
        ("tests.toys:Needle cma-mae --fitness luck", "give --axes"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(flags, words, capsys, tmp_path):
    assert words in refusal(capsys, "run", *flags.split(), "--out", tmp_path / "a")
