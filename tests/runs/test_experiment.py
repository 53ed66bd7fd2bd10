import pytest

import jaxplore as jx
from jaxplore.core.settings import settings_of
from jaxplore.runs.experiment import METHODS, Experiment
from jaxplore.runs.presets import PRESETS
from jaxplore.systems.lenia import ANIMAL, NON_ANIMAL


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_builds_at_every_preset_with_distinct_names_for_its_settings(method, preset):
    experiment = Experiment(method=method, preset=preset, changes={"budget": 77})
    assert experiment.explorer().budget == experiment.describe()["budget"] == 77
    parts = (Experiment, *experiment.parts)
    assert len(experiment.describe()) == sum(len(settings_of(part)) for part in parts)


def test_presets_name_only_real_settings():
    for preset in PRESETS.values():
        for part, values in preset.items():
            assert values.keys() <= settings_of(part).keys()


def test_the_paper_preset_is_the_librarys_defaults_and_real_presets_keep_its_worlds():
    assert Experiment(preset="paper").explorer() == jx.IMGEP(jx.Lenia(), jx.Holmes())
    assert {Experiment(preset=name).explorer().system for name in ("quick", "standard")} == {
        jx.Lenia()
    }


def test_guided_methods_count_their_class():
    assert Experiment(method="holmes-animals").explorer().score == jx.Count("label", ANIMAL)
    assert Experiment(method="holmes-non-animals").explorer().score == jx.Count("label", NON_ANIMAL)
