"""Pictures of a search. Each function gives a Matplotlib figure, which a notebook shows."""

from jaxplore.report.pictures import gallery, positions, reconstructions, tree

__all__ = ["gallery", "positions", "reconstructions", "tree"]
