"""What the cohorts show before any model: who is in them, their risks, and differences between groups."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.cohort import AtHorizon, Cohort, is_coded
from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.prose import level_text
from simstudy.core.round_numbers import round_times
from simstudy.survival import support
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.group_tests import gray, logrank
from simstudy.survival.incidence import Incidence, RiskCurve
from simstudy.survival.normal import ChiSquared
from simstudy.survival.outcome import Outcome
from simstudy.survival.risk_curves import aalen_johansen, kaplan_meier, numbers_at_risk

FEW_VALUES = 6  # a number column with no more is described, and compared, by its values
TEST_NAMES = {"gray": "Gray's test", "fine_gray": "Fine-Gray Wald test", "logrank": "Log-rank test"}
_ESTIMATE = ("value", "se", "lower", "upper")


def description(cohorts: Sequence[AtHorizon]) -> pd.DataFrame:
    """A row has a `count` with its `share`, or the mean, SD and quartiles of a number."""
    rows = [
        {"cohort": cohort.name} | row
        for cohort, horizon in cohorts
        for row in _describe(cohort, horizon, cohorts[0].cohort)
    ]
    columns = ["cohort", "variable", "level", "count", "share", "mean", "sd", "q1", "median", "q3"]
    return pd.DataFrame(rows, columns=columns).fillna({"level": ""})


def _describe(cohort: Cohort, horizon: float, first: Cohort) -> Iterator[dict[str, Any]]:
    def counted(variable: str, level: Any, among: Any) -> dict[str, Any]:
        return {"variable": variable, "level": str(level), "count": among.sum(), "share": among.mean()}

    def spread(variable: str, values: np.ndarray) -> dict[str, Any]:
        quartiles = dict(zip(("q1", "median", "q3"), np.quantile(values, [0.25, 0.5, 0.75]), strict=True))
        return {"variable": variable, "mean": values.mean(), "sd": pd.Series(values).std()} | quartiles

    yield {"variable": "Patients", "count": len(cohort)}
    yield {"variable": "Rows dropped as incomplete", "count": cohort.dropped}
    outcome = cohort.outcome
    for variable, labels in {"Strata": outcome.strata, "Clusters": outcome.cluster}.items():
        if labels is not None:
            yield {"variable": variable, "count": len(np.unique(labels))}
    for variable, numbers in {"Weight": outcome.weights, "Time of entry": outcome.entry}.items():
        if numbers is not None:
            yield spread(variable, numbers)
    yield spread("Time to event or censoring", cohort.time)
    for code, name in (cohort.causes | {0: "censored"}).items():
        yield counted("Outcome, all follow-up", name, cohort.event == code)
    early = (cohort.time < horizon) | (cohort.time == horizon) & (cohort.event > 0)
    for code, name in (cohort.causes | {0: "censored"}).items():
        yield counted("Outcome by the horizon", name, early & (cohort.event == code))
    yield counted("Outcome by the horizon", "event-free", ~early)
    for variable, values in cohort.covariates.items():
        if (levels := few_levels(first.covariates[variable])) is None:
            if len(known := values.dropna()):
                yield spread(str(variable), known.to_numpy())
        else:
            for level in dict.fromkeys([*levels, *(few_levels(values) or ())]):
                yield counted(str(variable), level_text(level), values == level)
        if values.isna().any():
            yield counted(str(variable), "(missing)", values.isna())


def few_levels(values: pd.Series) -> list[Any] | None:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.categories.tolist()
    return distinct.tolist() if len(distinct := np.unique(values.dropna())) <= FEW_VALUES else None


def sparse_levels(cohort: Cohort, cases: np.ndarray, least: int) -> list[str]:
    """The categories, and values of two-valued numbers, that have fewer than `least` of the `cases`."""
    return [
        f"{name} = {level_text(level)} ({among.sum():,} patient{'s' if among.sum() > 1 else ''})"
        for name, values in cohort.covariates.items()
        if values.dtype == "category" or is_coded(str(name), cohort.formula) or values.nunique() == 2
        for level in values.dropna().sort_values().unique()
        if cases[among := (values == level).to_numpy()].sum() < least
    ]


def incidence(cohorts: Sequence[AtHorizon]) -> pd.DataFrame:
    """1 - KM and Aalen-Johansen at a few times, with the excess of the first relative to the second."""
    parts = []
    for cohort, horizon in cohorts:
        times = round_times(horizon)
        net, real = kaplan_meier(cohort.y, cohort.cause), aalen_johansen(cohort.y, cohort.cause)
        table = pd.DataFrame(
            {"cohort": cohort.name, "time": times, "at_risk": numbers_at_risk(cohort.outcome, times)}
        )
        for name, curve in {"km": net, "aj": real}.items():
            found = asdict(curve.at(times))
            table[[name, f"{name}_se", f"{name}_lower", f"{name}_upper"]] = np.transpose(
                [found[key] for key in _ESTIMATE]
            )
        others = [aalen_johansen(cohort.y, code).at(times).value for code in list(cohort.causes)[1:]]
        parts.append(table.assign(relative_difference=table.km / table.aj - 1, competing=sum(others, 0.0)))
    return pd.concat(parts, ignore_index=True)


def follow_up(cohorts: Sequence[AtHorizon], parameters: int) -> pd.DataFrame:
    """The median follow-up by reverse Kaplan-Meier, NaN if that never reaches a half; and the events."""
    rows = []
    for cohort, _ in cohorts:
        curve, events = censoring_curve(cohort, np.inf), np.count_nonzero(cohort.event == cohort.cause)
        times = curve.steps()
        reached = times[curve.at(times).value >= 0.5 - 1e-12]
        fitted = parameters if cohort is cohorts[0].cohort and parameters else np.nan
        rows.append((cohort.name, reached[0] if len(reached) else np.nan, events, fitted, events / fitted))
    return pd.DataFrame(rows, columns=["cohort", "median", "events", "parameters", "events_per_parameter"])


def censoring_curve(cohort: Cohort, horizon: float) -> Incidence:
    """The risk of being lost before the horizon, by reverse Kaplan-Meier."""
    lost = (cohort.event == 0) & (cohort.time < horizon)
    # Events leave before the censorings that they tie with.
    early = (cohort.event > 0) & (cohort.time < horizon)
    time = np.where(early, np.nextafter(cohort.time, 0), cohort.time)
    return Incidence(
        replace(cohort.outcome.without("strata"), time=time, event=lost.astype(np.int64)), 1, net=True
    )


def groupings(cohort: Cohort, named: Sequence[str]) -> dict[str, pd.Categorical]:
    """The groups that were asked for, or else those of each covariate with a few values."""
    found = {name: cohort.groups[name].array for name in named}
    if not named:
        for name, values in cohort.covariates.items():
            if (levels := few_levels(values)) and len(levels) <= FEW_VALUES:
                labels = [f"{name} = {level_text(level)}" for level in levels]
                found[str(name)] = pd.Categorical(values, levels).rename_categories(labels)
    return {name: groups for name, groups in found.items() if len(groups.categories) > 1}


def group_curves(cohort: Cohort, groups: pd.Categorical, cause: int) -> dict[str, RiskCurve]:
    return {label: aalen_johansen(cohort.y[groups == label], cause) for label in groups.categories}


def group_risks(cohort: Cohort, horizon: float, found: dict[str, pd.Categorical]) -> pd.DataFrame:
    """Each cause's incidence by the horizon in each group; NaN where the group is not followed that long."""
    rows = []
    for name, groups in found.items():
        for code, cause in cohort.causes.items():
            for label, curve in group_curves(cohort, groups, code).items():
                try:
                    estimate = asdict(curve.at(horizon))
                except NotEstimable:
                    estimate = {}
                rows.append(
                    {"by": name, "cause": cause, "group": label, "n": np.sum(groups == label)} | estimate
                )
    return pd.DataFrame(rows, columns=["by", "cause", "group", "n", *_ESTIMATE])


def incidence_test(cohort: Cohort) -> str:
    """Gray's takes only strata, so for other fields Wald's in a Fine-Gray model of the groups stands in."""
    return "gray" if support.GRAY_TEST.takes(cohort.outcome.fields) else "fine_gray"


def _fine_gray_test(outcome: Outcome, codes: np.ndarray, cause: int) -> ChiSquared:
    others = range(codes.max())
    if outcome.units.max() < len(others) + 1:
        raise NotEstimable("there are too few clusters")
    return FineGrayFit(outcome, 1.0 * (codes[:, None] == others), cause).wald_test(others)


def group_tests(cohort: Cohort, found: dict[str, pd.Categorical]) -> pd.DataFrame:
    """A test of each cause's incidence and the log-rank test of its hazard, over all follow-up."""
    rows, tests = [], {"gray": gray, "logrank": logrank}
    if incidence_test(cohort) != "gray":
        tests = {"fine_gray": _fine_gray_test, "logrank": logrank}
    for name, groups in found.items():
        known = np.flatnonzero(groups.codes >= 0)
        outcome = cohort.outcome if len(known) == len(cohort) else cohort.outcome.take(known)
        for code, cause in cohort.causes.items():
            for label, test in tests.items():
                try:
                    result = asdict(test(outcome, groups.codes[known].astype(np.int64), code))
                except (NotEstimable, NotConverged) as error:
                    result = {"note": str(error)}
                rows.append({"by": name, "cause": cause, "test": label, "note": ""} | result)
    return pd.DataFrame(rows, columns=["by", "cause", "test", "statistic", "df", "p_value", "note"])
