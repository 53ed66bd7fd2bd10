"""IMGEP-HOLMES explores Lenia, and leaves pictures of what it found in runs/.

Takes the options of `jaxplore run`: try --help, --preset standard or --seed 1.
"""

import sys

import jaxplore as jx
from jaxplore.cli import Experiment, main


def build(experiment: Experiment) -> jx.IMGEP:
    """The three parts. `settings` gives each its values from the preset and the command line."""
    settings = experiment.settings
    system = jx.Lenia(**settings(jx.Lenia))
    space = jx.Holmes(training=jx.Training(**settings(jx.Training)), **settings(jx.Holmes))
    return jx.IMGEP(system, space, mesh=jx.use_all_cores(), **settings(jx.IMGEP))


if __name__ == "__main__":
    sys.exit(main(["run", "lenia", "holmes", *sys.argv[1:]], build))
