"""Internal validation as the thing under study: how well a scheme estimates a fitted model's true metric."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from warnings import warn

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.outline import Fraction
from simstudy.core.protocols import Fit, Record, Replicate, ScenarioContext, Truth, estimate_record
from simstudy.estimands.held_out import PosedHeldOut
from simstudy.estimands.held_out_table import HeldOut, TestSize
from simstudy.metrics.catalog import METRICS, TRUE_METRICS, check_names, check_threshold
from simstudy.metrics.resampling import bootstrap_rows, k_folds, optimism, random_split

if TYPE_CHECKING:
    from simstudy.estimands.subjects import Predictions, Subjects

Scheme = Literal["apparent", "split", "k_fold", "bootstrap"]


class Validation(HeldOut):
    """A metric as estimated from the training sample alone, against its value in new subjects.

    Parameters
    ----------
    metric
        Its name. A list gives an estimand for each.
    scheme
        "apparent", "split", "k_fold" or "bootstrap". A list gives an estimand for each.
    test_share
        The share that "split" holds out.
    folds
        Of "k_fold".
    resamples
        Of "bootstrap".
    test_n
        The size of the test sample that gives the truth. Keep it well above `n`.
    """

    kind = "validation"

    metric: str | Annotated[tuple[str, ...], Field(min_length=1)] = "auc"
    scheme: Scheme | Annotated[tuple[Scheme, ...], Field(min_length=1)]
    test_share: Fraction = 0.3
    folds: Annotated[int, Field(ge=2)] = 10
    resamples: PositiveInt = 200
    test_n: TestSize = 10_000

    @model_validator(mode="after")
    def _metrics_are_known(self) -> Self:
        if "net_benefit" in check_names(self.metric):
            check_threshold(self.threshold)
        return self

    def expand(self, name: str) -> Mapping[str, Self]:
        listed = {
            key: value for key in ("metric", "scheme") if isinstance(value := getattr(self, key), tuple)
        }
        expanded = {}
        for values in product(*listed.values()):
            chosen = dict(zip(listed, values, strict=True))
            for time, estimand in super().expand("").items():
                settings = [*(f"{key}={value}" for key, value in chosen.items()), time.strip("[]")]
                suffix = ",".join(filter(None, settings))
                expanded[f"{name}[{suffix}]" if suffix else name] = estimand.model_copy(update=chosen)
        return expanded

    def pose(self, name: str, setting: ScenarioContext) -> "PosedValidation":
        return PosedValidation(name, self, setting)

    def describe(self) -> str:
        wording = {
            "apparent": "on the training sample itself",
            "split": f"on a random {self.test_share:.0%} of the sample after refitting to the rest",
            "k_fold": f"by {self.folds}-fold cross-validation",
            "bootstrap": f"with the optimism of {self.resamples} bootstrap resamples removed",
        }
        metrics = " and ".join(METRICS[name].label for name in check_names(self.metric))
        schemes = [self.scheme] if isinstance(self.scheme, str) else self.scheme
        return (
            f"the fitted model's {metrics} for the {self.risk_phrase()}, as found in a new "
            f"{self.test_phrase()}, and estimated {' or '.join(wording[scheme] for scheme in schemes)}"
        )


@dataclass(frozen=True)
class _Samples:
    replicate: Replicate
    training: "Subjects"
    test: "Subjects"


@dataclass(frozen=True)
class _Refit:
    """A model fitted to the rows `train`: its predictions for the whole sample, or why it has none."""

    train: np.ndarray
    test: np.ndarray | None
    predictions: "Predictions | NotEstimable | NotConverged"


class PosedValidation(PosedHeldOut):
    spec: Validation

    def __init__(self, name: str, spec: Validation, setting: ScenarioContext) -> None:
        super().__init__(name, spec, setting)
        assert isinstance(spec.metric, str), "an estimand is expanded before it is posed"
        self.metric, self.level = spec.metric, setting.level
        self._curves = METRICS[self.metric].needs == "curves"

    def depends_on(self) -> Mapping[str, Any]:
        return {"level": self.level}

    def truth(self, population: Any) -> Truth:
        return Truth(
            note="varies with the fitted model", scale="ratio" if METRICS[self.metric].log_scale else ""
        )

    def target(self, replicate: Replicate) -> _Samples:
        from simstudy.estimands.subjects import Subjects

        as_analysed = replace(replicate.sample, complete_X=None)  # nobody knows the values that are missing
        return _Samples(
            replicate, Subjects(as_analysed, self.question, self.spec), self.test_subjects(replicate)
        )

    def record(self, fit: Fit, target: _Samples) -> Record:
        from simstudy.estimands.subjects import gives

        predictor = fit.answer(self)
        if not gives(predictor, METRICS[self.metric].needs):
            return {}
        # True risks, where the metric has a form in them, spare the truth the noise of outcomes.
        name = f"expected_{self.metric}" if f"expected_{self.metric}" in TRUE_METRICS else self.metric
        values, reasons = target.test.measure(self._predict(predictor, target.test), [name])
        if reasons:
            raise NotEstimable(f"in the test sample, {reasons[name]}")
        sample = target.training.sample
        if not (complete := predictor.can_score(sample)).all():
            target = replace(target, training=replace(target.training, sample=sample.take(complete)))
        return estimate_record(self._estimate(fit, predictor, target)) | {"true": values[name]}

    def _predict(self, predictor: Any, subjects: "Subjects") -> "Predictions":
        from simstudy.estimands.subjects import Predictions

        return Predictions.of(predictor, subjects.sample, self.question.time, self._curves)

    def _estimate(self, fit: Fit, predictor: Any, target: _Samples) -> Estimate:
        training, scheme = target.training, self.spec.scheme
        if scheme == "apparent":
            return self._with_interval(training.scores(self._predict(predictor, training)))
        if scheme == "bootstrap":
            apparent = training.scores(self._predict(predictor, training)).result(self.metric).value
            return Estimate(apparent - self._optimism(self._refits(fit, target), training))
        held_out = []
        for refit in self._refits(fit, target):
            if isinstance(refit.predictions, Exception):
                raise type(refit.predictions)(f"without the held-out rows: {refit.predictions}")
            held_out.append(training.scores(refit.predictions, refit.test))
        if scheme == "split":
            return self._with_interval(held_out[0])
        return Estimate(np.mean([scores.result(self.metric).value for scores in held_out]))

    def _with_interval(self, scores: Any) -> Estimate:
        estimate = scores.estimate(self.metric, self.level)
        if scores.reasons:
            raise NotEstimable(scores.reasons[self.metric])
        return estimate

    def _optimism(self, refits: list[_Refit], training: "Subjects") -> float:
        values = np.full((2, len(refits)), np.nan)
        for k, refit in enumerate(refits):
            if not isinstance(refit.predictions, Exception):
                for side, rows in enumerate((refit.train, None)):
                    values[side, k] = training.scores(refit.predictions, rows).attempt(self.metric).value
        value, failed = float(optimism(*values)), np.isnan(values).any(axis=0).sum()
        message = f"{failed} of {len(refits)} bootstrap resamples gave no {self.metric}"
        if np.isnan(value):
            raise NotEstimable(message)
        if failed:
            warn(f"{message} and were left out", RuntimeWarning, stacklevel=1)
        return value

    def _refits(self, fit: Fit, target: _Samples) -> list[_Refit]:
        """Estimands of different metrics share these, unless a user's method can tell them apart."""
        spec, method = self.spec, fit.method
        scheme = spec.scheme, spec.test_share, spec.folds, spec.resamples
        asked = self.question, self.name if method.kind == "python" else None
        key = "refits", id(method), scheme, asked, self._curves
        return target.replicate.shared(key, lambda: list(self._refit(method, target)))

    def _refit(self, method: Any, target: _Samples) -> Iterator[_Refit]:
        spec, replicate = self.spec, target.replicate
        n, rng = len(target.training.sample), replicate.rng(f"validation {spec.scheme}")
        splits: Any = (
            [random_split(n, spec.test_share, rng)] if spec.scheme == "split" else
            k_folds(n, spec.folds, rng) if spec.scheme == "k_fold" else
            ((bootstrap_rows(n, rng), None) for _ in range(spec.resamples))
        )  # fmt: skip
        streams = replicate.rng(f"validation {spec.scheme} {method.stream()}") if method.random else None
        for train, test in splits:
            try:
                refitted = method.fit(target.training.sample.take(train), streams and streams.spawn(1)[0])
                yield _Refit(train, test, self._predict(refitted.answer(self), target.training))
            except (NotEstimable, NotConverged) as error:
                yield _Refit(train, test, error)
