"""The presets: what each changes in the defaults, which are the papers' own settings."""

import itertools
from typing import Any

from jaxplore.explorers.base import BatchedExplorer
from jaxplore.explorers.frontier import Frontier
from jaxplore.explorers.imgep import IMGEP
from jaxplore.explorers.novelty import NoveltySearch
from jaxplore.explorers.quality import QualityDiversity
from jaxplore.runs.experiments.quality import Cells, Pool
from jaxplore.spaces.autoencoder import Autoencoder
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.pretrained import Pretrained
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE, LearnedSpace
from jaxplore.systems.billiard import Billiard
from jaxplore.systems.brax import Brax
from jaxplore.systems.lenia import Lenia, LeniaCreatures
from jaxplore.systems.maze import Maze

Table = dict[type, dict[str, Any]]

_SLIM = {
    "channels": 4,
    "batch_norm": False,
    "subtract_mean": True,
    "stage_steps": 200,
    "minibatch": 32,
}

# What is given for a class also holds for its subclasses. The light presets do not augment: in so
# few steps, leaves that are shown augmented images get hardly better than their root.
PRESETS: dict[str, Table] = {
    "smoke": {
        Lenia: {"size": 32, "frames": 30},
        BatchedExplorer: {"budget": 200, "batch_size": 20},
        IMGEP: {"random_rollouts": 60, "learn_every": 40},
        Frontier: {"random_rollouts": 60, "learn_every": 40, "frontier_size": 10},
        LearnedSpace: {"input_size": 32, "channels": 4, "hidden": 16, "latents": 4},
        Holmes: {"max_splits": 3, "split_population": 30, "boundary_sample": 64, "child_steps": 5},
        Training: {"stage_steps": 20, "minibatch": 16},
        Pretrained: {"input_size": 28},
        Maze: {"episode_steps": 200},
        Cells: {"bins": 10},
        Pool: {"pool_size": 64},
        Brax: {"episode_steps": 50},
        NoveltySearch: {"learn_every": 60, "novelty_first": 60, "neighbours": 5, "elites": 3},
        Autoencoder: _SLIM | {"input_size": 32, "channels": 2, "stage_steps": 10, "minibatch": 16},
    },
    "quick": {
        BatchedExplorer: {"budget": 1500},
        IMGEP: {"random_rollouts": 400, "learn_every": 200},
        Frontier: {"random_rollouts": 200, "learn_every": 200, "frontier_size": 50},
        LearnedSpace: {"input_size": 64},
        VAE: {"channels": 16, "hidden": 128},
        Holmes: {"split_population": 300, "child_steps": 50},
        Training: {"epochs": 30, "stage_steps": 300, "minibatch": 32, "augment": False},
        NoveltySearch: {"budget": 30_000, "batch_size": 100},
        Autoencoder: _SLIM,
    },
    "standard": {
        LearnedSpace: {"input_size": 64},
        VAE: {"channels": 16, "hidden": 128},
        Holmes: {"child_steps": 100},
        Training: {"epochs": 30, "stage_steps": 600, "minibatch": 64, "augment": False},
        Autoencoder: _SLIM,
    },
    "paper": {},
}

# Further changes, by system and then by preset.
_ON_LENIA = {"learn_every": 400, "novelty_first": 400}
BY_SYSTEM: dict[type, dict[str, Table]] = {
    Lenia: {
        "quick": {NoveltySearch: _ON_LENIA | {"budget": 2000}},
        "standard": {NoveltySearch: _ON_LENIA | {"budget": 5000}},
        "paper": {NoveltySearch: _ON_LENIA | {"budget": 5000}},
    },
    Maze: {"paper": {LearnedSpace: {"input_size": 64}}},
    Billiard: {
        "standard": {NoveltySearch: {"budget": 200_000}},
        "paper": {NoveltySearch: {"budget": 200_000}, LearnedSpace: {"input_size": 64}},
    },
    Brax: {
        "quick": {NoveltySearch: {"budget": 10_000, "learn_every": 1000, "novelty_first": 1000}},
        "standard": {NoveltySearch: {"budget": 50_000}},
        "paper": {NoveltySearch: {"budget": 50_000}, LearnedSpace: {"input_size": 64}},
    },
}

# A leaf of elites must split well before it holds all of them.
BY_METHOD: dict[str, dict[str, Table]] = {
    "holmes-elites": {
        name: {Holmes: {"split_population": 250}} for name in PRESETS if name != "smoke"
    }
}

# Quality diversity has the budgets and the stages of novelty search.
for tables in (PRESETS, *BY_SYSTEM.values()):
    for table in tables.values():
        shared = table.get(NoveltySearch, {}).keys() & {"budget", "batch_size", "learn_every"}
        table[QualityDiversity] = {name: table[NoveltySearch][name] for name in shared}

# So has the frontier, on a robot.
for robot, name in itertools.product((Maze, Billiard, Brax), ("quick", "standard", "paper")):
    table = BY_SYSTEM[robot].setdefault(name, {})
    search: dict[str, Any] = {"budget": 100_000, "batch_size": 100, "learn_every": 1000}
    search |= PRESETS[name][QualityDiversity] | table.get(QualityDiversity, {})
    table[Frontier] = search | {"random_rollouts": search["learn_every"]}

# A hunt's rollouts are mostly short previews, so it makes far more of them than other methods can.
_HUNT_BUDGETS = {"smoke": 1000, "quick": 50_000, "standard": 200_000, "paper": 2_000_000}
_HUNT = {"batch_size": 250, "random_rollouts": 6000, "parents": "rare", "most_elites": 4096}
BY_SYSTEM[LeniaCreatures] = {"smoke": {LeniaCreatures: {"size": 96}}}
BY_METHOD["hunt"], BY_METHOD["hunt-holmes"] = {}, {}
for name, budget in _HUNT_BUDGETS.items():
    is_smoke = name == "smoke"
    search = _HUNT | {"budget": budget, "learn_every": budget // 10}
    search |= {"batch_size": 100, "random_rollouts": 500, "most_elites": 256} if is_smoke else {}
    BY_METHOD["hunt"][name] = {QualityDiversity: search}
    BY_METHOD["hunt-holmes"][name] = {
        QualityDiversity: search | {"fitness": "lasts"},
        Training: {} if is_smoke else {"epochs": 200},
        LearnedSpace: {"input_size": 32},
        Holmes: {"split_population": 10 if is_smoke else 150},
        Pool: {} if is_smoke else {"pool_size": 512},
    }

# By method and preset, what a new run on an accelerator has in place of the above. A hunt advances
# a quarter of its batch at a time, and an H100 is full with two worlds for each of its 132 cores.
ON_AN_ACCELERATOR: dict[tuple[str, str], dict[str, Any]] = {
    (method, preset): {"batch_size": batch_size}
    for method in ("hunt", "hunt-holmes")
    for preset, batch_size in {"standard": 1000, "paper": 4000}.items()
}
