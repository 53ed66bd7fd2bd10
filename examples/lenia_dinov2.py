"""Lenia, explored in the space of the pretrained DINOv2. Its first run fetches 88 MB of weights.

Needs `pip install "jaxplore[pretrained]"`, and takes the options of `jaxplore run`.
"""

import sys

import jaxplore as jx
from jaxplore.cli import Experiment, main


def build(experiment: Experiment) -> jx.IMGEP:
    settings = experiment.settings
    space = jx.Pretrained(**settings(jx.Pretrained))  # by default, facebook/dinov2-small
    system = jx.Lenia(**settings(jx.Lenia))
    return jx.IMGEP(system, space, mesh=jx.use_all_cores(), **settings(jx.IMGEP))


if __name__ == "__main__":
    sys.exit(main(["run", "lenia", "imgep-pretrained", *sys.argv[1:]], build))
