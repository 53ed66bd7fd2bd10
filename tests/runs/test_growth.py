import numpy as np
import pytest

import jaxplore as jx
from jaxplore.runs.running import memory
from tests.toys import Needle, small_elites


def test_a_full_archive_grows_or_stops_resumably_and_loses_no_cell(tmp_path, monkeypatch):
    def search(most_elites):
        grid = jx.Grid([-1, -1], [1, 1], 6)
        return small_elites(Needle(0.4), container=grid, batch_size=4, most_elites=most_elites)

    def check(explorer, *advice):
        if explorer.most_elites > 20:
            raise jx.JaxploreError("too little memory")

    with monkeypatch.context() as patch:
        patch.setattr(memory, "check", check)
        with pytest.raises(jx.JaxploreError, match=r"too little memory.*the run is saved"):
            jx.run(search(10), tmp_path, progress=False)
    assert 16 < len(jx.load(tmp_path, search(10)).discoveries["id"]) <= 20
    grown = jx.run(search(10), tmp_path, resume=True, progress=False).discoveries
    np.testing.assert_equal(grown, jx.run(search(0), progress=False).discoveries)
    assert len(grown["id"]) > 20
