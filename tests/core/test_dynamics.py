import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.dynamics import repeat
from jaxplore.core.plain_system import as_system
from jaxplore.testing import check_system

KEY = jax.random.key(0)


class Walker:
    """Walks at its speed, and fails once it is past 10."""

    spec, steps = jx.Spec((1,)), 7

    def sample(self, key):
        return jax.random.uniform(key, (1,), jnp.float32)

    def mutate(self, key, speed):
        return speed + self.sample(key)

    def start(self, key, speed):
        return jnp.zeros(1)

    def advance(self, speed, place):
        return place + speed

    def observe(self, speed, place):
        return place

    def settled(self, place):
        return place[0] > 10


def test_a_rollout_ends_where_it_settled_alone_and_in_a_batch():
    check_system(Walker())
    rollout, speeds = as_system(Walker()).rollout, jnp.array([[1.0], [4.0]])
    assert [rollout(KEY, speed).observation[0] for speed in speeds] == [7, 12]
    assert jax.vmap(rollout, (None, 0))(KEY, speeds).observation[:, 0].tolist() == [7, 12]


def test_a_film_goes_from_the_first_state_to_the_last_with_no_frame_twice():
    film = as_system(Walker()).film
    assert film(KEY, jnp.ones(1), 100)[:, 0].tolist() == list(range(8))
    assert film(KEY, jnp.full(1, 3.0), 4)[:, 0].tolist() == [0, 6, 12, 12]


@pytest.mark.parametrize("steps", range(8))
def test_a_cycle_that_stops_early_ends_in_the_right_phase(steps):
    assert repeat(lambda n: (n + 1) % 3, jnp.int32(0), steps, lambda n: n >= 0, 3) == steps % 3


def test_a_batch_of_lenias_does_not_watch_for_their_ends():
    def comparisons(function, *arguments):
        text = jax.jit(function).lower(*arguments).compile().as_text()
        return sum("16,16]" in line and "direction=EQ" in line for line in text.splitlines())

    lenia = jx.Lenia(size=16, frames=9, convolution="fft").dynamics
    params = jax.eval_shape(jax.vmap(jx.Lenia().sample), jax.random.split(KEY, 2))
    one = jax.tree.map(lambda rows: jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype), params)
    states = [
        jax.eval_shape(f, KEY, p)
        for f, p in ((lenia.start, one), (jax.vmap(lenia.start, (None, 0)), params))
    ]

    def last_frame(params, state):
        return lenia.advanced(params, state, 8).world

    assert comparisons(last_frame, one, states[0]) == 1
    assert comparisons(jax.vmap(last_frame), params, states[1]) == 0


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"steps": None}, "needs start, advance and steps"),
        ({"rollout": max}, "and no rollout"),
        ({"steps": 0}, "steps must be a whole number of at least 1"),
        ({"advance": lambda params, x: x[1:]}, r"start gives, float32\[2\], not float32\[1\]"),
        ({"advance": lambda params, x: np.sin(x)}, "advance fails under jit"),
        ({"settled": lambda x: x > 0}, "settled must return one flag"),
        ({"classes": ["a", "a"]}, "different names"),
        ({"classes": ["../a"]}, "lower-case letters"),
        ({"classes": "ab"}, "must be a list"),
        ({"classes": ["a"]}, "needs a measure label"),
    ],
)
def test_a_faulty_stepped_system_is_refused_with_its_fault(changes, words):
    parts = {"start": lambda key, x: x, "advance": lambda params, x: x + params, "steps": 3}
    with pytest.raises(jx.JaxploreError, match=words):
        check_system(jx.Custom(**parts | changes, low=[0, 0], high=[1, 1]))


def test_a_label_that_is_no_class_is_invalid():
    system = jx.Custom(low=0, high=1, spec=jx.Spec((1,), measures={"label": 0}), classes=["a", "b"])
    explorer, labels = jx.RandomSearch(system, budget=4, batch_size=4), jnp.array([-1, 0, 1, 2])
    state, outcomes = explorer.init(KEY), jx.Outcome(jnp.zeros((4, 1)), {"label": labels})
    state, info = explorer.tell(KEY, state, explorer.ask(KEY, state), outcomes)
    assert (info.invalid, state.archive.measures["label"][:2].tolist()) == (2, [0, 1])


def test_attributes_that_only_share_a_name_with_an_offer_are_left_alone():
    class Helped(Walker):
        descriptors, shown = ("a", "b"), True

        def start(self):
            return jnp.zeros(1)

        def rollout(self, key, speed):
            return self.start() + speed

    check_system(Helped())
    assert not as_system(Helped()).can_make("film")
    assert not as_system(Helped()).descriptors
    assert not as_system(Helped()).defines("shown")
    check_system(
        jx.Custom(lambda key, x: x * jnp.ones((8, 8)), low=0, high=1, spec=jx.Lenia(8).spec)
    )
