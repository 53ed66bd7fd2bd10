"""What counts as a change of a run, and what does not."""

import dataclasses
import json
import re
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxplore as jx
from jaxplore.runs.experiments.description import (
    describe,
    describe_run,
    differences,
    is_ours,
    rebuilt,
)
from jaxplore.runs.experiments.methods import METHODS
from jaxplore.systems.lenia import Creature, Kernel
from tests.toys import Needle, small_elites

MODEL = '''
import argparse, functools
import jax, numpy as np
RATE, TABLE, log = 0.5, np.arange(999.0), []
args = argparse.Namespace(size=3, budget=100)

class Model:
    damping = 0.1
    def __init__(self, gain):
        self.gain = gain
    def run(self, x):
        return self.gain * x - self.damping

@jax.jit
def helper(x, power=2):
    return x ** power

model, scaled = Model(4), functools.partial(helper, power=3)

def simulate(seed, params):
    """The first docstring."""
    log.append(seed)
    if params["kind"] in {"steady", "pulsed", "none"}:
        return [model.run(helper(RATE)) + TABLE[i] for i in range(args.size)]
    return scaled(params["x"] + 1)
'''


def described(source):
    names = {"__name__": "model"}
    exec(source, names)
    return json.loads(json.dumps({"python": None, "simulate": describe(names["simulate"], 1)}))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def simulate", "# A comment.\n\n\ndef simulate"),
        ("    log.append(seed)", "    log.append(  # another\n        seed,\n    )\n"),
        ("The first docstring", "Other words"),
        ("budget=100", "budget=200"),
        ("np.arange(999.0), []", "np.arange(999.0), [7, 8]"),
        ("model, scaled =", "def unused(): pass\nmodel, scaled ="),
    ],
)
def test_comments_layout_and_what_the_code_does_not_read_are_no_change(old, new):
    assert old in MODEL
    assert not differences(described(MODEL), described(MODEL.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('["x"] + 1', '["x"] - 1', ""),
        ('["x"] + 1', '["x"] + 2', ""),
        ('"pulsed", ', "", ""),
        ("RATE, TABLE, log = 0.5", "RATE, TABLE, log = 0.6", " (RATE)"),
        ("np.arange(999.0)", "np.arange(1.0, 1000)", " (TABLE)"),
        ("size=3", "size=4", " (args.size)"),
        ("Model(4)", "Model(5)", " (model)"),
        ("damping = 0.1", "damping = 0.2", " (model)"),
        ("self.gain * x", "self.gain / x", " (model)"),
        ("power=3", "power=4", " (scaled)"),
        ("x ** power", "x * power", " (helper, scaled)"),
    ],
)
def test_a_change_in_anything_that_the_code_reaches_is_named(old, new, named):
    assert old in MODEL
    *_, change = differences(described(MODEL), described(MODEL.replace(old, new)))
    assert change.startswith("other code in simulate")
    assert set(re.findall(r"[\w.]+", change)[4:]) == set(re.findall(r"[\w.]+", named))


IMPORTS = """
import argparse, collections, dataclasses, datetime, functools, typing
import flax.linen as nn, jax, numpy as np, pandas as pd
"""
WAYS_TO_HOLD_A_NUMBER = {
    "a Flax module's apply": """
class Net(nn.Module):
    def __call__(self, x):
        return x * NUMBER
simulate = jax.jit(Net().apply)""",
    "a decorator under jit": """
def scaled(function, factor):
    return functools.wraps(function)(lambda x: factor * function(x))
simulate = jax.jit(scaled(lambda x: x, NUMBER))""",
    "a namespace": "simulate = functools.partial(lambda a: a.k, argparse.Namespace(k=NUMBER))",
    "a date": "day = datetime.date(2000, 1, NUMBER); simulate = lambda: day",
    "a deque": "queue = collections.deque([NUMBER]); simulate = lambda: queue",
    "a table": "table = pd.DataFrame({'k': [NUMBER]}); simulate = lambda: table",
    "a key": "config = {'k': NUMBER, 'budget': BUDGET}; simulate = lambda: config['k']",
    "np.vectorize": "each = np.vectorize(lambda x: NUMBER); simulate = lambda x: each(x)",
    "a class attribute": """
class Config:
    k, budget = NUMBER, BUDGET
simulate = lambda: Config.k""",
    "a named tuple's field": """
config = collections.namedtuple("Config", "k budget")(NUMBER, BUDGET)
simulate = lambda: config.k""",
    "a named tuple's method": """
class Model(typing.NamedTuple):
    def __call__(self):
        return NUMBER
simulate = Model()""",
    "a slot": """
class Model:
    __slots__ = "k", "unset"
simulate = Model()
simulate.k = NUMBER""",
    "a dataclass with an unset field": """
@dataclasses.dataclass
class Model:
    k: int
    unset: int = dataclasses.field(init=False)
simulate = Model(NUMBER)""",
    "an operator, through a method named like a log's": """
class Total:
    def __add__(self, x):
        return x + NUMBER
    def add(self, x):
        return self + x
total = Total()
simulate = lambda x: total.add(x)""",
    "a ring of neighbours": """
class Node:
    pass
ring = [Node() for _ in range(9)]
for index, node in enumerate(ring):
    node.k, node.neighbours = index * NUMBER, {ring[index - 1], ring[index - 2], ring[index - 4]}
simulate = lambda: ring""",
}


@pytest.mark.parametrize("way", WAYS_TO_HOLD_A_NUMBER)
def test_a_number_counts_however_it_is_held_and_a_budget_beside_it_does_not(way):
    def written(number, budget):
        source = WAYS_TO_HOLD_A_NUMBER[way].replace("NUMBER", number).replace("BUDGET", budget)
        return described(IMPORTS + source)

    assert differences(written("1", "100"), written("2", "100"))
    assert not differences(written("1", "100"), written("1", "200"))


def test_a_table_that_a_system_holds_counts_by_its_values_alone():
    class Model:
        def __init__(self):
            self.table = pd.DataFrame({"k": [1.0, 2.0]})

    assert describe(Model())["table"].keys() == {"digest of"}


def test_a_module_of_the_users_counts_even_if_it_is_imported_only_at_the_call(
    tmp_path, monkeypatch
):
    def simulate(seed, params):
        import lazily_imported

        return lazily_imported.RATE

    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for text in "RATE = 1", "# A comment.\nRATE = 1", "RATE = 2":
        (tmp_path / "lazily_imported.py").write_text(text)
        digests.append(describe(simulate))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.whole
def test_another_process_gives_the_same_description():
    program = "from tests.runs.test_description import *; print(json.dumps(described(MODEL)))"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert json.loads(printed.stdout) == described(MODEL)


def with_options(*options):
    return jx.RandomSearch(jx.Custom(lambda key, p: 1.0 * p["a"], ranges={"a": jx.Choice(options)}))


@pytest.mark.parametrize(
    ("then", "now", "change"),
    [
        (small_elites(), small_elites(Needle(0.1)), "system.noise 0.05, not 0.1"),
        (small_elites(), small_elites(space=jx.Fixed(jnp.ravel)), "other code in space.describe"),
        (small_elites(), small_elites(space=jx.Parameters()), "space Fixed, not Parameters"),
        (small_elites(), small_elites(emitter=jx.IsoLine()), "emitter Mutation, not IsoLine"),
        (small_elites(), jx.RandomSearch(Needle()), "explorer QualityDiversity, not RandomSearch"),
        (
            small_elites(fitness=lambda outcome: outcome.observation[0]),
            small_elites(fitness=lambda outcome: outcome.observation[1]),
            "other code in fitness",
        ),
        (
            with_options(1, 2),
            with_options(1, 2, 3),
            "system.ranges.a.options [1, 2], not [1, 2, 3]",
        ),
    ],
)
def test_a_changed_part_is_named(then, now, change):
    assert differences(describe_run(then, 0), describe_run(now, 0)) == [change]


def test_the_budget_and_the_devices_are_no_change_but_a_systems_own_budget_is(mesh):
    def economy(budget):
        system = jx.Custom(lambda key, p: p["budget"], ranges={"budget": budget})
        return describe_run(jx.RandomSearch(system), 0)

    larger = dataclasses.replace(small_elites(), budget=999, mesh=mesh)
    assert not differences(describe_run(small_elites(), 0), describe_run(larger, 0))
    assert differences(economy(1.0), economy(2.0)) == ["system.ranges.budget 1.0, not 2.0"]


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"imgep-pretrained"}))
def test_an_explorer_of_our_own_parts_is_built_again_from_its_description(method):
    system = jx.Maze(walls=[(300, 0, 300, 450)], episode_steps=5)
    if "animals" in method or method in ("imgep", "hunt"):
        system = "lenia-creatures" if method == "hunt" else "lenia"
    explorer = jx.method(method, "particle-lenia" if method == "sobol" else system, "smoke")
    stored = json.loads(json.dumps(describe(explorer)))
    assert is_ours(stored)
    assert rebuilt(stored, ()) == explorer


def test_a_users_class_is_never_taken_for_ours_of_the_same_name():
    assert not is_ours(describe(type("Maze", (jx.Maze,), {})()))


def test_a_changed_simulator_is_refused_and_once_allowed_is_remembered(tmp_path):
    def run(budget, offset, **more):
        system = jx.Custom(ranges={"a": (0, 1)}, spec=jx.Spec((2,)))
        explorer = jx.RandomSearch(system, budget=budget, batch_size=10)
        more["simulate"] = lambda seed, params: np.full(2, offset)
        return jx.run(explorer, tmp_path / "run", resume=True, progress=False, **more)

    run(10, 1.0)
    with pytest.raises(jx.JaxploreError, match=r"other code in simulate \(offset\).*allow_changes"):
        run(20, 2.0)
    assert "changes" not in jx.load(tmp_path / "run").summary
    run(20, 2.0, allow_changes=True)
    assert run(30, 2.0).discoveries["observation"][:, 0].tolist() == 10 * [1] + 20 * [2]

    loaded = jx.load(tmp_path / "run")
    change = {"rollouts": 10, "what": "other code in simulate (offset)"}
    assert loaded.summary["changes"] == [change]
    assert "mixes two searches" in loaded.report(tmp_path / "a.html").read_text()


def test_other_creatures_once_allowed_are_the_runs_own(tmp_path):
    def run(peak, budget, **more):
        creature = Creature(np.ones((3, 3)), 5, 10, [Kernel((1,), peak, 0.02)])
        lenia = jx.Lenia(size=32, start_from=(creature,))
        explorer = jx.RandomSearch(lenia, budget=budget, batch_size=2)
        return jx.run(explorer, tmp_path, resume=True, progress=False, **more)

    run(0.25, 2)
    run(0.5, 4, allow_changes=True)
    assert run(0.5, 4).summary["rollouts"] == 4
    assert jx.load(tmp_path).explorer.system.start_from[0].kernels[0].growth_centre == 0.5


def test_an_old_runs_settings_say_nothing_of_a_users_own_part():
    class Space(jx.Parameters):
        def __init__(self):
            vars(self)["batch_size"] = 4

    now = describe_run(jx.IMGEP(Needle(), Space(), batch_size=10), 0)
    then = {"explorer": {"batch_size": 20, "space": {"batch_size": 20}}}
    assert differences(then, now) == ["batch_size 20, not 10"]


def test_the_system_alone_gives_back_the_explorer_and_its_whole_state(tmp_path):
    explorer = jx.IMGEP(Needle(), jx.Parameters(), budget=20, batch_size=10, random_rollouts=10)
    state = jx.run(explorer, tmp_path, progress=False).state
    assert jx.load(tmp_path).explorer is None
    for loaded in jx.load(tmp_path, Needle()), jx.load(tmp_path, system="tests.toys:Needle"):
        assert loaded.explorer == explorer
        np.testing.assert_array_equal(loaded.state.encodings.code, state.encodings.code)
