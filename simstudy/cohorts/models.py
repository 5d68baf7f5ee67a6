"""The models that `validate` judges, as methods of the study engine."""

import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from simstudy.cohorts.patients import HeldArrays, Patients, Prediction, View
from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.core.protocols import Method, PosedEstimand
from simstudy.core.usercode import Code
from simstudy.metrics.formulas import check_predictions, curve_times
from simstudy.metrics.hazards import expected_events
from simstudy.models.nested import seed_and_confine
from simstudy.models.unwrap import as_risk_model
from simstudy.survival.cause_specific import CauseSpecificFit
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.outcome import outcome
from simstudy.survival.risk_sets import RiskSets

LABELS = {"cox": "Cox", "fine_gray": "Fine-Gray", "cause_specific_cox": "Cause-specific Cox"}


@dataclass(frozen=True)
class Trained:
    """A fitted `model`, with the way to build its inputs from the formula's matrix.

    One with proportional hazards has `expected`, each patient's cumulative hazard over their own follow-up.
    """

    model: Any
    inputs: Callable[[np.ndarray], Any] = np.asarray
    expected: Callable[[Any, Any, Patients], np.ndarray] | None = None

    def holds_at(self, horizon: float) -> bool:
        return getattr(self.model, "horizon", None) in (None, horizon)

    def predict(self, patients: Patients, curves: bool) -> Prediction:
        model, X, n = self.model, self.inputs(patients.X), len(patients)
        if not hasattr(model, "predict_risk"):
            return {"ranking": check_predictions(model.predict_ranking(X), ranking=True).reshape(n)}
        curves = curves and getattr(model, "horizon", None) is None
        times = curve_times(patients.horizon) if curves else np.array([patients.horizon])
        risks = check_predictions(model.predict_risk(X, times)).reshape(n, len(times))
        prediction = {"risk": np.ascontiguousarray(risks[:, -1])} | ({"curves": risks} if curves else {})
        return prediction | ({"expected": self.expected(model, X, patients)} if self.expected else {})


def _from_baseline(model: CoxFit, X: np.ndarray, patients: Patients) -> np.ndarray:
    baseline = model.cumulative_hazard([model.centre], np.minimum(patients.time, patients.horizon))[0]
    return model.relative_hazard(X) * baseline


def _from_risks(model: Any, X: Any, patients: Patients) -> np.ndarray:
    return expected_events(model, X, outcome(patients.time, patients.event), patients.horizon)


@dataclass
class LazyFit:
    """A model on one replicate. The estimand says which patients it is trained on."""

    method: Any
    sample: Any
    seed: int

    def answer(self, posed: Any) -> Trained:
        return self.method.train(posed, self.seed, lenient=True)


class Model(Method):
    is_own_kind: ClassVar[bool] = True

    net: bool = False  # it claims the risk with competing events censored

    @property
    def views(self) -> tuple[View, ...]:
        return ("real", "net") if self.net else ("real",)

    def describe(self) -> str:
        return type(self).__name__

    def reports(self, posed: PosedEstimand) -> bool:
        return True

    def fit(self, sample: Any, rng: Any) -> LazyFit:
        return LazyFit(self, sample, 0 if rng is None else int(rng.integers(2**31)))

    def train(self, patients: Patients, seed: int, lenient: bool = False) -> Trained:
        """If `lenient`, it may leave out with a warning the columns that these patients cannot support."""
        raise NotImplementedError


class Fixed(Model):
    """Predictions that are already made."""

    prediction: HeldArrays


class Regression(Model):
    name: Literal["cox", "fine_gray", "cause_specific_cox"]
    pooled: bool = False  # the competing causes count as one

    def train(self, patients: Patients, seed: int, lenient: bool = False) -> Trained:
        cause, event, sets = patients.cause, patients.event, patients.observed().sets
        if self.pooled:
            event = np.where((event == 0) | (event == cause), event, cause + 1)
            sets = RiskSets(patients.time, event)
        fit: Any = {"cox": CoxFit, "fine_gray": FineGrayFit, "cause_specific_cox": CauseSpecificFit}[
            self.name
        ]
        expected = _from_baseline if self.net else None
        try:
            return Trained(fit(sets, patients.X, cause, names=patients.names), expected=expected)
        except (NotEstimable, NotConverged):
            kept = everything = list(range(len(patients.names)))
            for code in sets.causes if fit is CauseSpecificFit else [cause]:
                kept = estimable(patients.X[event == code], kept)
            if not lenient or kept == everything:
                raise
        names = [patients.names[j] for j in kept]
        trained = Trained(fit(sets, patients.X[:, kept], cause, names=names), lambda X: X[:, kept], expected)
        left_out = ", ".join(name for name in patients.names if name not in names)
        warnings.warn(f"fitted without {left_out}, for want of events", stacklevel=1)
        return trained


class Estimator(Model):
    """The user's, with any selection or tuning inside it. It gets the formula's matrix as a DataFrame."""

    random: ClassVar[bool] = True

    model: Code
    proportional: bool = False  # its net risks come from proportional hazards

    def _is_proportional(self, trained: Trained, patients: Patients) -> bool:
        """Judged by its predictions, so that a model gets the same metrics however it is wrapped."""
        if not (self.net and hasattr(trained.model, "predict_risk")) or getattr(
            trained.model, "horizon", None
        ):
            return False
        try:
            _from_risks(trained.model, trained.inputs(patients.X), patients)
        except (InputError, NotEstimable):
            return False
        return True

    def build(self, patients: Patients) -> Any:
        from simstudy.methods.learner_base import Context
        from simstudy.methods.recipe import make
        from simstudy.models.adapters import adapt

        return adapt(make(self.model, {}, Context(patients.cause, patients.horizon)), patients.cause)

    def as_fitted(self, trained: Trained, patients: Patients) -> tuple["Estimator", Trained]:
        """Both, with what the fit to the whole cohort shows of the model."""
        if not self._is_proportional(trained, patients):
            return self, trained
        return self.model_copy(update={"proportional": True}), replace(trained, expected=_from_risks)

    def train(self, patients: Patients, seed: int, lenient: bool = False) -> Trained:
        import pandas as pd

        def frame(X: np.ndarray) -> pd.DataFrame:
            return pd.DataFrame(X, columns=list(patients.names), copy=True)

        model, y = self.build(patients), outcome(patients.time, patients.event)
        seed_and_confine(model, seed)
        with _global_seed(seed):
            model.fit(frame(patients.X), y)
        return Trained(as_risk_model(model), frame, _from_risks if self.proportional else None)


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """For a model that draws from the global generators. The whole cohort is fitted in the user's process."""
    states = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(states[0])  # noqa: NPY002
        random.setstate(states[1])


def estimable(X: np.ndarray, columns: list[int]) -> list[int]:
    """Those of `columns` that vary in these rows in a way that earlier ones do not.

    Among the cases, this drops a category that has none, whose coefficient would be infinite. With no more
    rows than columns that cannot be told, and all stay.
    """
    if len(X) <= len(columns):
        return columns
    centred, kept, basis = X - X[0], [], np.empty((len(X), 0))
    for j in columns:
        rest = centred[:, j] - basis @ (basis.T @ centred[:, j])
        if (size := np.linalg.norm(rest)) > 1e-7 * np.linalg.norm(centred[:, j]):
            kept.append(j)
            basis = np.column_stack([basis, rest / size])
    return kept
