import contextlib
import functools

import pytest

import jaxplore as jx
from jaxplore.core.settings import settings_of
from jaxplore.runs.experiments.catalogue import SYSTEMS
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.methods import METHODS
from jaxplore.runs.experiments.presets import BY_METHOD, BY_SYSTEM, PRESETS
from jaxplore.runs.running import by_name, opening
from jaxplore.systems.lenia import ANIMAL, NON_ANIMAL
from tests.spaces.tiny_model import tiny_model
from tests.toys import Needle, skip_without_brax

ON_BRAX = "ant", "kuka", "brax"
SENSELESS = {(system, "ns") for system in SYSTEMS if "lenia" in system}
SENSELESS |= {
    (s, f"holmes-{kind}") for s in SYSTEMS.keys() - {"lenia"} for kind in ("animals", "non-animals")
}
SENSELESS |= {(system, "hunt") for system in SYSTEMS.keys() - {"lenia-creatures"}}
SENSELESS |= {(system, "sobol") for system in SYSTEMS.keys() - {"flow-lenia", "particle-lenia"}}


@functools.cache
def traced_once(system):
    """Each of Brax's takes seconds to trace, so all methods and presets share one."""
    return Experiment(system, "random").build_system() if system in ON_BRAX else None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "system", [pytest.param(s, marks=[pytest.mark.whole] * ("creatures" in s)) for s in SYSTEMS]
)
def test_every_pair_builds_at_every_preset_or_is_refused_with_the_reason(system, method, tmp_path):
    if system in ON_BRAX:
        skip_without_brax()
    if (system, method) in SENSELESS:
        with pytest.raises(jx.JaxploreError, match=f"{method} needs .*, which .* does not have"):
            Experiment(system, method).explorer(system=traced_once(system))
        return
    has_no_grid = system == "brax" and method in ("map-elites", "cma-mae")
    axes = {"axes": "position:-5:5"} if has_no_grid else {}
    axes |= {"model": tiny_model(tmp_path)} if method == "imgep-pretrained" else {}
    for preset in PRESETS:
        experiment = Experiment(system, method, preset, changes={"budget": 77} | axes)
        explorer = experiment.explorer(system=traced_once(system))
        assert type(experiment.build_system()) is type(explorer.system)
        assert explorer.budget == experiment.describe()["budget"] == 77
        parts = (Experiment, *experiment.parts)  # no two may have a setting of the same name
        names = [name for part in parts for name in settings_of(part)]
        assert len(names) == len(set(names))


@pytest.mark.parametrize(("system", "generations"), [("maze", 1000), ("billiard", 2000)])
def test_taxons_and_its_relatives_get_the_papers_budget(system, generations):
    for method in [name for name in METHODS if jx.NoveltySearch in METHODS[name].parts]:
        explorer = Experiment(system, method, "standard").explorer()
        assert (explorer.steps, explorer.batch_size) == (generations, 100)
    assert Experiment(system, "taxons", "paper").explorer().space == jx.Autoencoder()
    assert not Experiment(system, "nt").explorer().space.learns


def test_presets_name_only_real_settings():
    parts = {part for method in METHODS.values() for part in method.parts} | {*SYSTEMS.values()}
    for tables in PRESETS, *BY_SYSTEM.values(), *BY_METHOD.values():
        for classes, values in (entry for table in tables.values() for entry in table.items()):
            names = {
                name for part in parts if issubclass(part, classes) for name in settings_of(part)
            }
            assert values.keys() <= names


def test_python_has_the_methods_and_the_presets_of_the_command_line():
    assert jx.method("taxons", "maze", "smoke") == Experiment("maze", "taxons", "smoke").explorer()
    explorer = jx.method("holmes", jx.Lenia(size=64), max_splits=3)
    assert (explorer.system.size, explorer.space.max_splits, explorer.budget) == (64, 3, 1500)
    assert jx.method("frontier", Needle(), "smoke").system == Needle()
    with pytest.raises(jx.JaxploreError, match="size must be given to the system itself"):
        jx.method("holmes", jx.Lenia(), size=64)
    with pytest.raises(jx.JaxploreError, match="the nearest is budget"):
        jx.method("random", Needle(), buget=64)


def test_the_paper_preset_is_the_librarys_defaults_and_real_presets_keep_its_worlds():
    assert Experiment(preset="paper").explorer() == jx.IMGEP(jx.Lenia(), jx.Holmes())
    assert {Experiment(preset=name).explorer().system for name in ("quick", "standard")} == {
        jx.Lenia()
    }


def test_guided_methods_count_their_class():
    assert Experiment(method="holmes-animals").explorer().score == jx.Count("label", ANIMAL)
    assert Experiment(method="holmes-non-animals").explorer().score == jx.Count("label", NON_ANIMAL)


@pytest.mark.parametrize(
    ("changes", "batch_size"),
    [
        ({"path": "accelerator"}, 1000),
        ({"path": "accelerator", "batch_size": 250}, 250),
        ({"path": "cpu"}, 250),
    ],
)
def test_a_long_hunt_fills_an_accelerator_and_keeps_its_batch_when_it_goes_on(
    changes, batch_size, tmp_path
):
    experiment = Experiment("lenia-creatures", "hunt", "standard", changes=changes)
    with contextlib.ExitStack() as held:
        new, _, _ = by_name.create(experiment, tmp_path / "run", None, held)
    with contextlib.ExitStack() as held:
        resumed, _, _ = by_name.run_again(
            experiment, *opening.lock_and_read(tmp_path / "run", held), None, False
        )
    assert new.batch_size == resumed.batch_size == batch_size


@pytest.mark.parametrize(
    ("kind", "budget", "waits"),
    [
        (jx.IMGEP, 5000, {"random_rollouts": 1000, "learn_every": 400}),
        (jx.IMGEP, 1000, {"random_rollouts": 333, "learn_every": 400}),
        (jx.Frontier, 300, {"random_rollouts": 100, "learn_every": 100}),
        (jx.NoveltySearch, 3000, {"novelty_first": 1000, "learn_every": 1000}),
    ],
)
def test_a_default_wait_leaves_most_of_the_budget_to_the_search(kind, budget, waits):
    explorer = kind(Needle(), jx.Noise(), budget=budget)
    for each in explorer, kind(Needle(), jx.Noise(), budget=10).with_budget(budget):
        assert {name: getattr(each, name) for name in waits} == waits
    assert kind(Needle(), jx.Noise(), budget=budget, learn_every=9000).learn_every == 9000


def test_a_presets_waits_follow_a_small_budget_and_a_resume_keeps_them():
    def quick(**changes):
        return Experiment("lenia", "imgep", changes=changes)

    assert quick().describe()["random_rollouts"] == 400
    assert quick(budget=300).describe()["random_rollouts"] == 100
    assert quick(budget=300, random_rollouts=400).describe()["random_rollouts"] == 400
    had = quick(budget=300).describe()
    assert by_name._with_the_runs_defaults(quick(budget=900), had)["random_rollouts"] == 100
    assert by_name._with_the_runs_defaults(quick(random_rollouts=7), had)["random_rollouts"] == 7


def test_a_small_search_breeds_and_resumes_with_the_waits_that_it_began_with(tmp_path):
    def search(budget):
        explorer = jx.IMGEP(Needle(), jx.Parameters(), budget=budget, batch_size=10)
        return jx.run(explorer, tmp_path, resume=True, progress=False)

    for budget in 30, 90:
        assert (search(budget).discoveries["parent"] >= 0).sum() == budget - 10
