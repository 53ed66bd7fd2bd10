"""Pictures of a search. Each function gives a Matplotlib figure, which a notebook shows."""

from jaxplore.report.charts import curves, errors, heat_map
from jaxplore.report.pictures import gallery, positions, reconstructions, tree

__all__ = ["curves", "errors", "gallery", "heat_map", "positions", "reconstructions", "tree"]
