"""What a simulator may give, and the form that it is brought into."""

import numpy as np
import pandas
import pytest
from scipy.integrate import solve_ivp

import jaxplore as jx
from jaxplore.runs.simulators import forms, outputs
from jaxplore.runs.simulators.calls import Failure

COLUMNS = {"prey": [1, 2, 3], "hunters": [6, 5, 4]}
ROWS = [[1, 6], [2, 5], [3, 4]]


def fitted(first, later, said="auto"):
    spec = forms.learned([outputs.read(first)], said)
    return spec, forms.fitted(outputs.read(later), spec)


@pytest.mark.parametrize(
    "given",
    [
        COLUMNS,
        dict(reversed(COLUMNS.items())),
        pandas.DataFrame(COLUMNS),
        pandas.DataFrame(COLUMNS, dtype="Int64")[["hunters", "prey"]],
        pandas.DataFrame(COLUMNS).to_dict("records"),
        jx.Outcome(COLUMNS),
        np.array(ROWS),
    ],
)
def test_series_are_matched_by_name_in_any_container(given):
    spec, outcome = fitted(COLUMNS, given)
    assert (spec.names, outcome.observation.tolist()) == (("prey", "hunters"), ROWS)


def test_a_series_that_ends_early_keeps_its_last_value_and_says_how_long_it_was():
    _, outcome = fitted(COLUMNS, {"prey": [1, 0], "hunters": [6, 7]})
    assert outcome.observation.tolist() == [[1, 6], [0, 7], [0, 7]]
    assert outcome.measures == {"series_length": 2}


def test_the_steps_of_an_adaptive_solver_are_brought_to_one_time_axis():
    solved = [
        outputs.read(solve_ivp(lambda t, y, rate=rate: -rate * y, (0, 1), [1.0], rtol=1e-12))
        for rate in (1, 2)
    ]
    spec = forms.learned(solved, "auto")
    np.testing.assert_allclose(spec.times, np.linspace(0, 1, spec.shape[0]))
    observed = forms.fitted(solved[1], spec).observation[:, 0]
    np.testing.assert_allclose(observed, np.exp(-2 * np.array(spec.times)), atol=0.01)


def test_a_table_of_agents_at_each_step_is_a_series_of_particles():
    index = pandas.MultiIndex.from_tuples([(0, 1), (0, 2), (1, 1)], names=["Step", "AgentID"])
    spec, outcome = fitted(*2 * [pandas.DataFrame({"x": [1, 2, 3], "y": [4, 5, 6]}, index)])
    assert (spec.particles, spec.names) == (True, ("x", "y"))
    assert outcome.observation.tolist() == [[[1, 4], [2, 5]], [[3, 6], [3, 6]]]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "not a NoneType"),
        ({"prey": [1, 2, 3], "wolves": [1, 2, 3]}, "and not ['prey', 'hunters']"),
        (COLUMNS | {"prey": ["a", "b", "c"]}, "prey must be real numbers"),
        (COLUMNS | {"prey": [1, 2, 1e300]}, "it blew up"),
        (jx.Outcome(COLUMNS, valid=False), "marked it as invalid"),
        (np.zeros((3, 5)), "shape (3, 5)"),
    ],
)
def test_what_cannot_be_an_outcome_is_a_failure_that_says_why(given, cause):
    _, outcome = fitted(COLUMNS, given)
    assert isinstance(outcome, Failure)
    assert cause in outcome.message
