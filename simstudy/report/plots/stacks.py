"""Several measures against one factor, in one figure."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from simstudy.core.errors import InputError, unknown
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.legends import legend
from simstudy.report.plots.marks import NO_VALUES
from simstudy.report.plots.selection import METHOD, At, Selection, select
from simstudy.report.plots.theme import Width, inches, new_figure, style
from simstudy.report.plots.trends import measure
from simstudy.report.restyling import ByName, restyled

if TYPE_CHECKING:
    from simstudy.performance.results import Results

_KEYS = ("measure", "estimand", "methods")
_MOST_COLUMNS = 6


@style()
def measures(
    results: "Results",
    rows: Mapping[str, Mapping[str, Any]],
    x: str,
    *,
    at: At = None,
    labels: ByName = None,
    colors: ByName = None,
    width: Width = None,
) -> Figure:
    """Several measures against one factor, a row of panels each. The other factors make the columns.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    rows
        By the label of a y axis, the `measure`, `estimand` and `methods` that `plots.measure` would take.
    x
        The factor.
    at
        A level, or a list of levels, by factor, as in `{"size": 500}`; by default all.
    labels
        Display text by name, besides the study's.
    colors
        By method, any colour that matplotlib knows.
    width
        "single" (85 mm), "double" (175 mm) or inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    results = restyled(results, labels, colors)
    views = [_view(results, label, row, x, at) for label, row in rows.items()]
    columns = [_titles(view, x) for view in views]
    if not columns or any(titles != columns[0] for titles in columns):
        raise InputError("rows: allowed: one or more, all with the same panels; choose levels with `at`")
    if (count := len(columns[0])) > _MOST_COLUMNS:
        raise InputError(
            f"a row would have {count} panels; allowed: {_MOST_COLUMNS}. Choose levels with `at`."
        )
    total = inches(width or ("single" if count == 1 else "double"))
    wide = (total - 0.7) / count
    high = min(1.6, max(1.2, 0.8 * wide))
    figure = new_figure(total, len(rows) * (high + 0.1) + 0.6)
    axes = figure.subplots(len(rows), count, sharex=True, sharey="row", squeeze=False)
    entries: dict[str, Any] = {}
    for line, view, (label, row) in zip(axes, views, rows.items(), strict=True):
        # With the first factor as `row`, the panels come in the order of the titles.
        measure(results, x=x, at=at, ax=line, row=next(iter(view.varying(x, METHOD)), None), **row)
        own = line[0].get_legend()
        entries |= {text.get_text(): key for text, key in zip(own.texts, own.legend_handles, strict=True)}
        own.remove()
        for ax in line:
            ax.set(title="", xlabel="", ylabel="")
        line[0].set_ylabel(wrap(literal(label), high + 0.1))
    for ax, title in zip(axes[0], columns[0], strict=True):
        ax.set_title(wrap(title, wide))
    figure.supxlabel(wrap(views[0].labels.name(x), total - 0.3))
    figure.align_ylabels()
    held = views[0].held(x)
    # A method that lacks values in one row has them in another.
    shown = [
        entry
        for entry in entries.items()
        if entry[0].removesuffix(NO_VALUES) not in entries.keys() - {entry[0]}
    ]
    legend(figure, shown, views[0].text(list(held), list(held.values())))
    return figure


def _view(results: "Results", label: str, row: Mapping[str, Any], x: str, at: At) -> Selection:
    if not isinstance(row, Mapping):
        raise InputError(f"rows[{label!r}]: found {row!r}; allowed: a dict such as {{'measure': 'bias'}}")
    if unknown_names := sorted(set(row) - set(_KEYS), key=str):
        raise InputError(f"rows[{label!r}]: {unknown('key', unknown_names[0], _KEYS)}")
    if x not in results.outline.factors:
        raise InputError(unknown("factor", x, results.outline.factors))
    return select(results, row.get("measure", "bias"), row.get("estimand"), row.get("methods"), at)


def _titles(view: Selection, x: str) -> list[str]:
    dims = view.varying(x, METHOD)
    return [view.text(dims, levels, "\n") for levels in view.groups(dims)]
