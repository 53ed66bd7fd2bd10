"""HOLMES (Etcheverry, Oudeyer and Reinke 2020, hal-03122039): a growing tree of VAEs."""

from jaxplore.spaces.holmes.space import Holmes

__all__ = ["Holmes"]
