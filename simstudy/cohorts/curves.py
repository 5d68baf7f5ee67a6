"""The tables behind the calibration plots, ROC curves and decision curves."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.evaluation_sets import APPARENT, EXTERNAL, EvaluationSet, Views
from simstudy.cohorts.nomogram import Nomogram
from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.round_numbers import round_step
from simstudy.evaluation.predictions import Predictions
from simstudy.metrics import curves
from simstudy.metrics.formulas import cloglog
from simstudy.metrics.observed import Competing
from simstudy.metrics.scores import Smoother
from simstudy.metrics.secondary import spline_band
from simstudy.report.numbers import evenly_spaced
from simstudy.survival import support

NAMES = ("calibration_groups", "calibration_curves", "calibration_by_score", "roc", "decision_curves")
_MOST_POINTS = 400  # of a curve
_MOST_SCORES = 12
_SMOOTHERS: tuple[Smoother, ...] = ("spline", "loess")


def curve_tables(
    sets: Sequence[EvaluationSet], views: Views, nomograms: Mapping[str, Nomogram]
) -> dict[str, pd.DataFrame]:
    """A curve that is not estimable is left out, and a point that is not is NaN."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "not estimable")
        for judged_on in sets:
            for keys, prediction in judged_on.judged(views):
                nomogram = nomograms.get(keys["model"])
                with suppress(NotEstimable, NotConverged):
                    for name, table in _curves(judged_on, prediction, keys["view"], nomogram):
                        parts[name].append(table.assign(**keys)[[*keys, *table]])
    return {name: pd.concat(parts[name], ignore_index=True) for name in NAMES if name in parts}


def _curves(
    judged_on: EvaluationSet, prediction: Predictions, view: str, nomogram: Nomogram | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    subjects, risk = judged_on.subjects, prediction.risk
    competing: Competing = "censor" if view == "net" else "account"
    outcome = subjects.sample.outcome.without("strata")
    against = outcome.to_array(), subjects.horizon, subjects.cause
    options: dict[str, Any] = {"competing": competing, "censoring_groups": subjects.entry_groups}
    if judged_on.sample in (APPARENT, EXTERNAL) and (nomogram or prediction.only_ranks):
        score = nomogram.total_of(subjects.sample.X) if nomogram else risk
        bins = _bins(score)
        shown = risk if nomogram else np.zeros(len(risk))
        table = curves.calibration_groups(shown, *against, groups=bins, competing=competing)
        table.insert(0, "score", pd.Series(score).groupby(bins).mean())
        yield (
            "calibration_by_score",
            table.drop(columns="median").assign(predicted=table.predicted if nomogram else np.nan),
        )
    if not prediction.only_ranks:
        count = int(np.clip(min(len(risk) // 100, subjects.observed().cases.sum() // 10), 3, 10))
        groups = curves.calibration_groups(risk, *against, groups=count, competing=competing)
        yield "calibration_groups", groups.reset_index()
        top = min(max(np.quantile(risk, 0.99), 0.01), 0.99)
        step = round_step(top, 100)
        thresholds = np.arange(step, top + step / 2, step).round(12)
        yield (
            "decision_curves",
            curves.decision_curve(risk, *against, thresholds=thresholds, **options),
        )
        for smoother in _SMOOTHERS if support.LOESS.takes(outcome.fields) else _SMOOTHERS[:1]:
            with suppress(NotEstimable, NotConverged):
                smooth = curves.calibration_curve(risk, *against, smoother=smoother, **options)
                smooth = _thinned(smooth).assign(smoother=smoother, lower=np.nan, upper=np.nan)
                if smoother == "spline":
                    index, *limits = spline_band(subjects.observed(view == "net"), cloglog(risk)).T
                    at = cloglog(smooth.predicted.to_numpy())
                    smooth[["lower", "upper"]] = np.transpose([np.interp(at, index, one) for one in limits])
                yield "calibration_curves", smooth
    yield "roc", _thinned(curves.roc_curve(risk, *against, **options))


def _bins(score: np.ndarray) -> np.ndarray:
    """Each of a few scores by itself; else bands of one width, of which the outer two take the tails."""
    distinct, codes = np.unique(score.round(9), return_inverse=True)
    if len(distinct) <= _MOST_SCORES:
        return codes
    low, high = np.quantile(score, [0.05, 0.95])
    return np.linspace(low, high, 7).searchsorted(score)


def _thinned(curve: pd.DataFrame) -> pd.DataFrame:
    return curve.iloc[evenly_spaced(len(curve), _MOST_POINTS)]
