"""Policies and values, along a line, on a grid or as heat maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.colors import LinearSegmentedColormap, to_rgba, to_rgba_array
from matplotlib.ticker import NullLocator

from markova.types import Flags, Floats
from markova_service.reports.plots.canvas import (
    INK,
    MOST_TICKS,
    SCALE,
    WIDTH,
    Plot,
    Ticks,
    count_along,
    drawable,
    drawing,
    label,
    tick,
)
from markova_service.reports.report_data import Axis, Picture

# The name and colour of each cell that is not floor
CELLS = {"#": ("wall", "#8993a0"), "C": ("cliff", "#39424e"), "H": ("hole", "#39424e"), "G": ("goal", "#f4c542")}
MOST_WRITTEN_ROWS, MOST_WRITTEN_CHARACTERS = 22, 64  # that fit up and across a map
_SHADES = LinearSegmentedColormap.from_list("scale", SCALE)


def lines(
    plot: Plot, across: Axis, drawn: Sequence[tuple[Axis, list[float], str]], *, steps: bool, from_zero: bool = False
) -> Plot:
    """Numbers along axes like `across`, each line in its colour. Actions are drawn as `steps`."""
    with drawing(plot, across.name) as axes:
        for at, (axis, numbers, colour) in enumerate(drawn):
            # Earlier lines are wider, so that a later one does not hide them.
            width, heights = 2 + 2.5 * (len(drawn) - 1 - at) / max(len(drawn) - 1, 1), drawable(numbers)
            style: Any = {"drawstyle": "steps-mid"} if steps else {}
            axes.plot(axis.points, heights, "o-" if len(numbers) <= 40 else "-", color=colour, linewidth=width, **style)
        if from_zero:
            axes.update_datalim([(across.points[0], 0)])
        every = drawable([each for _, numbers, _ in drawn for each in numbers])
        if steps and _are_whole(every[~np.isnan(every)].tolist()):
            count_along(axes.yaxis)
        _mark(plot.across, axes.xaxis, across, across.points)
    return plot


def choices(plot: Plot, picture: Picture, colours: Mapping[str, str], changed: Flags | None) -> Plot:
    """Actions that have a colour each. `colours` is in the order in which to list them."""
    plot.legend = [(action, colour) for action, colour in colours.items() if action in picture.actions]
    chosen = np.nan_to_num(picture.choices, nan=-1).astype(int)
    if picture.up:
        shades = np.vstack([to_rgba_array([colours[action] for action in picture.actions]), np.zeros(4)])
        return _map(plot, picture, shades[chosen], changed)
    states = np.array(picture.across.points)
    with drawing(plot, picture.across.name, picture.action_name) as axes:
        for height, (action, colour) in enumerate(plot.legend):
            takes = chosen == picture.actions.index(action)
            axes.plot(states[takes], np.full(takes.sum(), height), "s", color=colour, markersize=8)
            if changed is not None:
                axes.plot(states[takes & changed], np.full((takes & changed).sum(), height + 0.25), "v", color=INK)
        axes.set_ylim(-0.7, len(plot.legend) - 0.3)
        label(plot.up, range(len(plot.legend)), [action for action, _ in plot.legend])
        _mark(plot.across, axes.xaxis, picture.across, picture.across.points)
    return plot


def heat_map(
    plot: Plot, picture: Picture, numbers: list[float], changed: Flags | None = None, *, written: bool = False
) -> Plot:
    """Numbers over two axes, shaded by the plot's `scale`. Few may be `written` in too."""
    assert picture.up is not None
    if written and len(picture.up.points) <= MOST_WRITTEN_ROWS:
        table = drawable(numbers).reshape(len(picture.up.points), -1)[::-1].tolist()
        cells = [["" if np.isnan(cell) else tick(cell) for cell in row] for row in table]
        if (1 + max(len(cell) for row in cells for cell in row)) * len(cells[0]) <= MOST_WRITTEN_CHARACTERS:
            plot.cells = cells
    return _map(plot, picture, _shaded(plot, numbers), changed)


def grid(plot: Plot, picture: Picture, changed: Flags | None) -> Plot:
    """Arrows over the values, and the way that they lead from the start."""
    cells = np.array([list(row) for row in picture.cells])
    height, width = cells.shape
    side = min(WIDTH / width, 4.0 / height, 0.9)
    chosen = np.reshape(picture.choices, cells.shape)
    moves = {(int(row), int(at)): picture.moves[int(chosen[row, at])] for row, at in np.argwhere(chosen >= 0)}
    colours = _shaded(plot, picture.values).reshape(height, width, 4)
    for letter, (name, colour) in CELLS.items():
        colours[cells == letter] = to_rgba(colour)
        plot.legend += [(name, colour)] * (letter in cells)
    with drawing(plot, "", height=side * height) as axes:
        _show(axes, colours, changed, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
        axes.hlines(np.arange(height + 1) - 0.5, -0.5, width - 0.5, "white", linewidth=3 * side)
        axes.vlines(np.arange(width + 1) - 0.5, -0.5, height - 0.5, "white", linewidth=3 * side)
        starts = np.argwhere(cells == "S")
        axes.plot(*starts.T[::-1], "o", color="white", markersize=54 * side)
        if len(starts) and (way := _way_to_goal(cells, moves, tuple(starts[0]))):
            axes.plot(*np.transpose(way)[::-1], color="white", linewidth=26 * side, solid_capstyle="round")
            plot.note += " The white line follows the arrows from the start."
        if moves:
            (rows, columns), (down, right) = np.transpose(list(moves)), np.transpose(list(moves.values()))
            shape: Any = {"units": "x", "width": 0.045, "headwidth": 4.5, "headlength": 4.5, "headaxislength": 4}
            axes.quiver(columns, rows, right, -down, pivot="mid", scale=2, color=INK, zorder=3, **shape)
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(NullLocator())
    return plot


def scale_of(numbers: Sequence[float]) -> tuple[float, float] | None:
    known = (every := drawable(numbers))[~np.isnan(every)]
    return (float(known.min()), float(known.max())) if len(known) else None


def _way_to_goal(cells: Any, moves: dict[tuple[int, int], tuple[int, int]], cell: Any) -> list[tuple[int, int]]:
    way = []
    while cell in moves and cell not in way:
        way.append(cell)
        cell = cell[0] + moves[cell][0], cell[1] + moves[cell][1]
    return [*way, cell] if list(cell) in np.argwhere(cells == "G").tolist() else []


def _map(plot: Plot, picture: Picture, colours: Floats, changed: Flags | None) -> Plot:
    assert picture.up is not None
    across, up = picture.across.points, picture.up.points
    with drawing(plot, picture.across.name, picture.up.name) as axes:
        # Points that are not evenly spaced get a cell each all the same.
        columns, rows = (points if _is_even(points) else range(len(points)) for points in (across, up))
        extent = (*_edges(columns), *_edges(rows))
        _show(axes, colours.reshape(len(up), len(across), 4), changed, origin="lower", extent=extent, aspect="auto")
        _mark(plot.across, axes.xaxis, picture.across, columns)
        _mark(plot.up, axes.yaxis, picture.up, rows)
        if picture.up.name == "Row" and not picture.has_variables:
            axes.invert_yaxis()
    return plot


def _show(axes: Axes, colours: Floats, changed: Flags | None, **layout: Any) -> None:
    """Draws cells of these colours, with a dark corner in each that has `changed`."""
    pixels = (255 * colours).round().astype(np.uint8)
    if changed is not None and changed.any():
        side = int(np.clip(400 // max(colours.shape[:2]), 4, 48))
        corner = np.add.outer(np.arange(side), np.arange(side)) < max(0.3 * side, 3)
        pixels = pixels.repeat(side, 0).repeat(side, 1)
        pixels[np.kron(changed.reshape(colours.shape[:2]), corner).astype(bool)] = np.multiply(255, to_rgba(INK))
    axes.imshow(pixels, interpolation="none", **layout)


def _mark(ticks: Ticks, drawn: DrawnAxis, axis: Axis, places: Sequence[float]) -> None:
    """Puts ticks along an axis whose points are drawn at these places."""
    shown = range(0, len(places), (len(places) - 1) // MOST_TICKS + 1)
    if axis.labels:
        label(ticks, [places[at] for at in shown], [axis.labels[at] for at in shown])
    elif list(places) != axis.points:
        ticks.labels = [(places[at], tick(axis.points[at])) for at in shown]
    elif _are_whole(axis.points):
        count_along(drawn)


def _are_whole(points: list[float]) -> bool:
    return all(point.is_integer() for point in points)


def _is_even(points: list[float]) -> bool:
    """Whether each point lies within its own share of their range."""
    even, step = np.linspace(points[0], points[-1], len(points), retstep=True)
    return bool(len(points) > 1 and abs(even - points).max() < step / 2)


def _edges(points: Sequence[float]) -> tuple[float, float]:
    half = (points[-1] - points[0]) / max(len(points) - 1, 1) / 2 or 0.5
    return points[0] - half, points[-1] + half


def _shaded(plot: Plot, numbers: list[float]) -> Any:
    low, high = plot.scale or (0, 1)
    return _SHADES((drawable(numbers) - low) / (high - low or 1))
