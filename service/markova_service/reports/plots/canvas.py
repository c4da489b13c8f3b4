"""The look that all plots share."""

import colorsys
import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from markova.types import Floats
from markova_service.reports.wording import number, told_apart

COLOURS = ("#2563c9", "#e0701a", "#17917a", "#b8438f", "#c9a100", "#6c54c4", "#4aa8d8", "#8a5a3c")
SCALE = ("#fbf6dc", "#cfe9c5", "#8ed0c3", "#58a9cb", "#4a7bc0")
INK, GREY = "#1d2733", "#a9b0bb"
WIDTH, HEIGHT = 6.0, 3.3  # inches
ROUND_STEPS = (1, 2, 5, 10)
MOST_TICKS, LONGEST_TICK = 7, 14  # that fit on a phone
# The arithmetic of ticks overflows near the ends of float64.
LARGEST = 1e150

_STYLE: Any = {"svg.hashsalt": "markova", "axes.xmargin": 0.02, "lines.linewidth": 2, "lines.markersize": 5}
# Matplotlib's settings are shared by all threads.
_lock = threading.Lock()


@dataclass
class Ticks:
    """An axis as the page writes it. A place is a percentage, from the left or from the bottom."""

    name: str = ""
    labels: list[tuple[float, str]] = field(default_factory=list)
    are_text: bool = False


@dataclass
class Plot:
    title: str
    note: str = ""
    svg: str = ""
    across: Ticks = field(default_factory=Ticks)
    up: Ticks = field(default_factory=Ticks)
    legend: list[tuple[str, str]] = field(default_factory=list)  # names with their colours
    scale: tuple[float, float] | None = None  # what the ends of SCALE stand for
    cells: list[list[str]] = field(default_factory=list)  # written over a map, from its top row


@contextmanager
def drawing(plot: Plot, across: str, up: str = "", height: float = HEIGHT) -> Iterator[Axes]:
    """Axes to draw on, which become the plot's SVG and its ticks."""
    plot.across.name, plot.up.name = across, up
    with _lock, matplotlib.rc_context(_STYLE):
        figure = Figure((WIDTH, height))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=ROUND_STEPS))
        yield axes
        for axis, ticks in ((axes.xaxis, plot.across), (axes.yaxis, plot.up)):
            ticks.labels = _placed(axis, ticks.labels or [(at, tick(at)) for at in axis.get_majorticklocs()])
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text := io.StringIO(), format="svg", metadata=no_metadata, transparent=True)
    plot.svg = "<svg" + text.getvalue().partition("<svg")[2]


def label(ticks: Ticks, places: Iterable[float], labels: Sequence[str]) -> None:
    """While drawing, puts text at these coordinates in place of numbers."""
    ticks.labels, ticks.are_text = list(zip(places, told_apart(labels, LONGEST_TICK), strict=True)), True


def count_along(axis: Axis) -> None:
    """Puts an axis's ticks at whole numbers."""
    axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=ROUND_STEPS, integer=True, min_n_ticks=1))


def _placed(axis: Axis, labels: list[tuple[float, str]]) -> list[tuple[float, str]]:
    first, last, *places = axis.get_transform().transform([*axis.get_view_interval(), *(at for at, _ in labels)])
    placed = (
        (round(100 * (at - first) / (last - first), 2), text) for at, (_, text) in zip(places, labels, strict=True)
    )
    return [(float(at), text) for at, text in placed if 0 <= at <= 100]


def colour(position: int) -> str:
    """A different one for each position. After the usual ones, hues turn by the golden angle."""
    if position < len(COLOURS):
        return COLOURS[position]
    return to_hex(colorsys.hls_to_rgb(position * 0.381966 % 1, (0.72, 0.28)[position % 2], 0.6))


def tick(value: float) -> str:
    if 1e6 <= abs(value) < 1e12:
        return f"{number(value / 1e6, 6)}M"
    return number(float(value), 6)


def drawable(numbers: Sequence[float] | Floats) -> Floats:
    array = np.array(numbers, float)
    return np.where(abs(array) <= LARGEST, array, np.nan)


def is_drawable(numbers: Sequence[float], fewest: int = 1) -> bool:
    return bool(np.isfinite(drawable(numbers)).sum() >= fewest)
