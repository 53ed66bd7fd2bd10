"""Stored runs of each format, which every release must open. Never make them again."""

import csv
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import Experiment
from jaxplore.runs.running.defaults import with_recorded_defaults
from jaxplore.runs.storage import folder, formats
from jaxplore.systems.brax import MLP, Sinusoids, Trajectories
from jaxplore.systems.lenia import Creature, Kernel
from tests.commands import load, succeed
from tests.toys import Needle, small_elites

STORED = Path(__file__).parent / "format-1"
CHECKSUMS = {
    "holmes": (255579475486, 37560963400),
    "taxons": (226401936679, 32019878515),
    "vectors": (136101437411, 24144364385),
    "creatures": (46423690675, 43605064119),
    "steered": (270485320915, 56871837365),
}
"""Of all the values in the state, and of the discoveries."""


def checksum(tree):
    return sum(zlib.crc32(leaf.tobytes()) for leaf in jax.tree.leaves(jax.device_get(tree)))


@pytest.mark.parametrize("name", CHECKSUMS)
def test_a_stored_run_opens_whole(name):
    explorer, state, found = load(STORED / name)
    for later in getattr(explorer.system, "later_measures", ()):
        assert np.isnan(state.archive.measures.pop(later)[: state.archive.count]).all()
    assert (checksum(state), checksum(found)) == CHECKSUMS[name]


@pytest.mark.parametrize("name", ["holmes", "taxons"])
@pytest.mark.whole
def test_a_stored_run_resumes_and_keeps_its_discoveries(name, tmp_path):
    before = load(STORED / name).discoveries
    copy = shutil.copytree(STORED / name, tmp_path / name)
    succeed("resume", copy, "--budget", 60, "--quiet", "--no-report")
    _, state, after = load(copy)
    assert state.step == 6
    assert len(after["step"]) > len(before["step"])
    for column in before.keys() - {"code", "error", "leaf"}:
        chex.assert_trees_all_equal(after[column][: len(before[column])], before[column])
    is_old = np.arange(len(after["step"])) < len(before["step"])
    for later in {"holmes": ["mass", "contrast", "stillness"], "taxons": ["reward"]}[name]:
        np.testing.assert_array_equal(np.isnan(after[later]), is_old)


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
    with pytest.raises(jx.JaxploreError, match=r"call load\(path, explorer\)"):
        load(copy)
    _, state, found = load(copy, build(folder.read(copy)[0].experiment))
    assert (checksum(state), checksum(found)) == (27576558368, 27960469878)
    succeed("resume", copy, "--budget", 40, "--quiet", "--no-report", build=build)
    assert folder.read(copy)[1].step == 4


@pytest.mark.whole
def test_stored_scores_still_steer_a_run_of_two_channels(tmp_path):
    copy = shutil.copytree(STORED / "steered", tmp_path / "run")
    succeed("resume", copy, "--budget", 60, "--quiet", "--no-report")
    _, state, found = load(copy)
    assert state.scores.tolist() == [0, 0.5, 0.75]  # the first was logged for a later step
    assert found["observation"].shape == (60, 32, 32, 2)


def test_stored_elites_of_format_2_open_whole():
    _, state, found = load(STORED.with_name("format-2") / "elites")
    assert state.floor == 0
    assert (checksum(state._replace(floor=None)), checksum(found)) == (72729433182, 36864494491)


def test_a_stored_run_keeps_the_step_and_the_waits_that_were_the_defaults():
    record, _ = folder.read(STORED.with_name("format-2") / "elites")
    today = jx.QualityDiversity(
        Needle(), jx.Measured("luck"), emitter=jx.CMAMAE(), fitness="luck", budget=60
    )
    kept = with_recorded_defaults(today, record)
    assert (kept.emitter.sigma, kept.random_rollouts, kept.learn_every) == (0.5, 100, 60)
    of_an_object = record._replace(built={"emitter_object": repr(jx.CMAMAE(0.7))})
    assert with_recorded_defaults(today, of_an_object).emitter.sigma == 0.7


def test_a_stored_hunt_opens_whole():
    _, state, found = load(STORED.with_name("format-2") / "hunt")
    assert (checksum(state), checksum(found)) == (114057876414, 85084690542)


@pytest.mark.whole
def test_a_stored_frontier_search_opens_whole_and_resumes(tmp_path):
    copy = shutil.copytree(STORED.with_name("format-2") / "frontier", tmp_path / "run")
    _, state, found = load(copy)
    assert (checksum(state), checksum(found)) == (54799226623, 28815055865)
    succeed("resume", copy, "--budget", 100, "--quiet", "--no-report")
    after = load(copy).discoveries
    assert after["code"].shape == (100, 12)
    np.testing.assert_array_equal(after["observation"][:80], found["observation"])


def test_each_of_our_tuples_in_a_state_is_in_the_table_of_stored_names():
    def ours(tree):
        if hasattr(tree, "_fields") and type(tree).__module__.startswith("jaxplore."):
            yield f"{type(tree).__module__.split('.')[-1]}.{type(tree).__name__}", len(tree)
        for child in (
            tree.values() if isinstance(tree, dict) else tree if isinstance(tree, tuple) else ()
        ):
            yield from ours(child)

    key, blob = jax.random.key(0), Creature(np.eye(3), 5, 10, [Kernel((1,), 0.2, 0.02)])
    makers = [
        Experiment("tests.toys:Needle", m, "smoke").explorer().init
        for m in ("random", "imgep-vae", "holmes", "taxons", "frontier")
    ]
    makers += [small_elites(emitter=jx.CMAMAE()).init, lambda key: jx.DominatedNovelty().init(2)]
    systems = jx.Lenia(), jx.Lenia(kernels=2), jx.Lenia(start_from=[blob]), jx.Maze(), jx.Billiard()
    makers += [jx.LeniaCreatures().sample, jx.IMGEP(Needle(), jx.Projected(jx.Fixed(jnp.sin))).init]
    makers += [system.sample for system in systems]
    makers += [
        lambda key, kind=kind: kind().sample(key, 2, 2) for kind in (MLP, Sinusoids, Trajectories)
    ]
    found = dict(ours(tuple(jax.eval_shape(make, key) for make in makers)))
    assert found == {name: len(fields.split()) for name, fields in formats.STORED_NAMES.items()}


def test_a_renamed_field_keeps_its_stored_name():
    class Scale(NamedTuple):
        centre: int
        width: int

    assert formats.named({"a": Scale(1, 2)}) == {"a.centre": 1, "a.width": 2}
    Scale.__module__ = "jaxplore.spaces.inputs"
    assert formats.named({"a": Scale(1, 2)}) == {"a.mean": 1, "a.spread": 2}


def test_a_migration_is_applied_to_the_discoveries_and_to_the_state(monkeypatch):
    def doubled(arrays):
        return arrays | {
            name: 2 * arrays[name] for name in arrays.keys() & {"params", "encodings.code"}
        }

    before = load(STORED / "vectors").discoveries
    monkeypatch.setitem(formats.MIGRATIONS, 1, doubled)
    after = load(STORED / "vectors").discoveries
    for name in "params", "code":
        np.testing.assert_array_equal(after[name], 2 * before[name])
