"""How well a fitted model predicts for new subjects."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import field_validator, model_validator

from simstudy.core.errors import InputError, NotEstimable
from simstudy.core.plug_ins import Named, by_name
from simstudy.core.protocols import Fit, Method, PosedEstimand, Record, Replicate, ScenarioContext
from simstudy.estimands.held_out import HeldOut, PosedHeldOut
from simstudy.metrics.catalog import (
    DECILES,
    METRICS,
    TRUE_METRICS,
    Metric,
    MetricChoice,
    check_threshold,
    resolved,
    warn_not_estimable,
)
from simstudy.metrics.formulas import p20
from simstudy.survival.risk_model import Predictor

if TYPE_CHECKING:
    from simstudy.estimands.new_subjects import NewSubjects

_ALWAYS = ("bias", "mae", "rmse", "expected_brier", "expected_auc")
_KNOWN = METRICS | TRUE_METRICS
NAMES = ("bias_by_decile", *_KNOWN, "p20")


class Prediction(HeldOut):
    """How well each model predicts for new subjects.

    Parameters
    ----------
    metrics
        Those to record besides the usual five against true risks. Your own is "file.py:Class",
        "package.module:Class" or the name of its entry point.
    truth
        A prediction takes none: its truth is each subject's risk.
    fixed_test
        Use one test sample in every replicate, and store every prediction. That adds `instability`.
    """

    kind = "prediction"

    metrics: tuple[MetricChoice, ...] = ()
    fixed_test: bool = False
    truth: Any = None

    @field_validator("metrics", mode="before")
    @classmethod
    def _are_metrics(cls, metrics: Any) -> Any:
        return resolved(metrics, NAMES)

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        if self.truth is not None:
            raise ValueError(
                "truth: that of a prediction is each subject's risk, which a generator gives as true_risk"
            )
        if {"net_benefit", "expected_net_benefit"} & self.of_one_model().keys():
            check_threshold(self.threshold)
        return self

    def with_measures(self, names: Iterable[str | Named]) -> Self:
        known = [name for name in names if isinstance(name, Metric) or name in NAMES]
        added = [name for name in known if str(name) not in self.recorded()]
        return type(self)(**dict(self) | {"metrics": (*self.metrics, *added)}) if added else self

    def recorded(self) -> tuple[str, ...]:
        """The names of its measures."""
        listed = (DECILES if name == "bias_by_decile" else (str(name),) for name in (*_ALWAYS, *self.metrics))
        return tuple(dict.fromkeys(name for names in listed for name in names))

    def of_one_model(self) -> dict[str, Metric]:
        """All of those but `p20`, which compares two."""
        metrics = _KNOWN | by_name(metric for metric in self.metrics if isinstance(metric, Metric))
        return {name: metrics[name] for name in self.recorded() if name != "p20"}

    def pose(self, name: str, scenario: ScenarioContext) -> "PosedPrediction":
        return PosedPrediction(name, self, scenario)

    def describe(self) -> str:
        sample = f"{'one fixed' if self.fixed_test else 'a new'} {self.test_phrase()}"
        return f"each subject's {self.risk_phrase()}, predicted in every replicate for {sample}"


class PosedPrediction(PosedHeldOut):
    summary = "metrics"

    def __init__(self, name: str, spec: Prediction, scenario: ScenarioContext) -> None:
        super().__init__(name, spec, scenario, spec.fixed_test)
        self._recorded, self._metrics = spec.recorded(), spec.of_one_model()
        if not self.has_true_risks:
            self._keep_to_outcomes(spec)
        self.labels = {
            name: one.label for name, one in self._metrics.items() if one.label and name not in _KNOWN
        }
        self.measures = self._recorded + ("instability",) * spec.fixed_test
        self.reference: Method | None = scenario.reference(self) if "p20" in self._recorded else None

    def _keep_to_outcomes(self, spec: Prediction) -> None:
        """Without true risks, only the metrics of observed outcomes can be found."""
        self._recorded = tuple(name for name in self._recorded if name not in TRUE_METRICS)
        self._metrics = {name: metric for name, metric in self._metrics.items() if name in self._recorded}
        if not self._recorded or any(name in (*TRUE_METRICS, "bias_by_decile") for name in spec.metrics):
            lack = "true net risks, which your data do not give" if self.net else "the generator's true_risk"
            raise InputError(
                f"measures against true risks need {lack}; "
                'else list only metrics of outcomes, as in metrics = ["auc", "brier"]'
            )

    def depends_on(self) -> Mapping[str, Any]:
        return {} if self.reference is None else {"reference method": self.reference}

    def _of_cause(self, fit: Fit, cause: int) -> Predictor:
        """The same method's model of another cause, for a metric of the user's."""
        if fit.method.answers_by_name and cause != self.question.cause:
            raise NotEstimable("a function gives a model only for the estimand's own cause")
        return fit.answer(PosedEstimand(self.name, replace(self.question, cause=cause)))

    def target(self, replicate: Replicate) -> "_Test":
        return _Test(self, replicate, self.new_subjects(replicate))

    def record(self, fit: Fit, target: "_Test") -> Record:
        predictor: Predictor = fit.answer(self)
        capabilities = predictor.model.capabilities
        metrics = [metric for metric in self._metrics.values() if capabilities.gives(metric.needs)]
        curves = any(metric.needs == "curves" for metric in metrics)
        predictions = target.new.subjects.predictions(predictor, curves)
        values, reasons = target.new.measure(predictions, metrics, partial(self._of_cause, fit))
        if (
            "p20" in self._recorded
            and capabilities.risks
            and (reference := target.reference_risk) is not None
        ):
            if isinstance(reference, str):
                values["p20"], reasons["p20"] = np.nan, reference
            else:
                values["p20"] = p20(predictions.risk, reference)
        warn_not_estimable(reasons)
        record: dict[str, Any] = {name: values[name] for name in self._recorded if name in values}
        if self.fixed and capabilities.risks:
            record["predictions"] = predictions.risk
        return record


@dataclass(eq=False)
class _Test:
    posed: PosedPrediction
    replicate: Replicate
    new: "NewSubjects"

    @cached_property
    def reference_risk(self) -> np.ndarray | str | None:
        """The reference method's predicted risks, or why it failed, or None if it gives no risks."""
        if self.posed.reference is None:
            return None
        # Its warnings and failures belong to its own record, not to that of whichever method asked first.
        with warnings.catch_warnings(action="ignore"):
            try:
                predictor = self.replicate.fit(self.posed.reference).answer(self.posed)
                if not predictor.model.capabilities.risks:
                    return None
                return self.new.subjects.predictions(predictor).risk
            except Exception as error:
                return f"the reference method failed: {error}"
