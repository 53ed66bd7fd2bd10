"""Ranges and starts in the containers and the files that people keep them in."""

import collections

import jax
import numpy as np
import pandas
import pytest

import jaxplore as jx
from jaxplore.core.starts import as_starts
from jaxplore.runs.storage.spreadsheets import table_of
from jaxplore.systems.written_ranges import ranges_by_name

SYSTEM = jx.Custom(
    ranges={"rate": (0, 5), "count": jx.Integer(1, 5000), "way": jx.Choice(["NA", "1"]), "g": 9.5}
)
STARTS = {"rate": [0.25, 1.5], "count": [3, 4000], "way": ["1", "NA"]}
AS_ARRAYS = STARTS | {"way": [1, 0], "g": [9.5, 9.5]}


def read(starts):
    return {name: np.asarray(rows).tolist() for name, rows in as_starts(starts, SYSTEM).items()}


@pytest.mark.parametrize(
    "given",
    [
        {"a": [0, 1], "b": np.array([2, 3])},
        [("a", 0, 1), ("b", (2, 3))],
        {"num_vars": 2, "names": ["a", "b"], "bounds": [[0, 1], [2, 3]]},
        pandas.DataFrame({"low": [0, 2], "high": [1, 3]}, ["a", "b"]),
        pandas.DataFrame({"name": ["a", "b"], "low": [0, 2], "high": [1, 3]}),
        collections.namedtuple("Ranges", "a b")((0, 1), (2, 3)),
    ],
)
def test_ranges_come_in_any_container(given):
    assert {name: list(ends) for name, ends in ranges_by_name(given).items()} == {
        "a": [0, 1],
        "b": [2, 3],
    }


def test_around_varies_numbers_and_fixes_the_rest():
    ranges = jx.around({"rate": 2, "charge": -1.0, "offset": 0, "sizes": [1, 2]}, 4)
    assert ranges == {
        "rate": jx.LogUniform(0.5, 8),
        "charge": jx.Uniform(-4, -0.25),
        "offset": 0,
        "sizes": jx.Choice([[1, 2]]),
    }


def test_a_simulator_never_gets_a_value_beyond_a_bound_that_float32_rounds_outwards():
    system = jx.Custom(ranges={"share": (0.7, 1.1)})
    for value, bound in (-5.0, 0.7), (5.0, 1.1):
        stored = jax.device_get(system.clipped({"share": jax.numpy.float32(value)}))
        share = system.as_written(stored)["share"]
        assert 0.7 <= share <= 1.1
        assert share == pytest.approx(bound)


def test_starts_come_as_columns_rows_or_a_table():
    table = pandas.DataFrame(STARTS).assign(note="ignored")
    assert read(STARTS) == read(table) == read(table.to_dict("records")) == AS_ARRAYS


@pytest.mark.parametrize(
    "text",
    [
        "rate,count,way\n0.25,3,1\n1.5,4000,NA,\n",
        "\ufeffrate;count;way\r\n0,25;3;1\r\n1,5;4000;NA\r\n;;\r\n",
        'Way\t RATE \tcount\n"1"\t2.5E-01\t3.0\nNA\t1.5\t4000',
        'id,params.rate,params.count,params.way,\n7,"0,25",3,1,\n8,"1,5",4000,NA,\n',
    ],
)
def test_a_spreadsheets_file_gives_the_same_starts(text, tmp_path):
    (path := tmp_path / "starts.csv").write_bytes(text.encode())
    assert read(table_of(path)) == AS_ARRAYS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",3,1", "rate in row 2 of the starts is empty"),
        ("#DIV/0!,3,1", "rate in row 2 .* must be a number"),
        ("1,3.5,1", "count in row 2 .* whole number"),
        ('1,"4,000",1', "count in row 2 .* a fraction or thousands"),
        ("1,3,other", "way in row 2"),
        ("0,5,1,1", "3 names in its first row.*more cells in the row"),
    ],
)
def test_a_cell_that_cannot_be_a_start_is_named(row, cause, tmp_path):
    (path := tmp_path / "starts.csv").write_text(f"rate,count,way\n0.5,1,NA\n{row}\n")
    with pytest.raises(jx.JaxploreError, match=cause):
        read(table_of(path))
