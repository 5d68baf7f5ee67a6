"""The models that `validate` judges. Each is an ordinary method of a study, fitted to the whole cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from simstudy.adapters.fitted import unwrapped
from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.description import sparse_levels
from simstudy.cohorts.development import Development
from simstudy.cohorts.imputed import Imputed
from simstudy.cohorts.shipping import Shipped
from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.core.prose import in_words
from simstudy.core.protocols import Fit, Method, PosedEstimand
from simstudy.core.seeds import Streams, identity
from simstudy.core.spec import mistakes_at
from simstudy.core.usercode.calling import global_generators_kept
from simstudy.methods.regression import CauseSpecificCox, Cox, FineGray
from simstudy.survival.imputation.imputing import AveragedModel
from simstudy.survival.questions import PredictionQuestion
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Sample
from simstudy.survival.support import OptionalField

LABELS = {"cox": "Cox", "fine_gray": "Fine-Gray", "cause_specific_cox": "Cause-specific Cox"}

RiskView = Literal["real", "net"]  # competing events as they happen, or censored


class Candidate(Method):
    """A method, with what its fit to the whole cohort shows.

    Parameters
    ----------
    method
        It sees the formula's matrix, each column of which is a covariate to it.
    net
        It claims the risk with competing events censored.
    proportional
        Those net risks come from proportional hazards, so they get the Poisson calibration.
    """

    random = True

    method: Method
    net: bool = False
    proportional: bool = False

    @property
    def views(self) -> tuple[RiskView, ...]:
        return ("real", "net") if self.net else ("real",)

    def stream(self) -> str:
        """A user's estimator stands for itself, so the way in which it is wrapped moves no seed."""
        stated = self.stated()
        inner = stated.pop("method")
        inner = inner["method"] if isinstance(self.method, Imputed) else inner
        return f"method {identity(stated | {'model': inner.get('model', inner)})}"

    def reports(self, posed: PosedEstimand) -> bool:
        return True

    def load(self) -> None:
        self.method.load()

    def fit(self, sample: Sample, rng: np.random.Generator | None) -> Fit:
        return _LazyFit(self, sample, rng)


@dataclass(frozen=True)
class _LazyFit:
    """In each replicate the engine hands over the whole cohort, but only refits are asked anything."""

    method: Candidate
    sample: Sample
    rng: np.random.Generator | None

    def answer(self, posed: PosedEstimand) -> Predictor:
        return self.method.method.fit(self.sample, self.rng).answer(posed)


class Fitted(NamedTuple):
    candidate: Candidate
    predictor: Predictor

    @property
    def models(self) -> list[Any]:
        """As their libraries made them: one for each imputation, or else the one."""
        model = self.predictor.model
        return [*map(unwrapped, model.models if isinstance(model, AveragedModel) else [model])]


@dataclass(frozen=True)
class FittedModels:
    by_name: dict[str, Fitted]
    notes: list[str]

    def holding_at(self, horizon: float) -> dict[str, Fitted]:
        return {
            name: one
            for name, one in self.by_name.items()
            if one.predictor.model.capabilities.holds_at(horizon)
        }

    def notes_on_horizon(self, horizon: float, where: str) -> list[str]:
        return [
            f"{name} is not judged in {where}, as it holds only at its own horizon."
            for name in self.by_name
            if name not in self.holding_at(horizon)
        ]


def fit_models(development: Development, given: Mapping[str, Any], seed: int) -> FittedModels:
    """The three regressions and the user's models, so that mistakes show before anything is written."""
    cohort = development.cohort
    if not development.design.names:
        return FittedModels({}, [])
    try:
        models = {"cox": _fit(Cox(), development, seed), "fine_gray": _fit(FineGray(), development, seed)}
    except (NotEstimable, NotConverged) as error:
        raise type(error)(f"{cohort.name}: the models cannot be fitted: {_remedy(cohort, error)}") from None
    notes = []
    if len(cohort.causes) == 1:
        notes.append("No event competes, so 1 − KM is Aalen-Johansen, and Cox is Fine-Gray but for ties.")
    # With one competing cause there is nothing to pool, and with none no such model.
    for pooled in (False, True)[: len(cohort.causes) - 1]:
        try:
            models["cause_specific_cox"] = _fit(CauseSpecificCox(pool_competing=pooled), development, seed)
            break
        except (NotEstimable, NotConverged) as error:
            fate = "is left out" if pooled or len(cohort.causes) == 2 else "takes the competing causes as one"
            reason = str(error).partition(": ")[2]
            notes.append(f"Cause-specific Cox {fate}, as the model of a competing cause failed: {reason}.")
    unseen = tuple(name for name in cohort.outcome.fields if name in ("strata", "cluster"))
    if unseen and (estimators := [name for name, model in given.items() if not isinstance(model, Method)]):
        notes.append(f"{in_words(estimators)} saw no {' or '.join(unseen)} when fitted.")
    for name, model in given.items():
        with mistakes_at(f"model {name}"):
            if name in LABELS or name in cohort.scores:
                raise InputError("another model or score has this name; choose another")
            try:
                models[name] = _fit(_as_method(model, unseen), development, seed)
            except (NotEstimable, NotConverged) as error:
                raise InputError(f"it cannot be fitted to the cohort: {error}") from None
    return FittedModels(models, notes)


def _as_method(model: Any, unseen: tuple[OptionalField, ...]) -> Method:
    from simstudy.methods.learners import Model

    return model if isinstance(model, Method) else Model(model=model, categories="labels", ignore=unseen)


def _fit(method: Method, development: Development, seed: int) -> Fitted:
    subjects = development.subjects
    posed = PosedEstimand("prediction", PredictionQuestion(subjects.cause, subjects.horizon))
    if not method.reports(posed):
        raise InputError(f"{method.kind} gives no predictions")
    if count := development.imputations:
        design = development.design
        formula = Shipped("formula", design.model, {"names": design.names, "matrix": design.matrix})
        method = Imputed(method=method, formula=formula, imputations=count, seed=seed)
    with global_generators_kept():
        predictor = method.fit(subjects.sample, Streams(seed, "").rng("whole cohort")).answer(posed)
    net = len(development.cohort.causes) > 1 and bool(predictor.model.capabilities.net)
    return Fitted(
        Candidate(method=method, net=net, proportional=net and subjects.suit_poisson(predictor)), predictor
    )


def _remedy(cohort: Cohort, error: Exception) -> str:
    """The solver names coefficients, which misleads where the reference is the level at fault."""
    if empty := sparse_levels(cohort, cohort.event == cohort.cause, 1):
        return (
            f"nobody has {cohort.event_name} among those with {', '.join(empty)}, so a hazard ratio is 0 or "
            "infinite. In the file, merge each such level with a similar one or remove its rows; or take the "
            "column out of the formula."
        )
    return f"{error}. Take those terms out of the formula, or merge the categories that have few events."
