"""The user's own function as a method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from simstudy.core.errors import InputError, NotReported
from simstudy.core.protocols import Goal, Method, Source
from simstudy.core.usercode import Code
from simstudy.core.usercode.calling import call_seeded, check_call, own_copy
from simstudy.survival.predictor import Predictor
from simstudy.survival.questions import PredictionQuestion
from simstudy.survival.sample import Sample


class Python(Method):
    """`function(sample, rng, **params)` returns a dict from estimand names to answers."""

    kind = "python"
    packages = ("methods",)
    random = True

    function: Code
    params: dict[str, Any] = {}
    truncate: bool = False
    data: Literal["observed", "uncensored"] = "observed"

    def describe(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self.stated().items() if name in _VIEWS)
        params = ", ".join(f"{name} = {value}" for name, value in self.stated().get("params", {}).items())
        details = "; ".join(filter(None, [params, settings]))
        return f"the function {self.function.stated()}" + (f" ({details})" if details else "")

    def check(self, source: Source) -> None:
        if source.kind == "python" and _VIEWS & self.stated().keys():
            raise InputError("truncate and data apply only to the built-in mechanism, not to a generator")

    def reports(self, goal: Goal) -> bool:
        return True

    def load(self) -> None:
        check_call(self.function, ("sample", "rng"), self.params)

    def fit(self, sample: Any, rng: np.random.Generator) -> "Returned":
        answers = call_seeded(self.function, (self._own_copy(sample),), rng, self.params)
        if not isinstance(answers, Mapping):
            raise TypeError(
                f"{self.function.stated()} returned {type(answers).__name__}; it must return a dict from "
                "estimand names to numbers, Estimates or fitted models"
            )
        return Returned(self, sample, answers)

    def _own_copy(self, sample: Any) -> Any:
        """Other methods must not see what this one does to its data."""
        if not isinstance(sample, Sample):
            return own_copy(sample)
        seen = sample.uncensored() if self.data == "uncensored" and sample.uncensored else sample
        seen = seen.truncated() if self.truncate else seen
        return Sample(seen.time.copy(), seen.event.copy(), seen.X.copy(), seen.columns, seen.horizon)


_VIEWS = {"truncate", "data"}


@dataclass
class Returned:
    method: Python
    sample: Any
    answers: Mapping[str, Any]

    def answer(self, goal: Goal) -> Any:
        # A model serves every time or scheme that its estimand expands to.
        name = (
            goal.name.partition("[")[0] if goal.name not in self.answers and _wants_model(goal) else goal.name
        )
        if self.answers.get(name) is None:
            raise NotReported(f"the method returned {list(self.answers)}, without {name!r}")
        return _predictor(self.answers[name], goal) if _wants_model(goal) else self.answers[name]


def _wants_model(goal: Goal) -> bool:
    return isinstance(goal.question, PredictionQuestion)


def _predictor(fitted: Any, goal: Goal) -> Predictor:
    from simstudy.models.unwrap import as_risk_model

    by_name = hasattr(fitted, "feature_names_in_")
    return Predictor(as_risk_model(fitted), lambda new: _named(new, fitted) if by_name else new.X.copy())


def _named(subjects: Sample, fitted: Any) -> Any:
    """The columns that the model was fitted on, whether covariates or their indicators."""
    frame = subjects.columns.frame(subjects.X)
    indicators = dict(zip(subjects.names, subjects.X.T, strict=True))
    return frame.assign(**indicators)[list(fitted.feature_names_in_)]
