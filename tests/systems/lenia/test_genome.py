import jax
import numpy as np
import pytest

from jaxplore import Lenia

KEYS = jax.random.split(jax.random.key(0), 4000)
RANGES = {
    "radius": (2, 20),
    "time_scale": (1, 20),
    "rings": (0, 1),
    "ring_count": (1, 3),
    "growth_centre": (0, 1),
    "growth_width": (0.001, 0.3),
}


@pytest.fixture(scope="module")
def rules():
    genomes = jax.jit(jax.vmap(Lenia().sample))(KEYS)
    mutants = jax.jit(jax.vmap(Lenia().mutate))(KEYS[::-1], genomes)
    return jax.device_get((genomes.rule, mutants.rule))


@pytest.mark.parametrize("name", RANGES)
def test_samples_fill_their_range_evenly_and_mutants_stay_in_it(rules, name):
    (low, high), (sampled, mutated) = RANGES[name], (getattr(rule, name) for rule in rules)
    for values in (sampled, mutated):
        assert np.float32(low) <= values.min() <= values.max() <= np.float32(high)
    bins = high - low + 1 if sampled.dtype == np.int32 else 10
    counts, _ = np.histogram(sampled, bins, (low, high))
    np.testing.assert_allclose(counts, sampled.size / bins, rtol=0.25)


def test_mutations_have_the_papers_sizes(rules):
    before, after = rules
    np.testing.assert_array_equal(after.ring_count, before.ring_count)
    # A Gaussian of std 0.5 rounds to 0 when it is within one std.
    inner = (before.radius > 2) & (before.radius < 20)
    assert np.mean((after.radius == before.radius)[inner]) == pytest.approx(0.683, abs=0.03)
    for name, noise in {"rings": 0.1, "growth_centre": 0.1, "growth_width": 0.05}.items():
        old, middle = getattr(before, name), np.mean(RANGES[name])
        moves = (getattr(after, name) - old)[np.abs(old - middle) < noise]
        assert moves.std() == pytest.approx(noise, rel=0.1)
