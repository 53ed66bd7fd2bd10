"""A resume destroys nothing that a person typed into the files of a run."""

import json
import shutil
import warnings

import pytest

import jaxplore as jx
from jaxplore.runs.running import results
from jaxplore.runs.storage import editable, folder
from tests.runs.test_format import STORED


def test_an_edit_stays_until_there_is_news_and_is_then_kept_under_another_name(tmp_path):
    path = tmp_path / "creatures.json"
    with warnings.catch_warnings(action="error"):
        editable.write(path, "first")
        editable.write(path, "second")
        path.write_text("edited")
        editable.write(path, "second")
    assert path.read_text() == "edited"
    for news, edit in ("third", "edited again"), ("fourth", "fourth"):
        with pytest.warns(UserWarning, match="is kept as creatures.kept-"):
            editable.write(path, news)
        assert path.read_text() == news
        path.write_text(edit)
    kept = [file.read_text() for file in sorted(tmp_path.glob("creatures.kept-*.json"))]
    assert kept == ["edited", "edited again"]


def test_the_names_and_the_settings_in_a_stored_hunt_are_kept(tmp_path):
    hunt = shutil.copytree(STORED.with_name("format-2") / "hunt", tmp_path / "hunt")
    entries = json.loads((hunt / "creatures.json").read_text())
    entries[-1]["name"] = "Named by hand"
    (hunt / "creatures.json").write_text(json.dumps(entries))
    (hunt / "settings.toml").write_text("seed = 7")
    explorer, state, _ = jx.load(hunt)
    with pytest.warns(UserWarning, match="creatures.json may have been edited"):
        results.write_the_systems_files(explorer, state, folder.read(hunt)[1])
    with pytest.warns(UserWarning, match="settings.toml may have been edited"):
        folder.write(hunt, folder.read(hunt)[0])
    assert json.loads((hunt / "creatures.kept-1.json").read_text()) == entries
    assert (hunt / "settings.kept-1.toml").read_text() == "seed = 7"
    assert len(json.loads((hunt / "creatures.json").read_text())) == len(entries)
