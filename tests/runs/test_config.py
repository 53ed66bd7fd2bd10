import pytest

import jaxplore as jx
from jaxplore.cli import flags
from jaxplore.runs.experiments import config
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.methods import METHODS


@pytest.fixture
def parse(tmp_path):
    def parse(text, *words):
        (tmp_path / "f.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return flags.parse(["run", *words, "--config", str(tmp_path / "f.toml")]).experiment

    return parse


def test_flags_override_the_file_which_overrides_the_preset(parse):
    text = 'preset = "smoke"\nseed = 3\nbudget = 70\nbatch-size = 7\naugment = false'
    values = parse(text, "lenia", "holmes", "--budget", "90", "--augment").describe()
    names = "seed", "budget", "batch_size", "augment", "size"
    assert [values[name] for name in names] == [3, 90, 7, True, 32]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "ns"])
def test_a_runs_own_settings_work_as_a_file(parse, method):
    saved = Experiment("lenia", method, "standard", 5, {"size": 128})
    assert parse(config.as_toml(saved)).describe() == saved.describe()


def test_saved_settings_serve_another_method_but_not_another_preset(parse):
    text = config.as_toml(Experiment("lenia", "holmes", changes={"size": 128}))
    assert parse(text, "lenia", "random").explorer() == jx.RandomSearch(jx.Lenia(128), budget=1500)
    with pytest.raises(jx.JaxploreError, match="preset would change nothing"):
        parse(text, "--preset", "paper")


def test_a_file_saved_on_windows_reads_the_same(parse):
    text = 'system = "maze"  # é\nmethod = "ns"\nbudget = 5_000\n'
    assert parse(text.replace("\n", "\r\n").encode("utf-8-sig")) == parse(text)


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bugdet = 3", "bugdet is not a setting of lenia holmes; the nearest is budget"),
        ("Seed = 3", "the nearest is seed"),
        ('budget = "3"', "budget must be a whole number of at least 1, not '3'"),
        ("budget = 1e3", "budget must be a whole number of at least 1, not 1000.0"),
        ("recent_share = 2", "recent_share must be a number from 0 to 1, not 2"),
        ("augment = 1", "augment must be true or false"),
        ("system = 1", "system must be text"),
        ("size = [1]", "size must be"),
        ("[lenia]\nsize = 64", r"take out \[lenia\]"),
        ("batch_size = 1\nbatch-size = 2", "batch_size is given twice"),
        ("seed = 1\npreset = quick", "not valid TOML.*line 2"),
        ("seed = 1".encode("utf-16"), "must be saved as UTF-8"),
        pytest.param("#" * 2_000_000, "at most 16 KiB", id="huge"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(parse, text, words):
    with pytest.raises(jx.JaxploreError, match=words) as refusal:
        parse(text, "lenia", "holmes")
    assert "f.toml" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budget = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("budget = " + "9" * 5000, "an endless number"),
        ("budget = 0x" + "f" * 5000, "a number of 64 bits"),
        ("budget = " + "[" * 200 + "]" * 200, "must be one word"),
        ("a." * 9000 + "a = 1", "at most 16 KiB"),
    ],
    ids=["nested", "digits", "hexadecimal", "list", "long"],
)
def test_a_monstrous_file_is_refused_in_one_short_line(text, cause, tmp_path):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(jx.JaxploreError, match=cause) as refused:
        config.read(tmp_path / "a.toml")
    assert len(str(refused.value)) < 300
