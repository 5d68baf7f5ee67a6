"""The few figures that suit a study, chosen from its results."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simstudy.performance.summaries import STATUSES
from simstudy.report.markup import file_stem, plain_text, table_labels
from simstudy.report.plots import marks
from simstudy.report.plots.failed import failures
from simstudy.report.plots.intervals import zip_plot
from simstudy.report.plots.labels import Labels
from simstudy.report.plots.lollipops import lollipop
from simstudy.report.plots.loops import nested_loop
from simstudy.report.plots.panels import narrowed
from simstudy.report.plots.selection import DECILE, METHOD, Selection, is_numeric, select
from simstudy.report.plots.spread import distribution
from simstudy.report.plots.trends import best_x, measure
from simstudy.report.tables import notes_of

if TYPE_CHECKING:
    from simstudy.performance.results import Results

Captioned = tuple[str, str, Figure]

_MOST_FIGURES, _MOST_ESTIMANDS, _MOST_PANELS = 6, 4, 9
# For each sort of estimand, the measures that may lead and those that may follow, in order of preference.
_MEASURES = {
    "estimate": (("bias", "mean"), ("coverage", "empirical_se", "rmse")),
    "test": (("rejection",), ()),
    "metrics": (
        ("rmse", "brier", "mae", "true_selections"),
        ("auc", "harrell_c", "uno_c", "calibration_slope", "false_selections"),
    ),
}
_INTERVALS = "95% Monte Carlo intervals"


def default_figures(results: "Results") -> Iterator[Captioned]:
    """The few figures that suit a study, the most important first, each made on demand.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.

    Returns
    -------
    iterator
        At most six of (file stem, caption, figure).
    """
    stems: set[str] = set()
    for name, caption, figure in islice(_candidates(results), _MOST_FIGURES):
        yield file_stem(name, stems), plain_text(caption), figure


def _candidates(results: "Results") -> Iterator[Captioned]:
    chosen = list(islice(_measures(results), _MOST_ESTIMANDS))
    leading = [select(results, first, estimand, None, None) for estimand, first, _ in chosen]
    for view in leading:
        yield _overview(view)
    if results.summaries.counts[STATUSES].drop(columns="ok").to_numpy().any():
        yield (
            "failures",
            "The share of fits that failed, by method, scenario and status.",
            failures(results, most=12),
        )
    if leading and len(leading[0].groups(leading[0].varying(METHOD, best_x(leading[0])))) > _MOST_PANELS:
        yield _loop(leading[0])
    for estimand, _, second in chosen[:2]:
        if second:
            yield _overview(select(results, second, estimand, None, None))
    table = results.summaries.measures
    by_decile = table["estimand"][(table["measure"] == "bias_decile_1") & table["value"].notna()]
    if len(by_decile) and DECILE not in results.outline.factors:
        yield _overview(select(results, "bias", by_decile.iloc[0], None, None, DECILE), DECILE)
    if leading and results.outline.estimands[leading[0].cells[0].estimand] == "estimate":
        yield from _replicate_figures(leading[0], chosen[0].second == "coverage")


class _Shown(NamedTuple):
    estimand: str
    leading: str
    second: str | None


def _measures(results: "Results") -> Iterator[_Shown]:
    """Each estimand that has any value, with its leading measure and its second."""
    table, sorts = results.summaries.measures, results.outline.estimands
    table = table[np.isfinite(table["value"].to_numpy(float)) & (table["measure"] != "failure_rate")]
    variants = results.outline.variants
    families = {name: name if variants[name].family in sorts else variants[name].family for name in sorts}
    for family, sort in {family: sorts[name] for name, family in families.items()}.items():
        present = list(table["measure"][table["estimand"].map(families) == family].unique())
        if present:
            leading, following = _MEASURES[sort]
            first = next(name for name in (*leading, *following, *present) if name in present)
            second = next((name for name in following if name in present and name != first), None)
            yield _Shown(family, first, second)


def _overview(view: Selection, x: str | None = None) -> Captioned:
    results, labels = view.results, table_labels(view.results.outline)
    stem = f"{view.measure}-{view.estimand}" + ("-by-decile" if x == DECILE else "")
    x = x or best_x(view)
    settings = len(view.groups(view.varying(METHOD)))
    # Listed scenarios may leave each line a single point.
    single_points = settings == len(view.groups(view.varying(METHOD, x))) <= _MOST_PANELS
    as_rows = x == METHOD or single_points or not is_numeric(view.dims[x]) and settings <= 4
    view = view if as_rows else narrowed(view, [x, METHOD], _MOST_PANELS)
    what = marks.measure_label(view, labels)
    if as_rows:
        figure = lollipop(results, view.measure, estimand=view.estimand)
        return stem, f"{what} by method. Ticks mark {_INTERVALS}.{_ideal(view)}{_notes(view)}", figure
    figure = measure(results, view.measure, x, estimand=view.estimand, at=view.held(x))
    against = "the decile of true risk" if stem.endswith("-by-decile") else labels.name(x)
    panels = " and ".join(map(labels.name, view.varying(x, METHOD)))
    caption = f"{what} against {against}" + (f", by {panels}" if panels else "") + _held(view, labels)
    return (
        stem,
        f"{caption}. Bars, where wider than the markers, are {_INTERVALS}.{_ideal(view)}{_notes(view)}",
        figure,
    )


def _loop(view: Selection) -> Captioned:
    what = marks.measure_label(view, table_labels(view.results.outline))
    caption = (
        f"{what} in every scenario, with {_INTERVALS} as bands. The steps below give the factors' levels."
    )
    figure = nested_loop(view.results, view.measure, estimand=view.estimand)
    return f"{view.measure}-{view.estimand}-nested-loop", caption + _ideal(view) + _notes(view), figure


def _replicate_figures(view: Selection, has_intervals: bool) -> Iterator[Captioned]:
    """Only for a study small enough for them to show every scenario."""
    results, labels = view.results, table_labels(view.results.outline)
    if len(view.groups(view.varying(METHOD))) <= 4:
        caption = marks.of_estimand(view, "The estimates", labels) + ", with their quartiles and mean."
        yield (
            f"estimates-{view.estimand}",
            caption + _notes(view),
            distribution(results, estimand=view.estimand),
        )
    if has_intervals and len(view.cells) <= _MOST_PANELS:
        caption = marks.of_estimand(view, "Zip plot of the confidence intervals", labels)
        caption += ", ranked by how nearly each misses the true value. The colour changes at the coverage."
        yield f"zip-{view.estimand}", caption + _notes(view), zip_plot(results, estimand=view.estimand)


def _held(view: Selection, labels: Labels) -> str:
    return f", at {labels.levels(view.held())}" if view.held() else ""


def _notes(view: Selection) -> str:
    cells = [(cell.scenario, cell.estimand, cell.method, view.measure, cell.n_used) for cell in view.cells]
    rows = pd.DataFrame(cells, columns=["_scenario", "estimand", "method", "measure", "n_used"])
    return "".join(f" {sentence}" for sentence in notes_of(view.results).on_rows(rows))


def _ideal(view: Selection) -> str:
    ideal = marks.ideal(view)
    return "" if ideal is None else f" The grey line marks {ideal:.6g}."
