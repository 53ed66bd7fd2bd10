import csv

import jax.numpy as jnp
import numpy as np
import pytest

from tests.commands import contents, load, refusal, succeed

SOURCE = """
import jax.numpy as jnp
import jaxplore as jx

def rollout(key, params):
    measures = {"step": params["a"], "=1+1": jnp.bfloat16(1.5), "label": params["a"] > 0.5}
    return jx.Outcome(params["m"].ravel(), measures)

system = jx.Custom(rollout, low={"a": 0, "m": jnp.zeros((2, 2))}, high={"a": 1, "m": 1})
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    (home / "awkward.py").write_text(SOURCE)
    succeed("run", f"{home}/awkward.py:system", "imgep", "--preset=smoke", "--out", home / "run")
    return home / "run"


def test_exports_hold_the_same_discoveries_as_load_with_their_lineage(run, tmp_path):
    for name in ("found.npz", "sub folder/found.CSV"):
        succeed("export", run, "--out", tmp_path / name)
    found, (_, state, loaded) = dict(np.load(tmp_path / "found.npz")), load(run)
    np.testing.assert_equal(found, loaded | {"id": np.arange(200)})
    np.testing.assert_array_equal(found["params.m"], state.archive.params["m"])
    assert state.archive.measures["=1+1"].dtype == jnp.bfloat16
    assert found["depth"].max() > 1
    for row in range(200):
        line = [row]
        while found["parent"][line[-1]] >= 0:
            line.append(found["parent"][line[-1]])
        assert (found["founder"][row], found["depth"][row]) == (line[-1], len(line) - 1)

    with (tmp_path / "sub folder/found.CSV").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["parent"]) for row in rows] == found["parent"].tolist()
    for column in ("params.m.1.0", "observation.2"):
        values = np.float32([row[column] for row in rows])
        np.testing.assert_array_equal(values, found["params.m"][:, 1, 0])
    # A measure neither hides a column of ours, nor starts a formula.
    assert (rows[-1]["step"], rows[-1]["measures.=1+1"]) == ("9", "1.5")
    assert np.float32(rows[-1]["measures.step"]) == found["params.a"][-1]


def test_a_file_of_the_same_name_elsewhere_is_another_system_and_no_image_is_cut_off(
    run, tmp_path, capsys
):
    (tmp_path / "awkward.py").write_text(SOURCE.replace('params["m"].ravel()', '9 * params["m"]'))
    line = refusal(capsys, "run", f"{tmp_path}/awkward.py:system", "random", "--out", tmp_path)
    assert "rescale it, or ravel it" in line


def test_a_bad_export_says_why_and_overwrites_nothing(run, tmp_path, capsys):
    (tmp_path / "mine.csv").write_text("mine")
    assert ".npz, .csv or .json" in refusal(capsys, "export", run, "--out", tmp_path / "found.txt")
    assert "exists" in refusal(capsys, "export", run, "--out", tmp_path / "mine.csv")
    assert contents(tmp_path) == {"mine.csv": b"mine"}
