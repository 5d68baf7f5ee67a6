"""Hazard ratios, and whether they stay the same over time."""

import numpy as np
from matplotlib.axes import Axes

from simstudy.cohorts.figures.layout import DOTS, Drawn, p_phrase, thinned_positions
from simstudy.cohorts.results import Validation
from simstudy.metrics.loess import loess
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import method_looks
from simstudy.report.plots.rows import label_axes, panels, title
from simstudy.report.plots.theme import GRID, REFERENCE, style
from simstudy.report.plots.ticks import plain_log_ticks
from simstudy.survival.diagnostics import proportionality

_RATIOS = {"cox": "Hazard ratio (Cox)", "fine_gray": "Subdistribution hazard ratio (Fine-Gray)"}
_MOST_TERMS = 24
_WIDEST = 50  # a wider axis, as a spline basis would need, hides every other term


@style()
def forest(result: Validation) -> Drawn:
    table, looks = result.tables["ratios"], method_looks(result.models)
    terms, causes = list(table.term.unique()), list(table.cause.unique())
    figure, axes = panels(len(causes), 0.7 + 0.27 * len(terms), min(len(causes), 3), sharey=True)
    for ax, cause in zip(axes, causes, strict=True):
        for model, shift in {"cox": -0.17, "fine_gray": 0.17}.items():
            rows = result.rows("ratios", cause=cause, model=model)
            ratio, lower, upper = rows[["ratio", "lower", "upper"]].clip(_WIDEST**-2, _WIDEST**2).to_numpy().T
            places = np.arange(len(rows)) + shift
            ax.hlines(places, lower, upper, color=looks[model].color, linewidth=0.9)
            ax.plot(ratio, places, **looks[model].points())
        ax.axvline(1, **REFERENCE)
        _ratio_axis(ax)
        title(ax, result.cohort.cause_name(cause))
        ax.set_yticks(range(len(terms)), [wrap(literal(term.replace("`", "")), 1.6, 7) for term in terms])
        ax.set_ylim(len(terms) - 0.5, -0.5)
        ax.tick_params(axis="y", length=0)
        ax.set_xlabel("Ratio (log scale)")
    legend(figure, [(label, key(**looks[model].points())) for model, label in _RATIOS.items()])
    caption = "The two kinds of hazard ratio for each cause, per unit of each term, with 95% intervals."
    if table.lower.min() < 1 / _WIDEST or table.upper.max() > _WIDEST:
        caption += f" Axes stop at 1/{_WIDEST} and {_WIDEST}; the table has the values beyond."
    return "ratios", caption, figure


def _ratio_axis(ax: Axes) -> None:
    """A log axis with plain numbers."""
    ax.set_xscale("log")
    ax.set_xlim(*np.clip(ax.get_xlim(), 1 / _WIDEST, _WIDEST))
    plain_log_ticks(ax.xaxis)
    ax.grid(axis="x", **GRID)


@style()
def residuals(result: Validation, model: str) -> Drawn:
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
        title(ax, term.replace("`", "") + (f"\n{p_phrase(tests[j].p_value)}" if tests else ""))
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
