"""Several imputations of one sample, and a model that averages over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError
from simstudy.survival import support
from simstudy.survival.imputation.chained import Chained, for_new_subjects
from simstudy.survival.imputation.compatible import Compatible, OutcomeModel
from simstudy.survival.imputation.filling import Layout
from simstudy.survival.proportional import require_cases
from simstudy.survival.risk_model import Capabilities, Predictor, RiskModel
from simstudy.survival.sample import Sample
from simstudy.survival.terms.matrix import ModelMatrix, fixed_matrix, variables_of

_CYCLES = {"chained": 5, "compatible": 10}


class Plan(NamedTuple):
    """How to impute. The last three state the outcome's model for "compatible".

    That holds the `formula`, and linearly every other covariate but that of the `strata`. It is Fine-Gray's
    for the `cause`, or without one a Cox model for each.
    """

    method: Literal["chained", "compatible"]
    imputations: int = 5
    cycles: int | None = None
    pmm: bool = False
    formula: str | None = None
    cause: int | None = None
    strata: str | None = None


class Imputations:
    """`matrices` are the sample's X, completed. Asking for more leaves the first ones as they are."""

    def __init__(self, sample: Sample, plan: Plan, rng: np.random.Generator) -> None:
        support.IMPUTATION.check(sample.outcome.fields)
        self._plan, self._layout = plan, Layout(sample.X, sample.columns)
        self._new: dict[Sample, list[Sample]] = {}
        self._seed, cycles = int(rng.integers(2**63)), plan.cycles or _CYCLES[plan.method]
        if not np.isnan(X := sample.X).any():
            self.matrices = [X] * plan.imputations
            return
        sampler: Chained | Compatible
        if plan.method == "chained":
            sampler = Chained(X, sample.outcome, self._layout, cycles, plan.pmm)
        else:
            start = Chained(X, sample.outcome, self._layout, _CYCLES["chained"], pmm=True).imputation(rng)
            sampler = Compatible(X, start, self._layout, self._outcome_model(sample, start), cycles)
        self.matrices = [sampler.imputation(rng) for _ in range(plan.imputations)]

    def of_new(self, subjects: Sample) -> list[Sample]:
        """For each imputation: with their true values if known, and else imputed without outcomes."""
        if subjects.complete_X is not None or not np.isnan(subjects.X).any():
            return [subjects.complete()] * len(self.matrices)

        def imputed(k: int) -> Sample:
            rng = np.random.default_rng([self._seed, k, 1])
            X = for_new_subjects(
                subjects.X, self.matrices[k], self._layout, _CYCLES["chained"], self._plan.pmm, rng
            )
            return replace(subjects, X=X)

        if subjects not in self._new:
            self._new[subjects] = [*map(imputed, range(len(self.matrices)))]
        return self._new[subjects]

    def _outcome_model(self, sample: Sample, start: np.ndarray) -> OutcomeModel:
        plan, columns, outcome = self._plan, sample.columns, sample.outcome
        if plan.cause is not None:
            require_cases(int(np.count_nonzero(outcome.event == plan.cause)), plan.cause)
        if plan.strata is not None:
            if np.isnan(sample.X[:, columns.positions(plan.strata)]).any():
                raise InputError(
                    f"compatible imputation cannot fill in {plan.strata}, which gives the strata"
                )
            outcome = replace(outcome, strata=columns.labels(sample.X, plan.strata))
        held = () if plan.formula is None else variables_of(plan.formula, columns)
        others = [name for name in columns.covariates if name not in held]
        absorbed = () if plan.strata is None else columns.of(plan.strata)
        whole: Callable[[np.ndarray], np.ndarray]
        if plan.formula is None:
            names, whole = columns.names, np.asarray
        else:
            formula = " + ".join([plan.formula, *(f"`{name}`" for name in others)])
            matrix = fixed_matrix(formula, columns) or ModelMatrix(formula, columns, start)
            matrix(start)  # for its messages
            names, whole = matrix.names, matrix.unchecked
        kept = [j for j, name in enumerate(names) if name not in absorbed]
        encode: Any = whole if len(kept) == len(names) else lambda X: whole(X).take(kept, axis=1)
        return OutcomeModel(outcome, encode, [names[j] for j in kept], plan.cause)


@dataclass(frozen=True)
class AveragedModel(RiskModel):
    """The mean of the predictions of one model for each imputation. Its X holds the X of each."""

    models: Sequence[RiskModel]

    @property
    def capabilities(self) -> Capabilities:
        return self.models[0].capabilities

    def predict_risk(self, X: Sequence[Any], times: ArrayLike) -> np.ndarray:
        return np.mean(
            [model.predict_risk(own, times) for model, own in zip(self.models, X, strict=True)], axis=0
        )

    def predict_ranking(self, X: Sequence[Any]) -> np.ndarray:
        return np.mean(
            [model.predict_ranking(own) for model, own in zip(self.models, X, strict=True)], axis=0
        )

    def hazard_by(self, X: Sequence[Any], own_times: np.ndarray) -> np.ndarray:
        return np.mean(
            [model.hazard_by(own, own_times) for model, own in zip(self.models, X, strict=True)], axis=0
        )


def averaged(predictors: Sequence[Predictor], completed: Callable[[Sample], list[Sample]]) -> Predictor:
    """`completed` gives new subjects as each of the predictors is to see them."""

    def inputs(subjects: Sample) -> tuple[Any, ...]:
        return tuple(one.inputs(own) for one, own in zip(predictors, completed(subjects), strict=True))

    return Predictor(AveragedModel([one.model for one in predictors]), inputs)
