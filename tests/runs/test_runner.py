import signal

import chex
import jax
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.runs import runner
from jaxplore.runs.results import node_names
from tests.toys import Blobs, Needle

EXPLORER = jx.RandomSearch(Needle(), budget=50, batch_size=10)


def test_progress_shows_time_left_and_changes_no_result(capsys):
    quiet = runner.explore(EXPLORER, seed=3, progress=False)
    assert capsys.readouterr() == ("", "")
    shown = runner.explore(EXPLORER, seed=3)
    assert "50/50 [00:00<00:00" in capsys.readouterr().err
    chex.assert_trees_all_equal(quiet.state, shown.state)
    assert (shown.rollouts, shown.invalid, shown.finished) == (50, 0, True)


def test_ctrl_c_ends_the_run_after_the_step_in_hand_and_keeps_its_discoveries(monkeypatch):
    def interrupted_get(info, get=jax.device_get):
        signal.raise_signal(signal.SIGINT)
        return get(info)

    handler = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(jax, "device_get", interrupted_get)
    with runner.deferred_interrupt() as stop:
        result = runner.explore(EXPLORER, seed=0, progress=False, stop=stop)
    assert (result.rollouts, result.state.archive.count, result.finished) == (10, 10, False)
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_run_in_which_nothing_is_finite_stops_and_says_so():
    with pytest.raises(jx.JaxploreError, match="all 500 rollouts so far were invalid"):
        runner.explore(jx.RandomSearch(Blobs(broken_below=2.0)), seed=0, progress=False)


def test_nodes_get_the_papers_names():
    assert node_names(np.array([-1, 0, 0, 2, 2, 1, 1, -1, -1])) == [
        "0",
        "00",
        "01",
        "010",
        "011",
        "000",
        "001",
    ]
