import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import jaxplore as jx
from jaxplore.cli import main
from jaxplore.runs.running import runner
from tests.commands import contents, refusal

EXAMPLE = Path(__file__).parents[1] / "examples" / "lenia_holmes.py"
TINY = ["--preset", "smoke", "--budget", "20", "--quiet", "--no-report"]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example as a user runs it, on 8 devices, which do not divide its batches."""
    home = tmp_path_factory.mktemp("example")
    done = subprocess.run(
        [sys.executable, EXAMPLE, "--preset", "smoke"],
        cwd=home,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "8"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "200/200" in done.stderr
    assert "runs/lenia-holmes-smoke" in done.stdout
    return home / "runs" / "lenia-holmes-smoke"


@pytest.mark.whole
def test_the_example_splits_and_leaves_a_summary_and_pictures(example):
    summary = json.loads((example / "summary.json").read_text())
    assert (summary["rollouts"], summary["invalid"]) == (200, 0)
    assert len(summary["nodes"]) == 2 * summary["leaves"] - 1 > 1
    found = jx.load(example).discoveries
    assert {len(column) for column in found.values()} == {200}
    assert (found["observation"].shape, found["observation"].dtype) == ((200, 32, 32, 1), np.uint8)
    assert not np.ptp(found["observation"][found["label"] == 0], axis=(1, 2, 3)).any()
    shares = np.bincount(found["label"], minlength=3) / 200
    assert summary["shares"] == dict(zip(("dead", "animal", "non_animal"), shares, strict=True))
    for name in ("tree", "gallery-dead", "gallery-animal", "gallery-non-animal"):
        below_title = imread(example / f"{name}.png")[80:, :, :3]
        assert np.mean(below_title.min(axis=2) < 0.9) > 0.03


@pytest.mark.whole
def test_the_maze_example_shows_its_coverage_and_leaves_its_pictures(tmp_path):
    command = [
        sys.executable,
        EXAMPLE.with_name("maze_taxons.py"),
        "--preset=smoke",
        "--out",
        tmp_path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    covered = len(np.unique(jx.load(tmp_path).discoveries["position"] // 12, axis=0)) / 2500
    assert json.loads((tmp_path / "summary.json").read_text())["coverage"] == covered > 0
    assert f"coverage={covered:.1%}" in done.stderr
    assert {"positions.png", "reconstructions.png"} <= contents(tmp_path).keys()
    again = subprocess.run([*command, "--resume"], capture_output=True, text=True)
    assert (again.returncode, again.stdout, again.stderr) == (0, done.stdout, "")


@pytest.mark.parametrize(
    ("system", "method", "pictures"),
    [
        ("lenia", "taxons", {"reconstructions.png", "gallery-animal.png"}),
        ("maze", "holmes", {"tree.png", "positions.png", "report.html"}),
    ],
)
@pytest.mark.slow
def test_methods_and_systems_combine(system, method, pictures, tmp_path):
    assert main(["run", system, method, "--preset", "smoke", "--out", str(tmp_path)]) == 0
    assert pictures <= contents(tmp_path).keys()
    assert json.loads((tmp_path / "summary.json").read_text())["discoveries"] > 20


@pytest.mark.whole
def test_a_run_is_never_overwritten(example, capsys):
    before = contents(example)
    assert "holds one" in refusal(capsys, "run", "lenia", "random", *TINY, "--out", example)
    assert "is a file" in refusal(
        capsys, "run", "lenia", "random", *TINY, "--out", example / "tree.png"
    )
    assert contents(example) == before


def test_runs_without_a_folder_get_a_new_one_each_and_record_their_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs" / "lenia-imgep-smoke").mkdir(parents=True)
    assert (
        main(["run", "--seed", "4", "--size", "24", "lenia", "imgep", "--growth=step", *TINY]) == 0
    )
    folder = tmp_path / "runs" / "lenia-imgep-smoke-2"
    settings = tomllib.loads((folder / "settings.toml").read_text())
    assert [settings[name] for name in ("seed", "size", "growth", "frames")] == [4, 24, "step", 30]
    assert not (folder / "tree.png").exists()


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        (
            "run lenia holmes --size 100",
            "size of the observations must be a multiple of input_size",
        ),
        ("run lenia holmes --input-size 48", "input_size must be one of 32, 64, 128"),
        ("run lenia holmes --budget 0", "budget must be a whole number of at least 1, not 0"),
        ("run lenia holmes --budget -5", "budget must be a whole number of at least 1, not -5"),
        (
            "run lenia holmes --budget many",
            "budget must be a whole number of at least 1, not 'many'",
        ),
        ("run lenia holmes --budget 2000000000", "GB: lower budget"),
        ("run lenia holmes --learning-rate nan", "learning_rate must be a number from 0 to 1"),
        ("run lenia holmes --seed -1", "seed must be a whole number of at least 0"),
        ("run lenia holmes --preset fast", "preset must be one of smoke, quick, standard, paper"),
        ("run lenia sherlock", "method must be one of random, sobol, imgep, imgep-pretrained"),
        (
            "run life holmes",
            "system must be one of lenia, lenia-creatures, flow-lenia",
        ),
        ("run nowhere:system holmes", "cannot import nowhere"),
        ("run tests.toys:Blob holmes", "tests.toys has no 'Blob'; the nearest is Blobs"),
        ("run tests.toys:run holmes", "lacks sample and mutate and spec"),
        ("run tests.toys:Blobs imgep", "imgep needs descriptors, or a vector for an observation"),
        ("run tests.toys:Blobs ns", "ns needs a measure named position"),
        ("run lenia holmes --config none.toml", "there is no file none.toml"),
        ("run lenia holmes --resume", "--resume needs --out"),
        ("run lenia holmes --save-every -1", "save_every must be a number of at least 0"),
        ("run maze holmes-animals", "needs a class of animals, which maze does not have"),
        ("run maze ns --criterion surprise", "--criterion is not a setting of maze ns"),
        ("run lenia", "required: METHOD"),
        (
            "run lenia random --epochs 3",
            "--epochs is not a setting of lenia random, which has --size",
        ),
        ("run lenia holmes --bugdet=3", "--bugdet is not a setting; the nearest is --budget"),
        ("run lenia holmes quick", "quick is not a setting"),
        ("run lenia holmes --budget", "--budget: expected one argument"),
        ("compare maze ns", "required: --out"),
        ("compare maze --out c", "required: METHOD"),
        ("compare maze ns NS --out c", "method NS is given twice"),
        ("compare maze ns sherlock --out c", "method must be one of random, sobol, imgep"),
        ("compare lenia ns --out c", "ns needs a measure named position"),
        ("compare maze ns --seeds 0 --out c", "seeds must be a whole number from 1 to 1000"),
        ("compare maze ns --seed 1 --out c", "--seed is not a setting; the nearest is --seeds"),
        ("compare maze ns rs --epochs 1 --out c", "epochs is not a setting of maze or of any"),
        ("compare maze ns random --budget 250 --out c", "must be a multiple of 100, not 250"),
        ("compare maze ns --budget many --out c", "budget must be a whole number"),
        ("compare maze rs ns --elites 51 --out c", "elites must be at most half"),
        ("compare lenia random --budget 2000000000 --out c", "GB: lower budget"),
        ("compare lenia random --patterns 1 --out c", "patterns must be 0 or at least 2"),
        ("wander", "invalid choice: 'wander'"),
    ],
)
def test_bad_input_gets_one_line_before_anything_runs(
    command, words, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(runner, "explore")
    assert words in refusal(capsys, *command.split())
    assert not contents(tmp_path)


def test_help_lists_the_methods_settings_with_the_presets_values(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["run", "lenia", "holmes", "--preset", "smoke", "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert "--max-splits N cap on the number of splits (3)" in text
