"""The papers' results: the kept ones are today's presets', and the docs give them as they are."""

import json
import os
import re
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from benchmarks import holmes_findings, reproduce_holmes, reproduce_taxons, reproducing
from jaxplore.comparisons.trials import Trials
from jaxplore.runs.experiments.experiment import Experiment

RESULTS = (Path(__file__).parents[1] / "docs" / "results.md").read_text("utf-8")
SCRIPTS = {"holmes": reproduce_holmes, "taxons": reproduce_taxons}
COMMANDS = re.findall(r"^python -m benchmarks\.reproduce_(\w+)(.*?)(?:#.*)?$", RESULTS, re.M)


def test_each_kept_run_has_the_settings_of_its_preset():
    paths = [
        path for path in reproducing.KEPT.glob("*/*/*/*.json") if "goal-spaces" not in path.parts
    ]
    assert paths
    for path in paths:
        preset, system, method = path.parts[-4:-1]
        wanted = Experiment(system, method, preset, int(path.stem.removeprefix("seed-"))).describe()
        assert json.loads(path.read_bytes())["settings"].items() <= wanted.items(), path


@pytest.mark.parametrize(("paper", "flags"), COMMANDS)
@pytest.mark.whole
def test_the_docs_have_the_tables_of_the_kept_runs(paper, flags, tmp_path, monkeypatch):
    monkeypatch.delattr(Trials, "_run")
    if paper == "holmes":  # its many panels take long to render
        monkeypatch.setattr(Figure, "savefig", lambda _, path, **options: Path(path).touch())
    assert SCRIPTS[paper].main([*flags.split(), "--out", str(tmp_path)]) == 0
    page = (tmp_path / "results.md").read_text("utf-8")
    tables = re.findall(r"(?:^\|.*\n)+", page, re.M)
    assert len(tables) > 1
    for table in tables:
        assert table in RESULTS, f"docs/results.md should have:\n{table}"
    assert all((tmp_path / picture).exists() for picture in re.findall(r"\]\((.*)\)", page))


def test_each_part_of_the_published_order_can_fail():
    fine = {"ns": 70, "taxons": 60, "taxon": 50, "taxos": 40, "pns": 20, "rns": 15, "rs": 19}
    assert all(reproduce_taxons.published_order(fine).values())
    changes = {"nt": 71}, {"taxons": 55}, {"pns": 41, "rns": 41, "rs": 41, "taxos": 45}, {"rns": 5}
    for place, change in enumerate([*changes, {"taxon": 61}, {"taxos": 20}]):
        verdicts = list(reproduce_taxons.published_order(fine | change).values())
        assert verdicts == [index != place for index in range(6)]


def test_leaves_are_summed_by_the_kind_of_most_of_their_patterns():
    def node(is_leaf, animals, bins):
        curves = dict.fromkeys(holmes_findings.METHODS, (0, bins))
        return {"is_leaf": is_leaf, "patterns": 10, "animals": animals, "diversity": curves}

    spaces = {"0": node(False, 9, 1), "00": node(True, 6, 10), "010": node(True, 5, 100)}
    spaces |= {"01": node(False, 0, 1000), "011": node(True, 10, 10_000)}
    seed = {"rollouts": [1, 2], "spaces": {f"holmes {name}": spaces[name] for name in spaces}}
    groups = holmes_findings.diversity_by_group([seed])
    assert [curves["random"][0, -1] for curves in groups.values()] == [0, 10_010, 0, 1, 100, 0]


@pytest.mark.skipif("JAXPLORE_REPRODUCE" not in os.environ, reason="JAXPLORE_REPRODUCE is not set")
@pytest.mark.parametrize("paper", SCRIPTS)
def test_a_reproduction_runs_from_nothing(paper, tmp_path):
    assert SCRIPTS[paper].main(["--preset", "smoke", "--seeds", "1", "--out", str(tmp_path)]) == 0
    assert "| yes |" in (tmp_path / "results.md").read_text("utf-8")
