"""Hazard ratios, and whether they stay the same over time."""

import numpy as np
from matplotlib.axes import Axes

from simstudy.cohorts.figures.layout import DOTS, Drawn, thinned_positions
from simstudy.cohorts.results import Findings
from simstudy.cohorts.tables import basis_columns
from simstudy.cohorts.texts import p_phrase
from simstudy.metrics.loess import loess
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import method_looks
from simstudy.report.plots.rows import label_axes, panels, title
from simstudy.report.plots.theme import GRID, REFERENCE, style
from simstudy.report.plots.ticks import plain_log_ticks, row_ticks
from simstudy.survival.diagnostics import proportionality

_RATIOS = {"cox": "Hazard ratio (Cox)", "fine_gray": "Subdistribution hazard ratio (Fine-Gray)"}
_MOST_TERMS = 24
_WIDEST = 50  # a wider axis hides every other term


@style()
def forest(result: Findings) -> Drawn | None:
    table, looks, bases = result.tables["ratios"], method_looks(result.models), basis_columns(result)
    table = table[~table.term.isin(bases)]
    terms, causes = list(table.term.unique()), list(table.cause.unique())
    if not terms:
        return None
    figure, axes = panels(len(causes), 0.7 + 0.27 * len(terms), min(len(causes), 3), sharey=True)
    for ax, cause in zip(axes, causes, strict=True):
        for model, shift in {"cox": -0.17, "fine_gray": 0.17}.items():
            rows = table[(table.cause == cause) & (table.model == model)]
            ratio, lower, upper = rows[["ratio", "lower", "upper"]].clip(1 / _WIDEST, _WIDEST).to_numpy().T
            places, look = np.arange(len(rows)) + shift, looks[model]
            ax.hlines(places, lower, upper, color=look.color, linewidth=0.9)
            inside = ratio == rows.ratio.to_numpy()
            ax.plot(ratio[inside], places[inside], **look.points())
            for marker, cut in {"<": rows.lower < 1 / _WIDEST, ">": rows.upper > _WIDEST}.items():
                ends = (lower if marker == "<" else upper)[cut]
                ax.plot(ends, places[cut], **look._replace(marker=marker).points())
        ax.axvline(1, **REFERENCE)
        _ratio_axis(ax)
        title(ax, result.cohort.cause_name(cause))
        row_ticks(ax, [wrap(literal(result.term(term)), 1.6, 7) for term in terms])
        ax.set_xlabel("Ratio (log scale)")
    legend(figure, [(label, key(**looks[model].points())) for model, label in _RATIOS.items()])
    caption = "The two kinds of hazard ratio for each cause, per unit of each term, with 95% intervals."
    caption += " Splines are left out, as their columns have no ratio of their own." * bool(bases)
    if table.lower.min() < 1 / _WIDEST or table.upper.max() > _WIDEST:
        caption += f" An arrow marks what lies beyond 1/{_WIDEST} or {_WIDEST}; the table has those values."
    return "ratios", caption, figure


def _ratio_axis(ax: Axes) -> None:
    """A log axis with plain numbers."""
    ax.set_xscale("log")
    plain_log_ticks(ax.xaxis)
    ax.grid(axis="x", **GRID)


@style()
def residuals(result: Findings, model: str) -> Drawn:
    fit, look = result.fitted[model], method_looks(result.models)[model]
    if is_imputed := isinstance(fit, list):
        fit = fit[0]
    terms, times, scaled = fit.names[:_MOST_TERMS], fit.case_times, fit.scaled_schoenfeld()
    figure, axes = panels(len(terms), 1.7, sharex=True)
    shown = thinned_positions(times)
    dense = shown[times[shown] <= np.quantile(times, 0.95)]
    tests = proportionality(fit, [[j] for j in range(len(terms))]) if np.ptp(times) else []
    for j, (ax, term) in enumerate(zip(axes, terms, strict=True)):
        ax.plot(times[shown], scaled[shown, j], color="0.55", markersize=2, alpha=0.6, **DOTS)
        ax.axhline(fit.coef[j], color="black", linewidth=0.6, linestyle=(0, (3, 2)))
        if len(times) >= 10:
            ax.plot(times[dense], loess(times, scaled[:, j])[dense], color=look.color, linewidth=1.4)
        title(ax, result.term(term) + (f"\n{p_phrase(tests[j].p_value)}" if tests else ""))
        ax.locator_params(nbins=4)
    label_axes(figure, result.cohort.time_label, "Scaled residual")
    caption = (
        f"Scaled Schoenfeld residuals of {result.label(model)}"
        + " in the first imputation" * is_imputed
        + (f", for the first {_MOST_TERMS} terms" if len(fit.names) > _MOST_TERMS else "")
        + ". Under proportional hazards the smooth (solid, over 95% of events) follows the "
        "coefficient (dashed)."
    )
    return f"schoenfeld-{model}", caption, figure
