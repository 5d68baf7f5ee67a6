"""The few figures that suit a study, chosen from its results."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple, Self

import pandas as pd
from matplotlib.figure import Figure

from simstudy.core.prose import in_words
from simstudy.performance.summaries import STATUSES
from simstudy.report.layout import notes_of
from simstudy.report.main_measures import families
from simstudy.report.markup import file_stem, plain_text, quoted, table_labels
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

if TYPE_CHECKING:
    from simstudy.performance.results import Results

Captioned = tuple[str, str, Figure]

_MOST_FIGURES, _MOST_ESTIMANDS, _MOST_PANELS, _MOST_INTERVALS = 12, 4, 12, 9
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
        At most twelve of (file stem, caption, figure).
    """
    stems: set[str] = set()
    for name, caption, figure in islice(_candidates(results), _MOST_FIGURES):
        yield file_stem(name, stems), plain_text(caption), figure


def _candidates(results: "Results") -> Iterator[Captioned]:
    chosen = families(results)[:_MOST_ESTIMANDS]
    ranks = zip_longest(*([(name, family.name) for name in family.measures] for family in chosen))
    views = [select(results, shown[0], shown[1], None, None) for rank in ranks for shown in rank if shown]
    layout = _Layout.of(views[0]) if views else _Layout(METHOD, [])
    yield from map(layout.figure, views[: len(chosen)])
    if results.summaries.counts[STATUSES].drop(columns="ok").to_numpy().any():
        caption = "The share of fits that failed, by method, scenario and status."
        yield "failures", caption, failures(results, most=12)
    yield from map(layout.figure, views[len(chosen) :])
    table = results.summaries.measures
    by_decile = table["estimand"][(table["measure"] == "bias_decile_1") & table["value"].notna()]
    if len(by_decile) and DECILE not in results.outline.factors:
        view = select(results, "bias", by_decile.iloc[0], None, None, DECILE)
        yield _trend(narrowed(view, [DECILE, METHOD], _MOST_PANELS), DECILE, "-by-decile")
    if views and results.outline.estimands[chosen[0].estimands[0]] == "estimate":
        yield from _replicate_figures(views[0], "coverage" in chosen[0].measures)


class _Layout(NamedTuple):
    """What all of a study's figures share: the factor on x, or else the `loops` of a nested loop."""

    x: str
    loops: list[str]

    @classmethod
    def of(cls, leading: Selection) -> Self:
        factors = leading.results.outline.factors
        own = [dim for dim in leading.varying(METHOD) if dim not in factors]  # such as an estimand's times
        x = best_x(leading, *own) if len(own) < len(leading.varying(METHOD)) else METHOD
        dims = leading.varying(METHOD, *own)
        fits = len(leading.groups([dim for dim in dims if dim != x])) <= _MOST_PANELS
        return cls(x, [] if fits else [*reversed(leading.by_influence([dim for dim in dims if dim != x])), x])

    def figure(self, view: Selection) -> Captioned:
        x = self.x if self.x in view.varying(METHOD) else best_x(view)
        settings, panels = (len(view.groups(view.varying(METHOD, *besides))) for besides in ((), (x,)))
        if self.loops and settings > 1 or panels > _MOST_PANELS:
            return _loop(view, [dim for dim in self.loops if dim in view.varying(METHOD)])
        # Listed scenarios may leave each line a single point.
        if x == METHOD or settings == panels or not is_numeric(view.dims[x]) and settings <= 4:
            figure = lollipop(view.results, view.measure, estimand=view.estimand)
            return _captioned(view, "", f", by method. Ticks mark {_INTERVALS}.", figure)
        return _trend(view, x)


def _trend(view: Selection, x: str, suffix: str = "") -> Captioned:
    labels = table_labels(view.results.outline)
    figure = measure(view.results, view.measure, x, estimand=view.estimand, at=view.held(x))
    against = "the decile of true risk" if suffix else quoted(labels.name(x))
    panels = in_words(quoted(labels.name(dim)) for dim in view.varying(x, METHOD))
    how = f", against {against}" + (f", in panels by {panels}" if panels else "") + _held(view, labels)
    return _captioned(view, suffix, f"{how}. Bars, where wider than the markers, are {_INTERVALS}.", figure)


def _loop(view: Selection, loops: list[str]) -> Captioned:
    order = [*view.varying(METHOD, *loops), *loops] if loops else None
    figure = nested_loop(view.results, view.measure, estimand=view.estimand, order=order)
    how = f", in every scenario, with {_INTERVALS} as bands. The steps below give the factors' levels."
    return _captioned(view, "", how, figure)


def _captioned(view: Selection, suffix: str, how: str, figure: Figure) -> Captioned:
    what = marks.measure_label(view, table_labels(view.results.outline))
    return f"{view.measure}-{view.estimand}{suffix}", what + how + _ideal(view) + _notes(view), figure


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
    if has_intervals and len(view.cells) <= _MOST_INTERVALS:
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
