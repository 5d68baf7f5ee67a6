"""What the methods that wrap an estimator share: building, checking, seeding and feeding it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import field_validator, model_validator

from simstudy.adapters.estimators import capabilities_of, check_values, reads_names, seed_and_confine
from simstudy.adapters.fitted import as_risk_model
from simstudy.core.protocols import PosedEstimand
from simstudy.core.usercode.calling import seed_global_generators
from simstudy.methods.base import (
    Answer,
    CovariateMethod,
    SurvivalFit,
    practice_design,
    practice_sample,
)
from simstudy.methods.design import DesignMatrix
from simstudy.methods.recipe import Nested, phrase, resolve
from simstudy.models.settings import WorkflowSettings, columns_named, in_order
from simstudy.survival.questions import Aim, ModelTerms, PredictionQuestion, Question
from simstudy.survival.risk_model import Capabilities, Predictor, RiskModel
from simstudy.survival.sample import Columns
from simstudy.survival.source import SurvivalSource

_SELECTIONS = {
    "expert": "an expert list",
    "pca": "varimax-rotated principal components",
    "elastic_net": "a cross-validated elastic net",
}


class Workflow(WorkflowSettings):
    """Imputation, filtering, selection and tuning before a learner, as in `ss.workflow.build`.

    Parameters
    ----------
    imputer
        "median", "mean" or a scikit-learn imputer.
    tune
        A grid of the model's parameters to search.
    """

    imputer: Nested = "median"
    tune: dict[str, list[Nested]] = {}

    @field_validator("tune")
    @classmethod
    def _in_order(cls, tune: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """The method's seed hashes its settings, and must not depend on the grid's order either."""
        return in_order(tune, phrase)

    def describe(self) -> str:
        steps = ["imputation", "scaling"]
        steps += [f"a filter on variance inflation factors above {self.vif:g}"] if self.vif else []
        steps += (
            ["selection by " + " or ".join(_SELECTIONS[name] for name in self.select)] if self.select else []
        )
        tuning = f", tuned over {phrase(self.tune)} by {self.metric} in {self.folds}-fold cross-validation"
        aimed = self.tune or "elastic_net" in self.select
        net = (
            ", with competing events censored in those steps"
            if (aimed and self.competing == "censor")
            else ""
        )
        return f", after {', '.join(steps[:-1])} and {steps[-1]}" + tuning * bool(self.tune) + net


@dataclass
class Context:
    """Hands out the `cause` and `horizon` of a question, and notes whether a model depends on the horizon."""

    cause: int | None  # None when the estimator is built only to be looked at
    horizon: float
    timed: bool = False

    def __call__(self, name: str) -> Any:
        self.timed |= name == "horizon"
        return self.horizon if name == "horizon" else self.cause or 1


@dataclass(frozen=True)
class Traits:
    """What an estimator is like, whatever the data."""

    capabilities: Capabilities
    timed: bool = False  # it is fitted anew for each time
    by_name: bool = False  # it gets a DataFrame


class Learner(CovariateMethod):
    """A subclass defines `estimator`; and if it can do without scikit-learn, the three with `native` in them.

    Parameters
    ----------
    workflow
        Imputation, selection and tuning before the model.
    categories
        "indicators" gives the model a column for each level, and "labels" a DataFrame with one a covariate.
    """

    random: ClassVar[bool] = True
    works_on = "incidence"

    workflow: Workflow | None = None
    categories: Literal["indicators", "labels"] = "indicators"

    @model_validator(mode="after")
    def _labels_are_possible(self) -> Self:
        if self.categories == "labels" and self.formula is not None:
            raise ValueError('a formula codes categories itself, so it cannot go with categories = "labels"')
        return self

    @property
    def is_native(self) -> bool:
        """Whether it is fitted on arrays, without scikit-learn."""
        return False

    @property
    def takes_missing(self) -> bool:
        return self.formula is None and self.traits.capabilities.takes_missing

    @cached_property
    def traits(self) -> Traits:
        """Found once, from an estimator that is built only to be looked at."""
        if self.is_native:
            return self.native_traits()
        context = Context(None, 1.0)
        model = self.build(context)
        return Traits(capabilities_of(model), context.timed, reads_names(model))

    def estimator(self, context: Context) -> Any:
        """A new scikit-learn estimator. Raises `InputError` for a mistake in its options."""
        raise NotImplementedError

    def native(self, inputs: DesignMatrix, cause: int, time: float, seed: int) -> RiskModel:
        """An array-level fit."""
        raise NotImplementedError

    def native_traits(self) -> Traits:
        """Of the array-level fit."""
        raise NotImplementedError

    def build(self, context: Context) -> Any:
        """The estimator inside its workflow."""
        model = self.estimator(context)
        if self.workflow is None:
            return model
        from simstudy.models.workflow import build

        timed = self.workflow.tune or "elastic_net" in self.workflow.select
        horizon = context("horizon") if timed else context.horizon
        return build(model, horizon, context.cause, **resolve(dict(self.workflow), context))

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        if not self.is_native:
            check_values(self.build(Context(None, source.horizon)))
        if self.workflow is not None:
            self.check_names(self.workflow.expert, source.columns)

    def check_names(self, names: tuple[str, ...], columns: Columns) -> None:
        """That they are among the model's columns. A formula's are known only from data."""
        if self.formula is None:
            columns_named(names, [name for each in self.variables(columns) for name in columns.of(each)])

    def reports(self, posed: PosedEstimand) -> bool:
        return isinstance(posed.question, PredictionQuestion)

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim, net = super().aim(posed), self.traits.capabilities.net
        return (
            None
            if aim is None or net is None
            else replace(aim, of="hazard" if net and self.data != "censoring_complete" else "incidence")
        )

    def load(self) -> None:
        super().load()
        sample = practice_sample()
        if self.is_native:
            type(self)().native(practice_design(), 1, sample.horizon, 0).predict_risk(
                sample.X, [sample.horizon]
            )
        else:
            self.build(Context(None, sample.horizon))

    def answer(self, fit: SurvivalFit, question: Question) -> Answer:
        assert isinstance(question, PredictionQuestion)
        inputs, model = self.fitted(fit, question.cause, question.time)
        present = self._presenter(inputs)
        return Predictor(
            as_risk_model(model), lambda subjects: present(inputs(subjects)), self.required(fit.view.columns)
        )

    def fitted(
        self, fit: SurvivalFit, cause: int, time: float, asked: ModelTerms | None = None
    ) -> tuple[DesignMatrix, Any]:
        """One model for each cause, set of covariates and, where that matters, time."""
        terms, seed = self.terms(asked), fit.seed or 0

        def train() -> tuple[DesignMatrix, Any]:
            inputs = self.design(fit.view, terms)
            if self.is_native:
                return inputs, self.native(inputs, cause, time, seed)
            return inputs, self.train(self.build(Context(cause, time)), inputs, seed)

        held = terms.formula or terms.variables(fit.view.columns)
        return fit.once((cause, held, time if self.traits.timed else None), train)

    def train(self, model: Any, inputs: DesignMatrix, seed: int) -> Any:
        """Seeds the estimator, and fits it."""
        X, y = self._presenter(inputs)(inputs.X), inputs.sample.y
        seed_and_confine(model, seed)
        seed_global_generators(np.random.default_rng([seed, 1]))
        model.fit(X, y)
        return model

    def conditions(self) -> str:
        return ("" if self.workflow is None else self.workflow.describe()) + super().conditions()

    def _presenter(self, inputs: DesignMatrix) -> Callable[[np.ndarray], Any]:
        """Turns a design matrix into the estimator's X: a copy, since an estimator may change it in place."""
        if self.is_native:
            return np.asarray
        if self.categories == "labels" and not inputs.forms:
            columns = inputs.sample.columns
            return Columns(self.variables(columns), columns.levels).frame
        if not self.traits.by_name:
            return np.array
        import pandas as pd

        return lambda X: pd.DataFrame(X, columns=list(inputs.names), copy=True)
