"""Stored runs of format 1, which every release must open. Never make them again."""

import csv
import shutil
import zlib
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import pytest

import jaxplore as jx
from jaxplore.runs.storage import folder
from tests.commands import succeed
from tests.toys import Needle

STORED = Path(__file__).parent / "format-1"
CHECKSUMS = {
    "holmes": (255579475486, 37560963400),
    "taxons": (226401936679, 32019878515),
    "vectors": (136101437411, 24144364385),
    "creatures": (46423690675, 43605064119),
}
"""Of all the values in the state, and of the discoveries."""


def checksum(tree):
    return sum(zlib.crc32(leaf.tobytes()) for leaf in jax.tree.leaves(jax.device_get(tree)))


@pytest.mark.parametrize("name", CHECKSUMS)
def test_a_stored_run_opens_whole(name):
    _, state, found = jx.load(STORED / name)
    assert (checksum(state), checksum(found)) == CHECKSUMS[name]


@pytest.mark.parametrize("name", ["holmes", "taxons"])
def test_a_stored_run_resumes_and_keeps_its_discoveries(name, tmp_path):
    before = jx.load(STORED / name).discoveries
    copy = shutil.copytree(STORED / name, tmp_path / name)
    succeed("resume", copy, "--budget", 60, "--quiet", "--no-report")
    _, state, after = jx.load(copy)
    assert state.step == 6
    assert len(after["step"]) > len(before["step"])
    for column in before.keys() - {"code", "error", "leaf"}:
        chex.assert_trees_all_equal(after[column][: len(before[column])], before[column])


def test_stored_creatures_keep_their_stars_and_fates_through_a_resume(tmp_path, capsys):
    copy = shutil.copytree(STORED / "creatures", tmp_path / "run")
    succeed("resume", copy, "--budget", 30, "--quiet", "--no-report")
    assert "start_from" not in capsys.readouterr().err
    succeed("export", copy, "--only", "starred", "--out", tmp_path / "stars.csv")
    stars = csv.DictReader((tmp_path / "stars.csv").read_text("utf-8-sig").splitlines())
    found = [(star["id"], star["note"], star["fate"]) for star in stars]
    assert found == [("3", "café", "spreading"), ("12", "", "spreading")]


def test_a_stored_run_of_a_script_opens_and_resumes(tmp_path):
    def build(experiment):
        sizes = {"budget": experiment.settings(jx.IMGEP)["budget"], "batch_size": 10}
        return jx.IMGEP(Needle(), jx.Fixed(jnp.sin), random_rollouts=10, **sizes)

    copy = shutil.copytree(STORED / "script", tmp_path / "run")
    _, state, found = jx.load(copy, build(folder.read(copy)[0].experiment))
    assert (checksum(state), checksum(found)) == (27576558368, 27960469878)
    succeed("resume", copy, "--budget", 40, "--quiet", "--no-report", build=build)
    assert folder.read(copy)[1].step == 4
