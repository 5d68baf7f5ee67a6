"""How well a fitted model predicts for new subjects."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from simstudy.core.protocols import Fit, Method, Record, Replicate, ScenarioContext
from simstudy.estimands.held_out import PosedHeldOut
from simstudy.estimands.held_out_table import HeldOut
from simstudy.metrics.catalog import DECILES, METRICS, TRUE_METRICS, Needs, check_names, check_threshold
from simstudy.metrics.formulas import p20
from simstudy.metrics.result import warn_not_estimable

if TYPE_CHECKING:
    from simstudy.estimands.subjects import Subjects

_ALWAYS = ("bias", "mae", "rmse", "expected_brier", "expected_auc")
_NEEDS: dict[str, Needs] = {name: metric.needs for name, metric in (METRICS | TRUE_METRICS).items()}
_NEEDS["p20"] = "risk"
_NAMES = ("bias_by_decile", *_NEEDS)


class Prediction(HeldOut):
    """How well each model predicts for new subjects.

    Parameters
    ----------
    metrics
        Those to record besides the usual five against true risks.
    fixed_test
        Use one test sample in every replicate, and store every prediction. That adds `instability`.
    """

    kind = "prediction"

    metrics: tuple[str, ...] = ()
    fixed_test: bool = False

    @model_validator(mode="after")
    def _metrics_are_known(self) -> Self:
        if {"net_benefit", "expected_net_benefit"} & set(check_names(self.metrics, _NAMES)):
            check_threshold(self.threshold)
        return self

    def with_measures(self, names: Iterable[str]) -> Self:
        added = [name for name in names if name in _NAMES and name not in self.recorded()]
        return type(self)(**dict(self) | {"metrics": (*self.metrics, *added)}) if added else self

    def recorded(self) -> tuple[str, ...]:
        listed = (DECILES if name == "bias_by_decile" else (name,) for name in (*_ALWAYS, *self.metrics))
        return tuple(dict.fromkeys(name for names in listed for name in names))

    def pose(self, name: str, setting: ScenarioContext) -> "PosedPrediction":
        return PosedPrediction(name, self, setting)

    def describe(self) -> str:
        sample = f"{'one fixed' if self.fixed_test else 'a new'} {self.test_phrase()}"
        return f"each subject's {self.risk_phrase()}, predicted in every replicate for {sample}"


class PosedPrediction(PosedHeldOut):
    summary = "metrics"

    def __init__(self, name: str, spec: Prediction, setting: ScenarioContext) -> None:
        super().__init__(name, spec, setting, spec.fixed_test)
        self._recorded = spec.recorded()
        self.measures = self._recorded + ("instability",) * spec.fixed_test
        self.reference: Method | None = setting.reference(self) if "p20" in self._recorded else None

    def depends_on(self) -> Mapping[str, Any]:
        return {} if self.reference is None else {"reference method": self.reference}

    def target(self, replicate: Replicate) -> "_Test":
        return _Test(self, replicate, self.test_subjects(replicate))

    def record(self, fit: Fit, target: "_Test") -> Record:
        from simstudy.estimands.subjects import Predictions, gives

        predictor = fit.answer(self)
        names = [name for name in self._recorded if gives(predictor, _NEEDS[name])]
        curves = any(_NEEDS[name] == "curves" for name in names)
        predictions = Predictions.of(predictor, target.subjects.sample, self.question.time, curves)
        values, reasons = target.subjects.measure(predictions, [name for name in names if name != "p20"])
        if "p20" in names and (reference := target.reference_risk) is not None:
            if isinstance(reference, str):
                values["p20"], reasons["p20"] = np.nan, reference
            else:
                values["p20"] = p20(predictions.risk, reference)
        warn_not_estimable(reasons)
        record: dict[str, Any] = {name: values[name] for name in names if name in values}
        if self.fixed and predictor.gives_risks:
            record["predictions"] = predictions.risk
        return record


@dataclass(eq=False)
class _Test:
    posed: PosedPrediction
    replicate: Replicate
    subjects: "Subjects"

    @cached_property
    def reference_risk(self) -> np.ndarray | str | None:
        """The reference method's predicted risks, or why it failed, or None if it gives no risks."""
        from simstudy.estimands.subjects import Predictions

        if self.posed.reference is None:
            return None
        # Its warnings and failures belong to its own record, not to that of whichever method asked first.
        with warnings.catch_warnings(action="ignore"):
            try:
                predictor = self.replicate.fit(self.posed.reference).answer(self.posed)
                if not predictor.gives_risks:
                    return None
                return Predictions.of(predictor, self.subjects.sample, self.posed.question.time).risk
            except Exception as error:
                return f"the reference method failed: {error}"
