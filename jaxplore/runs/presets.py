"""The presets: what each changes in the defaults, which are the papers' own settings."""

from typing import Any

from jaxplore.explorers.base import BatchedExplorer
from jaxplore.explorers.imgep import IMGEP
from jaxplore.spaces.holmes import Holmes
from jaxplore.spaces.training import Training
from jaxplore.spaces.vae import VAE, LearnedSpace
from jaxplore.systems.lenia import Lenia

# What is given for a class also holds for its subclasses. The light presets do not augment: in so
# few steps, leaves that are shown augmented images get hardly better than their root.
PRESETS: dict[str, dict[type, dict[str, Any]]] = {
    "smoke": {
        Lenia: {"size": 32, "frames": 30},
        BatchedExplorer: {"budget": 200, "batch_size": 20},
        IMGEP: {"random_rollouts": 60, "learn_every": 40},
        LearnedSpace: {"input_size": 32, "channels": 4, "hidden": 16, "latents": 4},
        Holmes: {"max_splits": 3, "split_population": 30, "boundary_sample": 64, "child_steps": 5},
        Training: {"stage_steps": 20, "minibatch": 16},
    },
    "quick": {
        BatchedExplorer: {"budget": 1500},
        IMGEP: {"random_rollouts": 400, "learn_every": 200},
        LearnedSpace: {"input_size": 64},
        VAE: {"channels": 16, "hidden": 128},
        Holmes: {"split_population": 300, "child_steps": 50},
        Training: {"epochs": 30, "stage_steps": 300, "minibatch": 32, "augment": False},
    },
    "standard": {
        LearnedSpace: {"input_size": 64},
        VAE: {"channels": 16, "hidden": 128},
        Holmes: {"child_steps": 100},
        Training: {"epochs": 30, "stage_steps": 600, "minibatch": 64, "augment": False},
    },
    "paper": {},
}
