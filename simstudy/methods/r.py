"""The user's R function as a method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import WrongReturn, unknown
from simstudy.core.estimate import Estimate
from simstudy.core.usercode.r.code import RCode
from simstudy.core.usercode.r.session import ReturnedFunction, exception_of
from simstudy.core.usercode.r.wire import Condition, Factor, Frame, NamedVector
from simstudy.methods.answers import ANSWER_FIELDS
from simstudy.methods.function import FunctionMethod
from simstudy.survival.risk_model import Capabilities, Predictor, RiskModel
from simstudy.survival.sample import Sample


class R(FunctionMethod):
    """A method in R: `function(sample, ...)` of a data frame returns a list by the names of estimands.

    Parameters
    ----------
    function
        "file.R:name".
    """

    kind = "r"

    function: RCode

    def load(self) -> None:
        self.function.load()

    def call(self, sample: Any, rng: np.random.Generator) -> Any:
        if isinstance(sample, Sample):
            sample = Frame(sample.outcome.arrays() | _covariates(sample))
        returned = self.function.call(sample, rng, self.arguments)
        if self.returns is None or not isinstance(returned, Mapping):
            return self._by_estimand(returned)
        return {name: self._by_estimand(part) for name, part in returned.items()}

    def predictor(self, answer: Any, sample: Sample, cause: int) -> Predictor:
        if not isinstance(answer, ReturnedFunction):
            raise TypeError(
                "the answer to a prediction is a function(newdata, times), or to rank a function(newdata)"
            )
        return Predictor(_RModel(answer), _covariates)

    def _by_estimand(self, returned: Any) -> Any:
        if isinstance(returned, Mapping):
            return {name: self._answer(name, answer) for name, answer in returned.items()}
        if isinstance(returned, Condition):
            return exception_of(returned)
        return {} if isinstance(returned, list) and not returned else returned

    def _answer(self, estimand: str, answer: Any) -> Any:
        if isinstance(answer, Condition):
            return exception_of(answer)
        # A vector's names may be what R put there, as in coef(model)["x"].
        if not isinstance(answer, Mapping) or isinstance(answer, NamedVector) and not _names_fields(answer):
            return answer
        if strangers := [name for name in answer if name not in ANSWER_FIELDS]:
            raise WrongReturn(
                f"{self.function.stated()} returned for {estimand!r} an "
                f"{unknown('element', strangers[0], ANSWER_FIELDS)}"
            )
        return Estimate(**answer)


def _names_fields(vector: NamedVector) -> bool:
    return any(name.partition(".")[0] in ("value", "se", "p_value") for name in vector)


def _covariates(sample: Sample) -> Frame:
    return Frame(sample.columns.by_covariate(sample.X, Factor))


@dataclass(frozen=True)
class _RModel(RiskModel):
    function: ReturnedFunction

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(risks=self.function.arguments > 1)

    def predict_risk(self, X: Any, times: ArrayLike) -> np.ndarray:
        return _numbers(self.function(X, np.atleast_1d(times)))

    def predict_ranking(self, X: Any) -> np.ndarray:
        return _numbers(self.function(X))


def _numbers(returned: Any) -> np.ndarray:
    """`predict` names its values by row, and may give them in a data frame."""
    if isinstance(returned, Mapping):
        return np.array(list(returned.values())).T
    return np.atleast_1d(returned)
