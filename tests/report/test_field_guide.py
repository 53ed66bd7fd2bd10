"""The field guide of a stored hunt, in a browser."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.lenia import read_creatures, simulate, write_creatures
from jaxplore.systems.lenia.creature_files import as_json
from jaxplore.systems.lenia.hunt import field_guide, specimens
from tests.commands import succeed
from tests.report.test_page import MARKUP
from tests.runs.test_format import STORED
from tests.systems.lenia.hunt.found import FOUND

HUNT = STORED.with_name("format-2") / "hunt"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Compared with a file that has the hunt's first creature, a chain, and nothing alive."""
    folder = shutil.copytree(HUNT, tmp_path_factory.mktemp("guide") / "hunt")
    own = dataclasses.replace(read_creatures(folder / "creatures.json")[0], name=MARKUP)
    others = own, FOUND["chain"], dataclasses.replace(own, cells=np.zeros((2, 2)))
    write_creatures(folder.with_name("theirs.json"), others)
    succeed("report", folder, "--compare-with", folder.with_name("theirs.json"))
    return folder


@pytest.fixture(scope="module")
def found():
    return jx.load(HUNT).discoveries


@pytest.fixture
def guide(tab, folder):
    tab.goto((folder / "report.html").as_uri())
    return tab


def ids_in(tab, place=".wall"):
    return tab.locator(f"{place} .tile").evaluate_all(
        "tiles => tiles.map(tile => +tile.dataset.id)"
    )


def test_the_wall_comes_first_and_is_sorted_and_filtered(guide, found):
    assert guide.locator("section:visible").first.get_attribute("id") == "guide"
    while (more := guide.get_by_text("Show all")).count():
        more.first.click()
    assert sorted(ids_in(guide)) == sorted(found["id"])
    masses = dict(zip(found["id"], found["mass"], strict=True))
    glides = (found["speed"] > 0.03) & (found["straightness"] > 0.85)
    guide.select_option("[name=sort]", "mass")
    guide.select_option("[name=order]", "1")
    gliders = ids_in(guide, "[data-way=gliding]")
    assert set(gliders) >= set(found["id"][glides]) != set()
    assert gliders == sorted(gliders, key=masses.get)

    guide.select_option("[name=trait]", "m")
    guide.fill("[name=least]", "0.25")
    is_high = found["params.rule.growth_centre"][:, 0] >= 0.25
    assert sorted(ids_in(guide)) == sorted(found["id"][is_high])
    assert guide.locator("#guide circle[style*=cursor]").count() == is_high.sum() < len(is_high)
    guide.locator("#guide circle[style*=cursor]").last.click()
    assert guide.evaluate("chosen.id") in found["id"][is_high]
    guide.keyboard.press("Escape")
    guide.fill("[name=words]", "no such")
    assert guide.inner_text("#walls") == "No creature fits these filters."


def test_by_keyboard_a_creature_is_opened_copied_and_left(guide, folder, found):
    guide.evaluate("navigator.clipboard.writeText = async (text) => void (window.copied = text)")
    id = int(found["id"][found["depth"].argmax()])
    guide.fill("[name=words]", str(id))
    guide.focus(f".wall [data-id='{id}']")
    guide.keyboard.press("Enter")
    assert ids_in(guide, ".lineage")[0] == found["parent"][found["depth"].argmax()]
    assert guide.locator(".track path").get_attribute("d").count("L") == 60
    guide.focus("#copy")
    guide.keyboard.press("Enter")
    guide.get_by_text("Copied").wait_for()
    entries = json.loads((folder / "creatures.json").read_text())
    assert json.loads(guide.evaluate("copied")) == next(
        e for e in entries if e["code"][2:] == str(id)
    )
    guide.keyboard.press("Escape")
    guide.wait_for_function(f"() => document.activeElement.dataset.id === '{id}'")


def test_a_creature_plays_pauses_and_dies_of_a_slider(guide):
    guide.click("[data-way=gliding] .tile")
    guide.wait_for_function("() => parseInt(find('#clock').textContent) > 5")
    guide.click("#discovery [data-play]")
    assert (
        guide.locator(".clip img").first.evaluate("img => img.getAnimations()[0].playState")
        == "paused"
    )
    guide.get_by_text("Restart").click()
    guide.wait_for_timeout(200)
    assert guide.inner_text("#clock") == "0 updates"
    before = guide.inner_text(".sliders")
    guide.press("input[name=s]", "Home")
    guide.press("input[name=m]", "End")
    guide.click("#discovery [data-play]")
    guide.get_by_text("updates, dead").wait_for()
    assert guide.inner_text(".sliders") != before
    guide.get_by_text("Reset the rule").click()
    assert guide.inner_text(".sliders") == before
    assert "dead" not in guide.inner_text("#clock")


def test_the_mouse_drags_a_creatures_slider(guide):
    guide.click("[data-way=gliding] .tile")
    slider = guide.locator("input[name=m]")
    slider.hover()
    box = slider.bounding_box()
    guide.mouse.down()
    guide.mouse.move(box["x"] + box["width"] + 9, box["y"] + box["height"] / 2, steps=3)
    guide.mouse.up()
    assert slider.input_value() == "150"
    assert guide.locator("#discovery").is_visible()


@pytest.mark.parametrize(
    ("code", "core", "growth"),
    [
        ("colour", "polynomial", "polynomial"),
        ("circler", "exponential", "gaussian"),
        ("circler", "gaussian", "step"),
        ("chain", "staircase", "polynomial"),
        ("chain", "step", "polynomial"),
    ],
)
def test_the_pages_lenia_is_ours(guide, code, core, growth):
    kernels = [kernel._replace(core=core) for kernel in FOUND[code].kernels]
    creature = dataclasses.replace(FOUND[code], kernels=kernels, growth=growth)
    rule = specimens.rule_of(creature)
    planes = guide.evaluate(
        """([entry, rule]) => {
          const world = new World([entry.cells].flat().map(decodeCells), rule, rule.kernels);
          for (let turn = 0; turn < 3; turn++) world.update();
          return world.planes.map((plane) => [...plane]);
        }""",
        [as_json(creature), json.loads(json.dumps(rule))],
    )
    side = int(len(planes[0]) ** 0.5)
    corner = [(length - side + 1) // 2 for length in creature.cells.shape[:2]]
    ours = np.roll(simulate(creature, 3, side), corner, axis=(0, 1))
    np.testing.assert_allclose(
        np.reshape(planes, (-1, side, side)).transpose(1, 2, 0), ours, atol=1e-4
    )


def test_a_comparison_names_the_neighbour_or_says_that_there_is_none(guide, folder, found):
    assert (
        "Of the 3 patterns in theirs.json, 2 pass the same test, and 1 of those"
        in guide.inner_text("#guide > p")
    )
    id = int(read_creatures(folder / "creatures.json")[0].code[2:])
    is_known = (found["kind"] == found["kind"][found["id"] == id]).all(axis=1)
    guide.check("[name=unmatched]")
    assert guide.inner_text("#guide output") == f"{np.sum(~is_known)} of {len(is_known)}"
    guide.click(".wall .tile")
    assert "It has none of this kind" in guide.inner_text(".neighbour")
    guide.goto(f"{(folder / 'report.html').as_uri()}#id={id}")
    guide.get_by_text("It has this kind").wait_for()
    assert MARKUP in guide.inner_text(".neighbour")


def test_a_page_that_cannot_hold_all_has_the_most_unlike_and_fits_a_phone(
    tab, tmp_path, monkeypatch, found
):
    monkeypatch.setattr(field_guide, "_MOST_BYTES", 60_000)
    succeed("report", HUNT, "--out", tmp_path / "small.html")
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(reduced_motion="reduce")
    tab.goto((tmp_path / "small.html").as_uri())
    assert tab.evaluate("JSON.stringify(run.guide).length") < 60_000
    kinds = tab.evaluate("run.guide.creatures.map((creature) => String(creature.kind))")
    assert 3 < len(set(kinds)) == len(kinds) < len(found["id"])
    assert f"the {len(kinds)} most unlike of the {len(found['id'])}" in tab.inner_text("#guide > p")
    assert tab.inner_text("#guide [data-play]") == "Play"
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
