"""Risks over time."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.description import (
    TEST_NAMES,
    censoring_curve,
    group_curves,
    incidence_test,
    patients_at_risk,
    round_times,
)
from simstudy.cohorts.figures.layout import Drawn, p_phrase, thinned_positions
from simstudy.cohorts.results import Validation
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import Look, nth_look
from simstudy.report.plots.rows import label_axes, panels, title
from simstudy.report.plots.theme import style
from simstudy.survival.incidence import RiskCurve
from simstudy.survival.risk_curves import aalen_johansen, kaplan_meier


@style()
def estimators(result: Validation) -> Drawn:
    figure, axes = panels(len(result.cohorts), 2.7, min(len(result.cohorts), 2), sharey=True)
    for ax, (cohort, horizon) in zip(axes, result.cohorts, strict=True):
        real = aalen_johansen(cohort.y, cohort.cause)
        _steps(ax, kaplan_meier(cohort.y, cohort.cause), horizon, nth_look(1))
        _steps(ax, real, horizon, nth_look(0))
        times = round_times(horizon)
        ax.set(xticks=times, xlabel=literal(cohort.time_label))
        counts = ax.secondary_xaxis(-0.22)
        counts.set_xticks(times, [f"{count:,}" for count in patients_at_risk(cohort, times)])
        counts.tick_params(length=0, pad=12)
        counts.spines["bottom"].set_visible(False)
        ax.annotate(
            "Number at risk", (0, -0.22), (-12, -3), "axes fraction", "offset points", va="top", size=7
        )
        excess = result.rows("incidence", cohort=cohort.name).relative_difference.iloc[-1]
        ax.text(
            0.03,
            0.98,
            f"Relative difference at {horizon:g}: {excess:.1%}",
            transform=ax.transAxes,
            va="top",
            size=7,
        )
        if len(axes) > 1:
            title(ax, cohort.name)
        if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel(wrap(literal(f"Risk of {result.event_name}"), 2))
    figure.set_layout_engine("constrained", wspace=0.1)
    axes[0].set_ylim(0, min(1.05 * axes[0].get_ylim()[1], 1.1))
    legend(figure, [("1 − KM", key(**nth_look(1).line())), ("Aalen-Johansen", key(**nth_look(0).line()))])
    caption = (
        f"The risk of {result.event_name} by 1 − Kaplan-Meier, which censors competing events, and by "
        "Aalen-Johansen, with pointwise 95% intervals."
    )
    return "incidence", caption, figure


@style()
def by_group(result: Validation) -> Drawn | None:
    cohort, count, kind = result.cohort, len(result.groupings), incidence_test(result.cohort)
    if not count:
        return None
    figure, axes = panels(count, 2.4, 2 if count == 4 else min(count, 3), sharey=True)
    for ax, (name, groups) in zip(axes, result.groupings.items(), strict=True):
        curves = group_curves(cohort, groups, cohort.cause)
        for k, curve in enumerate(curves.values()):
            _steps(ax, curve, result.horizon, nth_look(k), band=len(curves) <= 3)
        labels = [wrap(literal(f"{label} ({np.sum(groups == label):,})"), 1.6, 7) for label in curves]
        made = legend(ax, [(label, key(**nth_look(k).line())) for k, label in enumerate(labels)])
        made.set_loc("upper left")
        for text in made.get_texts():
            text.set_fontsize(6.5)
        test = result.rows("group_tests", by=name, cause=cohort.causes[cohort.cause], test=kind)
        title(ax, f"{TEST_NAMES[kind]}: {p_phrase(test.p_value.iloc[0])}")
        ax.set_xticks(round_times(result.horizon))
    axes[0].set_ylim(0, min(1.3 * axes[0].get_ylim()[1], 1.05))
    label_axes(figure, cohort.time_label, f"Incidence of {result.event_name}")
    caption = (
        f"The cumulative incidence of {result.event_name} by group (Aalen-Johansen), with the numbers of "
        "patients, and 95% intervals for up to three groups. The test uses all follow-up."
    )
    return "incidence-by-group", caption, figure


@style()
def mechanism_over_cohort(cohort: Cohort, times: np.ndarray, fitted: Mapping[int, np.ndarray]) -> Figure:
    """`fitted` holds by event code each cause's incidence at `times`, and at 0 the risk of censoring."""
    figure, axes = panels(len(fitted), 2.3, 2 if len(fitted) == 4 else min(len(fitted), 3))
    for ax, (code, risk) in zip(axes, fitted.items(), strict=True):
        curve = aalen_johansen(cohort.y, code) if code else censoring_curve(cohort, times[-1])
        _steps(ax, curve, times[-1], nth_look(0))
        ax.plot(times, risk, **nth_look(1).line())
        ax.set(xticks=round_times(times[-1]), ylim=(0, None))
        title(ax, cohort.cause_name(cohort.causes[code]) if code else "Censoring (reverse Kaplan-Meier)")
    label_axes(figure, cohort.time_label, "Cumulative incidence")
    legend(
        figure,
        [("Cohort, with 95% interval", key(**nth_look(0).line())), ("Mechanism", key(**nth_look(1).line()))],
    )
    return figure


def _steps(ax: Axes, curve: RiskCurve, horizon: float, look: Look, band: bool = True) -> None:
    end = min(horizon, curve.end)
    inside = curve.times[curve.times < end]
    times = np.concatenate([[0], inside[thinned_positions(inside, 1500)], [end]])
    found = curve.at(times)
    ax.plot(times, found.value, drawstyle="steps-post", **look.line())
    if band:
        ax.fill_between(
            times, found.lower, found.upper, step="post", color=look.color, alpha=0.15, linewidth=0
        )
    ax.set_xlim(0, 1.01 * horizon)
