"""Machine-learning methods: classifiers with censoring weights, pseudo-values, and any estimator."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from simstudy.core.protocols import PosedEstimand
from simstudy.core.usercode import Code
from simstudy.methods.base import Answer, SurvivalFit, censoring_covariates, practice_sample
from simstudy.methods.design import DesignMatrix
from simstudy.methods.learner_base import Context, Learner, Traits
from simstudy.methods.recipe import Params, Recipe, make, phrase, resolve
from simstudy.methods.regression import Cox
from simstudy.methods.regression_base import wald_answer
from simstudy.models.settings import CensoringSettings, IPCWSettings
from simstudy.survival import support
from simstudy.survival.questions import (
    Aim,
    CoefficientQuestion,
    ModelTerms,
    PredictionQuestion,
    Question,
    RiskQuestion,
    TestQuestion,
)
from simstudy.survival.risk_model import Capabilities, RiskModel
from simstudy.survival.source import SurvivalSource
from simstudy.survival.terms.compiling import parse_term
from simstudy.survival.terms.matrix import fixed_coefficients

_WEIGHTINGS = {
    "sample_weight": "inverse probability of censoring weights",
    "bootstrap": "a bootstrap weighted by the inverse probability of censoring",
    "drop": "the censored subjects dropped",
    "ignore": "the censored subjects taken as event-free",
}


class IPCW(Learner, IPCWSettings):
    """Any classifier under inverse probability of censoring weights.

    Parameters
    ----------
    classifier
        "package.Class", "file.py:name", or in Python the estimator.
    params
        Its parameters.
    """

    kind = "ipcw"
    supports = support.WEIGHTED_CLASSIFIER.fields

    classifier: Code
    params: Params = {}

    @property
    def takes_missing(self) -> bool:
        # A Cox model of censoring needs complete rows, unless it leaves out the incomplete columns.
        complete_only = self.censoring == "cox" and self.censoring_covariates is None and not self.workflow
        return super().takes_missing and not complete_only

    def estimator(self, context: Context) -> Any:
        from simstudy.models import ipcw

        options = {name: getattr(self, name) for name in IPCWSettings.model_fields}
        classifier = make(self.classifier, self.params, context)
        return ipcw.IPCW(classifier, context("horizon"), context("cause"), **options)

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        self.check_names(self.censoring_covariates or (), source.columns)

    def load(self) -> None:
        from sklearn.dummy import DummyClassifier

        from simstudy.models import ipcw

        super().load()
        sample = practice_sample()
        ipcw.IPCW(DummyClassifier(), sample.horizon, censoring=self.censoring).fit(sample.X, sample.y)

    def describe(self) -> str:
        weights = _WEIGHTINGS[self.weighting]
        if self.weighting in ("sample_weight", "bootstrap"):
            weights += " (from a Cox model)" if self.censoring == "cox" else " (from Kaplan-Meier)"
        competing = "censored" if self.competing == "censor" else "as non-cases"
        name = phrase(Recipe(model=self.classifier, params=self.params))
        return f"the classifier {name}, with {weights} and competing events {competing}{self.conditions()}"


class PseudoValue(Learner, CensoringSettings):
    """Regression on pseudo-values. The GEE also gives coefficients and Wald tests at the horizon.

    Parameters
    ----------
    regressor
        "package.Class", "file.py:name", or in Python the estimator; by default a GEE with a cloglog link.
    params
        Its parameters.
    """

    kind = "pseudo_value"
    supports = support.PSEUDO_VALUES.fields

    regressor: Code | None = None
    params: Params = {}

    @model_validator(mode="after")
    def _params_have_a_regressor(self) -> Self:
        if self.params and self.regressor is None:
            raise ValueError("params are those of a regressor, but none is named")
        return self

    @property
    def is_native(self) -> bool:
        return self.regressor is None and self.workflow is None

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.censoring_covariates or ()

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        if not self.is_native:
            self.check_names(self.auxiliary, source.columns)

    def native_traits(self) -> Traits:
        return Traits(Capabilities(net=False), timed=True)

    def native(self, inputs: DesignMatrix, cause: int, time: float, seed: int) -> RiskModel:
        from simstudy.survival.pseudo import PseudoFit

        return PseudoFit(
            inputs.sample.outcome, inputs.X, time, cause, inputs.names, censoring_covariates(self, inputs)
        )

    def estimator(self, context: Context) -> Any:
        from simstudy.models import pseudo_value

        regressor = None if self.regressor is None else make(self.regressor, self.params, context)
        return pseudo_value.PseudoValue(
            context("horizon"),
            context("cause"),
            regressor,
            censoring=self.censoring,
            censoring_covariates=self.censoring_covariates,
        )

    def reports(self, posed: PosedEstimand) -> bool:
        return _cox_reports(self, posed) if self.is_native else super().reports(posed)

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        if isinstance(question, PredictionQuestion):
            return super().answer(fit, question)
        if isinstance(question, RiskQuestion):
            inputs, model = self.fitted(fit, question.cause, question.time)
            x = inputs.encode(np.array([question.at], float))[0]
            return model.risk_at(x, question.time, question.level)
        assert isinstance(question, CoefficientQuestion | TestQuestion)
        return wald_answer(*self.fitted(fit, question.cause, fit.view.horizon, question.terms), question)

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim = super().aim(posed)
        return aim and replace(aim, of="link")

    def describe(self) -> str:
        of = "Aalen-Johansen " if self.censoring == "km" else ""
        model = "a cloglog GEE with its sandwich variance"
        if self.regressor is not None:
            model = phrase(Recipe(model=self.regressor, params=self.params))
        return f"regression of {of}pseudo-values by {model}{self.censoring_phrase()}{self.conditions()}"


class Model(Learner):
    """Any model that `ss.adapt` takes, such as those of lifelines and scikit-survival.

    lifelines' Cox also gives coefficients, and its univariate fitters risks.

    Parameters
    ----------
    model
        "package.Class", "file.py:name", or in Python the estimator.
    params
        Its parameters.
    fit_params
        For its `fit`.
    """

    kind = "model"
    supports = support.OPTIONAL_FIELDS  # they reach the model in `y`, and it uses or refuses them

    model: Code
    params: Params = {}
    fit_params: Params = {}

    def estimator(self, context: Context) -> Any:
        from simstudy.adapters.adapting import adapt

        model = make(self.model, self.params, context)
        return adapt(model, context.cause, **resolve(self.fit_params, context))

    def reports(self, posed: PosedEstimand) -> bool:
        question = posed.question
        if isinstance(question, CoefficientQuestion):
            if self._lifelines_sort == "cox" and self._fit_formula:
                return ModelTerms(formula=self._fit_formula).has_coefficient(question.term, question.columns)
            return self._lifelines_sort == "cox" and _cox_reports(self, posed)
        if isinstance(question, RiskQuestion):
            return question.is_overall and self._lifelines_sort == "univariate"
        return super().reports(posed)

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        if isinstance(question, RiskQuestion):
            model = self.estimator(Context(question.cause, question.time))
            model.prepare_interval(question.time, question.level)
            return self.train(model, self.design(fit.view), fit.seed or 0).risk(question.time)
        if isinstance(question, CoefficientQuestion):
            asked = None if self._fit_formula else question.terms
            inputs, model = self.fitted(fit, question.cause, fit.view.horizon, asked)
            return model.coefficient(self._coefficient_name(inputs, question))
        return super().answer(fit, question)

    def describe(self) -> str:
        fitting = f", fitted with {phrase(self.fit_params)}" if self.fit_params else ""
        return f"the model {phrase(Recipe(model=self.model, params=self.params))}{fitting}{self.conditions()}"

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim = super().aim(posed)
        return replace(aim, terms=ModelTerms(formula=self._fit_formula)) if aim and self._fit_formula else aim

    @property
    def _fit_formula(self) -> str | None:
        """One that lifelines gets, where it speaks of the study's own columns."""
        formula = self.fit_params.get("formula")
        return formula if isinstance(formula, str) and self.formula is None else None

    def _coefficient_name(self, inputs: DesignMatrix, question: CoefficientQuestion) -> str:
        if self._fit_formula is None:
            return inputs.names[inputs.position(question.term)]
        names = fixed_coefficients(self._fit_formula, question.columns)
        return names[parse_term(question.term, question.columns).form].replace("`", "")

    @cached_property
    def _lifelines_sort(self) -> Literal["univariate", "cox"] | None:
        from simstudy.adapters.lifelines import LifelinesCox, LifelinesUnivariate

        model = self.build(Context(None, 1.0))
        if isinstance(model, LifelinesUnivariate):
            return "univariate"
        return "cox" if isinstance(model, LifelinesCox) else None


def _cox_reports(method: Learner, posed: PosedEstimand) -> bool:
    return Cox(covariates=method.covariates, formula=method.formula).reports(posed)
