"""A fitted model's predictions for a sample, and their metrics by name."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.estimands.held_out_table import HeldOut
from simstudy.metrics.catalog import METRICS, TRUE_METRICS, Needs
from simstudy.metrics.formulas import check_predictions, curve_times
from simstudy.metrics.observed import Observed
from simstudy.metrics.scores import Scores
from simstudy.metrics.truth import TrueRisks, TrueScores
from simstudy.survival.predictor import Predictor
from simstudy.survival.questions import PredictionQuestion
from simstudy.survival.sample import Sample


@dataclass(frozen=True)
class Predictions:
    """`risk` is at the estimand's time, or is the ranking of a model that gives no more."""

    risk: np.ndarray
    curves: np.ndarray | None = None

    @classmethod
    def of(cls, predictor: Predictor, sample: Sample, time: float, curves: bool = False) -> "Predictions":
        if not predictor.gives_risks:
            return cls(check_predictions(predictor.ranking(sample).reshape(len(sample)), ranking=True))
        curves = curves and predictor.gives_curves
        risks = check_predictions(predictor.risk(sample, curve_times(time) if curves else np.array([time])))
        return cls(np.ascontiguousarray(risks[:, -1]), risks if curves else None)

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.risk[rows], None if self.curves is None else self.curves[rows])


def gives(predictor: Predictor, needs: Needs) -> bool:
    return needs == "ranking" or (predictor.gives_risks if needs == "risk" else predictor.gives_curves)


@dataclass(eq=False)
class Subjects:
    """A sample with its outcomes and true risks, each worked out when first needed and then shared."""

    sample: Sample
    question: PredictionQuestion
    spec: HeldOut
    population: Any = None

    @cached_property
    def observed(self) -> Observed:
        sample, question, spec = self.sample, self.question, self.spec
        groups = None
        if spec.censoring_groups is not None:
            columns = self._complete_X[:, sample.columns.positions(spec.censoring_groups)]
            groups = np.unique(np.nan_to_num(columns, nan=np.inf), axis=0, return_inverse=True)[1].ravel()
        competing: Any = "censor" if spec.target == "net_risk" else "account"
        return Observed.of(sample.time, sample.event, question.time, question.cause, competing, groups)

    @cached_property
    def truth(self) -> TrueRisks:
        question, net = self.question, self.spec.target == "net_risk"
        risk = self.population.true_risk(self._complete_X, question.cause, np.array([question.time]), net=net)
        return TrueRisks(np.ascontiguousarray(risk[:, 0]))

    @property
    def _complete_X(self) -> np.ndarray:
        return self.sample.X if self.sample.complete_X is None else self.sample.complete_X

    def scores(self, predictions: Predictions, rows: np.ndarray | None = None) -> Scores:
        """Against the censored outcomes: of everyone, or of `rows` alone."""
        observed, spec = self.observed, self.spec
        if rows is not None:
            observed, predictions = observed.take(rows), predictions.take(rows)
        times = None if predictions.curves is None else curve_times(observed.horizon)
        return Scores(observed, predictions.risk, predictions.curves, times, spec.threshold, spec.smoother)

    def measure(
        self, predictions: Predictions, names: Iterable[str]
    ) -> tuple[dict[str, float], dict[str, str]]:
        """Metrics of either sort by name, and the reason for each that is NaN."""
        values, reasons, scores, true_scores = {}, {}, None, None
        for name in names:
            try:
                if name in METRICS:
                    scores = scores or self.scores(predictions)
                    values[name] = float(scores.result(name).value)
                else:
                    true_scores = true_scores or TrueScores(self.truth, predictions.risk, self.spec.threshold)
                    values[name] = float(TRUE_METRICS[name].function(true_scores))
            except (NotEstimable, NotConverged) as error:
                values[name], reasons[name] = np.nan, str(error)
        return values, reasons
