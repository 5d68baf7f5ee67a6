"""The sets of patients on which predictions are judged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.cohorts.candidates import FittedModels, RiskView
from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.development import Development
from simstudy.cohorts.ordering import standard_order
from simstudy.cohorts.settings import Settings
from simstudy.core.errors import InputError
from simstudy.core.seeds import Streams
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.subjects import Subjects
from simstudy.survival.splits import Split, k_folds, random_split

APPARENT, AVERAGED, CROSS_VALIDATED = "apparent", "bootstrap-averaged", "cross-validated"
SPLIT, EXTERNAL, LEFT_OUT = "split", "external", "left-out"

Views = Mapping[str, Sequence[RiskView]]  # by model


@dataclass(frozen=True)
class EvaluationSet:
    """`sample` is one of the names above, or a subgroup's. `predictions` are by model."""

    cohort: str
    sample: str
    subjects: Subjects
    predictions: dict[str, Predictions]

    @property
    def keys(self) -> dict[str, str]:
        return {"cohort": self.cohort, "sample": self.sample}

    def among(self, sample: str, rows: np.ndarray) -> "EvaluationSet":
        predictions = {name: found.take(rows) for name, found in self.predictions.items()}
        subjects = self.subjects.take(rows).allowing_for_entry()
        if not (outcome := subjects.sample.outcome).units.any():  # within one cluster, patients are the units
            subjects = replace(subjects, sample=replace(subjects.sample, outcome=outcome.without("cluster")))
        return EvaluationSet(self.cohort, sample, subjects, predictions)

    def judged(self, views: Views) -> Iterator[tuple[dict[str, str], Predictions]]:
        """Each model's predictions in each of its views, with the keys of their rows in a table."""
        for name, predictions in self.predictions.items():
            for view in views[name]:
                yield self.keys | {"model": name, "view": view}, predictions


def whole_cohort(
    cohort: Cohort, sample: str, subjects: Subjects, models: FittedModels, curves: bool
) -> EvaluationSet:
    """With the predictions of the models as they are."""
    predictions = {
        name: subjects.predictions(predictor, curves, candidate.proportional)
        for name, (candidate, predictor) in models.holding_at(subjects.horizon).items()
    }
    return EvaluationSet(cohort.name, sample, subjects, predictions | comparators(cohort))


def comparators(cohort: Cohort) -> dict[str, Predictions]:
    """The scores and risks that its file holds."""
    return {
        str(name): Predictions(values.to_numpy(copy=True), only_ranks=name not in cohort.layout.risks)
        for name, values in cohort.scores.items()
    }


@dataclass(frozen=True)
class Partition:
    """A way of holding patients out. `fold` is the one that tests each patient, or -1 for none."""

    title: str
    fold: np.ndarray
    horizon: float

    @property
    def count(self) -> int:
        return int(self.fold.max()) + 1


def partitions(development: Development, settings: Settings) -> dict[str, Partition]:
    """Cross-validation, the centres and the split, as far as they are asked for."""
    cohort, subjects, found = development.cohort, development.subjects, {}
    streams, outcome = Streams(settings.seed, ""), cohort.outcome.take(standard_order(subjects.sample))
    if settings.folds:
        fold = _folds_of(subjects, k_folds(outcome, settings.folds, streams.rng("folds")))
        found[CROSS_VALIDATED] = Partition(f"{settings.folds}-fold cross-validation", fold, subjects.horizon)
    if cohort.centres is not None:
        title = f"Each {cohort.layout.centres} left out in turn"
        found[LEFT_OUT] = Partition(title, cohort.centres.codes.astype(int), subjects.horizon)
    if settings.split is None:
        return found
    if isinstance(settings.split, str):
        sides = cohort.groups[settings.split].array
        if len(sides.categories) != 2:
            raise InputError(
                f"split: {settings.split!r} must divide the patients in two, as 'year >= 2015' may; found "
                + ", ".join(sides.categories)
            )
        fold, who = sides.codes.astype(int) - 1, sides.categories[1]
    else:
        fold = _folds_of(subjects, [random_split(outcome, settings.split, streams.rng("split"))])
        who = f"a random {settings.split:.0%}"
    horizon = subjects.horizon if settings.split_horizon is None else settings.split_horizon
    for rows in (fold < 0, fold == 0):
        cohort.require_follow_up(horizon, "split_horizon", rows)
    return found | {SPLIT: Partition(f"Held-out patients ({who})", fold, float(horizon))}


def _folds_of(subjects: Subjects, splits: Sequence[Split]) -> np.ndarray:
    fold, order = np.full(len(subjects), -1), standard_order(subjects.sample)
    for k, split in enumerate(splits):
        fold[order[split.test]] = k
    return fold
