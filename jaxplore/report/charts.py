"""Matplotlib figures of measures: curves, similarities, and reconstruction errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from jaxplore.analysis.intervals import estimate
from jaxplore.analysis.similarities import Similarity
from jaxplore.core.settings import JaxploreError
from jaxplore.report.figures import new_figure

_DASHES = "-", "--", ":", "-."
_MOST_COLUMNS = 4


def curves(panels: Mapping[str, Mapping[str, Any]], title: str = "") -> Figure:
    """Curves against rollouts, in a panel for each measure or goal space.

    Args:
        panels: by panel and then by method, `(rollouts, values)`; or only an array, with a
            value for each discovery. Given a row for each seed, the line is their mean, in its
            95% interval.
    """
    if not panels:
        raise JaxploreError("panels must not be empty")
    methods = list(dict.fromkeys(method for lines in panels.values() for method in lines))
    rows = -(-len(panels) // _MOST_COLUMNS)
    columns = -(-len(panels) // rows)
    width, height = (3.6, 2.9) if len(panels) > 1 else (5.6, 4.0)
    figure, handles = new_figure(columns * width + 1.9, rows * height + 0.4, title), {}
    for place, (name, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for method, line in lines.items():
            is_pair = isinstance(line, tuple | list) and len(line) == 2 and np.ndim(line[0]) == 1
            rollouts, values = line if is_pair else (None, line)
            axes.set_xlabel("rollouts" if is_pair else "discoveries")
            mean, low, high = np.transpose([estimate(seeds) for seeds in np.atleast_2d(values).T])
            rollouts = np.arange(1, len(mean) + 1) if rollouts is None else rollouts
            dashes, colour = divmod(methods.index(method), 10)
            (handles[method],) = axes.plot(
                rollouts,
                mean,
                _DASHES[dashes % 4],
                color=f"C{colour}",
                marker="o" if np.isfinite(mean).sum() == 1 else "",
            )
            if np.isfinite(mean).sum() == 1:
                axes.vlines(rollouts[-1], low[-1], high[-1], color=f"C{colour}", alpha=0.4)
            axes.fill_between(rollouts, low, high, color=f"C{colour}", alpha=0.18, linewidth=0)
        axes.set_title(name, size=10, loc="left")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(list(handles.values()), list(handles), loc="outside right center", frameon=False)
    return figure


def heat_map(similarity: Similarity, title: str = "RSA between goal spaces") -> Figure:
    """A heat map of each pair's ρ, with the number of shared patterns. Grey means no ρ."""
    names, rho, shared = similarity
    side = max(0.27 * len(names), 4) + 0.07 * max(map(len, names))
    figure = new_figure(side + 1.4, side + 0.6, title)
    axes = figure.add_subplot()
    colours = colormaps["RdBu_r"].with_extremes(bad="#d0d0d6")
    image = axes.imshow(rho, colours, vmin=-1, vmax=1, aspect="auto")
    for row, column in np.argwhere(shared):
        ink = "white" if abs(rho[row, column]) > 0.6 else "black"
        axes.text(column, row, shared[row, column], color=ink, size=6.5, ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=90, size=8)
    axes.set_yticks(range(len(names)), names, size=8)
    figure.colorbar(image, label="Spearman's ρ; the numbers count shared patterns", shrink=0.7)
    return figure


def errors(by_run: Mapping[str, Mapping[str, Any]], title: str = "Coarse to fine") -> Figure:
    """The results of `coarse_to_fine` as bars, in a group for each name.

    An error may also be a sequence, with a value for each seed.
    """
    figure = new_figure(max(2.1 * len(by_run), 3) + 2, 3.8, title)
    axes, handles = figure.add_subplot(ylabel="reconstruction error"), {}
    for group, found in enumerate(by_run.values()):
        for place, (name, values) in enumerate(found.items()):
            x = group + 0.27 * (place - (len(found) - 1) / 2)
            mean, low, high = estimate(np.atleast_1d(values))
            bar = axes.bar(x, mean, 0.25, color=f"C{place}")
            handles[name.replace("_", " ")] = bar.patches[0]
            axes.vlines(x, low, high, color="black")
            axes.bar_label(
                bar,
                fmt="{:,.0f}" if mean >= 100 else "{:.3g}",
                label_type="center",
                color="white",
                size=8,
            )
    axes.set_xticks(range(len(by_run)), list(by_run))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(list(handles.values()), list(handles), loc="outside right center", frameon=False)
    return figure
