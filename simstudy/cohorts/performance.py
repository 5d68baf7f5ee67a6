"""Tables of how well the models predict, how far they agree, and how stable they are."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.models import Fixed, Model
from simstudy.cohorts.patients import HeldArrays, score_of, suits
from simstudy.cohorts.resampling import Engine, Rescoring, Task, Work
from simstudy.cohorts.trials import APPARENT, AVERAGED, EXTERNAL, EvaluationSet
from simstudy.core.fits import Fits
from simstudy.metrics.catalog import METRICS
from simstudy.metrics.formulas import p20
from simstudy.metrics.resampling import optimism
from simstudy.metrics.scores import Scores
from simstudy.survival.normal import critical_value

KEYS = ["cohort", "sample", "model", "view"]
_COMPARED = ("harrell_c", "uno_c", "auc", "brier", "ipa")
_LEAST_FOR_PERCENTILES = 20


def performance(
    trials: Sequence[EvaluationSet], models: Mapping[str, Model], task: Task, engine: Engine, bootstrap: int
) -> pd.DataFrame:
    """Every metric with its interval: by formula where there is one, else from the bootstrap."""
    rows, works, waiting = [], [], []
    for trial in trials:
        own, patients = [], trial.patients
        held = {name: _plain(prediction) for name, prediction in trial.predictions.items()}
        for keys, prediction in trial.judged(models):
            scores = patients.scores(prediction, keys["view"], task.threshold)
            size = {"horizon": patients.horizon, "n": len(patients), "cases": scores.observed.cases.sum()}
            for metric in (name for name in task.metrics if suits(prediction, name)):
                found = asdict(scores.estimate(metric))
                how = {
                    "interval": ("formula" if found["se"] >= 0 else ""),
                    "note": scores.reasons.get(metric, ""),
                }
                variant = {"variant": _variant(metric, scores)}
                own.append(keys | size | {"metric": metric} | found | how | variant)
                if METRICS[metric].is_distance and not how["note"]:
                    held[keys["model"]][f"{keys['view']} curve"] = scores.smoothed
        rows += own
        lacking = [row for row in own if not row["interval"] and not row["note"]]
        if lacking and bootstrap >= _LEAST_FOR_PERCENTILES:
            metrics = tuple(dict.fromkeys(row["metric"] for row in lacking))
            fixed = {
                name: Fixed(net=models[name].net, prediction=HeldArrays("predictions", **prediction))
                for name, prediction in held.items()
            }
            works.append(
                Work(
                    "patients",
                    patients,
                    Rescoring(metrics=metrics, threshold=task.threshold),
                    fixed,
                    bootstrap,
                )
            )
            waiting.append(lacking)
    for work, lacking, records in zip(works, waiting, engine.run("Intervals", works), strict=True):
        for row in lacking:
            row |= _resampled_interval(row, records[row["model"]], work.task.metrics.index(row["metric"]))
    columns = [*KEYS, "horizon", "n", "cases", "metric", "value", "se", "lower", "upper", "interval", "note"]
    return pd.DataFrame(rows, columns=[*columns, "variant"])


def _variant(metric: str, scores: Scores) -> str:
    if metric not in ("calibration_intercept", "calibration_slope"):
        return ""
    return "pseudo-values" if scores.expected is None else "Poisson"


def _resampled_interval(row: Mapping[str, Any], fits: Fits, position: int) -> dict[str, Any]:
    """Percentiles, except for a distance, which noise can only lengthen when it is near 0.

    By the triangle inequality, a distance errs by at most the distance of the fitted curve from the true one.
    """
    draws, value, metric = _column(fits, row["view"], position), row["value"], METRICS[row["metric"]]
    usable = np.isfinite(draws)
    if 2 * usable.sum() < len(draws):
        return {}
    if metric.is_distance:
        margin = np.quantile(_column(fits, f"{row['view']} moved", position)[usable], 0.95)
        lower, upper = np.clip([value - margin, value + margin], *metric.limits)
    else:
        lower, upper = np.quantile(draws[usable], [0.025, 0.975])
    se = draws[usable].std(ddof=1)
    return {"se": se, "lower": min(lower, value), "upper": max(upper, value), "interval": "bootstrap"}


def _plain(prediction: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """No metric that is bootstrapped needs the curves."""
    return {name: values for name, values in prediction.items() if name != "curves"}


def _column(fits: Fits, name: str, position: int) -> np.ndarray:
    return fits.values[name][:, position] if name in fits.values else np.full(len(fits), np.nan)


def corrected(table: pd.DataFrame, records: Mapping[str, Fits], metrics: Sequence[str]) -> pd.DataFrame:
    """Harrell's correction of the apparent rows of `table`. Their intervals move with them (Noma 2021)."""
    rows = []
    for row in table[(table["sample"] == APPARENT) & table.model.isin(list(records))].itertuples():
        own, original = (
            _column(records[row.model], f"{row.view} {where}", metrics.index(row.metric))
            for where in ("resample", "original")
        )
        excess, gaps = float(optimism(own, original)), pd.Series(own - original)
        values = np.clip(np.array([row.value, row.lower, row.upper]) - excess, *METRICS[row.metric].limits)
        rows.append(
            (
                row.model,
                row.view,
                row.metric,
                row.value,
                excess,
                gaps.sem(),
                *values,
                gaps.count(),
                row.variant,
            )
        )
    columns = ["model", "view", "metric", "apparent", "optimism", "optimism_mcse", "value", "lower", "upper"]
    return pd.DataFrame(rows, columns=[*columns, "resamples", "variant"])


def noisy_corrections(corrections: pd.DataFrame, table: pd.DataFrame) -> dict[str, list[str]]:
    """By metric, the models whose corrected interval is far too narrow for the noise in the optimism."""
    rows = corrections.dropna(subset="value").merge(
        table.loc[table["sample"] == APPARENT, ["model", "view", "metric", "se"]]
    )
    rows = rows[rows.optimism_mcse > rows.se / 2]
    return {str(metric): list(own.model.unique()) for metric, own in rows.groupby("metric", sort=False)}


def differences(trials: Sequence[EvaluationSet], reference: str, task: Task) -> pd.DataFrame:
    """Each model less the reference on the same patients, against the real-world risk."""
    rows, z = [], critical_value(0.95)
    for trial in (trial for trial in trials if reference in trial.predictions and trial.sample != AVERAGED):
        scores = {
            name: trial.patients.scores(found, "real", task.threshold)
            for name, found in trial.predictions.items()
        }
        for metric in (name for name in _COMPARED if name in task.metrics):
            base = scores[reference].attempt(metric)
            for name in (
                name for name in scores if name != reference and suits(trial.predictions[name], metric)
            ):
                if (found := scores[name].attempt(metric)).influence and base.influence:
                    value, se = found.value - base.value, np.linalg.norm(found.influence() - base.influence())
                    rows.append(
                        (
                            *trial.keys.values(),
                            name,
                            reference,
                            metric,
                            value,
                            se,
                            value - z * se,
                            value + z * se,
                        )
                    )
    return pd.DataFrame(
        rows, columns=["cohort", "sample", "model", "reference", "metric", "value", "se", "lower", "upper"]
    )


def agreement(trials: Sequence[EvaluationSet]) -> pd.DataFrame:
    """For each pair of models, P20 and the differences of the later one's risks from the earlier one's."""
    rows = []
    for trial in (trial for trial in trials if trial.sample in (APPARENT, EXTERNAL)):
        risks = {name: score_of(found) for name, found in trial.predictions.items() if "risk" in found}
        for reference, name in combinations(risks, 2):
            gap = risks[name] - risks[reference]
            rows.append(
                (
                    trial.cohort,
                    name,
                    reference,
                    p20(risks[name], risks[reference]),
                    gap.mean(),
                    np.abs(gap).max(),
                )
            )
    return pd.DataFrame(
        rows, columns=["cohort", "model", "reference", "p20", "mean_difference", "largest_difference"]
    )


def predictions(trial: EvaluationSet, rows: pd.Index, refits: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """By model and row: the prediction, and the mean, 95% range and MAPE of its bootstrap versions."""
    parts = []
    for name, prediction in trial.predictions.items():
        risk = score_of(prediction)
        part = pd.DataFrame(
            {"cohort": trial.cohort, "model": name, "row": rows.astype(str), "prediction": risk}
        )
        if name in refits:
            lower, upper = np.quantile(refits[name], [0.025, 0.975], axis=0)
            mape = np.abs(refits[name] - risk).mean(axis=0)
            part = part.assign(averaged=refits[name].mean(axis=0), lower=lower, upper=upper, mape=mape)
        parts.append(part)
    columns = ["cohort", "model", "row", "prediction", "averaged", "lower", "upper", "mape"]
    return pd.concat(parts, ignore_index=True).reindex(columns=columns)


def stability(table: pd.DataFrame) -> pd.DataFrame:
    """The MAPE of `predictions` over the patients (Riley and Collins 2023)."""
    by_model = table.dropna(subset="mape").groupby("model", sort=False).mape
    return by_model.agg(mean_mape="mean", median_mape="median", largest_mape="max").reset_index()
