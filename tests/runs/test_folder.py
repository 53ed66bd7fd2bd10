import dataclasses
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import Experiment
from jaxplore.runs.storage import folder, transfer
from tests.commands import NEEDLE, contents, load, refusal, succeed
from tests.toys import Needle


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Five steps, with a save after each."""
    path = tmp_path_factory.mktemp("original")
    succeed(*NEEDLE, "--budget", 100, "--save-every", 0, "--out", path)
    return path


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved [é] run")


def test_a_save_holds_only_what_is_new_and_two_states_are_kept(run):
    saves = sorted((run / "saves").iterdir())
    assert [(save / "state").exists() for save in saves] == [False, False, False, True, True]
    for step, save in enumerate(saves):
        (block,) = save.glob("*.npz")
        with np.load(block) as rows:
            assert rows["step"].tolist() == [step] * 20


def test_a_run_records_its_format_and_library_versions(run):
    record = json.loads((run / "run.json").read_text())
    assert (record["format"], record["settings"]["seed"]) == (3, 0)
    assert (
        record["versions"].items() >= {"jax": jax.__version__, "jaxplore": jx.__version__}.items()
    )


def test_the_size_of_a_block_changes_nothing(run, tmp_path, monkeypatch):
    whole = load(run)
    monkeypatch.setattr(transfer, "_BLOCK_BYTES", 300)
    succeed(*NEEDLE, "--budget", 100, "--out", tmp_path / "small")
    assert len(list(tmp_path.glob("small/saves/*/*.npz"))) > 10
    for path in (run, tmp_path / "small"):
        chex.assert_trees_all_equal(load(path)[1:], whole[1:])


def test_a_second_writer_is_refused_and_readers_are_not(run, tmp_path, capsys):
    with folder.locked(run):
        other = [sys.executable, "-m", "jaxplore", "resume", run]
        done = subprocess.run(other, capture_output=True, text=True)
        assert done.returncode == 2
        assert done.stderr == f"jaxplore: another process is writing to {run}\n"
        assert "holds one" in refusal(capsys, *NEEDLE, "--out", run)
        succeed("export", run, "--out", tmp_path / "found.csv")
        succeed("replay", run, 0, "--out", tmp_path / "first.gif")
        assert load(run).state.step == 5


@pytest.mark.parametrize("room", [100, 1000, 3000])
def test_a_full_disk_gives_one_line_and_the_last_save_still_opens(room, run, monkeypatch, capfd):
    def add(self, *arguments, real=folder.Saves.add):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))  # no file may grow past it
        try:
            real(self, *arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    before = contents(run / "saves")
    monkeypatch.setattr(folder.Saves, "add", add)
    line = refusal(capfd, "resume", run, "--budget", 200, "--quiet")
    assert "cannot save" in line
    assert "File too large" in line
    assert line.endswith("the run can be resumed from step 5")
    assert contents(run / "saves") == before
    assert load(run).state.step == 5


def test_a_read_only_folder_gives_one_line_and_still_opens(original, capsys):
    with tempfile.TemporaryDirectory() as home:
        run = shutil.copytree(original, Path(home, "run"), ignore=shutil.ignore_patterns(".lock"))
        for path in (Path(home), run, *run.rglob("*")):
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            assert f"cannot write to {run}: Permission denied" in refusal(capsys, "resume", run)
            assert folder.read(run)[1].step == 5
        finally:
            os.seteuid(user)


def test_any_truncated_file_of_the_last_save_is_named_and_the_save_before_opens(run, capsys):
    paths = (run / "saves" / "0000000005").rglob("*")
    last = [path for path in paths if path.is_file() and path.stat().st_size]
    assert len(last) > 4
    for path in last:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        assert refusal(capsys, "resume", run) == (
            f"jaxplore: {path} is damaged or cut short; --last-good opens the save of step 4"
        )
        assert folder.read(run, last_good=True)[1].step == 4
        path.write_bytes(whole)


@pytest.mark.parametrize("damaged", ["run.json", "saves/0000000005/save.json"])
def test_a_damaged_run_resumes_from_its_last_good_save(damaged, run, original, capsys):
    os.truncate(run / damaged, 10)
    assert "--last-good" in refusal(capsys, "resume", run)
    succeed("resume", run, "--last-good")
    chex.assert_trees_all_equal(load(run)[1:], load(original)[1:])


def test_a_changed_figure_in_a_save_is_noticed(run, capsys):
    note = run / "saves" / "0000000005" / "save.json"
    note.write_text(note.read_text().replace('"count": 100', '"count": 110'))
    assert "save.json is damaged" in refusal(capsys, "export", run, "--out", run / "found.npz")


def test_a_resume_under_other_conditions_says_which(run, monkeypatch, capsys):
    monkeypatch.setattr(jx, "__version__", "9.9")
    succeed("resume", run)
    assert "since the last save: jaxplore;" in capsys.readouterr().err


def test_a_missing_save_is_named(run, capsys):
    shutil.rmtree(run / "saves" / "0000000002")
    assert "0000000002 is missing, and no whole save is left" in refusal(capsys, "resume", run)


@pytest.mark.parametrize("command", ["resume", "export --out a.npz", "replay 0 --out a.gif"])
def test_no_run_and_a_newer_format_are_refused_untouched(command, run, monkeypatch, capsys):
    monkeypatch.chdir(run.parent)
    name, *rest = command.split()
    (run / "run.json").write_text('{"format": 4}')
    before = contents(run.parent)
    assert "has format 4, but this jaxplore reads only up to 3" in refusal(capsys, name, run, *rest)
    assert "not the folder of a run: it has no run.json" in refusal(capsys, name, ".", *rest)
    assert "it does not exist" in refusal(capsys, name, "nowhere", *rest)
    assert contents(run.parent) == before


def test_a_run_killed_before_its_first_save_resumes_from_the_start(run, original, capsys):
    shutil.rmtree(run / "saves")
    assert "no save yet" in refusal(capsys, "export", run, "--out", run / "found.npz")
    succeed("resume", run)
    chex.assert_trees_all_equal(load(run).state, load(original).state)


def test_a_scripts_own_explorer_is_never_swapped_for_the_recipes(tmp_path, capsys):
    def build(experiment):
        return dataclasses.replace(experiment.explorer(), system=Needle(noise=0.5))

    succeed(*NEEDLE, "--budget", 80, "--out", tmp_path, build=build)
    for other in None, Experiment.explorer:
        assert "system.noise 0.5, not 0.05" in refusal(capsys, "resume", tmp_path, build=other)
    succeed("resume", tmp_path, "--budget", 100, build=build)
    explorer = build(folder.read(tmp_path)[0].experiment)
    assert load(tmp_path, explorer).state.step == 5
    assert jx.load(tmp_path).state.archive.count == 100
    with pytest.raises(jx.JaxploreError, match=r"it has encodings.code as float32\[2\], where"):
        load(tmp_path, dataclasses.replace(explorer, space=jx.Noise()))
