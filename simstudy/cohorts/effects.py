"""The ratios of the regression models, and the checks of their assumptions."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from simstudy.cohorts.development import Development
from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.diagnostics import proportionality
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.formula import Design
from simstudy.survival.imputation.pooling import pool, pooled_chi_squared
from simstudy.survival.normal import ChiSquared
from simstudy.survival.summary import ratio_table

_MOST_INFLUENTIAL = 10

ByCause = dict[tuple[str, str], list[CoxFit]]  # by the names of the cause and the model; one an imputation


def regressions(development: Development) -> tuple[ByCause, list[str]]:
    """Cox and Fine-Gray for every cause, and notes on those that cannot be fitted."""
    cohort, names, fits, notes = development.cohort, development.design.names, {}, []
    for code, cause in cohort.causes.items():
        for model, kind in {"cox": CoxFit, "fine_gray": FineGrayFit}.items():
            try:
                fits[cause, model] = [
                    kind(cohort.outcome, X, code, names=names) for X in development.matrices
                ]
            except (NotEstimable, NotConverged) as error:
                notes.append(f"No ratios are given for {cohort.cause_name(cause)}: {error}.")
    return fits, notes


def ratios(fits: ByCause) -> pd.DataFrame:
    """The hazard ratios of Cox and the subdistribution hazard ratios of Fine-Gray."""
    summaries = {key: each[0].summary() if len(each) == 1 else _pooled(each) for key, each in fits.items()}
    return pd.concat(summaries, names=["cause", "model"]).reset_index()


def _pooled(fits: list[CoxFit]) -> pd.DataFrame:
    df = max(len(fits[0].case_times) - len(fits[0].coef), 1)
    found = pool([fit.coef for fit in fits], [fit.se for fit in fits], df)
    return ratio_table(fits[0].names, found)


def proportionality_tests(fits: ByCause, design: Design) -> tuple[pd.DataFrame, list[str]]:
    """With notes on the models that cannot be tested."""
    terms = [*design.terms.items(), ("overall", range(len(design.names)))]
    rows, notes = [], []
    for (cause, model), each in fits.items():
        try:
            by_fit = [proportionality(fit, [columns for _, columns in terms]) for fit in each]
        except NotEstimable as error:
            notes.append(f"Proportional hazards were not tested for {cause}: {error}.")
            continue
        rows += [
            {"cause": cause, "model": model, "term": term} | asdict(_pooled_test(tests))
            for (term, _), *tests in zip(terms, *by_fit, strict=True)
        ]
    return pd.DataFrame(rows, columns=["cause", "model", "term", "statistic", "df", "p_value"]), notes


def _pooled_test(tests: list[ChiSquared]) -> ChiSquared:
    """The mean statistic, with a p-value that allows for the variation between imputations."""
    if len(tests) == 1:
        return tests[0]
    statistics, df = np.array([test.statistic for test in tests]), tests[0].df
    return ChiSquared(statistics.mean(), df, pooled_chi_squared(statistics, df))


def schoenfeld(fits: dict[str, CoxFit]) -> pd.DataFrame:
    """Scaled residuals, which scatter around the coefficient at each event's time."""
    parts = [
        pd.DataFrame({"model": model, "term": term, "time": fit.case_times, "residual": residuals})
        for model, fit in fits.items()
        for term, residuals in zip(fit.names, fit.scaled_schoenfeld().T, strict=True)
    ]
    return pd.concat(parts, ignore_index=True)


def influential(fits: dict[str, CoxFit], rows: pd.Index) -> pd.DataFrame:
    """The rows that move some coefficient most: by `dfbeta`, or `dfbetas` in its standard errors."""
    found = []
    for model, fit in fits.items():
        changes = fit.influence()
        sizes = np.abs(changes / fit.se)
        for i in np.argsort(-sizes.max(axis=1), kind="stable")[:_MOST_INFLUENTIAL]:
            j = sizes[i].argmax()
            found.append((model, str(rows[i]), fit.names[j], changes[i, j], changes[i, j] / fit.se[j]))
    return pd.DataFrame(found, columns=["model", "row", "term", "dfbeta", "dfbetas"])
