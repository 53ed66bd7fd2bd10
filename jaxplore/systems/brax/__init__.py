"""Brax environments as systems. Brax itself is imported only when one is built."""

from jaxplore.systems.brax.adapter import Brax
from jaxplore.systems.brax.ant import Ant
from jaxplore.systems.brax.camera import Camera
from jaxplore.systems.brax.kuka import Kuka
from jaxplore.systems.brax.policies import MLP, Policy, Sinusoids, Trajectories

__all__ = ["MLP", "Ant", "Brax", "Camera", "Kuka", "Policy", "Sinusoids", "Trajectories"]
