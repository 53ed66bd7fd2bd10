import dataclasses
import json
import re
import signal
from typing import Any

import chex
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
import jaxplore.report
from jaxplore.runs.running import checkpoints, rescue, runner
from tests.commands import NEEDLE, contents, refusal, succeed
from tests.toys import Needle, small_elites, small_imgep


def local_explorer(budget=60, **changes):
    """Its system is a closure, which can neither be pickled nor imported."""

    def rollout(key, at):
        return jx.Outcome(at["xy"], {"position": at["xy"], "label": at["xy"][0] > 0.5})

    system = jx.Custom(rollout, low={"xy": [0, 0]}, high={"xy": [1, 1]}, classes=["left", "right"])
    system.position_bounds = (0, 1), (0, 1)
    return small_imgep(system, jx.Fixed(jnp.sin), budget=budget, **changes)


@flax.struct.dataclass
class Foreign:
    inner: Any
    archive: jx.Archive
    key: jax.Array
    total: float


class Minimal:
    """Keeps the protocol and no more. Its state has no step, is no tuple, and holds a key."""

    def __init__(self, steps=4):
        self.inner = jx.RandomSearch(Needle(), budget=10 * steps, batch_size=10)
        self.system, self.batch_size, self.steps = Needle(), 10, steps
        self.ask, self.tell, self.enlarge = self.inner.ask, self.inner.tell, self.inner.enlarge

    def init(self, key):
        state = self.inner.init(key)
        return Foreign(state._replace(archive=None), state.archive, key, 0.0)

    def step(self, key, state):
        new, info = self.inner.step(state.key, state.inner._replace(archive=state.archive))
        rest = new._replace(archive=None), new.archive, key, state.total + 1
        return Foreign(*rest), info._replace(training=None)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    out = tmp_path_factory.mktemp("saved")
    return out, jx.run(local_explorer(), out, seed=3, progress=False)


def test_without_a_folder_it_finds_the_same_and_writes_nothing(
    saved, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    np.testing.assert_equal(jx.run(local_explorer(), seed=3).discoveries, saved[1].discoveries)
    assert "60/60" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_its_folder_opens_without_the_objects_that_made_it(saved, tmp_path, capsys):
    out, run = saved
    explorer, state, found = jx.load(out)
    np.testing.assert_equal(found, run.discoveries)
    chex.assert_trees_all_equal(
        (state.archive, state.encodings), (run.state.archive, run.state.encodings)
    )
    chex.assert_trees_all_equal(jx.load(out, local_explorer()).state, run.state)
    succeed("export", out, "--only", "right", "--out", tmp_path / "a.npz")
    np.testing.assert_equal(np.load(tmp_path / "a.npz")["id"], np.flatnonzero(found["label"]))
    succeed("report", out)
    assert '"coverage"' in (out / "report.html").read_text()

    assert "give --out" in refusal(capsys, "report", out)
    assert "only its script" in refusal(capsys, "replay", out, 0, "--out", tmp_path / "a.gif")
    assert "resume=True" in refusal(capsys, "resume", out)
    assert explorer is None
    assert jx.report.positions(explorer, state).axes
    with pytest.raises(jx.JaxploreError, match="give load the system or the explorer"):
        jx.run(explorer)


def test_a_callback_sees_each_step_and_stops_a_run_that_then_resumes(saved, tmp_path):
    def watch(step, state, info):
        seen.append((step, int(state.archive.count), int(info.stored)))
        return state.archive.count >= 30

    seen, given = [], {"seed": 3, "progress": False}
    assert jx.run(local_explorer(40), tmp_path, callback=watch, **given).state.step == 3
    assert seen == [(0, 10, 10), (1, 20, 10), (2, 30, 10)]
    before = contents(tmp_path)
    for explorer, more, words in [
        (local_explorer(), {}, "resume=True"),
        (local_explorer(), {"resume": True, "seed": 0}, "seed 3, not 0"),
        (local_explorer(batch_size=20), {"resume": True}, "batch_size 10, not 20"),
        (local_explorer(20), {"resume": True}, "at least the 30 rollouts"),
    ]:
        with pytest.raises(jx.JaxploreError, match=words):
            jx.run(explorer, tmp_path, **given | more)
    other = small_imgep(Needle(), jx.Fixed(jnp.sin))
    with pytest.raises(jx.JaxploreError, match="system Custom, not Needle"):
        jx.run(other, tmp_path, resume=True, **given)
    with pytest.raises(jx.JaxploreError, match="saved with another system"):
        jx.run(other, tmp_path, resume=True, allow_changes=True, **given)
    assert contents(tmp_path) == before
    run = jx.run(local_explorer(), tmp_path, resume=True, callback=lambda *_: 7, **given)
    chex.assert_trees_all_equal(run.state, saved[1].state)


def test_the_shortest_time_limit_makes_one_step_and_says_how_to_go_on(saved, tmp_path, capsys):
    run = jx.run(local_explorer(), tmp_path, seed=3, minutes=1e-9)
    assert (run.summary["rollouts"], run.summary["finished"]) == (10, False)
    assert "call run again with resume=True" in capsys.readouterr().err
    run = jx.run(local_explorer(), tmp_path, seed=3, minutes=60, resume=True)
    assert "stopped" not in capsys.readouterr().err
    chex.assert_trees_all_equal(run.state, saved[1].state)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_what_a_callback_raises_and_ctrl_c_come_after_a_save_or_with_the_run(error, tmp_path):
    def fail(step, state, info):
        if step == 1:
            return signal.raise_signal(signal.SIGINT) if error is KeyboardInterrupt else 1 / 0
        return None

    with pytest.raises(error):
        jx.run(local_explorer(), tmp_path, callback=fail, progress=False)
    assert len(jx.load(tmp_path).discoveries["step"]) == 20
    with pytest.raises(error, match="first 20 rollouts are not lost") as raised:
        jx.run(local_explorer(), callback=fail, progress=False)
    np.testing.assert_equal(raised.value.partial_run.discoveries, jx.load(tmp_path).discoveries)
    assert not raised.value.partial_run.summary["finished"]


@pytest.mark.parametrize("make", [local_explorer, small_elites])
def test_a_step_that_fails_without_a_folder_leaves_a_copy_of_an_earlier_state(make, monkeypatch):
    def metrics(explorer, number, *rest, real=runner._metrics):
        return 1 / 0 if number == 3 else real(explorer, number, *rest)

    def watch(step, state, info):
        states.append(jax.tree.map(np.array, state))

    states = []
    monkeypatch.setattr(runner, "_metrics", metrics)
    monkeypatch.setattr(rescue, "_LEAST_SECONDS_AT_RISK", 0)
    monkeypatch.setattr(checkpoints, "_SECONDS_AT_RISK", 0.0)
    with pytest.raises(ZeroDivisionError) as raised:
        jx.run(make(), callback=watch, progress=False)
    run = raised.value.partial_run
    assert run.summary["rollouts"] == 3 * run.explorer.batch_size
    chex.assert_trees_all_equal(jax.device_get(run.state), states[2])


def test_the_report_of_an_object_books_compiling_apart_and_names_no_preset(tmp_path):
    def contents_of(page):
        return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])

    system = jx.Custom(lambda key, x: x, low=[0, 0], high=[1, 1])
    run = jx.run(jx.RandomSearch(system, budget=50), progress=False)
    data = contents_of(run.report(tmp_path / "a.html"))
    assert data["times"]["starting"] == run.summary["compile_seconds"] > 0
    assert "preset" not in data["settings"]


def test_an_object_with_only_the_protocol_runs_resumes_and_works_in_the_command(tmp_path):
    whole = jx.run(Minimal(), progress=False)
    jx.run(Minimal(2), tmp_path / "a", progress=False)
    resumed = jx.run(Minimal(), tmp_path / "a", resume=True, progress=False)
    np.testing.assert_equal(resumed.discoveries, whole.discoveries)
    assert resumed.state.total == 4
    succeed(*NEEDLE[:-1], "--out", tmp_path / "b", build=lambda experiment: Minimal())
    np.testing.assert_equal(jx.load(tmp_path / "b").discoveries, whole.discoveries)


@pytest.mark.whole
def test_parts_that_have_names_leave_a_folder_that_the_commands_go_on_with(tmp_path, mesh):
    explorer = jx.NoveltySearch(jx.Billiard(20), jx.Noise(), budget=20, batch_size=10, mesh=mesh)
    jx.run(explorer, tmp_path, progress=False)
    assert jx.load(tmp_path, mesh=mesh).explorer == explorer
    succeed("resume", tmp_path, "--budget", 30, "--quiet", "--no-report")
    larger = dataclasses.replace(jx.load(tmp_path, mesh=mesh).explorer, budget=40)
    assert jx.run(larger, tmp_path, resume=True, progress=False).state.step == 4


def test_a_system_of_ours_replays_under_an_explorer_that_has_no_name(tmp_path, capsys):
    jx.run(small_imgep(jx.Billiard(20), jx.Parameters(), budget=10), tmp_path, progress=False)
    succeed("replay", tmp_path, 0, "--out", tmp_path / "a.gif")
    assert not capsys.readouterr().err


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("explorer", "more", "words"),
    [
        (jx.IMGEP, {}, "not the class IMGEP"),
        (Needle(), {}, "lacks ask, batch_size"),
        (Minimal(), {"seed": -1}, "seed must be"),
        (Minimal(), {"callback": 3}, "callback must be a function"),
        (Minimal(), {"minutes": True}, "minutes must be a number above 0, not True"),
        (Minimal(), {"resume": True}, "resume needs out"),
        (jx.RandomSearch(jx.Custom(low=0, high=1, spec=jx.Spec((1,)))), {}, "has no rollout"),
    ],
)
def test_what_cannot_run_is_refused(explorer, more, words):
    with pytest.raises(jx.JaxploreError, match=words):
        jx.run(explorer, **more)
