import dataclasses

import jax
import jax.numpy as jnp
import pytest

import jaxplore as jx
from jaxplore.core.plain_system import as_system
from tests.toys import Needle


class Counter(jx.System):
    """It has only what a stepped system needs."""

    spec = jx.Spec((1,))
    steps = 5

    def sample(self, key):
        return jax.random.uniform(key, (1,))

    def mutate(self, key, pace):
        return 2 * pace

    def start(self, key, pace):
        return 0 * pace

    def advance(self, pace, count):
        return count + pace

    def observe(self, pace, count):
        return count


def test_a_subclass_gets_its_rollout_and_its_film_from_its_steps():
    system, key, pace = Counter(), jax.random.key(0), jnp.array([2.0])
    assert as_system(system) is system
    assert system.rollout(key, pace).observation.tolist() == [10]
    assert system.film(key, pace, 3).ravel().tolist() == [0, 4, 10]
    assert not system.defines("clipped")


def test_a_plain_object_is_adapted_once_and_can_still_be_read_and_compared():
    system = jx.RandomSearch(Needle(0.3)).system
    assert isinstance(system, jx.System)
    assert (system, system.noise, system.title) == (Needle(0.3), 0.3, "Needle")
    assert dataclasses.replace(jx.RandomSearch(system), budget=7).system is system


@pytest.mark.parametrize("base", [Needle, Counter])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [("position_bound", "position_bounds"), ("discriptors", "descriptors"), ("cliped", "clipped")],
)
def test_a_misspelt_ability_is_refused_with_the_right_name(base, typed, meant):
    with pytest.raises(jx.JaxploreError, match=f"has {typed}, .* call it {meant} "):
        jx.RandomSearch(type("Mine", (base,), {typed: None})())
    with pytest.raises(jx.JaxploreError, match=f"the nearest is {meant}"):
        setattr(jx.Custom(lambda key, x: x, low=0, high=1), typed, None)


def test_other_attributes_are_not_taken_for_misspelt_abilities():
    names = "fitness", "position", "start", "show", "clip", "grid", "scene", "classes", "describe"
    assert jx.RandomSearch(type("Mine", (Needle,), dict.fromkeys(names, 1))()).system.grid == 1
