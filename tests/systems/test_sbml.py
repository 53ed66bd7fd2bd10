from pathlib import Path

import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems import sbml
from tests.commands import succeed

pytest.importorskip("roadrunner")
FILE = Path(__file__).parents[2] / "examples/brusselator.xml"


def test_a_model_comes_to_its_known_steady_state_whatever_was_run_before():
    model = sbml.Model.read(FILE, duration=200)
    model(0, {"conversion": 5, "autocatalysis": 3})
    series = model(0, {"feed": 2, "outflow_rate": 1.25})
    np.testing.assert_allclose([series["X"][-1], series["Y"][-1]], [2 / 1.25, 1.25], 1e-4)
    assert (series["time"][-1], series["X"][0]) == pytest.approx((200, 1))
    assert model.constants() == {"feed": 1, "conversion": 2, "autocatalysis": 1, "outflow_rate": 1}


def test_a_wrong_name_or_file_is_refused():
    with pytest.raises(jx.JaxploreError, match="the nearest is feed"):
        sbml.Model.read(FILE).constants(["fed"])
    with pytest.raises(jx.JaxploreError, match="Z is not among the model's species"):
        sbml.Model.read(FILE, ["Z"])
    with pytest.raises(jx.JaxploreError, match="is not an SBML model"):
        sbml.Model.read(FILE.with_name("swarm.py"))


@pytest.mark.whole
def test_the_command_explores_the_chosen_constants_and_its_report_names_the_species(tmp_path, tab):
    flags = "--budget 24 --parameters feed --species Y --factor 2 --duration 5 --workers 1 --quiet"
    succeed("explore", FILE, *flags.split(), "--out", tmp_path / "run")
    table = jx.load(tmp_path / "run").table()
    assert (len(table), "conversion" in table, "X_last" in table) == (24, False, False)
    assert table["feed"].between(0.5, 2).all()
    tab.goto((tmp_path / "run/report.html").as_uri())
    assert tab.locator("#legend span").all_inner_texts() == ["Y", "time from 0 to 5"]
