"""The goal space of `Frontier`: plain features of an observation, ranked on their main axes."""

from jaxplore.spaces.sketch.space import Sketch

__all__ = ["Sketch"]
