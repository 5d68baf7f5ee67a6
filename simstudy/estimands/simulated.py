"""Truths that are estimated from very many subjects."""

from collections.abc import Callable
from functools import lru_cache
from math import log
from typing import Literal

import numpy as np

from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.core.prose import in_words
from simstudy.core.protocols import Truth
from simstudy.mechanisms.many_subjects import ManySubjects, SurvivalPopulation
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.incidence import Incidence
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.questions import CoefficientQuestion, RiskQuestion, TestQuestion
from simstudy.survival.sample import Sample
from simstudy.survival.terms.compiling import parse_term
from simstudy.survival.terms.matrix import ModelMatrix

Modelled = Literal["hazard", "incidence"]

_LINKED = 6.0  # standard errors by which the arms differ in a covariate
_REJECTED = 1e-4  # a p-value
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


@lru_cache(maxsize=1)
def _many(population: SurvivalPopulation, uncensored: bool) -> ManySubjects:
    """A scenario's estimands share them."""
    return ManySubjects.of(population, uncensored)


def simulated_risk(
    population: SurvivalPopulation,
    question: RiskQuestion,
    net: bool,
    has_true_risks: bool,
) -> Truth:
    """The mean of the subjects' true risks, which holds under any censoring; or else Aalen-Johansen."""

    def by_true_risks(X: np.ndarray) -> float:
        if question.quantity == "risk":
            return population.true_risk(X, question.cause, [question.time], net=net).mean()
        root = (_NODES + 1) / 2  # in the root of time, a hazard that is infinite at 0 is smoother
        risks = population.true_risk(X, question.cause, question.time * root**2)
        return float(risks.mean(axis=0) @ (_WEIGHTS * root) * question.time)

    def mean(sample: Sample) -> float:
        if not len(sample):
            raise NotEstimable("nobody is in the subgroup or arm")
        if has_true_risks:
            return by_true_risks(sample.X)
        outcome, cause = sample.outcome.of_cause(question.cause)
        curve = Incidence(outcome, cause)
        return (curve.at if question.quantity == "risk" else curve.time_lost)(question.time).value

    if question.at is not None:
        return Truth(float(by_true_risks(np.array([question.at]))))
    many = _many(population, False)
    if not has_true_risks:
        _require_independent_censoring(
            many, question.time, "Give the generator a true_risk, or state the truth."
        )
    how = "" if has_true_risks else ", taking censoring as independent"
    if question.arm is None:
        return many.estimate(lambda sample: mean(_among(sample, question)), how)
    arm, contrast = many.sample.names.index(question.arm), question.contrast
    assigned = _is_assigned(_among(many.sample, question), arm, contrast, has_true_risks)

    def compared(sample: Sample) -> float:
        sample = _among(sample, question)
        if assigned:
            X = sample.X[sample.X[:, arm] == 1] if contrast == "att" else sample.X
            control, treated = (
                by_true_risks(np.where(np.arange(X.shape[1]) == arm, value, X)) for value in (0, 1)
            )
        else:
            control, treated = (mean(sample.take(sample.X[:, arm] == value)) for value in (0, 1))
        if question.comparison == "difference":
            return treated - control
        if not (control and treated):
            raise NotEstimable("an arm has no risk")
        return treated / control if question.comparison == "ratio" else log(treated / control)

    return many.estimate(compared, how)


def _among(sample: Sample, question: RiskQuestion) -> Sample:
    for column, low, high in question.subgroup:
        values = _complete(sample, [sample.names.index(column)])[:, 0]
        sample = sample.take((low <= values) & (values <= high))
    return sample


def _is_assigned(sample: Sample, arm: int, contrast: str | None, has_true_risks: bool) -> bool:
    """Whether the truth sets each subject's arm, rather than compares the arms as they are."""
    if contrast == "observed" or contrast is not None and has_true_risks:
        return contrast != "observed"
    control, treated = (
        np.ma.masked_invalid(sample.X[_complete(sample, [arm])[:, 0] == value]) for value in (0, 1)
    )
    se = np.sqrt(sum(X.var(axis=0) / X.count(axis=0) for X in (control, treated)))
    differs = np.abs(treated.mean(axis=0) - control.mean(axis=0)) > _LINKED * se
    if linked := [name for j, name in enumerate(sample.names) if j != arm and differs[j]]:
        advice = (
            'state which contrast is meant: "ate", "att" or "observed"'
            if contrast is None
            else "its effect can be simulated only from true_risk; give that, or state the truth"
        )
        raise InputError(f"{sample.names[arm]} depends on {in_words(linked, most=4)}, so {advice}.")
    return False


def simulated_coefficient(
    population: SurvivalPopulation, question: CoefficientQuestion, of: Modelled, censored: bool
) -> Truth:
    """What the estimand's model converges to."""
    many = _many(population, not censored)
    matrix, fit = _model(many, question, of)
    column = matrix.forms.index(parse_term(question.term, question.columns).form)
    return many.estimate(lambda sample: fit(sample).coef[column])


def null_seems_to_hold(population: SurvivalPopulation, question: TestQuestion, of: Modelled) -> bool:
    """By Wald's test. An effect that it misses in so many leaves a power that is close to the size."""
    many = _many(population, False)
    matrix, fit = _model(many, question, of)
    try:
        return fit(many.sample).wald_test(matrix.involving(question.covariate)).p_value > _REJECTED
    except (NotEstimable, NotConverged) as error:
        raise InputError(f"truth: it cannot be simulated: {error}") from None


def _model(
    many: ManySubjects, question: CoefficientQuestion | TestQuestion, of: Modelled
) -> tuple[ModelMatrix, Callable[[Sample], CoxFit]]:
    columns, whole = question.columns, many.sample
    _complete(whole, columns.positions(*question.terms.variables(columns)))
    matrix = ModelMatrix(question.terms.as_formula(columns), columns, whole.X)
    is_competed = question.cause != ANY_CAUSE and np.any((whole.event != 0) & (whole.event != question.cause))
    is_weighted = of == "incidence" and is_competed
    if is_weighted:
        _require_independent_censoring(many, whole.time.max(), "State the truth.")

    def fit(sample: Sample) -> CoxFit:
        outcome, cause = sample.outcome.of_cause(question.cause)
        return (FineGrayFit if is_weighted else CoxFit)(outcome, matrix(sample.X), cause, names=matrix.names)

    return matrix, fit


def _complete(sample: Sample, columns: list[int]) -> np.ndarray:
    values = sample.X[:, columns]
    if (missing := np.isnan(values).any(axis=0)).any():
        raise InputError(
            "truth: it cannot be simulated, as values of "
            f"{sample.names[columns[missing.argmax()]]} are missing"
        )
    return values


def _require_independent_censoring(many: ManySubjects, until: float, advice: str) -> None:
    if many.censoring_depends_on_covariates(until):
        raise InputError(
            f"truth: censoring depends on the covariates, so a simulated one would be biased. {advice}"
        )
