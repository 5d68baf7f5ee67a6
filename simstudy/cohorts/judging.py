"""How well the models of a validation predict: as they are, in resamples, and for held-out patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from simstudy.cohorts import performance
from simstudy.cohorts.analysis import Analysis
from simstudy.cohorts.candidates import LABELS
from simstudy.cohorts.curves import curve_tables
from simstudy.cohorts.evaluation_sets import (
    AVERAGED,
    LEFT_OUT,
    EvaluationSet,
    comparators,
)
from simstudy.cohorts.gaps import gaps
from simstudy.cohorts.nomogram import Nomogram
from simstudy.cohorts.resampling import Engine, Work, failure_notes, fates
from simstudy.cohorts.shipping import Shipped
from simstudy.cohorts.tasks import HoldingOut, Refitting, WholeCohort
from simstudy.core.fits import Fits, Status
from simstudy.core.prose import level_text
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.steps import are_most
from simstudy.report.markup import in_sentence

Records = dict[str, dict[str, Fits]]  # by scheme and model


@dataclass(frozen=True)
class Judgement:
    tables: dict[str, pd.DataFrame]
    evaluation_sets: list[EvaluationSet]  # without the subgroups
    refits: dict[str, np.ndarray]  # by model, its risks by resample and patient
    notes: list[str]


def judge(
    analysis: Analysis, nomograms: Mapping[str, Nomogram], subgroups: Sequence[str], engine: Engine
) -> Judgement:
    settings, cohort, views = analysis.settings, analysis.development.cohort, analysis.views
    apparent, *externals = analysis.whole_cohorts
    refitting = Refitting(metrics=tuple(settings.metrics.values()))
    holding = {
        scheme: HoldingOut(metrics=refitting.metrics, folds=Shipped("folds", one.fold, {"fold": one.fold}))
        for scheme, one in analysis.partitions.items()
    }
    records = _refit(analysis, refitting, holding, engine)
    bootstrap = records.get("bootstrap", {})
    refits = {name: risks for name, fits in bootstrap.items() if (risks := _refitted_risks(fits)) is not None}

    averaged = {name: Predictions(risks.mean(axis=0)) for name, risks in refits.items()}
    held_out = [_held_out(analysis, scheme, task, records[scheme]) for scheme, task in holding.items()]
    every = [apparent, replace(apparent, sample=AVERAGED, predictions=averaged), *held_out, *externals]
    sets = [found for found in every if found.predictions]
    within = [
        apparent.among(label, np.flatnonzero(cohort.groups[name] == label))
        for name in subgroups
        for label in cohort.groups[name].cat.categories
    ]
    scored = performance.performance([*sets, *within], views, settings, engine)
    corrections = performance.corrections(scored, bootstrap, refitting)
    by_row = pd.concat(
        [
            performance.predictions(found, own.cohort.rows, refits if found is apparent else {})
            for found, own in zip(analysis.whole_cohorts, analysis.cohorts, strict=True)
        ],
        ignore_index=True,
    )
    counts = [row for scheme, by_model in records.items() for row in fates(scheme, by_model)]
    tables = {
        "verdict": gaps(analysis, refits),
        "agreement": performance.agreement(sets),
        "performance": scored,
        "differences": performance.differences(
            sets, "fine_gray" if "fine_gray" in views else next(iter(views)), settings.metrics
        ),
        "optimism": corrections,
        "predictions": by_row,
        "stability": performance.stability(by_row),
        "refits": pd.DataFrame(counts, columns=["scheme", "model", "status", "count", "of", "message"]),
    } | curve_tables(sets, views, nomograms)
    for found in sets:
        if found.sample == LEFT_OUT and cohort.centres is not None:
            tables["left_out"] = _by_centre(found, cohort.centres, analysis, engine)
    noisy = performance.noisy_corrections(corrections, scored)
    return Judgement(tables, sets, refits, _notes(analysis, records, noisy))


def _by_centre(
    left_out: EvaluationSet, centres: pd.Categorical, analysis: Analysis, engine: Engine
) -> pd.DataFrame:
    """With only the intervals that have a formula, as resampling each centre would take long."""
    sets = [
        left_out.among(level_text(label), np.flatnonzero(centres == label)) for label in centres.categories
    ]
    return performance.performance(sets, analysis.views, replace(analysis.settings, bootstrap=0), engine)


def _refit(
    analysis: Analysis, refitting: Refitting, holding: Mapping[str, HoldingOut], engine: Engine
) -> Records:
    def work(name: str, task: Refitting | HoldingOut, horizon: float, count: int) -> Work:
        models = {model: fitted.candidate for model, fitted in analysis.models.holding_at(horizon).items()}
        return Work(WholeCohort.of(name, subjects.at(horizon)), task, models, count)

    subjects, works = analysis.development.subjects, {}
    if analysis.settings.bootstrap and analysis.models.by_name:
        works["bootstrap"] = work("patients", refitting, subjects.horizon, analysis.settings.bootstrap)
    for scheme, partition in analysis.partitions.items():
        works[scheme] = work(scheme, holding[scheme], partition.horizon, partition.count)
    return dict(zip(works, engine.run("Refitting", list(works.values())), strict=True))


def _refitted_risks(fits: Fits) -> np.ndarray | None:
    """If most fits failed, the rest are too select to stand for them."""
    usable = fits.status == Status.OK
    return fits.values["risk"][usable] if "risk" in fits.values and are_most(usable) else None


def _held_out(
    analysis: Analysis, scheme: str, task: HoldingOut, records: Mapping[str, Fits]
) -> EvaluationSet:
    """A model counts only if it was fitted without every fold."""
    development, partition = analysis.development, analysis.partitions[scheme]
    tested = np.flatnonzero(partition.fold >= 0)
    predictions = {name: task.held_out(fits) for name, fits in records.items() if not fits.status.any()}
    for name, found in comparators(development.cohort).items():
        if found.only_ranks or partition.horizon == development.subjects.horizon:
            predictions[name] = found.take(tested)
    subjects = development.subjects.take(tested).at(partition.horizon).allowing_for_entry()
    return EvaluationSet(development.cohort.name, scheme, subjects, predictions)


def _notes(analysis: Analysis, records: Records, noisy: Mapping[str, list[str]]) -> list[str]:
    notes = []
    for partition in analysis.partitions.values():
        notes += analysis.models.notes_on_horizon(partition.horizon, "the split")
    for scheme, by_model in records.items():
        notes += failure_notes(scheme, {LABELS.get(name, name): fits for name, fits in by_model.items()})
    for metric, models in noisy.items():
        notes.append(
            f"Do not rely on the corrected {in_sentence(analysis.settings.label(metric))} of "
            f"{', '.join(LABELS.get(name, name) for name in models)}: the Monte Carlo error of its "
            "optimism is over half of its SE, as resamples are too few or some are extreme."
        )
    return notes
