"""Internal validation as the thing under study: how well a scheme estimates a fitted model's true metric."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from simstudy.core.errors import NotEstimable
from simstudy.core.names import Variant
from simstudy.core.outline import Fraction
from simstudy.core.protocols import Fit, Record, Replicate, ScenarioContext, Truth, estimate_record
from simstudy.estimands.base import AtTimes
from simstudy.estimands.held_out import HeldOut, PosedHeldOut, TestSize
from simstudy.metrics.catalog import (
    POISSON_METRICS,
    TRUE_METRICS,
    MetricChoice,
    check_threshold,
    find_metric,
    find_metrics,
    resolved,
)
from simstudy.survival.risk_model import Predictor
from simstudy.survival.splits import Procedure, Scheme

if TYPE_CHECKING:
    from simstudy.estimands.new_subjects import NewSubjects
    from simstudy.evaluation.subjects import Subjects


class Validation(HeldOut):
    """A metric as estimated from the training sample alone, against its value in new subjects.

    Parameters
    ----------
    metric
        Its name, or for your own "file.py:Class". A list gives an estimand for each.
    scheme
        "apparent", "split", "k_fold" or "bootstrap". A list gives an estimand for each.
    test_share
        The share that "split" holds out.
    folds
        Of "k_fold".
    resamples
        Of "bootstrap".
    as_validate
        Do all that `validate` does: pool, be lenient, keep the whole sample's knots, and use its
        calibration of net risks and its intervals.
    pool
        Score the held-out predictions of all folds together, in place of the mean over folds. By default as
        `as_validate`.
    lenient
        A regression whose refit fails leaves out the columns that have too few events. By default as
        `as_validate`.
    truth
        By default the metric in the test sample, from true risks where it can be. "simulate" takes it from
        that sample's outcomes, and a number takes its place.
    test_n
        The size of the test sample that gives the truth. Keep it well above `n`.
    """

    kind = "validation"

    metric: MetricChoice | Annotated[tuple[MetricChoice, ...], Field(min_length=1)] = "auc"
    scheme: Scheme | Annotated[tuple[Scheme, ...], Field(min_length=1)]
    test_share: Fraction = 0.3
    folds: Annotated[int, Field(ge=2)] = 10
    resamples: PositiveInt = 200
    as_validate: bool = False
    pool: bool | None = None
    lenient: bool | None = None
    truth: float | Literal["simulate"] | None = None
    test_n: TestSize = 10_000

    @field_validator("metric", mode="before")
    @classmethod
    def _is_a_metric(cls, metric: Any) -> Any:
        return resolved(metric)

    @model_validator(mode="after")
    def _has_its_threshold(self) -> Self:
        if isinstance(self.truth, float) and len(find_metrics(self.metric)) > 1:
            raise ValueError("truth: one number cannot be that of several metrics")
        if "net_benefit" in find_metrics(self.metric):
            check_threshold(self.threshold)
        return self

    @property
    def pools(self) -> bool:
        """Whether the folds are scored together."""
        return self.as_validate if self.pool is None else self.pool

    def procedure(self) -> Procedure:
        """Of an expanded estimand."""
        assert isinstance(self.scheme, str), "an estimand is expanded before it is posed"
        lenient = self.as_validate if self.lenient is None else self.lenient
        return Procedure(
            self.scheme, self.test_share, self.folds, self.resamples, self.pools, lenient, self.as_validate
        )

    def expand(self, name: Variant) -> Mapping[Variant, Self]:
        listed = {
            key: value for key in ("metric", "scheme") if isinstance(value := getattr(self, key), tuple)
        }
        expanded: dict[Variant, Self] = {}
        for values in product(*listed.values()):
            chosen, variant = dict(zip(listed, values, strict=True)), name
            for key, value in chosen.items():
                variant = variant.with_setting(key, value)
            expanded |= AtTimes.expand(self.model_copy(update=chosen), variant)
        return expanded

    def pose(self, name: str, scenario: ScenarioContext) -> "PosedValidation":
        return PosedValidation(name, self, scenario)

    def describe(self) -> str:
        wording = {
            "apparent": "on the training sample itself",
            "split": f"on a random {self.test_share:.0%} of the sample after refitting to the rest",
            "k_fold": f"by {self.folds}-fold cross-validation"
            + (" with the folds pooled" if self.pools else ""),
            "bootstrap": f"with the optimism of {self.resamples} bootstrap resamples removed",
        }
        metrics = " and ".join(metric.label or name for name, metric in find_metrics(self.metric).items())
        schemes = [self.scheme] if isinstance(self.scheme, str) else self.scheme
        return (
            f"the fitted model's {metrics} for the {self.risk_phrase()}, as found in a new "
            f"{self.test_phrase()}, and estimated {' or '.join(wording[scheme] for scheme in schemes)}"
            + (", by the procedure for real cohorts" if self.as_validate else "")
        )


class _Samples(NamedTuple):
    replicate: Replicate
    training: "Subjects"
    new: "NewSubjects"


class PosedValidation(PosedHeldOut):
    def __init__(self, name: str, spec: Validation, scenario: ScenarioContext) -> None:
        super().__init__(name, spec, scenario)
        assert not isinstance(spec.metric, tuple), "an estimand is expanded before it is posed"
        self.metric, self.procedure, self.level = find_metric(spec.metric), spec.procedure(), scenario.level

    def depends_on(self) -> Mapping[str, Any]:
        return {"level": self.level}

    def truth(self, population: Any) -> Truth:
        scale: Literal["ratio", ""] = "ratio" if self.metric.log_scale else ""
        if isinstance(self.spec.truth, float):
            return Truth(self.spec.truth, note="as stated", scale=scale)
        return Truth(note="varies with the fitted model", scale=scale)

    def target(self, replicate: Replicate) -> _Samples:
        as_analysed = replace(replicate.sample, complete_X=None)  # nobody knows the values that are missing
        return _Samples(replicate, self.subjects(as_analysed), self.new_subjects(replicate))

    def record(self, fit: Fit, target: _Samples) -> Record:
        from simstudy.evaluation.internal import InternalValidation

        predictor: Predictor = fit.answer(self)
        if not predictor.model.capabilities.gives(self.metric.needs):
            return {}
        training = target.training
        if not (complete := predictor.can_score(training.sample)).all():
            training = training.take(complete)
        has_two_forms = self.procedure.as_validate and self.net and self.metric.name in POISSON_METRICS
        poisson = has_two_forms and training.suit_poisson(predictor)
        stated = self.spec.truth
        true = stated if isinstance(stated, float) else self._in_new_subjects(predictor, target.new, poisson)
        validation = InternalValidation(
            self.procedure, target.replicate, training, self.metric, self.net, self.level
        )
        return estimate_record(validation.estimate(fit.method, self.name, predictor, poisson)) | {
            "true": true
        }

    def _in_new_subjects(self, predictor: Predictor, new: "NewSubjects", poisson: bool) -> float:
        # True risks, where the metric has a form in them, spare the truth the noise of outcomes.
        by_outcomes = poisson or not self.has_true_risks or self.spec.truth == "simulate"
        metric = self.metric if by_outcomes else TRUE_METRICS.get(f"expected_{self.metric.name}", self.metric)
        predictions = new.subjects.predictions(predictor, self.metric.needs == "curves", poisson)
        values, reasons = new.measure(predictions, [metric])
        if reasons:
            raise NotEstimable(f"in the test sample, {reasons[metric.name]}")
        return values[metric.name]
