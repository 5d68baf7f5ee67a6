"""A test sample from a known population, where predictions can also be set against true risks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.subjects import Subjects
from simstudy.mechanisms.many_subjects import SurvivalPopulation
from simstudy.metrics.catalog import TRUE_METRICS, Metric
from simstudy.metrics.scores import Scores
from simstudy.metrics.truth import TrueRisks, TrueScores
from simstudy.survival.risk_model import Predictor


class Findings(NamedTuple):
    values: dict[str, float]
    reasons: dict[str, str]  # why each NaN is one


@dataclass(eq=False)
class NewSubjects:
    """With `net`, true risks are net risks, and metrics censor the competing events."""

    subjects: Subjects
    population: SurvivalPopulation
    net: bool
    causes: list[int]

    @cached_property
    def truth(self) -> TrueRisks:
        subjects = self.subjects
        times = np.array([subjects.horizon])
        risk = self.population.true_risk(subjects.complete_X, subjects.cause, times, net=self.net)
        return TrueRisks(np.ascontiguousarray(risk[:, 0]))

    def measure(
        self,
        predictions: Predictions,
        metrics: Iterable[Metric],
        of_cause: Callable[[int], Predictor] | None = None,
    ) -> Findings:
        """Metrics of either sort, by name. `of_cause` gives the same method's model of any cause."""
        found, scores, true_scores = Findings({}, {}), None, None
        for metric in metrics:
            try:
                if metric.name in TRUE_METRICS:
                    metric.check(self.subjects.sample.outcome)
                    true_scores = true_scores or TrueScores(
                        self.truth, predictions.risk, self.subjects.threshold
                    )
                    value = metric.result(true_scores).value
                else:
                    scores = scores or self._scores(predictions, of_cause)
                    value = scores.result(metric).value
            except (NotEstimable, NotConverged) as error:
                value, found.reasons[metric.name] = np.nan, str(error)
            found.values[metric.name] = float(value)
        return found

    def _scores(self, predictions: Predictions, of_cause: Callable[[int], Predictor] | None) -> Scores:
        scores = self.subjects.scores(predictions, self.net)
        if of_cause is not None:
            scores.by_cause = lambda: np.column_stack(
                [self.subjects.predictions(of_cause(code)).risk for code in self.causes]
            )
        return scores
