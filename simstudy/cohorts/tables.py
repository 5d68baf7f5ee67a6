"""A validation's findings as rounded text, for the report and the terminal."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.description import TEST_NAMES, incidence_test
from simstudy.cohorts.evaluation_sets import (
    APPARENT,
    CROSS_VALIDATED,
    EXTERNAL,
    LEFT_OUT,
    SPLIT,
    EvaluationSet,
)
from simstudy.cohorts.results import Findings
from simstudy.cohorts.texts import crossed, metric_text, number, p_text, percent, ratio_text
from simstudy.report.numbers import plain
from simstudy.report.table import Table
from simstudy.survival.terms.bases import BASES

_BY_SUBGROUP = ("auc", "harrell_c", "brier", "oe_ratio", "calibration_slope")
_HEADLINE = {"auc": "AUC", "brier": "Brier", "oe_ratio": "O/E", "calibration_slope": "Slope"}


def _metric_label(result: Findings, metric: str) -> str:
    return result.settings.label(metric) + (f" at {result.threshold:g}" if metric == "net_benefit" else "")


def _column(result: Findings, row: Any) -> str:
    return result.label(row.model) + (" (net risk)" if row.view == "net" else "")


def _views(rows: pd.DataFrame) -> Iterable[Any]:
    return rows.sort_values("view", kind="stable").itertuples()


def _view_note(rows: pd.DataFrame) -> str:
    net = ", except in a column marked (net risk)" if (rows["view"] == "net").any() else ""
    note = f"Models are judged against the real-world risk{net}."
    if rows["variant"].eq("").all():
        return note
    poisson = ", or where marked † from Poisson regression" if rows["variant"].eq("Poisson").any() else ""
    source = "weighted outcomes" if rows["variant"].eq("weighted outcomes").any() else "pseudo-values"
    return f"{note} Calibration intercepts and slopes are from {source}{poisson}."


def description(result: Findings) -> Table | None:
    def text(row: Any) -> str:
        if np.isnan(row.count):
            mean, sd, q1, median, q3 = (
                plain(value, 3) for value in (row.mean, row.sd, row.q1, row.median, row.q3)
            )
            return f"{mean} ({sd}); {median} [{q1} to {q3}]"
        return f"{row.count:,.0f}" + (f" ({row.share:.1%})" if not np.isnan(row.share) else "")

    def level(row: Any) -> str:
        is_cause = row.variable.startswith("Outcome") and row.level in result.cohort.causes.values()
        return result.cohort.cause_name(row.level) if is_cause else row.level

    name = result.cohort.layout.wording.name
    cells = [
        ((result.term(row.variable), level(row)), name(row.cohort), text(row))
        for row in result.tables["description"].itertuples()
    ]
    for row in result.tables["follow_up"].itertuples():
        median = "not reached" if np.isnan(row.median) else plain(row.median, 3)
        cells.append((("Median follow-up (reverse Kaplan-Meier)", ""), name(row.cohort), median))
        if row.parameters > 0:
            ratio = f"{row.events_per_parameter:.1f} ({row.events:,}/{row.parameters:.0f})"
            cells.append((("Events per parameter", ""), name(row.cohort), ratio))
    caption = "The patients: number (share), or mean (SD); median [quartiles]."
    unit = result.cohort.time_unit
    return crossed(caption, ["Variable", "Level"], cells, f"Times are in {unit}." * bool(unit))


def incidence(result: Findings) -> Table:
    rows = [
        [result.cohort.layout.wording.name(row.cohort), f"{row.time:g}", f"{row.at_risk:,}",
         percent(row.km, row.km_lower, row.km_upper), percent(row.aj, row.aj_lower, row.aj_upper),
         number(100 * row.relative_difference, 1), number(100 * row.competing, 1)]
        for row in result.tables["incidence"].query("time > 0").itertuples()
    ]  # fmt: skip
    header = [
        "Cohort",
        result.cohort.time_label,
        "At risk",
        "1 − KM",
        "Aalen-Johansen",
        "Relative difference",
        "Competing events",
    ]
    note = "The relative difference is (1 − KM) / Aalen-Johansen − 1."
    return Table(f"The risk of {result.event_name}, in percent, with 95% intervals.", header, rows, 2, note)


def groups(result: Findings) -> Table | None:
    risks, cells = result.tables["group_risks"], []
    for by in result.groupings:
        for row in risks[risks.by == by].itertuples():
            cells.append(
                (
                    (result.term(by), f"{result.term(row.group)} ({row.n:,})"),
                    result.cohort.cause_name(row.cause),
                    percent(row.value, row.lower, row.upper),
                )
            )
        for row in result.rows("group_tests", by=by).itertuples():
            test = f"{TEST_NAMES[row.test]}, p"
            cells.append(((result.term(by), test), result.cohort.cause_name(row.cause), p_text(row.p_value)))
    caption = f"Cumulative incidence by time {result.horizon:g}, in percent, with 95% intervals."
    first = "Gray's test" if incidence_test(result.cohort) == "gray" else "The Wald test"
    note = f"{first} compares incidences, and the log-rank test cause-specific hazards, over all follow-up."
    return crossed(caption, ["By", "Group (patients)"], cells, note)


def ratios(result: Findings) -> Table | None:
    cells = [
        ((result.cohort.cause_name(row.cause), result.term(row.term)), *cell)
        for row in result.rows("ratios").itertuples()
        for name in ["HR" if row.model == "cox" else "SHR"]
        for cell in ((f"{name} (95% interval)", ratio_text(row)), (f"p ({name})", p_text(row.p_value)))
    ]
    caption = "Cause-specific hazard ratios (HR, Cox) and subdistribution hazard ratios (SHR, Fine-Gray)."
    levels = [
        f"{result.term(row.variable)} = {row.level}" for row in result.rows("reference_levels").itertuples()
    ]
    note = f"Reference levels: {'; '.join(levels)}." * bool(levels)
    if basis_columns(result):
        note += " The ratios of a spline's columns mean nothing one by one."
    return crossed(caption, ["Cause", "Term"], cells, note.strip())


def basis_columns(result: Findings) -> set[str]:
    """Those of splines and orthogonal polynomials, with their products."""
    terms = result.rows("ratios").get("term", ())
    return {term for term in terms if re.search(rf"\b({'|'.join(BASES)})\(.*\)\[\d+\]", term)}


def proportionality(result: Findings) -> Table | None:
    cells = [
        (
            (result.cohort.cause_name(row.cause), result.term(row.term), str(row.df)),
            f"{result.label(row.model)} {name}",
            text,
        )
        for row in result.rows("proportionality").itertuples()
        for name, text in (("χ²", number(row.statistic, 2)), ("p", p_text(row.p_value)))
    ]
    return crossed(
        "Tests that each effect is constant over time (Grambsch and Therneau).",
        ["Cause", "Term", "df"],
        cells,
    )


def influential(result: Findings) -> Table | None:
    if "influential" not in result.tables:
        return None
    rows = [
        [result.label(row.model), row.row, result.term(row.term), number(row.dfbetas, 2)]
        for row in result.tables["influential"].groupby("model", sort=False).head(5).itertuples()
    ]
    caption = f"The rows of {result.cohort.name} that move a coefficient most, in its standard errors."
    return Table(caption, ["Model", "Row", "Term", "Change"], rows, 3)


def performance(result: Findings, judged_on: EvaluationSet) -> Table | None:
    rows = result.rows("performance", **judged_on.keys)
    cells = (
        ((_metric_label(result, row.metric),), _column(result, row), metric_text(row)) for row in _views(rows)
    )
    observed = judged_on.subjects.observed()
    size = f"{len(observed):,} patients, {observed.cases.sum():,} events by time {observed.horizon:g}"
    reasons = "".join(f" Not estimable: {reason}." for reason in rows.note.unique() if reason)
    return crossed(
        f"{result.title(judged_on)} ({size}), with 95% intervals.",
        ["Metric"],
        cells,
        _view_note(rows) + reasons,
    )


def optimism(result: Findings) -> Table | None:
    rows = result.tables["optimism"]
    if rows.empty:
        return None
    cells = (
        ((_metric_label(result, row.metric),), _column(result, row), metric_text(row))
        for row in _views(rows.dropna(subset="apparent"))
    )
    caption = (
        f"Corrected for optimism by {result.settings.bootstrap:,} bootstrap resamples, with 95% intervals."
    )
    return crossed(caption, ["Metric"], cells, _view_note(rows))


def differences(result: Findings, judged_on: EvaluationSet) -> Table | None:
    rows = list(result.rows("differences", **judged_on.keys).itertuples())
    if not rows:
        return None
    cells = (
        ((result.settings.label(row.metric),), result.label(row.model), metric_text(row, 1)) for row in rows
    )
    note = (
        "The intervals take the models as fixed, though they were fitted to these patients."
        if judged_on.sample == APPARENT
        else ""
    )
    return crossed(
        f"{result.title(judged_on)}: each model less {result.label(rows[0].reference)} against the "
        "real-world risk, with paired 95% intervals.",
        ["Metric"],
        cells,
        note,
    )


def subgroups(result: Findings) -> Table | None:
    what = "The whole cohort's models in each subgroup (apparent)" if result.fitted else "Each subgroup"
    caption = f"{what}; performance.csv has every metric."
    return _by_part(result, result.subgroup_rows(), "Subgroup", caption)


def centres(result: Findings) -> Table | None:
    name = result.cohort.layout.centres
    caption = f"Each {name}, judged by models that were fitted to the others; left_out.csv has every metric."
    return (
        _by_part(result, result.tables["left_out"], str(name), caption)
        if "left_out" in result.tables
        else None
    )


def _by_part(result: Findings, rows: pd.DataFrame, what: str, caption: str) -> Table | None:
    shown = rows[rows.metric.isin(_BY_SUBGROUP)] if rows.metric.isin(_BY_SUBGROUP).any() else rows
    places = {sample: place for place, sample in enumerate(rows["sample"].unique())}
    cells = (
        (
            (f"{result.term(row.sample)} ({row.cases:,}/{row.n:,})", result.settings.label(row.metric)),
            _column(result, row),
            metric_text(row),
        )
        for row in shown.assign(place=shown["sample"].map(places))
        .sort_values(["place", "view"], kind="stable")
        .itertuples()
    )
    return crossed(caption, [f"{what} (events/patients)", "Metric"], cells, _view_note(rows))


def refits(result: Findings) -> Table | None:
    rows = [
        [row.scheme, result.label(row.model), row.status, f"{row.count:,} of {row.of:,}", row.message]
        for row in result.tables["refits"].itertuples()
    ]
    return (
        Table(
            "What became of each refit.", ["Scheme", "Model", "Status", "Fits", "Message"], rows, 3, texts=1
        )
        if rows
        else None
    )


def points(result: Findings) -> Table | None:
    rows = result.rows("nomogram_points").itertuples()
    cells = (
        (
            (result.term(row.variable) + (f" ({row.given})" if row.given else ""), row.value),
            result.label(row.model),
            f"{row.points:z.1f}",
        )
        for row in rows
    )
    note = "Interpolate between values. nomogram_risks.csv gives the risk of each total."
    return crossed("Points of each nomogram.", ["Covariate", "Value"], cells, note)


def headline(result: Findings) -> Table | None:
    """The main metrics against the real-world risk, with any external cohort first."""
    table = result.tables["performance"]
    parts = [table[table["sample"].isin([APPARENT, SPLIT, EXTERNAL, CROSS_VALIDATED, LEFT_OUT])]]
    parts.insert(1, result.tables["optimism"].dropna(subset="value").assign(sample="corrected", cohort=""))
    rows = pd.concat(
        [part[["cohort", "sample", "model", "view", "metric", "value"]] for part in parts if len(part)]
    )
    rows = rows[rows["view"] == "real"].sort_values(
        "sample", key=lambda s: ~s.isin([APPARENT, "corrected"]) - 2 * (s == EXTERNAL), kind="stable"
    )
    names = [name for name in _HEADLINE if name in set(rows.metric)] or list(
        rows.metric.unique()[: len(_HEADLINE)]
    )
    cells = (
        (
            (
                result.cohort.layout.wording.name(row.cohort) if row.sample == EXTERNAL else row.sample,
                result.label(row.model),
            ),
            _HEADLINE.get(row.metric, row.metric),
            number(row.value, 3),
        )
        for row in rows[rows.metric.isin(names)].itertuples()
    )
    return crossed("The main metrics against the real-world risk.", ["Sample", "Model"], cells)
