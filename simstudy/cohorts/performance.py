"""Tables of how well the models predict, how far they agree, and how stable they are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.evaluation_sets import APPARENT, AVERAGED, EXTERNAL, EvaluationSet, Views
from simstudy.cohorts.resampling import Engine, Work
from simstudy.cohorts.settings import Settings
from simstudy.cohorts.tasks import Fixed, Judged, Refitting, Rescoring, WholeCohort
from simstudy.core.estimate import Estimate
from simstudy.core.fits import Fits
from simstudy.evaluation.steps import LEAST_FOR_INTERVALS, corrected, optimism, with_resampled_interval
from simstudy.metrics.catalog import METRICS, POISSON_METRICS, Metric
from simstudy.metrics.formulas import p20
from simstudy.metrics.scores import Scores

KEYS = ["cohort", "sample", "model", "view"]
_COMPARED = ("harrell_c", "uno_c", "auc", "brier", "ipa")
_LEVEL = 0.95


@dataclass
class _Row:
    keys: dict[str, Any]
    metric: Metric
    estimate: Estimate
    interval: str  # how it was found
    note: str
    variant: str

    def cells(self) -> dict[str, Any]:
        texts = {
            "metric": self.metric.name,
            "interval": self.interval,
            "note": self.note,
            "variant": self.variant,
        }
        return self.keys | asdict(self.estimate) | texts


def performance(
    sets: Sequence[EvaluationSet], views: Views, settings: Settings, engine: Engine
) -> pd.DataFrame:
    """Every metric with its interval: by formula where there is one, else from the bootstrap."""
    rows, waiting = [], []
    for found in sets:
        own, judged = _by_formula(found, views, settings.metrics.values())
        rows += own
        lacking = [row for row in own if not row.interval and not row.note]
        if lacking and settings.bootstrap >= LEAST_FOR_INTERVALS:
            task = Rescoring(metrics=tuple({row.metric.name: row.metric for row in lacking}.values()))
            fixed = {name: Fixed.of(_needed(one, task), tuple(views[name])) for name, one in judged.items()}
            work = Work(WholeCohort.of("patients", found.subjects), task, fixed, settings.bootstrap)
            waiting.append((work, task, lacking))
    records = engine.run("Intervals", [work for work, _, _ in waiting])
    for (_, task, lacking), by_model in zip(waiting, records, strict=True):
        for row in lacking:
            resamples = task.rescored(by_model[row.keys["model"]], row.keys["view"], row.metric.name)
            row.estimate = with_resampled_interval(row.estimate, resamples, row.metric, _LEVEL)
            row.interval = "bootstrap" if row.estimate.se >= 0 else ""
    columns = [*KEYS, "horizon", "n", "cases", "metric", "value", "se", "lower", "upper", "interval", "note"]
    return pd.DataFrame([row.cells() for row in rows], columns=[*columns, "variant"])


def _by_formula(
    found: EvaluationSet, views: Views, metrics: Collection[Metric]
) -> tuple[list[_Row], dict[str, Judged]]:
    rows, subjects = [], found.subjects
    judged = {name: Judged(predictions, {}) for name, predictions in found.predictions.items()}
    for keys, predictions in found.judged(views):
        scores = subjects.scores(predictions, net=keys["view"] == "net")
        size = {"horizon": subjects.horizon, "n": len(subjects), "cases": scores.observed.cases.sum()}
        for metric in metrics:
            if predictions.gives(metric.needs):
                estimate = scores.estimate(metric, _LEVEL)
                interval, note = "formula" if estimate.se >= 0 else "", scores.reasons.get(metric.name, "")
                rows.append(_Row(keys | size, metric, estimate, interval, note, _variant(metric, scores)))
                if metric.is_distance and not note:
                    judged[keys["model"]].curves[keys["view"]] = scores.smoothed
    return rows, judged


def _variant(metric: Metric, scores: Scores) -> str:
    if metric.name not in POISSON_METRICS:
        return ""
    if scores.expected is not None:
        return "Poisson"
    return "pseudo-values" if scores.observed.outcome.entry is None else "weighted outcomes"


def _needed(judged: Judged, task: Rescoring) -> Judged:
    """Risk curves are large, and are sent to the workers only for a metric of them."""
    if any(metric.needs == "curves" for metric in task.chosen):
        return judged
    return judged._replace(predictions=replace(judged.predictions, curves=None))


def corrections(table: pd.DataFrame, records: Mapping[str, Fits], task: Refitting) -> pd.DataFrame:
    """Harrell's correction of the apparent rows of `table`."""
    rows, metrics = [], {metric.name: metric for metric in task.chosen}
    for row in table[(table["sample"] == APPARENT) & table.model.isin(list(records))].itertuples():
        excesses = task.excesses(records[row.model], row.view, row.metric)
        mean, spread = optimism(excesses), pd.Series(excesses)
        found = corrected(Estimate(row.value, lower=row.lower, upper=row.upper), mean, metrics[row.metric])
        rows.append(
            {"model": row.model, "view": row.view, "metric": row.metric, "apparent": row.value}
            | {"optimism": mean, "optimism_mcse": spread.sem(), "resamples": spread.count()}
            | asdict(found)
            | {"variant": row.variant}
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


def differences(sets: Sequence[EvaluationSet], reference: str, metrics: Collection[str]) -> pd.DataFrame:
    """Each model less the reference on the same patients, against the real-world risk."""
    rows = []
    for found in sets:
        if reference not in found.predictions or found.sample == AVERAGED:
            continue
        scores = {name: found.subjects.scores(own) for name, own in found.predictions.items()}
        base = scores.pop(reference)
        for metric, name in product([metric for metric in _COMPARED if metric in metrics], scores):
            if found.predictions[name].gives(METRICS[metric].needs):
                difference = scores[name].minus(base, metric, _LEVEL)
                if not np.isnan(difference.se):
                    keys = {"model": name, "reference": reference, "metric": metric}
                    rows.append(found.keys | keys | difference._asdict())
    return pd.DataFrame(
        rows, columns=["cohort", "sample", "model", "reference", "metric", "value", "se", "lower", "upper"]
    )


def agreement(sets: Sequence[EvaluationSet]) -> pd.DataFrame:
    """For each pair of models, P20 and the differences of the later one's risks from the earlier one's."""
    rows = []
    for found in sets:
        if found.sample not in (APPARENT, EXTERNAL):
            continue
        risks = {name: own.risk for name, own in found.predictions.items() if not own.only_ranks}
        for reference, name in combinations(risks, 2):
            share, gap = p20(risks[name], risks[reference]), risks[name] - risks[reference]
            rows.append((found.cohort, name, reference, share, gap.mean(), np.abs(gap).max()))
    return pd.DataFrame(
        rows, columns=["cohort", "model", "reference", "p20", "mean_difference", "largest_difference"]
    )


def predictions(judged_on: EvaluationSet, rows: pd.Index, refits: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """By model and row: the prediction, and the mean, 95% range and MAPE of its bootstrap versions."""
    parts = []
    for name, prediction in judged_on.predictions.items():
        risk = prediction.risk
        part = pd.DataFrame(
            {"cohort": judged_on.cohort, "model": name, "row": rows.astype(str), "prediction": risk}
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
