"""Risks over time."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.description import (
    TEST_NAMES,
    censoring_curve,
    incidence_test,
)
from simstudy.cohorts.figures.layout import Drawn
from simstudy.cohorts.results import Findings
from simstudy.cohorts.texts import p_phrase
from simstudy.core.prose import capitalised
from simstudy.core.round_numbers import round_times
from simstudy.report.plots.incidences import incidence
from simstudy.report.plots.labels import literal
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import nth_look
from simstudy.report.plots.risk_curves import ROW, draw_curve, write_at_risk
from simstudy.report.plots.rows import label_axes, panels, title
from simstudy.report.plots.theme import style
from simstudy.survival.incidence import Incidence
from simstudy.survival.risk_curves import aalen_johansen

_MOST_GROUPINGS, _MOST_GROUPS = 6, 12


@style()
def estimators(result: Findings) -> Drawn:
    count, name = len(result.cohorts), result.event_name
    figure, axes = panels(count, 2.5 + 2 * ROW, min(count, 2), sharey=True)
    looks = {
        f"{name}: Aalen-Johansen": nth_look(0),
        f"{name}: 1 − KM": nth_look(1),
        "Competing events": nth_look(2),
    }
    competes = len(result.cohort.causes) > 1
    for ax, (cohort, horizon) in zip(axes, result.cohorts, strict=True):
        outcome, cause = cohort.outcome.without("strata"), cohort.cause
        curves = [Incidence(outcome, cause), Incidence(outcome, cause, net=True)]
        curves += [Incidence(outcome.pooling_others(cause), cause + 1)] * competes
        for curve, look in zip(curves, looks.values(), strict=False):
            draw_curve(ax, curve, horizon, look)
        ax.set_xlabel(literal(cohort.time_label))
        write_at_risk(ax, round_times(horizon), {"": (outcome, "black")}, named=False)
        if count > 1:
            title(ax, cohort.layout.wording.name(cohort.name))
        if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel("Risk")
    figure.set_layout_engine("constrained", wspace=0.1)
    axes[0].set_ylim(0, min(axes[0].get_ylim()[1], 1.01))
    entries = [(literal(capitalised(label)), key(**look.line())) for label, look in looks.items()]
    legend(figure, entries[: 2 + competes])
    caption = (
        f"The risk of {name} by Aalen-Johansen and by 1 − Kaplan-Meier, which censors competing events"
        + ", and the cumulative incidence of those" * competes
        + ", with pointwise 95% intervals."
    )
    return "incidence", caption, figure


def by_group(result: Findings) -> Iterator[Drawn]:
    """A figure for each of the first groupings, with the cause of interest and all the others together."""
    cohort, kind = result.cohort, incidence_test(result.cohort)
    outcome, others = (
        cohort.outcome.without("strata").pooling_others(cohort.cause),
        list(cohort.causes.values())[1:],
    )
    names = {cohort.cause: result.event_name}
    names[cohort.cause + 1] = cohort.cause_name(others[0]) if len(others) == 1 else "Competing events"
    drawable = [pair for pair in result.groupings.items() if len(pair[1].categories) <= _MOST_GROUPS]
    for number, (by, groups) in enumerate(drawable[:_MOST_GROUPINGS], 1):
        known = np.flatnonzero(groups.codes >= 0)
        own = outcome.take(known)
        if not (causes := [code for code in names if code in own.event]):
            continue
        figure = incidence(
            own.to_array(),
            groups[known],
            causes=causes,
            until=result.horizon,
            times=round_times(result.horizon).tolist(),
            bands=len(groups.categories) <= 3,
            unit=cohort.time_unit,
            labels={code: capitalised(names[code]) for code in causes},
            group_labels={label: result.term(label) for label in groups[known].unique()},
        )
        test = result.rows("group_tests", by=by, cause=cohort.causes[cohort.cause], test=kind).p_value.iloc[0]
        caption = (
            f"Cumulative incidence (Aalen-Johansen) by {result.term(by)}"
            + ", with pointwise 95% intervals" * (len(groups.categories) <= 3)
            + f". {TEST_NAMES[kind]} for {result.event_name}, over all follow-up: {p_phrase(test)}."
        )
        yield "incidence-by-group" + f"-{number}" * (number > 1), caption, figure


@style()
def mechanism_over_cohort(cohort: Cohort, times: np.ndarray, fitted: Mapping[int, np.ndarray]) -> Figure:
    """`fitted` holds by event code each cause's incidence at `times`, and at 0 the risk of censoring."""
    figure, axes = panels(len(fitted), 2.3, 2 if len(fitted) == 4 else min(len(fitted), 3))
    for ax, (code, risk) in zip(axes, fitted.items(), strict=True):
        curve = aalen_johansen(cohort.y, code) if code else censoring_curve(cohort, times[-1])
        draw_curve(ax, curve, times[-1], nth_look(0))
        ax.plot(times, risk, **nth_look(1).line())
        ax.set(xticks=round_times(times[-1]), ylim=(0, None))
        title(ax, cohort.cause_name(cohort.causes[code]) if code else "Censoring (reverse Kaplan-Meier)")
    label_axes(figure, cohort.time_label, "Cumulative incidence")
    legend(
        figure,
        [("Cohort, with 95% interval", key(**nth_look(0).line())), ("Mechanism", key(**nth_look(1).line()))],
    )
    return figure
