"""`explore`, and what a run keeps of a simulator's calls."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pandas
import pytest

import jaxplore as jx
from jaxplore.api.exploring import sizes_for
from tests.commands import refusal

RANGES = {
    "rate": (0.1, 0.7),
    "solver": jx.Choice([None, min]),
    "step": 0.1,
    "grid": {"side": 2**40},
}


def decay(seed, params):
    """It ends early at a high rate, blows up at a low one, and shuffles its columns."""
    assert 0.1 <= params["rate"] <= 0.7
    assert params["solver"] in (None, min)
    assert (params["step"], params["grid"]) == (0.1, {"side": 2**40})
    times = np.arange(6 if params["rate"] > 0.6 else 10) / 2
    level = np.exp(-params["rate"] * times) * (np.inf if params["rate"] < 0.2 else 1)
    table = pandas.DataFrame({"level": level, "luck": np.random.rand() + random.random()}, times)
    return table[["luck", "level"]] if seed % 2 else table


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    out = tmp_path_factory.mktemp("explored")
    return out, jx.explore(decay, RANGES, budget=64, out=out, progress=False)


def test_columns_keep_their_names_and_times_and_a_short_series_its_last_value(explored):
    out, run = explored
    table = run.table()
    assert set(table["end_time"]) == {2.5, 4.5}
    np.testing.assert_allclose(
        table["level_last"], np.exp(-table["rate"] * table["end_time"]), 1e-5
    )
    assert run.observation(0).index.tolist() == [time / 2 for time in range(10)]
    assert jx.load(out).observation(3).equals(run.observation(3))
    assert jx.load(out).table().equals(table)
    assert not list((out / "calls").iterdir())


def test_what_blows_up_is_kept_with_its_parameters(explored):
    _, run = explored
    assert len(run.failures) == 64 - len(run.table()) > 0
    assert all(json.loads(failure["params"])["rate"] < 0.2 for failure in run.failures)
    assert run.table()["rate"].min() >= 0.2


def test_a_rerun_repeats_the_global_generators_draws_and_other_seeds_do_not(explored):
    _, run = explored
    before = np.random.get_state()
    own, other = run.rerun(5, seeds=2)
    np.testing.assert_array_equal(own, run.observation(5))
    assert (own != other).any()
    np.testing.assert_equal(np.random.get_state(), before)
    with pytest.raises(jx.JaxploreError, match="a rerun needs your code"):
        jx.load(explored[0]).rerun(5)


def test_any_executor_gives_the_same_run_with_several_batches_in_flight():
    running, most, lock = set(), [], threading.Lock()

    def simulate(seed, params):
        with lock:
            running.add(seed)
            most.append(len(running))
        time.sleep(0.002 * (seed % 10))
        running.remove(seed)
        return [params["x"], seed % 7]

    system = jx.Custom(ranges={"x": (0, 1)})
    sizes = {"budget": 64, "batch_size": 2, "random_rollouts": 4}
    explorer = jx.IMGEP(system, jx.Fixed(jnp.asarray), **sizes)
    alone = jx.run(explorer, simulate=simulate, progress=False)
    with ThreadPoolExecutor(6) as threads:
        shared = jx.run(explorer, simulate=simulate, executor=threads, workers=6, progress=False)
    assert shared.table().equals(alone.table())
    assert 2 < max(most) <= 6


def test_a_call_that_has_ended_is_not_made_again_after_an_interruption(tmp_path):
    seeds = []

    def simulate(seed, params):
        if len(seeds) == 13:
            seeds.append(None)
            raise GeneratorExit  # which no run catches
        seeds.append(seed)
        return [params["x"], 1]

    explorer = jx.RandomSearch(jx.Custom(ranges={"x": (0, 1)}), budget=20, batch_size=10)
    with pytest.raises(GeneratorExit):
        jx.run(explorer, tmp_path, simulate=simulate, progress=False)
    with max((tmp_path / "calls").glob("*.jsonl")).open("a") as file:
        file.write('\n{"row": 3, "values": "k05')  # as a kill may leave it
    run = jx.run(explorer, tmp_path, simulate=simulate, resume=True, progress=False)
    assert run.table()["seed"].tolist() == [seed for seed in seeds if seed is not None]


def test_a_system_in_jax_keeps_the_parameters_of_what_blows_up():
    system = jx.Custom(lambda key, p: {"root": jnp.sqrt(p["x"])}, ranges={"x": (-1, 3)})
    run = jx.run(jx.RandomSearch(system, budget=60, batch_size=4), progress=False)
    failed = [json.loads(failure["params"])["x"] for failure in run.failures]
    assert len(failed) == 60 - len(run.table()) > 0
    assert max(failed) < 0
    np.testing.assert_allclose(run.table()["root"] ** 2, run.table()["x"], 1e-5)
    assert jx.Run(run.explorer, run.state, {}).table()["root"].equals(run.table()["root"])
    np.testing.assert_allclose(run.rerun(2)[0], run.observation(2))


def test_a_matrix_that_may_be_an_image_is_asked_about_after_one_call():
    seeds = []

    def simulate(seed, params):
        seeds.append(seed)
        return np.zeros((32, 32))

    with pytest.raises(jx.JaxploreError, match='observation="trajectory" or "image"'):
        jx.explore(simulate, {"x": (0, 1)}, progress=False)
    assert len(seeds) == 1


@pytest.mark.parametrize("budget", [1, 50, 200, 1000, 2000, 100_000])
def test_the_sizes_spend_exactly_the_budget(budget):
    sizes = sizes_for(budget)
    assert budget % sizes["batch_size"] == 0
    assert sizes["random_rollouts"] <= max(budget // 8, sizes["batch_size"])


def test_wrong_uses_are_refused_before_any_call(capsys):
    for model, options, cause in [
        (decay, {}, "needs the ranges"),
        (jx.Maze(), {"ranges": RANGES}, "ranges of its own"),
        (decay, {"ranges": RANGES, "executor": ThreadPoolExecutor()}, "give workers"),
    ]:
        with pytest.raises(jx.JaxploreError, match=cause):
            jx.explore(model, **options)
    assert "--factor is for an SBML model" in refusal(capsys, "explore", "maze", "--factor", 2)


@pytest.mark.whole
def test_a_simulator_is_compared_with_the_baselines(tmp_path):
    seeds = []

    def simulate(seed, params):
        seeds.append(seed)
        return {"x": params["x"], "square": params["x"] ** 2}

    system = jx.Custom(ranges={"x": (0, 1)})
    options = {"seeds": 1, "budget": 16, "batch_size": 8, "patterns": 25, "progress": False}
    gap = {"gap": lambda found: np.diff(np.sort(found["params.x"])).max()}
    for _ in range(2):
        table = jx.compare(
            system, ["random", "sobol"], simulate=simulate, out=tmp_path, measures=gap, **options
        ).table
        assert len(seeds) == 25 + 2 * 16
    assert table["sobol"]["gap"].mean == pytest.approx(1 / 16, abs=1e-5)


@pytest.mark.whole
def test_a_dask_cluster_that_loses_a_worker_repeats_no_finished_call(tmp_path):
    distributed = pytest.importorskip("distributed")

    def simulate(seed, params):
        import os

        if len(list(tmp_path.iterdir())) == 10:
            time.sleep(0.5)  # by when its earlier results have been fetched
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        with (tmp_path / str(seed)).open("a") as file:
            file.write("x")
        return [params["x"], 1]

    explorer = jx.RandomSearch(jx.Custom(ranges={"x": (0, 1)}), budget=24, batch_size=4)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.Client(n_workers=1, **local) as client:
        executor = client.get_executor()
        run = jx.run(explorer, simulate=simulate, executor=executor, workers=1, progress=False)
    assert (tmp_path / "killed").exists()
    assert [(tmp_path / str(seed)).read_text() for seed in run.table()["seed"]] == 24 * ["x"]
