import csv
import dataclasses
import json
import os
import shutil
import signal
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas
import pytest
from matplotlib.image import imread

import jaxplore as jx
from jaxplore.analysis import diversity
from jaxplore.cli import main
from jaxplore.runs.running import runner
from jaxplore.systems.lenia import shape_statistics
from tests.commands import contents, refusal, succeed
from tests.runs.stored_systems import RANGES, waves
from tests.toys import Needle

NAME = "tests.toys:Needle"
COMMAND = "compare", NAME, "random", "imgep", "--preset", "smoke", "--patterns", 30, "--quiet"
SMALL = {"preset": "smoke", "patterns": 30, "progress": False}


@dataclasses.dataclass(frozen=True)
class Outwards(jx.RandomSearch):
    """Tries random points, each batch further out."""

    pace: int = 1

    def ask(self, key, state):
        proposal = super().ask(key, state)
        return proposal._replace(params=proposal.params * (1 + self.pace * state.step))


class Wrapped:
    """Has the protocol, and nothing else of ours."""

    def __init__(self, inner):
        for name in "system", "batch_size", "steps", "init", "enlarge", "ask", "tell", "step":
            setattr(self, name, getattr(inner, name))
        self.space = "which is not one of ours"


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    out = tmp_path_factory.mktemp("compared")
    succeed(*COMMAND, "--seeds", 2, "--out", out)
    return out


@pytest.fixture
def copy(done, tmp_path):
    return shutil.copytree(done, tmp_path / "copy")


def test_the_table_and_the_curves_are_those_of_the_runs(done):
    table, curves = rows(done / "table.csv"), rows(done / "curves.csv")
    assert [(row["method"], row["seeds"], row["rollouts"]) for row in table] == [
        ("random", "2", "200"),
        ("imgep", "2", "200"),
    ]
    luck = [jx.load(done / "imgep" / f"seed-{seed}").discoveries["luck"] for seed in (0, 1)]
    found = [float(table[1][f"mean_luck{end}"]) for end in ("_low", "", "_high")]
    margin = 12.7062 * np.ptp(np.mean(luck, axis=1)) / 2  # Student's t for two seeds
    np.testing.assert_allclose(found, np.mean(luck) + np.array([-margin, 0, margin]), atol=1e-4)
    curve = [
        float(row["mean_luck"]) for row in curves if (row["method"], row["seed"]) == ("imgep", "1")
    ]
    np.testing.assert_allclose(curve, [luck[1][:n].mean() for n in range(20, 201, 20)], rtol=1e-4)
    assert float(table[0]["diversity"]) < float(table[1]["diversity"]) <= 16
    assert f"| `imgep` | {found[1]:.3g} ({found[0]:.3g} to " in (done / "table.md").read_text()
    assert np.ptp(imread(done / "curves.png")[..., :3], axis=2).max() > 0.5  # it has colours


def test_each_run_is_that_of_the_run_command(done, tmp_path):
    succeed("run", NAME, "imgep", "--preset=smoke", "--seed=1", "--no-report", "--out", tmp_path)
    np.testing.assert_equal(
        jx.load(tmp_path).discoveries, jx.load(done / "imgep/seed-1").discoveries
    )


def test_no_finished_run_is_done_again_even_without_its_folder(done, copy, monkeypatch, capsys):
    shutil.rmtree(copy / "imgep" / "seed-0")
    monkeypatch.delattr(runner, "explore")
    succeed(*COMMAND, "--seeds", 2, "--out", copy)
    assert (done / "table.md").read_text() in capsys.readouterr().out
    assert "seed-0 is gone" in refusal(capsys, *COMMAND, "--patterns", 0, "--out", copy)


def test_other_patterns_measure_the_runs_again(copy, monkeypatch):
    monkeypatch.delattr(runner, "explore")
    succeed(*COMMAND, "--seeds", 1, "--patterns", 0, "--out", copy)
    assert "diversity" not in rows(copy / "table.csv")[0]


def test_ctrl_c_saves_and_the_same_command_goes_on(done, copy, monkeypatch, capsys):
    shutil.rmtree(copy / "imgep")
    measured = runner._metrics

    def interrupt(explorer, number, *rest):
        if number == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return measured(explorer, number, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "_metrics", interrupt)
        succeed(*COMMAND, "--seeds", 2, "--out", copy, status=130)
    assert jx.load(copy / "imgep/seed-0").state.step == 4
    other = *COMMAND[:2], "imgep", *COMMAND[4:], "--out", copy
    assert "with budget 200, not 400" in refusal(capsys, *other, "--budget", 400)
    succeed(*COMMAND, "--seeds", 2, "--out", copy)
    assert rows(copy / "curves.csv") == rows(done / "curves.csv")


def test_a_time_limit_leaves_the_table_of_the_whole_seeds_and_the_same_command_goes_on(
    done, copy, capsys
):
    for seed, tabled in (1, "1 seed of"), (0, "0 seeds of"):
        shutil.rmtree(copy / f"imgep/seed-{seed}")
        (copy / f"imgep/seed-{seed}.json").unlink()
        succeed(*COMMAND, "--seeds", 2, "--minutes", 1e-9, "--out", copy)
        said = capsys.readouterr().out
        assert tabled in said
        assert f"The time was up after {2 * seed + 1} of 4 runs" in said
        assert jx.load(copy / f"imgep/seed-{seed}").state.step == 1
        assert [row["seeds"] for row in rows(copy / "table.csv")] == ["1", "1"]
    succeed(*COMMAND, "--seeds", 2, "--out", copy)
    assert rows(copy / "curves.csv") == rows(done / "curves.csv")


def test_other_settings_and_other_folders_are_refused_and_nothing_is_lost(copy, tmp_path, capsys):
    before = contents(copy)
    assert "with budget 200, not 100" in refusal(capsys, *COMMAND, "--budget=100", "--out", copy)
    assert "with random_rollouts 60" in refusal(
        capsys, *COMMAND, "--random-rollouts=0", "--out", copy
    )
    assert "run.json exists" in refusal(capsys, *COMMAND, "--out", copy / "imgep/seed-0")
    assert "is a file" in refusal(capsys, *COMMAND, "--out", copy / "table.md")
    assert contents(copy) == before
    for name in "copy/seed-0.npz", "table.csv":
        (tmp_path / name).write_text("mine")
        assert f"{name} exists" in refusal(capsys, *COMMAND, "--out", tmp_path)


def test_a_damaged_result_is_named_and_made_again_from_its_run(done, copy, capsys):
    result = copy / "imgep/seed-1.json"
    for text, words in (
        ("{", "is damaged"),
        ('{"format": 1}', "is damaged"),
        ('{"format": 3}', "upgrade"),
    ):
        result.write_text(text)
        assert words in refusal(capsys, *COMMAND, "--seeds", 2, "--out", copy)
    result.unlink()
    (copy / "comparison.json").write_text("")
    succeed(*COMMAND, "--seeds", 2, "--out", copy)
    assert (copy / "table.md").read_text() == (done / "table.md").read_text()


def test_own_explorers_and_measures_join_with_the_same_budget_and_seeds(copy, mesh):
    twin = Wrapped(jx.RandomSearch(Needle(), budget=200, batch_size=20))
    methods = ["random", ("twin", twin), ("my way", Outwards)]
    given = SMALL | {"seeds": 2, "out": copy, "mesh": mesh}
    reach = {"reach": lambda found: found["observation"].max()}
    comparison = jx.compare(NAME, methods, measures=reach, **given)
    assert "Unlike `random`, `my way` has `batch_size` 50, not 20." in str(comparison)
    finals = comparison.finals
    for name in "reach", "diversity", "mean_luck", "discoveries":
        np.testing.assert_allclose(finals["twin"][name], finals["random"][name], rtol=1e-6)
    np.testing.assert_allclose(finals["my way"]["reach"], 0.4, atol=0.02)  # four batches of 50
    assert len(jx.load(copy / "my way" / "seed-1").discoveries["observation"]) == 200

    with pytest.raises(jx.JaxploreError, match=r"with pace 1, not 2"):
        jx.compare(NAME, ["random", ("my way", Outwards(Needle(), pace=2))], **given)
    with pytest.raises(jx.JaxploreError, match="diversity must have another name"):
        jx.compare(NAME, ["random"], measures={"diversity": len}, **given)
    with pytest.raises(jx.JaxploreError, match="must give one number"):
        jx.compare(NAME, ["random"], measures={"all": lambda found: found["luck"]}, **given)


def test_a_variant_joins_later_with_the_folders_budget(tmp_path):
    given = SMALL | {"seeds": 1, "out": tmp_path, "patterns": 0}
    jx.compare(NAME, ["rs"], budget=40, **given)
    finals = jx.compare(
        NAME, ["rs", ("wide", "rs", {"batch_size": 40, "elites": 6})], **given
    ).finals
    assert (finals["rs"]["discoveries"], finals["wide"]["discoveries"]) == (6, 6)


def test_beside_a_method_that_keeps_all_a_novelty_search_is_counted_on_all_its_rollouts(copy):
    given = SMALL | {"seeds": 1, "out": copy}
    alone = jx.compare(NAME, ["pns"], **given).finals["pns"]
    assert not jx.compare(NAME, ["random", "pns"], minutes=1e-9, **given).finals
    beside = jx.compare(NAME, ["random", "pns"], **given).finals
    assert alone["discoveries"] == 30
    assert beside["pns"]["discoveries"] == beside["random"]["discoveries"] == 200
    kept, every = (jx.load(copy / name / "seed-0").discoveries for name in ("pns", "pns.all"))
    assert np.isin(kept["luck"], every["luck"]).all()  # so it is the same search, also resumed
    assert beside["pns"]["mean_luck"] == pytest.approx(every["luck"].mean(), rel=1e-4)


def test_a_system_that_has_changed_or_is_unsound_is_refused(tmp_path):
    def compare(rollout, high=1):
        system, given = jx.Custom(rollout, low=0, high=high), SMALL | {"patterns": 0}
        return jx.compare(system, ["random"], seeds=1, budget=20, out=tmp_path, **given)

    with pytest.raises(jx.JaxploreError, match="all 20 rollouts were invalid"):
        compare(lambda key, x: x * np.nan)
    with pytest.raises(jx.JaxploreError, match=r"\[0, 1\]"):
        compare(lambda key, x: x * np.full((4, 4), 255.0))
    for _ in range(2):
        found = compare(lambda key, x: jx.Outcome(x, {"tiny": 1e-9 + 0 * x}))
        assert found.finals["random"]["mean_tiny"] == pytest.approx(1e-9)
    with pytest.raises(jx.JaxploreError, match=r"with system\.high 1, not 2"):
        compare(lambda key, x: jx.Outcome(x, {"tiny": 1e-9 + 0 * x}), high=2)


def test_a_robot_given_as_an_object_is_compared_by_coverage_on_the_least_budget(tmp_path):
    robot = jx.Custom(lambda key, at: jx.Outcome(at, {"position": at}), low=[0, 0], high=[1, 1])
    robot.position_bounds = (0, 1), (0, 1)
    found = jx.compare(robot, ["rs", "random"], seeds=1, out=tmp_path, progress=False)
    assert found.curves["rs"].rollouts[-1] == found.curves["random"].rollouts[-1] == 1500
    positions = jx.load(tmp_path / "rs.all/seed-0").discoveries["position"]
    cells = len(np.unique(positions * 50 // 1, axis=0))
    assert found.table["rs"]["coverage"].mean == cells / 2500
    assert f"| `rs` | {cells / 25:.1f} | 1,500 | 0 |" in str(found)
    assert "on all its valid rollouts" in str(found)
    assert rows(tmp_path / "table.csv")[0]["coverage_low"] == ""


@pytest.mark.whole
def test_lenia_is_compared_by_its_shares_and_its_hand_defined_diversities(tmp_path):
    finals = jx.compare("lenia", ["random"], seeds=1, out=tmp_path, **SMALL | {"patterns": 60})
    finals, run = finals.finals["random"], tmp_path / "random/seed-0"
    for name, share in json.loads((run / "summary.json").read_text())["shares"].items():
        assert finals[name] == pytest.approx(share)
    sets = jx.load(run).discoveries, np.load(tmp_path / "independent-set.npz")
    dead, animals, others = np.bincount(sets[1]["label"])
    assert (dead, others) == (0, 30)
    assert 0 < animals <= 30
    codes = [np.asarray(jax.lax.map(shape_statistics, each["observation"])) for each in sets]
    assert finals["shape_diversity"] == pytest.approx(diversity(*codes, at_median=True), abs=2)
    of_animals = (each[found["label"] == 1] for each, found in zip(codes, sets, strict=True))
    assert finals["animal_shape_diversity"] == diversity(*of_animals, at_median=True) > 0


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("system", "methods", "more", "words"),
    [
        (NAME, [], {}, "must not be empty"),
        (NAME, [Outwards(Needle())], {}, "a name, or like"),
        (NAME, [("=1+1", Outwards)], {}, "must be a letter and then"),
        (NAME, [("../up", Outwards)], {}, "must be a letter and then"),
        (NAME, [("mine", 3)], {}, "must be an Explorer"),
        (NAME, [("mine", Outwards(Needle(0.1)))], {}, r"must explore Needle\(noise=0.05\)"),
        (NAME, ["rs", ("mine", Wrapped(Outwards(Needle())))], {}, "must have the budget of 200"),
        (NAME, ["rs"], {"measures": {"seconds": len}}, "must have another name"),
        (NAME, [("mine", jx.IMGEP)], {}, "cannot be made from the system"),
        (NAME, [("long", "rs", {"budget": 400})], {}, "the same for all methods"),
        (jx.Maze(), ["rs"], {"episode_steps": 5}, "given to the system itself"),
        (jx.Maze, ["rs"], {}, "not a class"),
    ],
)
def test_an_unfair_or_unclear_comparison_is_refused(system, methods, more, words, tmp_path):
    with pytest.raises(jx.JaxploreError, match=words):
        jx.compare(system, methods, out=tmp_path, **SMALL, **more)
    assert not contents(tmp_path)


def test_a_stored_comparison_of_format_1_gives_its_table_and_runs_nothing(tmp_path, monkeypatch):
    copy = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "copy")
    before, kept = rows(copy / "table.csv"), (copy / "mine" / "seed-0.json").read_bytes()
    monkeypatch.delattr(runner, "explore")
    methods = ["random", ("mine", lambda system: jx.RandomSearch(system, batch_size=20))]
    with pytest.warns(UserWarning, match="does not record your code"):
        jx.compare(NAME, methods, out=copy, seeds=1, **SMALL | {"patterns": 4})
    other = [("mine", jx.RandomSearch(Needle(0.1), batch_size=20))]
    with pytest.raises(jx.JaxploreError, match=r"system\.noise 0\.05, not 0\.1"):
        jx.compare(Needle(0.1), other, out=copy, seeds=1, **SMALL | {"patterns": 4})
    assert rows(copy / "table.csv") == before
    now = json.loads((copy / "mine" / "seed-0.json").read_bytes())
    assert all(now[name] == json.loads(kept)[name] for name in ("summary", "curves", "versions"))


def test_a_kept_result_of_an_explorer_whose_code_has_changed_is_refused(tmp_path, monkeypatch):
    def compare(**more):
        methods = [("mine", Outwards(Needle(), budget=40, batch_size=20))]
        return jx.compare(NAME, methods, out=tmp_path, seeds=1, **SMALL | {"patterns": 0}, **more)

    with warnings.catch_warnings(action="error", category=UserWarning):
        compare()
        compare()
    monkeypatch.setattr(Outwards, "ask", jx.RandomSearch.ask)
    with pytest.raises(jx.JaxploreError, match=r"0\.json is of .* other code in explorer \(ask\)"):
        compare()
    compare(allow_changes=True)
    assert "Seed 0 of `mine` was run, in whole or in part, with other code" in str(compare())


def test_a_stored_comparison_of_objects_is_measured_anew_and_runs_nothing(tmp_path, monkeypatch):
    copy = shutil.copytree(Path(__file__).parent / "format-1-with-choices", tmp_path / "copy")
    before = rows(copy / "table.csv")
    monkeypatch.delattr(runner, "explore")
    methods = ["random", ("mine", jx.RandomSearch(waves, batch_size=10))]
    given = SMALL | {"seeds": 1, "batch_size": 10, "patterns": 4}
    top = {"top": lambda found: found["peak"].max()}
    with pytest.warns(UserWarning, match="does not record your code"):
        table = jx.compare(waves, methods, out=copy, measures=top, **given).table
    assert table["mine"]["top"].mean == np.load(copy / "mine/seed-0.npz")["peak"].max()
    assert rows(copy / "table.csv")[0].items() >= before[0].items()
    changed = jx.Custom(lambda key, params: waves.rollout(key, params), ranges=RANGES)
    with pytest.raises(jx.JaxploreError, match="other code in system"):
        jx.compare(changed, ["random"], out=copy, **given)


def test_a_seed_that_is_added_to_a_stored_comparison_is_measured_in_its_bins(tmp_path):
    copy = shutil.copytree(Path(__file__).parent / "format-1-with-choices", tmp_path / "copy")
    before = (copy / "independent-set.npz").read_bytes()
    given = SMALL | {"seeds": 2, "batch_size": 10, "patterns": 4}
    with pytest.warns(UserWarning, match="does not record your code"):
        jx.compare(waves, ["random"], out=copy, **given)
    assert (copy / "random/seed-1.json").exists()
    assert (copy / "independent-set.npz").read_bytes() == before


@pytest.mark.whole
def test_variants_of_a_system_stand_side_by_side(tmp_path):
    methods = [
        "rs",
        ("narrow", "rs", {"system": jx.Custom(Needle().rollout, low=[0, 0], high=0.01)}),
    ]
    furthest = {"furthest": lambda found: found["observation"].max()}
    options = {"seeds": 1, "preset": "smoke", "patterns": 50, "progress": False}
    table = jx.compare(Needle(), methods, out=tmp_path / "a", measures=furthest, **options).table
    assert table["narrow"]["furthest"].mean <= 0.01 < table["rs"]["furthest"].mean
    with pytest.raises(jx.JaxploreError, match="must have the observations and the measures"):
        jx.compare("lenia", ["random", ("big", "random", {"size": 64})], out=tmp_path, **options)

    words = f"compare lenia random --preset smoke --seeds 1 --patterns 0 --out {tmp_path}/b --quiet"
    assert main([*words.split(), "--variant", "starved", "random", "ranges=m=1,s=0.001"]) == 0
    dead = pandas.read_csv(tmp_path / "b/table.csv").set_index("method")["dead"]
    assert dead["random"] < 0.5 < dead["starved"]
