"""TAXONS explores a Brax environment from pictures alone. It needs the extra `brax`.

Takes the options of `jaxplore run`: try --help, --budget 2000 or --seed 1.
"""

import sys

import jaxplore as jx
from jaxplore.cli import Experiment, main
from jaxplore.systems.brax import Sinusoids

ENVIRONMENT = "halfcheetah"  # or "hopper", "walker2d", "humanoid", "reacher", ...


def build(experiment: Experiment) -> jx.NoveltySearch:
    """The three parts. `settings` gives each its values from the preset and the command line."""
    settings = experiment.settings
    mesh = jx.use_all_cores()  # first, as Brax starts JAX's devices
    system = jx.Brax(policy=Sinusoids(), **settings(jx.Brax))  # or MLP(), or observer=Camera(...)
    space = jx.Autoencoder(**settings(jx.Autoencoder))
    return jx.NoveltySearch(system, space, mesh=mesh, **settings(jx.NoveltySearch))


if __name__ == "__main__":
    sys.exit(main(["run", "brax", "taxons", "--environment", ENVIRONMENT, *sys.argv[1:]], build))
