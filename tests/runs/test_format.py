"""Stored runs of format 1, which every release must open. Never make them again."""

import shutil
import zlib
from pathlib import Path

import chex
import jax
import pytest

import jaxplore as jx
from tests.commands import succeed

STORED = Path(__file__).parent / "format-1"
CHECKSUMS = {
    "holmes": (255579475486, 37560963400),
    "taxons": (226401936679, 32019878515),
    "vectors": (136101437411, 24144364385),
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
