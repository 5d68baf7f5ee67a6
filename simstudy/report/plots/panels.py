"""One panel for each combination of the factors that a figure does not put on an axis."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.core.errors import InputError
from simstudy.report.plots.labels import wrap
from simstudy.report.plots.legends import Entry, legend
from simstudy.report.plots.selection import METHOD, SelectedCell, Selection, values
from simstudy.report.plots.theme import GREY, Width, inches, new_figure

_PAGE, _LINE = 8.0, 0.135  # inches: the height for panels, and of a line of text


class Panel(NamedTuple):
    ax: Axes
    cells: list[SelectedCell]


class GridShape(NamedTuple):
    """What a kind of figure needs of its panels."""

    aspect: float = 0.8  # height over width
    height: float | None = None  # inches, where the contents fix it
    margin: float = 0.65  # inches beside the panels, for labels
    columns: int = 6  # at most
    most: int = 24  # panels
    sharex: bool = True
    sharey: bool = True


@dataclass
class Grid:
    view: Selection
    figure: Figure
    panels: list[Panel]
    size: tuple[float, float]  # of a panel, roughly, in inches
    own: bool  # the figure is ours, not the user's
    shown: Sequence[str | None] = ()

    @property
    def axes(self) -> list[Axes]:
        """With those of the combinations that the design leaves out."""
        return list(self.figure.axes) if self.own else [ax for ax, _ in self.panels]

    def finish(self, x: str, y: str, entries: Sequence[Entry] = (), note: str = "") -> Figure:
        """Labels the axes, and states above the panels what is held fixed."""
        held = self.view.held(*self.shown)
        if METHOD not in self.shown and len(self.view.dims[METHOD]) == 1:
            held = {METHOD: self.view.dims[METHOD][0]} | held
        heading = "; ".join(filter(None, [self.view.text(list(held), list(held.values())), note]))
        if self.own:
            self._label_figure(x, y, entries, heading)
            return self.figure
        for ax, _ in self.panels:
            ax.set(xlabel=wrap(x, self.size[0]), ylabel=wrap(y, self.size[1]))
            ax.set_title(wrap("\n".join(filter(None, [heading, ax.get_title()])), self.size[0]))
        if entries:
            legend(self.panels[0].ax, entries)
        return self.figure

    def _label_figure(self, x: str, y: str, entries: Sequence[Entry], heading: str) -> None:
        figure, first = self.figure, self.panels[0].ax
        width, height = figure.get_size_inches()
        if entries:
            legend(figure, entries, heading)
        elif heading:
            title = figure.suptitle(wrap(heading, width - 0.2))
            figure.set_figheight(height + _LINE * _lines(title.get_text()))
        layout: Any = first.get_gridspec()
        if layout.ncols == 1:
            self.panels[-1].ax.set_xlabel(wrap(x, self.size[0]))
        elif x:
            figure.supxlabel(wrap(x, width - 0.3))
        if layout.nrows == 1:
            first.set_ylabel(wrap(y, self.size[1]))
        elif y:
            figure.supylabel(
                wrap(y, height - 0.5), y=(height + 0.2) / 2 / figure.get_figheight(), ma="center"
            )


def facets(
    view: Selection,
    shown: Sequence[str | None],
    shape: GridShape,
    ax: Any,
    width: Width,
    row: str | None = None,
    col: str | None = None,
) -> Grid:
    """`shown` are the dimensions that vary within a panel. Every other gets panels."""
    asked = [view.dim(dim) for dim in (row, col) if dim is not None]
    if len(set(asked)) < len(asked) or set(asked) & set(shown):
        raise InputError(
            f"row={row!r}, col={col!r}: a factor can be used once, and not if the panels show it"
        )
    if ax is None:
        whole, most = view, shape.most
        if shape.height:
            most = min(most, shape.columns * max(1, int(_PAGE / (shape.height + 2 * _LINE))))
        view = narrowed(view, shown, most, keep=asked)
        if held := {dim: level for dim, level in view.held().items() if dim not in whole.held()}:
            message = f"too many panels, so the figure shows only at={held}. Choose the levels with `at`."
            warnings.warn(message, stacklevel=4)
    dims = view.varying(*shown)
    across, down = _directions(view, dims, shape, row, col)
    groups = view.groups(down + across)
    if ax is not None:
        axes = given_axes(ax, len(groups), f"one for each level of {', '.join(dims)}; narrow it with `at`")
        for one, levels in zip(axes, groups, strict=True):
            one.set_title(view.text(down + across, levels))
        return borrowed(view, list(map(Panel, axes, groups.values(), strict=True)), shown)

    columns, rows = list(view.groups(across)), list(view.groups(down))
    if _crossed(view, across, down, shape) and (down or len(columns) <= 4 or col):
        slots = [groups.get(left + top, []) for left in rows for top in columns]
        count, titles = len(columns), [view.text(across, levels, "\n") for levels in columns]
        sides = [view.text(down, levels, "\n") for levels in rows] if down else []
    else:
        slots, sides = list(groups.values()), []
        titles = [view.text(down + across, levels, "\n") for levels in groups]
        count = ceil(len(slots) / ceil(len(slots) / min(4, shape.columns)))
    return _drawn(view, shown, shape, width, slots, count, titles, sides)


def narrowed(view: Selection, shown: Sequence[str | None], most: int, keep: Sequence[str] = ()) -> Selection:
    """Holds the least influential factors at their fullest level, until at most `most` panels are left."""
    while len(view.groups(view.varying(*shown))) > most and (free := view.varying(METHOD, *shown, *keep)):
        dim = view.by_influence(free)[-1]
        levels = view.groups([dim])
        view = view.where({dim: max(levels, key=lambda level: np.isfinite(values(levels[level])).sum())[0]})
    return view


def given_axes(ax: Any, count: int, why: str) -> list[Axes]:
    axes = list(np.ravel(np.asarray(ax, object)))
    if not all(isinstance(one, Axes) for one in axes):
        raise InputError(f"ax: found {ax!r}; allowed: matplotlib axes, or an array of them")
    if len(axes) != count:
        raise InputError(
            f"ax: found {len(axes)} axes, but the figure needs {count}" + (f", {why}" if count > 1 else "")
        )
    return axes


def borrowed(view: Selection, panels: list[Panel], shown: Sequence[str | None]) -> Grid:
    ax = panels[0].ax
    figure: Any = ax.figure.figure  # that of a subfigure too
    return Grid(view, figure, panels, (ax.bbox.width / figure.dpi, ax.bbox.height / figure.dpi), False, shown)


def remark(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY, size=7)


def row_remark(ax: Axes, y: float) -> None:
    ax.text(
        0.5, y, "no value", transform=ax.get_yaxis_transform(), ha="center", va="center", color=GREY, size=6.5
    )


def method_rows(view: Selection, row: float = 0.2) -> tuple[GridShape, list[str]]:
    """The panels, and the labels, of a figure that gives each method a row."""
    names = [wrap(view.labels.name(name), 1.4, 7) for name in view.dims[METHOD]]
    longest = max(len(line) for name in names for line in name.split("\n"))
    return GridShape(
        height=max(0.75, rows_height(names, row)), margin=0.3 + 0.058 * longest, columns=4
    ), names


def rows_height(names: list[str], row: float) -> float:
    """Inches for evenly spaced rows, at least `row` each, whose labels do not touch."""
    return len(names) * max(row, *(0.05 + 0.058 * (_lines(a) + _lines(b)) for a, b in pairwise(names)), 0)


def method_lines(view: Selection) -> GridShape:
    """The panels of a figure that gives each method a line. More lines need larger panels."""
    return GridShape() if len(view.dims[METHOD]) <= 4 else GridShape(aspect=1, columns=4, most=12)


def _crossed(view: Selection, across: list[str], down: list[str], shape: GridShape) -> bool:
    """Whether a table of panels fits the page and is over half full."""
    columns, rows = len(view.groups(across)), len(view.groups(down))
    return columns <= shape.columns and rows <= 8 and 2 * len(view.groups(across + down)) > rows * columns


def _directions(
    view: Selection, dims: list[str], shape: GridShape, row: str | None, col: str | None
) -> tuple[list[str], list[str]]:
    """The dimensions that run across the columns, and down the rows."""
    rest = [dim for dim in dims if dim not in (row, col)]
    across, down = ([dim for dim in dims if dim == asked] for asked in (col, row))
    if col is not None or row is not None:
        return (across, down + rest) if col is not None else (rest, down)

    def split(chosen: Sequence[str]) -> tuple[list[str], list[str]]:
        return list(chosen), [dim for dim in dims if dim not in chosen]

    def merit(sides: tuple[list[str], list[str]]) -> tuple[bool, bool, float]:
        columns, rows = (len(view.groups(side)) for side in sides)
        return _crossed(view, *sides, shape), METHOD in sides[0], -abs(np.log(columns / rows / 1.1))

    options = [split(chosen) for count in (1, 2) for chosen in combinations(dims, count)]
    return max(options, key=merit, default=([], []))


def _drawn(
    view: Selection,
    shown: Sequence[str | None],
    shape: GridShape,
    width: Width,
    slots: list[list[SelectedCell]],
    columns: int,
    titles: list[str],
    sides: list[str],
) -> Grid:
    rows = ceil(len(slots) / columns)
    total = inches(width or ("single" if columns == 1 else "double"))
    wide = max(0.4, (total - shape.margin - 0.25 * bool(sides)) / columns - (0.1 if shape.sharey else 0.4))
    titles = [wrap(title, wide + 0.05) for title in titles]
    above = _LINE * max(map(_lines, titles)) * (rows if len(titles) > columns else 1)
    between = rows * (0.12 if shape.sharex else 0.3)
    high = shape.height or float(np.clip(wide * shape.aspect, *((1.6, 3.0) if rows == 1 else (0, 2.1))))
    # Tall enough for a row's label to take three lines, as far as the page allows.
    high = max(high, *(0.026 * len(side) for side in sides), 0)
    high = min(high, max(shape.height or 0.7, (_PAGE - above - between) / rows))
    figure = new_figure(total, rows * high + above + between + 0.4)
    axes = figure.subplots(rows, columns, sharex=shape.sharex, sharey=shape.sharey, squeeze=False)
    for ax, title in zip(axes.flat, titles, strict=False):
        ax.set_title(title)
    for ax, side in zip(axes[:, -1], sides, strict=False):
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "rotation": 270}
        ax.annotate(
            wrap(side, high + 0.05, 7.5), (1, 0.5), (4, 0), va="center", ma="center", size=7.5, **place
        )
    for place_left in range(len(slots), axes.size):
        axes.flat[place_left].remove()
        axes.flat[place_left - columns].tick_params(labelbottom=True)
    for ax, cells in zip(axes.flat, slots, strict=False):
        if not cells:
            remark(ax, "Not in\nthe design")
            if not shape.sharex:
                ax.set(xticks=[], yticks=[])
    panels = [Panel(ax, cells) for ax, cells in zip(axes.flat, slots, strict=False) if cells]
    return Grid(view, figure, panels, (wide, high), True, shown)


def _lines(text: str) -> int:
    return len(text.splitlines())
