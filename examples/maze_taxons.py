"""TAXONS explores the maze from pictures alone, and leaves a map of where it got to in runs/.

Takes the options of `jaxplore run`: try --help, --preset standard or --seed 1.
"""

import sys

import jaxplore as jx
from jaxplore.cli import Experiment, main


def build(experiment: Experiment) -> jx.NoveltySearch:
    """The three parts. `settings` gives each its values from the preset and the command line."""
    settings = experiment.settings
    system = jx.Maze(**settings(jx.Maze))  # your own maze: walls=[(x1, y1, x2, y2), ...]
    space = jx.Autoencoder(**settings(jx.Autoencoder))
    return jx.NoveltySearch(system, space, mesh=jx.use_all_cores(), **settings(jx.NoveltySearch))


if __name__ == "__main__":
    sys.exit(main(["run", "maze", "taxons", *sys.argv[1:]], build))
