import numpy as np

from jaxplore.comparisons.common_grid import CommonGrid, from_one_floor
from tests.toys import small_elites


def test_runs_with_a_negative_fitness_are_scored_from_the_worst_elite_of_all():
    grid = CommonGrid(small_elites(minimise=True))

    def result(*costs):
        places = np.array([[0.1, 0.1], [0.5, 0.5], [0.9, 0.9]], "f4")
        found = {"parent": np.zeros(3), "params": places, "observation": places}
        return {"curves": grid.curves(found | {"luck": np.array(costs, "f4")}, np.array([1, 3]))}

    scored = from_one_floor({"good": [result(1, 2, 3)], "poor": [result(4, 5, 7)]})
    assert [runs[0]["curves"]["qd_score"] for runs in scored.values()] == [[6, 15], [3, 5]]
    assert scored["good"][0]["curves"].keys() == {"grid_coverage", "qd_score", "best_fitness"}
