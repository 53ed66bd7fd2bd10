"""A simulator in plain NumPy, in two worker processes. After a kill, run it again to go on."""

import numpy as np

import jaxplore as jx

YEARS = 40


def simulate(seed: int, params: dict[str, float]) -> jx.Outcome:
    """The prey and the predators, year by year. Nothing here is JAX."""
    prey, predators, history = 0.4, 0.1, []
    for _ in range(YEARS):
        eaten = prey * -np.expm1(-params["appetite"] * predators)
        prey = (prey - eaten) * np.exp(params["growth"] * (1 - prey))
        predators = (1 - params["mortality"]) * predators + eaten
        history.append((prey, predators))
    if predators < 1e-9:
        raise ValueError("the predators died out")
    return jx.Outcome(np.array(history), {"peak": max(prey for prey, _ in history)})


# With no rollout to look at, the system is told the form of its outcomes: here, trajectories.
system = jx.Custom(
    ranges={"growth": (0.5, 3.5), "appetite": (0, 6), "mortality": (0.2, 1)},
    spec=jx.Spec((YEARS, 2), measures={"peak": 0.0}),
)
space = jx.VAE(hidden=64, latents=4, training=jx.Training(stage_steps=300, minibatch=32))
explorer = jx.IMGEP(system, space, budget=1000, random_rollouts=200, learn_every=200)

run = jx.run(explorer, "runs/predators", simulate=simulate, workers=2, timeout=10, resume=True)
print(run, run.table().nlargest(3, "peak"), sep="\n")
print(f"{len(run.failures)} failed, the first with {run.failures[0]['message']}")
