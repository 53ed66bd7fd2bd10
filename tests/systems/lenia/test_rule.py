import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from jaxplore.systems.lenia import DEAD, Lenia, kernels
from jaxplore.systems.lenia.rule import CORES, GROWTHS, Rule


def update(world, numbers, core, growth):
    rule = kernels.general(numbers, core, growth)
    return kernels.update(world[None], rule, kernels.prepare(rule, *world.shape, "fft"))[0]


def evolve(world, numbers, updates, core, growth, method="fft"):
    """The last two frames."""
    lenia, params = (
        kernels.from_cells(updates, method),
        (kernels.general(numbers, core, growth), world[None]),
    )
    state = lenia.advanced(params, lenia.start(None, params), updates)
    return state.previous[0], state.world[0]


jit_evolve = jax.jit(evolve, static_argnums=(2, 3, 4))


def make_rule(radius=7, time_scale=5, rings=(0.5, 1, 0.3), count=3, centre=0.45, width=0.06):
    floats = (jnp.array(value, jnp.float32) for value in (centre, width))
    rings = jnp.array(rings, jnp.float32)
    return Rule(jnp.int32(radius), jnp.int32(time_scale), rings, jnp.int32(count), *floats)


def plain_update(world, radius, time_scale, rings, m, s, core, growth):
    """The paper's formulas in float64, with a direct convolution."""
    weights = np.zeros((2 * radius + 1,) * 2)
    for y, x in np.ndindex(weights.shape):
        position = len(rings) * np.hypot(y - radius, x - radius) / radius
        if position < len(rings):
            r = position % 1
            weights[y, x] = (
                rings[int(position)]
                * {
                    "polynomial": (4 * r * (1 - r)) ** 4,
                    "exponential": np.exp(4 - 1 / (r * (1 - r))) if r else 0,
                    "step": 0.25 <= r <= 0.75,
                    "staircase": (0.25 <= r <= 0.75) + 0.5 * (r < 0.25),
                    "gaussian": np.exp(-((r - 0.5) ** 2) / (2 * 0.15**2)),
                }[core]
            )
    u = ndimage.convolve(world, weights / weights.sum(), mode="wrap")
    change = {
        "polynomial": 2 * np.maximum(0, 1 - (u - m) ** 2 / (9 * s**2)) ** 4 - 1,
        "gaussian": 2 * np.exp(-((u - m) ** 2) / (2 * s**2)) - 1,
        "step": np.where(np.abs(u - m) <= s, 1, -1),
    }[growth]
    return np.clip(world + change / time_scale, 0, 1)


@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("radius", "count"), [(7, 3), (12, 3), (8, 2), (2, 1)])
def test_an_update_matches_the_formulas_in_float64(random, core, growth, radius, count):
    world, numbers = random.random((30, 33), np.float32), make_rule(radius, count=count)
    rings = (0.5, 1, 0.3)[:count]
    expected = plain_update(world.astype("f8"), radius, 5, rings, 0.45, 0.06, core, growth)
    np.testing.assert_allclose(update(jnp.array(world), numbers, core, growth), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(32, 32), (30, 33), (256, 256)])
def test_the_update_by_matrix_products_agrees_with_that_by_fft(random, shape):
    world, numbers = jnp.array(random.random(shape, np.float32)), make_rule(time_scale=10)
    run = jax.jit(evolve, static_argnums=(2, 3, 4, 5))
    by_fft, by_matrix = (run(world, numbers, 4, "step", "gaussian", m) for m in ("fft", "matrix"))
    assert by_fft[1].std() > 0.1
    np.testing.assert_allclose(by_matrix, by_fft, atol=1e-4)


@pytest.mark.parametrize("updates", [1, 2, 3, 60, 61])
def test_stopping_early_changes_no_frame(random, updates):
    rules = {
        "dies": make_rule(centre=0.9, width=0.01),
        "fills": make_rule(centre=0.8, width=0.3),
        "blinks": make_rule(time_scale=1, centre=0.0, width=0.05),
        "goes on": make_rule(time_scale=20, centre=0.3, width=0.04),
    }
    step = jax.jit(update, static_argnums=(2, 3))
    for name, numbers in rules.items():
        frames = [jnp.array(random.random((32, 32), np.float32))]
        for _ in range(updates):
            frames.append(step(frames[-1], numbers, "polynomial", "gaussian"))
        found = jit_evolve(frames[0], numbers, updates, "polynomial", "gaussian")
        np.testing.assert_allclose(found, frames[-2:], atol=1e-4, err_msg=name)
        if name == "blinks" and updates > 50:
            assert {float(frame.mean()) for frame in found} == {0, 1}


def test_a_settled_world_stops_being_updated(monkeypatch):
    calls = []

    def counted(*arguments, real=kernels.update):
        jax.debug.callback(lambda: calls.append(1))
        return real(*arguments)

    monkeypatch.setattr(kernels, "update", counted)
    dying = make_rule(time_scale=4, centre=0.9, width=0.01)
    _, final = evolve(jnp.full((16, 16), 0.5), dying, 200, "polynomial", "gaussian")
    jax.effects_barrier()
    assert not final.any()
    assert len(calls) == 4  # two to die, and two to see that nothing changes


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_a_batch_equals_its_worlds_one_by_one(random, axes):
    worlds = jnp.array(random.random((2, 32, 32), np.float32))
    rules = make_rule(), make_rule(time_scale=1, centre=0.0)
    stacked = worlds, jax.tree.map(lambda *x: jnp.stack(x), *rules)
    arguments = [
        s if axis == 0 else e[0] for s, e, axis in zip(stacked, (worlds, rules), axes, strict=True)
    ]
    batch = jax.vmap(lambda *pair: jit_evolve(*pair, 9, "polynomial", "gaussian"), axes)(*arguments)
    second = worlds[int(axes[0] == 0)], rules[int(axes[1] == 0)]
    alone = jit_evolve(*second, 9, "polynomial", "gaussian")
    np.testing.assert_allclose(np.stack(batch)[:, 1], alone, atol=1e-4)


def test_a_kernel_without_weight_gives_a_dead_world():
    lenia, key = Lenia(size=32, frames=5), jax.random.key(0)
    # With this growth, a potential of 0 would otherwise leave the world half alive.
    genome = lenia.sample(key)._replace(rule=make_rule(rings=(0, 0, 0), centre=0.1, width=0.085))
    outcome = jax.jit(lenia.rollout)(key, genome)
    assert not outcome.observation.any()
    assert outcome.measures["label"] == DEAD
    assert not outcome.trainable
