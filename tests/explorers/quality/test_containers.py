import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.explorers.quality.cma import annealed
from jaxplore.explorers.quality.containers import dominated_novelty

archives = pytest.importorskip("ribs.archives", reason="needs the extra test")


def batches(random, count=6, size=40):
    """Codes on a coarse lattice, partly out of bounds, and few fitnesses: so with many ties."""
    for number in range(count):
        codes = random.integers(-2, 19, (size, 2)) / 16
        yield number * size + np.arange(size), codes, random.integers(-2, 4, size).astype(float)


def filled(container, given):
    """After each batch: by slot, the id of its elite or −1; and the gains."""
    add, state, held = jax.jit(container.add), container.init(2), np.full(container.slots, -1)
    for ids, codes, fitness in given:
        state, (slots, gains) = jax.device_get(
            add(state, *(jnp.array(x, "f4") for x in (codes, fitness)))
        )
        assert len(set(slots[slots >= 0])) == np.sum(slots >= 0)
        held[slots[slots >= 0]] = ids[slots >= 0]
        yield held.copy(), gains


@pytest.mark.parametrize("kind", ["grid", "voronoi"])
def test_cells_agree_with_ribs(kind, random):
    container, shape = jx.Grid([0, 0], [1, 1], [4, 8]), {"solution_dim": 1, "ranges": [(0, 1)] * 2}
    twin = archives.GridArchive(dims=[4, 8], **shape)
    if kind == "voronoi":
        container = jx.Voronoi([0, 0], [1, 1], 20)
        twin = archives.CVTArchive(centroids=np.array(container.init(2).centroids.T), **shape)
    given = list(batches(random))
    for (ids, codes, fitness), (held, gains) in zip(given, filled(container, given), strict=True):
        np.testing.assert_allclose(gains, twin.add(ids[:, None], fitness, codes)["value"])
        expected = np.full(container.slots, -1)
        expected[twin.data("index")] = twin.data("solution")[:, 0]
        np.testing.assert_array_equal(held, expected)


def test_dominated_novelty_agrees_with_ribs(random):
    """Which of equal scores at the cut stay is arbitrary, so each step starts from our elites."""
    # Ribs lets copies, and the equals of the best, crowd each other out. So there are none.
    given = [(ids, codes + ids[:, None] / 2**13, rest) for ids, codes, rest in batches(random)]
    given[0][2][0] = 9
    codes, fitness = (np.concatenate([batch[part] for batch in given]) for part in (1, 2))
    before, same = np.zeros(0, int), 0
    for (ids, *_), (held, _) in zip(given, filled(jx.DominatedNovelty(30), given), strict=True):
        pool, twin = (
            np.append(before, ids),
            archives.DNSArchive(solution_dim=1, measure_dim=2, capacity=30, k_neighbors=3),
        )
        twin.add(pool[:, None], fitness[pool], codes[pool])
        scores = twin.compute_dns(codes[pool], fitness[pool])
        ours = dominated_novelty(jnp.array(codes[pool], "f4"), jnp.array(fitness[pool], "f4"), 3)
        np.testing.assert_allclose(ours, scores, rtol=1e-5)
        kept = [np.isin(pool, each) for each in (held, twin.data("solution"))]
        np.testing.assert_allclose(*(np.sort(scores[each]) for each in kept), rtol=1e-5)
        before, same = held, same + np.array_equal(*kept)
    assert same > 0


def test_dominated_novelty_of_four_points():
    scores = dominated_novelty(jnp.array([[0.0], [1], [3], [7]]), jnp.array([4.0, 3, 2, 1]), 2)
    assert scores.tolist() == [np.inf, 1, 2.5, 5]


def test_the_best_elite_stays_among_its_equals_and_the_first_of_some_copies_does():
    equals = [[0, 0], [0, 1e-3], [1e-3, 0], [1e-3, 1e-3]]
    codes = np.array([*equals, *[[50, 50]] * 4, [9, 0], [0, 9], [-9, 0]])
    batch = np.arange(11), codes, np.array([5] * 4 + [4] * 4 + [1] * 3)
    ((held, _),) = filled(jx.DominatedNovelty(2, neighbours=1), [batch])
    assert sorted(held) == [0, 4]


@pytest.mark.parametrize(
    "container", [jx.Grid([0, 0], [1, 1], 3), jx.DominatedNovelty(9)], ids=type
)
def test_an_invalid_candidate_is_never_kept(container):
    batch = np.arange(3), np.eye(3, 2), np.array([-np.inf, -5, -np.inf])
    ((held, _),) = filled(container, [batch])
    assert held[held >= 0].tolist() == [1]


def test_voronoi_cells_are_of_about_equal_size(random):
    container = jx.Voronoi([0, -500], [1, 500], 16)
    codes = random.uniform(container.low, container.high, (8000, 2))
    nearest = np.asarray(container.cell_of(container.init(2), jnp.array(codes, "f4")))
    assert max(np.ptp(codes[nearest == cell, 0]) for cell in range(16)) < 0.5
    assert np.abs(np.bincount(nearest) / 500 - 1).max() < 0.3


def test_the_thresholds_of_cma_mae_agree_with_ribs(random):
    grid, ours = jx.Grid([0, 0], [1, 1], 3), jnp.zeros(9)
    twin = archives.GridArchive(
        solution_dim=1, dims=[3, 3], ranges=[(0, 1)] * 2, learning_rate=0.1, threshold_min=0
    )
    for ids, codes, fitness in batches(random):
        twin.add(ids[:, None], fitness, codes)
        cells = grid.cell_of(grid.init(2), jnp.array(codes, "f4"))
        ours = annealed(ours, cells, jnp.array(fitness, "f4"), 0.1)
        np.testing.assert_allclose(ours[twin.data("index")], twin.data("threshold"), rtol=1e-5)


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: jx.Grid([0, 0], [1], 5), "a finite number for each axis"),
        (lambda: jx.Grid(0, 1, 5), "a finite number for each axis"),
        (lambda: jx.Grid([1], [1], 5), "low < high"),
        (lambda: jx.Grid([0], [np.inf], 5), "finite"),
        (lambda: jx.Grid([0, 0], [1, 1], [5]), "one number, or 2"),
        (lambda: jx.Grid([0], [1], 2.5), "bins must be a whole number"),
        (lambda: jx.Grid([0] * 16, [1] * 16, 100), "use Voronoi or DominatedNovelty"),
        (lambda: jx.Grid([1e9], [1e9 + 10], 10), "cannot tell 10 bins"),
        (lambda: jx.Voronoi([0], [1], 0), "cells must be"),
        (lambda: jx.DominatedNovelty(0), "size must be"),
    ],
)
def test_a_container_that_makes_no_sense_is_refused(make, words):
    with pytest.raises(jx.JaxploreError, match=words):
        make()


def test_a_tiny_grid_is_divided_like_a_large_one():
    grid = jx.Grid([0], [1e-7], 10)
    assert grid.cell_of(grid.init(1), jnp.array([[0], [5.5e-8]])).tolist() == [0, 5]


@pytest.mark.parametrize(("low", "bins"), [(0, 61), (-7, 4097), (2**20, 97)])
def test_each_whole_number_has_its_own_cell_of_width_one(low, bins):
    grid, edges = (
        jx.Grid([low], [low + bins], bins),
        np.arange(low, low + bins, dtype="f4")[:, None],
    )
    cell_of = jax.jit(grid.cell_of)
    for codes in edges, np.nextafter(edges + 1, edges) - (edges == -1) / np.float32(2):
        assert cell_of(grid.init(1), codes).tolist() == list(range(bins))
