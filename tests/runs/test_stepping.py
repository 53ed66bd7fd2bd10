"""Several steps in one compiled call, against a plain loop that makes one at a time."""

import dataclasses
import itertools
import json

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.analysis import coverage
from jaxplore.runs.running import pacing, stepping
from jaxplore.runs.running.guide import Guide
from jaxplore.runs.storage.steering import Steering
from tests.toys import Needle, small_elites


@dataclasses.dataclass(frozen=True)
class Placed(Needle, jx.System):
    """Has positions and kinds, whose metrics are made on the host from the archive's measures."""

    position_bounds = (-1, 1), (-1, 1)

    def rollout(self, key, params):
        outcome = super().rollout(key, params)
        return outcome._replace(measures=outcome.measures | {"position": params})

    def summary(self, measures):
        return {"kinds": len(np.unique(measures["position"].round(1))), "travelling_kinds": 0}


@dataclasses.dataclass(frozen=True)
class Eventful(jx.RandomSearch):
    """Says that its step 5 trains, and that from step 40 on nothing is valid."""

    def step(self, key, state):
        new, info = super().step(key, state)
        stats = jx.TrainingStats(jnp.int32(state.step == 5), jnp.float32(1))
        invalid = jnp.where(state.step >= 40, self.batch_size, info.invalid)
        return new, info._replace(invalid=invalid, training=stats)


@pytest.fixture
def calls(monkeypatch):
    """The number of steps in each call of a run. No call is cut short by the clock."""

    def add(self, count, *times, real=pacing.Pace.add):
        counts.append(count)
        return real(self, count, *times)

    counts = []
    monkeypatch.setattr(pacing.Pace, "add", add)
    monkeypatch.setattr(pacing, "_SECONDS_A_CALL", 1000)
    return counts


def call(steps, first, count, state):
    return steps(stepping.run_keys(0)[1], np.int32(first), np.int32(count), state)


@pytest.mark.parametrize("keeps_elites", [True, False])
def test_long_calls_give_the_state_and_the_metrics_of_a_plain_loop(
    keeps_elites, calls, mesh, tmp_path
):
    system, sizes = Placed(), {"budget": 600, "batch_size": 10, "mesh": mesh}
    if keeps_elites:
        explorer = small_elites(system, container=jx.DominatedNovelty(30), **sizes)
    else:
        explorer = jx.RandomSearch(system, **sizes)
    run = jx.run(explorer, tmp_path, progress=False)
    assert max(calls) > 4
    (note,) = tmp_path.glob("saves/*/save.json")
    rows = json.loads(note.read_text())["metrics"]
    assert [row["step"] for row in rows] == list(range(60))
    assert (np.diff([row["seconds"] for row in rows]) >= 0).all()

    init_key, steps_key = stepping.run_keys(0)
    step, state = jax.jit(explorer.step), jax.jit(explorer.init)(init_key)
    for number, row in enumerate(rows):
        state, _ = step(jax.random.fold_in(steps_key, number), state)
        count = int(state.archive.count)
        positions = np.asarray(state.archive.measures["position"])[:count]
        expected = {"discoveries": count, "coverage": coverage(positions, system.position_bounds)}
        expected |= system.summary({"position": positions})
        expected |= explorer.figures(state) if keeps_elites else {}
        assert {name: row[name] for name in expected} == expected
    chex.assert_trees_all_equal(run.state, state)


def test_a_call_ends_at_a_step_that_trains_and_a_run_gives_up_at_the_same_step(calls, tmp_path):
    explorer = Eventful(Needle(), budget=10_000, batch_size=100)
    state = jax.jit(explorer.init)(stepping.run_keys(0)[0])
    assert call(stepping.jitted_steps(explorer), 0, 20, state).made == 6

    with pytest.raises(jx.JaxploreError, match="the last 500 rollouts were all invalid"):
        jx.run(explorer, tmp_path, progress=False)
    assert (sum(calls), max(calls) > 1) == (45, True)


def test_a_callback_and_a_save_after_each_step_get_every_step(calls, tmp_path, monkeypatch):
    explorer, seen = Eventful(Needle(), budget=2000, batch_size=100), []
    jx.run(explorer, callback=lambda _, state, info: seen.append(int(state.step)), progress=False)
    assert seen == list(range(1, 21))

    monkeypatch.setattr("jaxplore.runs.storage.saves._write_state", lambda *_: None)
    jx.run(explorer, tmp_path, save_every=0, progress=False)
    assert len(list(tmp_path.glob("saves/*"))) == 20


def test_the_step_is_traced_once_and_the_archive_is_not_copied(mesh):
    class Counting(jx.QualityDiversity):
        def step(self, key, state):
            traces.append(state)
            return super().step(key, state)

    wide = jx.Custom(lambda key, x: jx.Outcome(x, {"luck": x[0]}), low=[0] * 500, high=[1] * 500)
    parts = wide, jx.Fixed(lambda x: x[:2]), jx.Grid([0, 0], [1, 1], 100)
    explorer, traces = Counting(*parts, fitness="luck", batch_size=10, mesh=mesh), []
    state = jax.jit(explorer.init)(stepping.run_keys(0)[0])
    memory = call(stepping.jitted_steps(explorer).lower, 0, 1, state).compile().memory_analysis()
    assert len(traces) == 1
    beside = memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    assert beside < state.archive.observation.nbytes / mesh.size / 2


def test_a_step_that_calls_python_has_a_call_to_itself():
    def rollout(key, x):
        return jax.pure_callback(np.sin, x, x, vmap_method="sequential")

    explorer = jx.RandomSearch(jx.Custom(rollout, low=0, high=1), budget=20, batch_size=2)
    state = jax.jit(explorer.init)(stepping.run_keys(0)[0])
    made = call(stepping.jitted_steps(explorer), 0, 10, state)
    assert (made.state.step, made.room) == (1, 1)


def test_a_call_ends_before_the_step_of_a_logged_score():
    guide = Guide(jx.RandomSearch(Needle(), budget=100, batch_size=1), Steering().scored(30, {}))
    assert [guide.steps_without_acting(step) for step in (0, 29, 30, 99)] == [30, 1, 70, 1]


@pytest.mark.parametrize("period", [2, 7, 30, 500])
def test_no_call_holds_two_of_the_slow_steps_that_come_at_intervals(period):
    costs = np.where(np.arange(1, 5001) % period, 1e-4, 1.0)
    pace, first, longest = pacing.Pace(), 0, 0
    while first < len(costs):
        count = pace.count(len(costs) - first, 60)
        seconds = costs[first : first + count].sum()
        assert seconds < 1.03
        ends = pace.add(count, 0.0, float(seconds))
        assert all(a < b for a, b in itertools.pairwise([0, *ends]))
        first, longest = first + count, max(longest, count)
    assert longest >= period // 4
