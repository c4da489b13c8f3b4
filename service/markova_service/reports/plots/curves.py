"""How a figure changed during a run."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import LogLocator

from markova.types import Floats
from markova_service.reports.plots.canvas import LARGEST, MOST_TICKS, Plot, count_along, drawable, drawing
from markova_service.reports.report_data import Curve


def draw(plot: Plot, lines: Sequence[tuple[Curve, str]], *, logarithmic: bool) -> Plot:
    """Draws curves, each in its colour."""
    along = next(iter(lines[0][0].along))
    means = [drawable(curve.mean) for curve, _ in lines]
    every = np.concatenate(means)
    logarithmic = logarithmic and bool(1 / LARGEST < np.nanmin(every) < np.nanmax(every) / 10)
    with drawing(plot, along) as axes:
        if logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(numticks=MOST_TICKS + 1))
        for (curve, colour), mean in zip(lines, means, strict=True):
            known = ~np.isnan(mean)
            counts = np.array(curve.along[along])[known]
            axes.plot(counts, mean[known], color=colour, marker="o" if len(counts) <= 25 else "")
            if curve.interval:
                lower, upper = (drawable(end)[known] for end in curve.interval)
                axes.fill_between(counts, lower, upper, color=colour, alpha=0.18, linewidth=0)
        if logarithmic:  # an interval may reach below 0
            axes.set_ylim(np.nanmin(every) / 1.5, np.nanmax(every) * 1.5)
        elif (view := _settled_range(means)) is not None:
            axes.set_ylim(view)
            plot.note += " The earliest points are off the scale."
        count_along(axes.xaxis)
    return plot


def _settled_range(means: list[Floats]) -> tuple[float, float] | None:
    """The range of the later points, where a learner's first episodes would flatten the rest of its curve."""
    every, later = np.concatenate(means), np.concatenate([mean[len(mean) // 16 :] for mean in means])
    if np.isnan(later).all():
        return None
    low, high = np.nanmin(later), np.nanmax(later)
    margin, whole = (high - low) / 2, np.nanmax(every) - np.nanmin(every)
    if not whole / 200 < margin < whole / 8:
        return None
    return max(low - margin, np.nanmin(every) - margin / 3), min(high + margin, np.nanmax(every) + margin / 3)
