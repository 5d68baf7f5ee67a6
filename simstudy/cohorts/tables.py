"""A validation's findings as rounded text, for the report and the terminal."""

from collections.abc import Iterable
from math import floor, isfinite, log10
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
from simstudy.cohorts.events import POOLED
from simstudy.cohorts.results import Validation
from simstudy.core.prose import in_words
from simstudy.report.numbers import MISSING, plain
from simstudy.report.table import Table

_FINE = ("brier", "integrated_brier", "ici", "e50", "e90", "emax", "root_squared_bias", "net_benefit")
_BY_SUBGROUP = ("auc", "harrell_c", "brier", "oe_ratio", "calibration_slope")
_HEADLINE = {"auc": "AUC", "brier": "Brier", "oe_ratio": "O/E", "calibration_slope": "Slope"}


def p_text(p: float) -> str:
    return MISSING if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def _number(value: float, places: int) -> str:
    return f"{value:z.{places}f}" if abs(value) < 1e5 else plain(value, 3)


def _interval(value: float, lower: float, upper: float, places: int) -> str:
    limits = f" ({_number(lower, places)}\xa0to\xa0{_number(upper, places)})"  # a cell breaks only before it
    return _number(value, places) + limits * (not np.isnan(lower))


def _percent(value: float, lower: float, upper: float) -> str:
    return _interval(100 * value, 100 * lower, 100 * upper, 1)


def _metric(row: Any, more: int = 0) -> str:
    mark = "\xa0†" if getattr(row, "variant", "") == "Poisson" else ""
    return _interval(row.value, row.lower, row.upper, 3 + max(more, row.metric in _FINE)) + mark


def _ratio(row: Any) -> str:
    """With enough places to show the interval of a covariate in days or grams."""
    width = row.upper - row.lower
    places = min(max(2, 1 - floor(log10(width))), 8) if isfinite(width) and width > 0 else 2
    return _interval(row.ratio, row.lower, row.upper, places)


def _crossed(
    caption: str, keys: list[str], cells: Iterable[tuple[tuple[str, ...], str, str]], note: str = ""
) -> Table | None:
    """From cells of (row keys, column, text), in the order in which rows and columns first come."""
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    columns: dict[str, None] = {}
    for row, column, text in cells:
        rows.setdefault(row, {})[column], columns[column] = text, None
    body = [[*row, *(found.get(column, MISSING) for column in columns)] for row, found in rows.items()]
    return Table(caption, [*keys, *columns], body, len(keys), note) if body else None


def _metric_label(result: Validation, metric: str) -> str:
    return result.settings.label(metric) + (f" at {result.threshold:g}" if metric == "net_benefit" else "")


def _column(result: Validation, row: Any) -> str:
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


def findings(result: Validation) -> list[str]:
    """The answer in a few sentences."""
    last, name = result.rows("incidence", cohort=result.cohort.name).iloc[-1], result.event_name
    others = [result.cohort.cause_name(cause) for cause in list(result.cohort.causes.values())[1:]]
    named = f" ({in_words(others, 6)})" if others not in ([], [POOLED]) else ""
    lines = [
        f"By time {result.horizon:g}, the risk of {name} is {last.aj:.1%} (Aalen-Johansen), and that of "
        f"a competing event{named} {last.competing:.1%}. 1 − KM gives {last.km:.1%}, a relative excess of "
        f"{last.relative_difference:z.1%}."
    ]
    for pair in result.rows("agreement", cohort=result.cohort.name, model="fine_gray").itertuples():
        lines.append(
            f"Fine-Gray's prediction is within 20% of Cox's for {pair.p20:.1%} of the "
            f"{len(result.cohort):,} patients. On average it is {100 * abs(pair.mean_difference):.1f} "
            f"percentage points {'lower' if pair.mean_difference < 0 else 'higher'}."
        )
    return lines


def description(result: Validation) -> Table | None:
    def text(row: Any) -> str:
        if np.isnan(row.count):
            mean, sd, q1, median, q3 = (
                plain(value, 3) for value in (row.mean, row.sd, row.q1, row.median, row.q3)
            )
            return f"{mean} ({sd}); {median} [{q1} to {q3}]"
        return f"{row.count:,.0f}" + (f" ({row.share:.1%})" if not np.isnan(row.share) else "")

    cells = (
        ((row.variable, row.level), row.cohort, text(row))
        for row in result.tables["description"].itertuples()
    )
    return _crossed(
        "The patients: number (share), or mean (SD); median [quartiles].", ["Variable", "Level"], cells
    )


def incidence(result: Validation) -> Table:
    rows = [
        [row.cohort, f"{row.time:g}", f"{row.at_risk:,}", _percent(row.km, row.km_lower, row.km_upper),
         _percent(row.aj, row.aj_lower, row.aj_upper), _number(100 * row.relative_difference, 1),
         _number(100 * row.competing, 1)]
        for row in result.tables["incidence"].query("time > 0").itertuples()
    ]  # fmt: skip
    header = [
        "Cohort",
        "Time",
        "At risk",
        "1 − KM",
        "Aalen-Johansen",
        "Relative difference",
        "Competing events",
    ]
    note = "The relative difference is (1 − KM) / Aalen-Johansen − 1."
    return Table(f"The risk of {result.event_name}, in percent, with 95% intervals.", header, rows, 2, note)


def groups(result: Validation) -> Table | None:
    risks, cells = result.tables["group_risks"], []
    for by in result.groupings:
        for row in risks[risks.by == by].itertuples():
            cells.append(
                (
                    (by, f"{row.group} ({row.n:,})"),
                    result.cohort.cause_name(row.cause),
                    _percent(row.value, row.lower, row.upper),
                )
            )
        for row in result.rows("group_tests", by=by).itertuples():
            test = f"{TEST_NAMES[row.test]}, p"
            cells.append(((by, test), result.cohort.cause_name(row.cause), p_text(row.p_value)))
    caption = f"Cumulative incidence by time {result.horizon:g}, in percent, with 95% intervals."
    first = "Gray's test" if incidence_test(result.cohort) == "gray" else "The Wald test"
    note = f"{first} compares incidences, and the log-rank test cause-specific hazards, over all follow-up."
    return _crossed(caption, ["By", "Group (patients)"], cells, note)


def ratios(result: Validation) -> Table | None:
    cells = [
        ((result.cohort.cause_name(row.cause), row.term), *cell)
        for row in result.tables["ratios"].itertuples()
        for name in ["HR" if row.model == "cox" else "SHR"]
        for cell in ((f"{name} (95% interval)", _ratio(row)), (f"p ({name})", p_text(row.p_value)))
    ]
    caption = "Cause-specific hazard ratios (HR, Cox) and subdistribution hazard ratios (SHR, Fine-Gray)."
    return _crossed(caption, ["Cause", "Term"], cells)


def proportionality(result: Validation) -> Table | None:
    cells = [
        (
            (result.cohort.cause_name(row.cause), row.term, str(row.df)),
            f"{result.label(row.model)} {name}",
            text,
        )
        for row in result.tables["proportionality"].itertuples()
        for name, text in (("χ²", _number(row.statistic, 2)), ("p", p_text(row.p_value)))
    ]
    return _crossed(
        "Tests that each effect is constant over time (Grambsch and Therneau).",
        ["Cause", "Term", "df"],
        cells,
    )


def influential(result: Validation) -> Table:
    rows = [
        [result.label(row.model), row.row, row.term, _number(row.dfbetas, 2)]
        for row in result.tables["influential"].groupby("model", sort=False).head(5).itertuples()
    ]
    caption = f"The rows of {result.cohort.name} that move a coefficient most, in its standard errors."
    return Table(caption, ["Model", "Row", "Term", "Change"], rows, 3)


def performance(result: Validation, judged_on: EvaluationSet) -> Table | None:
    rows = result.rows("performance", **judged_on.keys)
    cells = (
        ((_metric_label(result, row.metric),), _column(result, row), _metric(row)) for row in _views(rows)
    )
    observed = judged_on.subjects.observed()
    size = f"{len(observed):,} patients, {observed.cases.sum():,} events by time {observed.horizon:g}"
    reasons = "".join(f" Not estimable: {reason}." for reason in rows.note.unique() if reason)
    return _crossed(
        f"{result.title(judged_on)} ({size}), with 95% intervals.",
        ["Metric"],
        cells,
        _view_note(rows) + reasons,
    )


def optimism(result: Validation) -> Table | None:
    rows = result.tables["optimism"]
    if not result.settings.bootstrap:
        return None
    cells = (
        ((_metric_label(result, row.metric),), _column(result, row), _metric(row))
        for row in _views(rows.dropna(subset="apparent"))
    )
    caption = (
        f"Corrected for optimism by {result.settings.bootstrap:,} bootstrap resamples, with 95% intervals."
    )
    return _crossed(caption, ["Metric"], cells, _view_note(rows))


def differences(result: Validation, judged_on: EvaluationSet) -> Table | None:
    rows = result.rows("differences", **judged_on.keys).itertuples()
    cells = (((result.settings.label(row.metric),), result.label(row.model), _metric(row, 1)) for row in rows)
    note = (
        "The intervals take the models as fixed, though they were fitted to these patients."
        if judged_on.sample == APPARENT
        else ""
    )
    return _crossed(
        "Each model less Fine-Gray against the real-world risk, with paired 95% intervals.",
        ["Metric"],
        cells,
        note,
    )


def subgroups(result: Validation) -> Table | None:
    caption = "The whole cohort's models in each subgroup (apparent); performance.csv has every metric."
    return _by_part(result, result.subgroup_rows(), "Subgroup", caption)


def centres(result: Validation) -> Table | None:
    name = result.cohort.layout.centres
    caption = f"Each {name}, judged by models that were fitted to the others; left_out.csv has every metric."
    return (
        _by_part(result, result.tables["left_out"], str(name), caption)
        if "left_out" in result.tables
        else None
    )


def _by_part(result: Validation, rows: pd.DataFrame, what: str, caption: str) -> Table | None:
    shown = rows[rows.metric.isin(_BY_SUBGROUP)] if rows.metric.isin(_BY_SUBGROUP).any() else rows
    places = {sample: place for place, sample in enumerate(rows["sample"].unique())}
    cells = (
        (
            (f"{row.sample} ({row.cases:,}/{row.n:,})", result.settings.label(row.metric)),
            _column(result, row),
            _metric(row),
        )
        for row in shown.assign(place=shown["sample"].map(places))
        .sort_values(["place", "view"], kind="stable")
        .itertuples()
    )
    return _crossed(caption, [f"{what} (events/patients)", "Metric"], cells, _view_note(rows))


def refits(result: Validation) -> Table | None:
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


def points(result: Validation) -> Table | None:
    rows = result.rows("nomogram_points").itertuples()
    cells = (
        (
            (row.variable + (f" ({row.given})" if row.given else ""), row.value),
            result.label(row.model),
            f"{row.points:z.1f}",
        )
        for row in rows
    )
    note = "Interpolate between values. nomogram_risks.csv gives the risk of each total."
    return _crossed("Points of each nomogram.", ["Covariate", "Value"], cells, note)


def headline(result: Validation) -> str:
    """The main metrics against the real-world risk, in columns for a terminal."""
    table = result.tables["performance"]
    parts = [table[table["sample"].isin([APPARENT, SPLIT, EXTERNAL, CROSS_VALIDATED, LEFT_OUT])]]
    parts.insert(1, result.tables["optimism"].dropna(subset="value").assign(sample="corrected", cohort=""))
    rows = pd.concat(
        [part[["cohort", "sample", "model", "view", "metric", "value"]] for part in parts if len(part)]
    )
    rows = rows[rows["view"] == "real"].sort_values(
        "sample", key=lambda s: ~s.isin([APPARENT, "corrected"]), kind="stable"
    )
    names = [name for name in _HEADLINE if name in set(rows.metric)] or list(
        rows.metric.unique()[: len(_HEADLINE)]
    )
    cells = (
        (
            (row.cohort if row.sample == EXTERNAL else row.sample, result.label(row.model)),
            _HEADLINE.get(row.metric, row.metric),
            _number(row.value, 3),
        )
        for row in rows[rows.metric.isin(names)].itertuples()
    )
    crossed = _crossed("Against the real-world risk:", ["Sample", "Model"], cells)
    return crossed.to_markdown().strip() if crossed else ""
