"""Each of Chan's forms, against its own rule in float64."""

import json
import warnings

import jax
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.control import take
from jaxplore.systems import lenia
from jaxplore.systems.lenia import cells, read_creatures, simulate, write_creatures
from jaxplore.systems.lenia.creature_files import as_json, parse
from tests.commands import refusal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HILL = np.round(255 * np.outer(np.hanning(12), np.hanning(10)))
PLANES = np.stack([HILL, HILL[::-1] // 2]) / 255
CODES = [cells.encode(np.round(255 * plane).astype(np.uint8)) for plane in PLANES]
KERNELS = [
    {"b": [1], "m": 0.3, "s": 0.1, "h": 0.7, "r": 1, "c0": 0, "c1": 0},
    {"b": [0.5, 1], "m": 0.2, "s": 0.15, "h": 0.9, "r": 0.8, "c0": 1, "c1": 0},
    {"b": [1], "m": 0.25, "s": 0.1, "h": 0.3, "r": 0.6, "c0": 0, "c1": 1},
]
LISTED = {"name": "two", "R": 6, "T": 5, "kernels": KERNELS, "cells": PLANES.tolist()}
CLASSIC = {"params": {"R": 6, "T": 5, "b": "1", "m": 0.3, "s": 0.1}, "cells": CODES[0]}


def summed(planes, kernels, scale=1):
    """Four updates with Gaussian rings and growth, and no division."""
    world, axis = np.pad(planes, ((0, 0), (10, 10), (11, 11))), np.fft.fftfreq(32, 1 / 32)
    for _ in range(4):
        change = np.zeros_like(world)
        for k in kernels:
            place = np.hypot(axis[:, None], axis) / 6 * len(k["b"]) / k["r"]
            heights = np.append(k["b"], 0)[np.minimum(place.astype(int), len(k["b"]))]
            ring = heights * np.exp(-0.5 * ((place % 1 - 0.5) / 0.15) ** 2)
            felt = np.fft.ifft2(np.fft.fft2(world[k["c0"]]) * np.fft.fft2(ring / ring.sum())).real
            change[k["c1"]] += k["h"] * (2 * np.exp(-0.5 * ((felt - k["m"]) / k["s"]) ** 2) - 1)
        world = np.clip(world + scale * change / 5, 0, 1)
    return world.transpose(1, 2, 0)


def leniaf(**own):
    params = [k | {"b": ",".join(map(str, k["b"]))} for k in KERNELS]
    model = {"R": 6, "T": 5, "P": 0, "kn": 4, "gn": 2, "vmin": 1e-10}
    return {"settings": {}, "model": model, "params": params, "cells": CODES} | own


def with_free_rings(kernel):
    width = kernel["r"] / 2 / len(kernel["b"])
    rings = [{"r": (2 * n + 1) * width, "w": width, "b": b} for n, b in enumerate(kernel["b"])]
    return {key: kernel[key] for key in ("m", "s", "h", "c0", "c1")} | {"rings": rings[::-1]}


ONE = KERNELS[0] | {"h": 1}
THREE = [k | {"h": 1, "c0": 0, "c1": 0} for k in KERNELS]
FORMS = {
    "kernels": (LISTED, summed(PLANES, KERNELS)),
    "by code": ({"A1": LISTED}, summed(PLANES, KERNELS)),
    "LeniaF": (leniaf(), summed(PLANES, KERNELS)),
    "free rings": (leniaf(params=list(map(with_free_rings, KERNELS))), summed(PLANES, KERNELS)),
    "flat": (
        {"R": 6, "T": 5, "b": [1], "m": 0.3, "s": 0.1, "cells": PLANES[0].tolist()},
        summed(PLANES[:1], [ONE]),
    ),
    "a matrix with kernels": (
        LISTED | {"kernels": THREE, "cells": PLANES[0].tolist()},
        summed(PLANES[:1], THREE, scale=1 / 3),
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_follows_its_own_rule_and_is_written_so_that_it_still_does(name, tmp_path):
    form, expected = FORMS[name]
    (creature,) = parse(json.dumps(form))
    np.testing.assert_allclose(simulate(creature, 4, 32), expected, atol=1e-4)
    write_creatures(tmp_path / "a.json", [creature])
    (again,) = read_creatures(tmp_path / "a.json")
    assert vars(again) | {"cells": 0} == vars(creature) | {"cells": 0}


def test_a_dict_is_read_as_it_is_held_and_a_search_from_it_keeps_its_rule():
    (creature,) = read_creatures({"A1": LISTED | {"cells": PLANES}})
    assert creature.title == "A1 two"
    system = jx.Lenia(size=32, frames=5, start_from=[*parse(json.dumps(CLASSIC)), creature])
    params = jax.device_put(take(system.starts, 1))
    outcome = jax.jit(system.rollout)(jax.random.key(0), params)
    np.testing.assert_allclose(outcome.observation, FORMS["kernels"][1], atol=1e-4)
    mutant = system.mutate(jax.random.key(0), params)
    assert not system.creature(mutant, np.ones((32, 32, 2), np.uint8)).averaged


def test_keys_are_read_in_any_case_and_no_index_shifts():
    loud = {"Params": CLASSIC["params"] | {"KN": 2, "Gn": 3}, "CELLS": CODES[0], "Name": "loud"}
    first, second = parse(json.dumps([loud, CLASSIC]))
    assert (first.name, first.kernels[0].core, first.growth) == ("loud", "exponential", "step")
    assert as_json(second)["params"]["kn"] == 1


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (CLASSIC | {"settings": {"arita": [0]}}, "unnamed was saved with the asymptotic rule"),
        (
            CLASSIC | {"settings": {"clip": "tanh"}},
            "the soft clip 'tanh', which jaxplore does not",
        ),
        (CLASSIC | {"settings": {"noise": 1}}, "the key 'noise'"),
        (CLASSIC | {"kn": 2}, "the key 'kn'"),
        (CLASSIC | {"params": CLASSIC["params"] | {"kernel": 2}}, "the key 'kernel'"),
        (leniaf(model={"R": 6, "T": 5, "P": 1}), "rounding of cells"),
        (LISTED | {"gn": 1}, "the key 'gn'"),
        (leniaf(model={"R": 6, "T": 5, "vmin": 0.1}), "vmin"),
    ],
)
def test_a_creature_of_another_rule_is_listed_but_neither_run_nor_written(entry, words, tmp_path):
    plain, other = parse(json.dumps([CLASSIC, entry]))
    assert not plain.unsupported
    for use in (
        lambda: lenia.simulate(other, steps=1, size=32),
        lambda: lenia.triage(other),
        lambda: lenia.confirm(other),
        lambda: jx.Lenia(start_from=[plain, other]),
        lambda: jx.LeniaCreatures(start_from=[other]),
        lambda: lenia.write_creatures(tmp_path / "new.json", [other]),
    ):
        with pytest.raises(jx.JaxploreError, match=words):
            use()
    assert not (tmp_path / "new.json").exists()


def test_an_entry_that_is_taken_for_a_heading_is_named():
    with pytest.warns(UserWarning, match="'parameters', but no params .* no index"):
        parse(json.dumps([CLASSIC, {"parameters": CLASSIC["params"]}]))


def test_settings_that_change_nothing_are_supported():
    usual = leniaf(model={"R": 6, "T": 5, "vmin": 1e-10}) | {"settings": {"arita": [], "clip": ""}}
    with warnings.catch_warnings(action="error"):
        assert parse(json.dumps(usual))[0].unsupported == ()


def test_an_rle_file_points_to_the_json_beside_it(tmp_path, capsys):
    (tmp_path / "7.rle").write_text("x = 2, y = 2, rule = Lenia(R=6)\n2A$2A!")
    assert "give 7.json" in refusal(capsys, "creature", tmp_path / "7.rle")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (leniaf(params=[ONE | {"rings": [{"r": 0.7, "w": 0.1, "b": 1}]}]), "LeniaF's free rings"),
        (CLASSIC | {"params": CLASSIC["params"] | {"kn": 1, "KN": 2}}, "kn is given twice"),
        (LISTED | {"cells": (255 * PLANES).tolist()}, r"lie in \[0, 1\]"),
        (LISTED | {"cells": [[0, 1], [1]]}, "all of one length"),
        (CLASSIC | {"cells": [[0, 1], [1, 0]]}, "beside params, cells must be a string"),
    ],
)
def test_what_cannot_be_read_right_is_refused_by_name(entry, words):
    with pytest.raises(jx.JaxploreError, match=words):
        parse(json.dumps(entry))


def test_a_folder_is_said_to_be_one(tmp_path, capsys):
    assert f"{tmp_path} is a folder" in refusal(capsys, "creature", tmp_path)
    line = refusal(capsys, "run", "lenia", "random", "--start-from", tmp_path)
    assert f"{tmp_path} is not the folder of a run" in line
