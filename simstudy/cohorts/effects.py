"""The ratios of the regression models, and the checks of their assumptions."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from simstudy.cohorts.cohort import Cohort
from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.diagnostics import proportionality
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.formula import Design

_MOST_INFLUENTIAL = 10

ByCause = dict[tuple[str, str], CoxFit]  # by the names of the cause and the model


def regressions(cohort: Cohort, design: Design) -> tuple[ByCause, list[str]]:
    """Cox and Fine-Gray for every cause, and notes on those that cannot be fitted."""
    fits, notes = {}, []
    for code, cause in cohort.causes.items():
        for model, kind in {"cox": CoxFit, "fine_gray": FineGrayFit}.items():
            try:
                fits[cause, model] = kind(cohort.outcome, design.matrix, code, names=design.names)
            except (NotEstimable, NotConverged) as error:
                notes.append(f"No ratios are given for {cause}: {error}.")
    return fits, notes


def ratios(fits: ByCause) -> pd.DataFrame:
    """The hazard ratios of Cox and the subdistribution hazard ratios of Fine-Gray."""
    return pd.concat(
        {key: fit.summary() for key, fit in fits.items()}, names=["cause", "model"]
    ).reset_index()


def proportionality_tests(fits: ByCause, design: Design) -> tuple[pd.DataFrame, list[str]]:
    """With notes on the models that cannot be tested."""
    terms = [*design.terms.items(), ("overall", range(len(design.names)))]
    rows, notes = [], []
    for (cause, model), fit in fits.items():
        try:
            tests = proportionality(fit, [columns for _, columns in terms])
        except NotEstimable as error:
            notes.append(f"Proportional hazards were not tested for {cause}: {error}.")
            continue
        rows += [
            {"cause": cause, "model": model, "term": term} | asdict(test)
            for (term, _), test in zip(terms, tests, strict=True)
        ]
    return pd.DataFrame(rows, columns=["cause", "model", "term", "statistic", "df", "p_value"]), notes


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
