import csv
import json
import tracemalloc

import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.lenia import (
    Creature,
    Kernel,
    cells,
    read_creatures,
    simulate,
    write_creatures,
)
from jaxplore.systems.lenia.creature_files import as_json, choose, parse
from jaxplore.systems.lenia.dialects import CLASSIC_CORES
from jaxplore.systems.lenia.rule import GROWTHS
from jaxplore.systems.lenia.torus import trimmed
from tests.chan import chans

RULE = {"R": 5, "T": 10, "b": "1/2,1", "m": 0.2, "s": 0.02}
ONE = {"code": "D1", "name": "Dot", "cname": "點", "params": RULE, "cells": "2.A$pA2yO3$ob!"}
LEVELS = [[0, 0, 1], [25, 255, 255], [0, 0, 0], [0, 0, 0], [255, 0, 0]]


def one_with(**changes):
    params = {name: changes.pop(name) for name in [*RULE, "kn", "gn", "c", "h"] if name in changes}
    return json.dumps(ONE | {"params": RULE | params} | changes)


def test_a_creature_is_read_as_worked_out_by_hand():
    (creature,) = parse(one_with())
    assert creature.cells[..., 0].tolist() == LEVELS
    assert (creature.radius, creature.time_scale, creature.growth) == (5, 10, "polynomial")
    assert creature.kernels == (Kernel((0.5, 1.0), 0.2, 0.02, 1.0, 1.0, "polynomial", 0, 0),)
    assert (creature.code, creature.name, creature.cname) == ("D1", "Dot", "點")
    assert as_json(creature)["params"] == RULE | {"kn": 1, "gn": 1}


@pytest.mark.parametrize(
    "text",
    [
        '[{"code": ">1", "name": "a heading"},\n' + one_with() + "]",
        '\n"a remark",\n\n' + one_with() + ",\n\n",
        "\ufeff" + json.dumps([ONE], indent=1, ensure_ascii=False).replace("\n", "\r\n"),
        one_with(cells=["2.A$p", "A2yO3", "$ob!"]),
        one_with(cells=["2.A$p", "A2yO3", "$ob"]),
        one_with(params=[RULE], cells=["2.A$p", "A2yO3", "$ob!"]),
        one_with(cells="2.A$\npA2yO 3$ob"),
        one_with(b=" 0.5, 1"),
    ],
)
def test_every_form_of_a_file_gives_the_same_creature(text, tmp_path):
    (tmp_path / "a.json").write_bytes(text.encode())
    assert list(map(as_json, read_creatures(tmp_path / "a.json"))) == [as_json(*parse(one_with()))]


def test_without_c_each_channels_own_kernels_come_first_and_then_the_pairs():
    params = [RULE | {"gn": 2}, *[RULE | {"gn": 3, "R": 9}] * 5]
    (creature,) = parse(one_with(params=params, cells=["A!", "2B$C!"]))
    pairs = [(kernel.source, kernel.target) for kernel in creature.kernels]
    assert pairs == [(0, 0), (0, 0), (1, 1), (1, 1), (0, 1), (1, 0)]
    assert (creature.radius, creature.growth) == (5, "gaussian")
    assert creature.cells.transpose(2, 0, 1).tolist() == [[[1, 0], [0, 0]], [[2, 2], [3, 0]]]


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cells": "A$A%A!"}, "three dimensions"),
        ({"cells": "A%A#A!"}, "four dimensions"),
        ({"cells": "A$2Z!"}, "unknown code 'Z', in row 2"),
        ({"cells": "yP!"}, "unknown code 'yP'"),
        ({"cells": "A12"}, "a count with no code"),
        ({"cells": None}, "cells is missing"),
        ({"s": None}, "s is missing"),
        ({"s": 0}, r"growth_width \(s\) must be a number from"),
        ({"m": float("nan")}, r"\(m\) must be a number"),
        ({"R": "5"}, "R must be a number"),
        ({"b": "1/0"}, "b must be fractions"),
        ({"kn": 5}, "kn must be from 1 to 4"),
        ({"c": [0, 1]}, r"channel \(c\) must be a whole number from 0 to 0, not 1"),
        ({"params": [RULE] * 3, "cells": ["A!", "A!"]}, "c is missing"),
    ],
)
def test_a_fault_names_the_creature_and_the_cause(changes, cause):
    with pytest.raises(jx.JaxploreError, match=rf"creature 1 \(D1 Dot\): .*{cause}"):
        parse(one_with() + "," + one_with(**changes))


@pytest.mark.parametrize("text", ["2049A", "2000A$" * 2049, "4000000000$A", "9" * 5000 + "A"])
def test_a_huge_count_is_refused_before_anything_is_allocated(text):
    tracemalloc.start()
    with pytest.raises(jx.JaxploreError, match="largest side, 2048"):
        cells.decode(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def any_creature(random):
    channels = random.integers(1, 4)
    shape = *random.integers(1, 40, 2), channels
    values = random.random(shape) * random.choice([0, 1, 9], shape)
    kernels = [
        Kernel(
            tuple(
                random.choice([1 / 3, 0, 1, random.random(), 1e-7], random.integers(1, 7)).tolist()
            ),
            *random.uniform(0.01, 1, 2).tolist(),
            *random.choice([1, 1, 1, 0.37], 2).tolist(),
            str(random.choice(CLASSIC_CORES)),
            *random.integers(channels, size=2).tolist(),
        )
        for _ in range(random.integers(1, 4))
    ]
    rule = float(random.choice([13, 7.5])), float(random.uniform(1, 99)), tuple(kernels)
    growth = str(random.choice(list(GROWTHS)))
    return values.clip(0, 1), Creature(values.clip(0, 1), *rule, growth, name='"球\n', code="=1")


def test_what_is_written_reads_back_the_same(random, tmp_path):
    values, made = zip(*(any_creature(random) for _ in range(150)), strict=True)
    write_creatures(tmp_path / "a.json", made)
    for exact, before, after in zip(values, made, read_creatures(tmp_path / "a.json"), strict=True):
        assert vars(after) | {"cells": None} == vars(before) | {"cells": None}
        np.testing.assert_allclose(after.cells / 255, exact, atol=0.5 / 255 + 1e-9)
    with pytest.raises(FileExistsError):
        write_creatures(tmp_path / "a.json", made)


@pytest.mark.usefixtures("unchecked")
@pytest.mark.filterwarnings("ignore:.*(not supported|heading)")
def test_any_text_gives_creatures_or_our_own_error(random):
    pieces = [*'[]{}",:$!%-./ ', "null", "true", "1e999", "NaN", "[]", "{}", "0", "-1", "9" * 400]
    pieces += ["\\ud800", "٣", "yO", '"c":[0,1],', '"cells":[[]],', '"params":[{}],', "[" * 3000]
    values = [
        None,
        True,
        -1,
        1e300,
        10**400,
        1.5,
        "",
        "x",
        [],
        [[]],
        {},
        [0, 0],
        [1.0, None],
        ["A"],
    ]
    wholes = [one_with(), one_with(params=[RULE | {"c": [1, 0]}], cells=["A!", "B!"])]
    free = {"rings": [{"r": 0.5, "w": 0.5, "b": 1}], "m": 0.2, "s": 0.1, "c0": 0, "c1": 0}
    wholes += [one_with(params=[free], model={"R": 5, "T": 2}, settings={"clip": ""})]
    wholes += [json.dumps({"K": {"R": 5, "T": 2, "kernels": [free], "cells": [[[0, 0.5]]]}})]
    texts = [
        one_with(**{name: value})
        for name in [*ONE, *RULE, "kn", "gn", "c", "h", "model", "settings", "kernels"]
        for value in values
    ]
    for _ in range(4000):
        text = wholes[random.integers(4)]
        for place in random.integers(len(text), size=random.integers(1, 3)):
            text = (
                text[:place]
                + pieces[random.integers(len(pieces))]
                + text[place + random.integers(4) :]
            )
        texts.append(text)
    read = 0
    for text in texts:
        try:
            creatures = parse(text)
        except jx.JaxploreError as error:
            str(error).encode()
            continue
        supported = [as_json(creature) for creature in creatures if not creature.unsupported]
        read += len(parse(json.dumps(supported)))
    assert 200 < read < len(texts) - 200


def test_a_code_or_a_whole_name_comes_before_a_part_of_one():
    names = [("O2", "Orbium"), ("O2b", "Orbium bicaudatus"), ("O2b", "Gyrorbium")]
    creatures = parse(",".join(one_with(code=code, name=name) for code, name in names))
    for name, indices in {"orbium": [0], "O2b": [1, 2], "BICAUD": [1], "orb": [0, 1, 2]}.items():
        assert list(choose(creatures, None, name)) == indices


def test_trimming_joins_a_pattern_across_the_edges():
    pattern = np.arange(1, 7, dtype=np.uint8).reshape(2, 3, 1)
    world = np.roll(np.pad(pattern, ((0, 6), (0, 5), (0, 0))), -1, (0, 1))
    np.testing.assert_array_equal(trimmed(world), pattern)
    np.testing.assert_array_equal(trimmed(world + 1), world + 1)
    assert trimmed(0 * world).shape == (1, 1, 1)


@pytest.mark.whole
def test_chans_files_are_read_and_reach_the_masses_of_his_own_program():
    counts = {"animals": 548, "found-212": 44, "found-221": 40, "found-222": 9, "found-231": 23}
    files = {f"{name}.json": read_creatures(chans(f"chan/{name}.json")) for name in counts}
    assert list(map(len, files.values())) == list(counts.values())
    rows = list(csv.DictReader(chans("creature-masses.csv").read_text("utf-8").splitlines()))
    assert len(rows) > 300
    for row in rows:
        creature = files[row["file"]][int(row["index"])]
        masses = [
            np.asarray(simulate(creature, n, int(row["world"])), float).sum() for n in (0, 1, 20)
        ]
        expected = [float(row[f"mass_{steps}"]) for steps in (0, 1, 20)]
        np.testing.assert_allclose(masses, expected, rtol=1e-3, err_msg=str(row))
    with pytest.raises(jx.JaxploreError, match=r"creature 0 \(3Hy2v .*four dimensions"):
        read_creatures(chans("chan/animals4D.json"))
