"""`ask` and `tell` drive a simulator in plain NumPy, whose observations are vectors."""

import jax
import numpy as np

import jaxplore as jx

YEARS = 40


def simulate(growth: float, appetite: float, mortality: float) -> np.ndarray:
    """The prey of a predator, year by year. Nothing here is JAX."""
    prey, predators, history = 0.4, 0.1, []
    for _ in range(YEARS):
        eaten = prey * -np.expm1(-appetite * predators)
        prey = (prey - eaten) * np.exp(growth * (1 - prey))
        predators = (1 - mortality) * predators + eaten
        history.append(prey)
    return np.array(history)


# With no rollout to look at, the system is told the form of its outcomes.
system = jx.Custom(
    low=[0.5, 0, 0.2], high=[3.5, 6, 1], spec=jx.Spec((YEARS,), measures={"peak": 0.0})
)
space = jx.VAE(hidden=64, latents=4, training=jx.Training(stage_steps=300, minibatch=32))
explorer = jx.IMGEP(system, space, budget=1000, random_rollouts=200, learn_every=200)

ask, tell = jax.jit(explorer.ask), jax.jit(explorer.tell, donate_argnums=1)
state = explorer.init(jax.random.key(0))
for ask_key, tell_key in jax.random.split(jax.random.key(1), (explorer.steps, 2)):
    proposal = ask(ask_key, state)
    histories = np.array([simulate(*params) for params in np.asarray(proposal.params)])
    outcomes = jx.Outcome(histories, {"peak": histories.max(axis=1)})
    state, info = tell(tell_key, state, proposal, outcomes)
    if info.lesson.steps:
        print(f"{state.archive.count} discoveries; reconstruction error {info.lesson.loss:.0f}")

print(f"the highest peak of prey is {state.archive.measures['peak'].max():.2f}")
