"""How far ignoring the competing events moves the overall risk, the coefficients and the predictions."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from simstudy.cohorts.analysis import Analysis
from simstudy.cohorts.cohort import AtHorizon
from simstudy.evaluation.steps import LEAST_FOR_INTERVALS
from simstudy.metrics.formulas import p20
from simstudy.survival.cox import CoxFit
from simstudy.survival.imputation.pooling import pool
from simstudy.survival.normal import critical_value
from simstudy.survival.risk_curves import risk_curve

THRESHOLD = 0.1

Verdict = Literal["matters", "probably matters", "probably does not matter", "does not matter"]


class Gap(NamedTuple):
    """With its 95% interval, where it has one."""

    question: Literal["risk", "coefficient", "predictions"]
    term: str
    value: float
    lower: float
    upper: float

    @property
    def verdict(self) -> Verdict:
        if self.value >= THRESHOLD:
            return "matters" if self.lower >= THRESHOLD else "probably matters"
        return "does not matter" if self.upper < THRESHOLD else "probably does not matter"


def gaps(analysis: Analysis, refits: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Of the first cohort; no rows if nothing competes. `refits` are risks by (resample, patient)."""
    found: list[Gap] = []
    if len(analysis.development.cohort.causes) > 1:
        found.append(_of_risk(analysis.cohorts[0]))
        if "cox" in analysis.models.by_name:
            found += [*_of_coefficients(analysis), _of_predictions(analysis, refits)]
    rows = [(*gap, THRESHOLD, gap.verdict) for gap in found]
    return pd.DataFrame(rows, columns=[*Gap._fields, "threshold", "verdict"])


def _of_risk(found: AtHorizon) -> Gap:
    """The relative excess of 1 - KM over Aalen-Johansen."""
    cohort, horizon = found
    outcome = cohort.outcome.without("strata")
    (net, on_net), (real, on_real) = (
        risk_curve(outcome, cohort.cause, is_net).influence(horizon) for is_net in (True, False)
    )
    margin = critical_value(0.95) * np.linalg.norm(outcome.by_cluster(on_net / net - on_real / real))
    return _relative("risk", "", np.log(net / real), np.log(net / real) - margin, np.log(net / real) + margin)


def _of_coefficients(analysis: Analysis) -> Iterator[Gap]:
    """The factor between the two models' ratios: for a 0/1 column its own, and else for an SD of the term."""
    design, matrices = analysis.development.design, analysis.development.matrices
    fits = list(zip(*(analysis.models.by_name[name].models for name in ("cox", "fine_gray")), strict=True))
    differences = [_difference(*pair) for pair in fits]
    is_binary = np.isin(matrices[0], (0, 1)).all(axis=0)
    for term, columns in design.terms.items():
        is_category = is_binary[columns].all()
        for name, own in (
            {design.names[j]: [j] for j in columns}.items() if is_category else [(term, columns)]
        ):
            spread = np.eye(1) if is_category else np.atleast_2d(np.cov(matrices[0][:, own].T))
            mean = np.mean([difference[own] for difference, _ in differences], axis=0)
            direction = spread @ mean / max(np.sqrt(mean @ spread @ mean), 1e-300)
            sizes = [difference[own] @ direction for difference, _ in differences]
            errors = [np.linalg.norm(direction @ influence[own]) for _, influence in differences]
            if len(fits) > 1:
                pooled = pool(sizes, errors)
                yield _relative("coefficient", name, pooled.value, pooled.lower, pooled.upper)
            else:
                margin = critical_value(0.95) * errors[0]
                yield _relative("coefficient", name, sizes[0], sizes[0] - margin, sizes[0] + margin)


def _difference(cox: CoxFit, fine_gray: CoxFit) -> tuple[np.ndarray, np.ndarray]:
    """Of their coefficients, and by (coefficient, unit) the influence on it."""
    return fine_gray.coef - cox.coef, cox.outcome.by_cluster((fine_gray.influence() - cox.influence()).T)


def _of_predictions(analysis: Analysis, refits: Mapping[str, np.ndarray]) -> Gap:
    """The share of patients outside P20. Its interval needs resamples in which both models were fitted."""
    predictions, limits = analysis.whole_cohorts[0].predictions, [np.nan, np.nan]
    pair = [refits.get(name, ()) for name in ("fine_gray", "cox")]
    if len(pair[0]) == len(pair[1]) == analysis.settings.bootstrap >= LEAST_FOR_INTERVALS:
        limits = np.quantile([1 - share for share in map(p20, *pair, strict=True)], [0.025, 0.975]).tolist()
    share = 1 - p20(predictions["fine_gray"].risk, predictions["cox"].risk)
    return Gap("predictions", "", share, min(limits[0], share), max(limits[1], share))


def _relative(question: Literal["risk", "coefficient"], term: str, *logs: float) -> Gap:
    """From the log of a factor, and its limits. No gap is below 0."""
    value, lower, upper = np.expm1(np.clip(logs, 0, 700)).tolist()
    return Gap(question, term, value, lower, upper)
