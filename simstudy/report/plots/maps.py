"""A measure over two factors, as a heat map with contours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from simstudy.core.errors import InputError
from simstudy.report.plots import marks
from simstudy.report.plots.labels import wrap
from simstudy.report.plots.legends import Entry, key
from simstudy.report.plots.panels import Grid, GridShape, facets
from simstudy.report.plots.selection import (
    METHOD,
    At,
    Estimands,
    Methods,
    SelectedCell,
    Selection,
    is_numeric,
    select,
    values,
)
from simstudy.report.plots.theme import Width, style
from simstudy.report.plots.ticks import category_ticks, level_ticks
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    import xarray as xr

    from simstudy.performance.results import Results

Surface = tuple[np.ndarray, np.ndarray, np.ndarray]  # places on x, on y, and heights by (y, x)
_EMPTY: dict[str, Any] = {"facecolor": "white", "edgecolor": "0.7", "hatch": "////", "linewidth": 0}


@style()
def heat_map(
    results: "Results",
    measure: str = "bias",
    x: str | None = None,
    y: str | None = None,
    *,
    contours: "bool | xr.DataArray | None" = None,
    levels: Sequence[float] | None = None,
    estimand: Estimands = None,
    methods: Methods = None,
    at: At = None,
    row: str | None = None,
    col: str | None = None,
    ax: Any = None,
    labels: ByName = None,
    width: Width = None,
) -> Figure:
    """A tile for each scenario, with a panel for each method and each level of the other factors.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measure
        The name of a performance measure.
    x
        A factor; by default one of the two most influential.
    y
        Another.
    contours
        Whether to draw them: by default where both factors have three or more numeric levels, and otherwise
        the values are printed if they fit. Or a DataArray over `x` and `y`, on any grid, whose contours are
        drawn.
    levels
        The values of the contours.
    estimand
        A name, or a list for panels; by default the first that has what is shown.
    methods
        A name or a list, in the order to draw. "forest" stands for all its variants.
    at
        A level, or a list of levels, by factor, as in `{"size": 500}`; by default all.
    row
        The factor of the rows of panels, or "estimand"; by default chosen to fit the page.
    col
        The factor of the columns of panels.
    ax
        An axes, or an array with one for each panel; by default a new figure.
    labels
        Display text by name, besides the study's.
    width
        "single" (85 mm), "double" (175 mm) or inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    results = restyled(results, labels)
    view = select(results, measure, estimand, methods, at)
    x, y = _axes(view, x, y, row, col)
    sides = [_ordered(view, dim) for dim in (x, y)]
    numeric = all(is_numeric(side) and len(side) > 1 for side in sides)
    if contours is None:
        contours = numeric and (levels is not None or min(map(len, sides)) > 2)
    if contours is not False and not numeric:
        raise InputError(f"contours need two or more numeric levels of both x ({x}) and y ({y})")
    texts = [_tick_texts(view, dim, side) for dim, side in zip((x, y), sides, strict=True)]
    texts[1] = [wrap(text, 1.3, 7) for text in texts[1]]
    longest = max(len(line) for text in texts[1] for line in text.split("\n"))
    rows = (
        None if is_numeric(sides[1]) else len(sides[1]) * (0.14 + 0.11 * max(t.count("\n") for t in texts[1]))
    )
    shape = GridShape(aspect=0.95, height=rows and max(rows, 1.2), margin=1.1 + 0.06 * longest, columns=5)
    grid = facets(view, [x, y], shape, ax, width, row, col)
    scale = _colours(grid.view)
    surfaces, gaps = [], False
    for panel, cells in grid.panels:
        tiles = np.full((len(sides[1]), len(sides[0])), np.nan)
        for cell, value in zip(cells, values(cells), strict=True):
            tiles[sides[1].index(cell.at.get(y or "")), sides[0].index(cell.at[x])] = value
        gaps |= bool(np.isnan(tiles).any())
        _tiles(panel, grid, tiles, scale, printed=contours is False)
        if contours is True:
            surfaces.append((np.arange(tiles.shape[1]), np.arange(tiles.shape[0]), tiles))
        elif contours is not False:
            surfaces.append(_surface(contours, cells[0], dict(zip((x, str(y)), sides, strict=True))))
    _ticks(grid, sides, texts)
    entries: list[Entry] = [("No value", Patch(**_EMPTY))] if gaps else []
    if surfaces:
        _contours(grid, surfaces, levels)
    if not isinstance(contours, bool):
        entries.append(
            (f"Contours: {view.labels.name(str(contours.name or 'given values'))}", key(color="k", lw=0.6))
        )
    bar = grid.figure.colorbar(scale, ax=grid.axes, **_bar(grid))
    bar.set_label(wrap(marks.measure_label(grid.view), max(grid.size[1], 1.5)))
    bar.outline.set_linewidth(0.4)  # type: ignore[operator]
    if (found := _range(grid.view))[0] < found[1]:
        bar.ax.set_ylim(*found)
    across, up = ("" if dim is None or dim == METHOD else view.labels.name(dim) for dim in (x, y))
    return grid.finish(across, up, entries)


def _axes(view: Selection, x: str | None, y: str | None, *taken: str | None) -> tuple[str, str | None]:
    """The methods take the place of a factor that the study lacks."""
    if x is not None and x == y:
        raise InputError(f"x and y are both {x!r}; choose two factors")
    spare = view.by_influence(view.varying(METHOD, x, y, *taken))
    spare += [] if METHOD in (x, y, *taken) else [METHOD]
    if x is None and not spare:
        raise InputError("no factor is left for x")
    x = view.dim(x) if x is not None else spare.pop(0)
    return x, view.dim(y) if y is not None else next(iter(spare), None)


def _ordered(view: Selection, dim: str | None) -> list[Any]:
    if dim is None:
        return [None]
    return sorted(view.dims[dim]) if is_numeric(view.dims[dim]) else view.dims[dim]


def _tick_texts(view: Selection, dim: str | None, levels: list[Any]) -> list[str]:
    if dim is None:
        return [""]
    return [view.labels.name(level) if dim == METHOD else view.labels.level(dim, level) for level in levels]


def _range(view: Selection) -> tuple[float, float]:
    ideal = marks.ideal(view)
    found = [*values(view.cells), np.nan if ideal is None else ideal]
    return (0, 1) if np.isnan(found).all() else (np.nanmin(found), np.nanmax(found))


def _colours(view: Selection) -> ScalarMappable:
    """White at the ideal value, if there is one. The darkest shades are left out, so that black shows."""
    (low, high), ideal = _range(view), marks.ideal(view)
    if ideal is None:
        return ScalarMappable(
            Normalize(low, high), ListedColormap(colormaps["YlGnBu"](np.linspace(0, 0.65, 256)))
        )
    reach = max(high - ideal, ideal - low) or 1
    shades = ListedColormap(colormaps["RdBu_r"](np.linspace(0.18, 0.82, 255)))
    return ScalarMappable(Normalize(ideal - reach, ideal + reach), shades)


def _bar(grid: Grid) -> dict[str, Any]:
    high = grid.figure.get_figheight() if grid.own else grid.size[1]
    return {"shrink": min(1, 3.5 / high), "aspect": min(high, 3.5) / 0.13, "pad": 0.02}


def _tiles(ax: Axes, grid: Grid, tiles: np.ndarray, scale: ScalarMappable, printed: bool) -> None:
    rows, columns = tiles.shape
    ax.patch.set(**_EMPTY if np.isnan(tiles).any() else {})
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    norm: Any = scale.norm
    ax.pcolormesh(*edges, tiles, cmap=scale.cmap, norm=norm, edgecolors="face", linewidth=0.1)
    largest = max(np.ptp(_range(grid.view)), np.abs(_range(grid.view)).max() / 10) or 1
    digits = max(0, 1 - int(np.floor(np.log10(largest))))
    texts = {place: f"{value:z.{digits}f}" for place, value in np.ndenumerate(tiles) if np.isfinite(value)}
    widest = len(f"{-np.abs(_range(grid.view)).max():.{digits}f}")
    if printed and 0.052 * widest < grid.size[0] / columns and grid.size[1] / rows > 0.11:
        for (down, across), text in texts.items():
            ax.text(across, down, text.replace("-", "−"), ha="center", va="center", size=6.5)


def _ticks(grid: Grid, sides: list[list[Any]], texts: list[list[str]]) -> None:
    across, up = (np.arange(len(side)) for side in sides)
    extra = 0.0
    for ax in grid.axes:
        if is_numeric(sides[0]):
            level_ticks(ax.xaxis, across, across, texts[0], grid.size[0])
        else:
            extra = category_ticks(ax, texts[0], grid.size[0])
        if is_numeric(sides[1]):
            level_ticks(ax.yaxis, up, up, texts[1], grid.size[1])
        else:
            ax.set_yticks(up, texts[1])
            ax.set_ylim(len(up) - 0.5, -0.5)
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0)
    if grid.own:
        grid.figure.set_figheight(grid.figure.get_figheight() + extra)


def _surface(given: "xr.DataArray", cell: SelectedCell, sides: dict[str, list[Any]]) -> Surface:
    """The panel's part of `given`, placed on the tiles by linear interpolation between their levels."""
    if not hasattr(given, "dims") or hasattr(given, "data_vars") or not set(sides) <= set(given.coords):
        raise InputError(
            f"contours: allowed: true, false, or a DataArray with the coordinates {', '.join(sides)}"
        )
    known = cell.at | {"estimand": cell.estimand}
    for dim in [str(dim) for dim in given.dims if dim not in sides]:
        if dim in known and dim in given.coords and known[dim] in given[dim].values.tolist():
            given = given.sel({dim: known[dim]})
        elif dim not in known and given.sizes[dim] == 1:
            given = given.squeeze(dim)
        else:
            raise InputError(f"contours: cannot match {dim!r} to the panel at {known}; choose it with .sel")
    x, y = sides
    given = given.sortby([x, y]).transpose(y, x)
    places: list[Any] = []
    for dim, levels in sides.items():
        # Beyond the outer levels the tiles go on for half a step.
        knots = [2 * levels[0] - levels[1], *levels, 2 * levels[-1] - levels[-2]]
        given = given.sel({dim: slice(knots[0], knots[-1])})
        places.append(np.interp(given[dim], knots, np.arange(-1, len(levels) + 1)))
    if min(given.shape) < 2:
        raise InputError(f"contours: the DataArray has under two values of {x} or {y} within the map")
    return places[0], places[1], np.asarray(given, float)


def _contours(grid: Grid, surfaces: list[Surface], levels: Sequence[float] | None) -> None:
    heights = np.concatenate([surface[2][np.isfinite(surface[2])] for surface in surfaces])
    if levels is None and len(heights):
        steps = MaxNLocator(10 if grid.size[0] > 1.6 else 7, steps=[1, 2, 5, 10]).tick_values(
            heights.min(), heights.max()
        )
        # A contour at the ideal value would trace Monte Carlo noise wherever a method is right.
        levels = [level for level in steps if not np.isclose(level, marks.ideal(grid.view) or 0, atol=1e-14)]
    for (ax, _), (x, y, z) in zip(grid.panels, surfaces, strict=True):
        found = z[np.isfinite(z)]
        inside = [one for one in np.unique(levels if len(found) else []) if found.min() < one < found.max()]  # type: ignore[arg-type]
        if inside:
            frame = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
            lines = ax.contour(x, y, z, inside, colors="black", linewidths=0.6, linestyles="solid")
            ax.set(**frame)
            ax.clabel(
                lines, fontsize=6.5, inline_spacing=2, fmt=lambda value: f"{value:.6g}".replace("-", "−")
            )
