"""The user's own function as a method."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from simstudy.core.errors import InputError, NotReported, WrongName, unknown
from simstudy.core.names import Variant, meaning_of
from simstudy.core.protocols import Method, PosedEstimand, Source
from simstudy.core.usercode import Code
from simstudy.core.usercode.calling import call_seeded, check_call, own_copy
from simstudy.survival.questions import PredictionQuestion
from simstudy.survival.sample import Sample, SurvivalSource


class Python(Method):
    """The user's own method: `function(sample, rng, **params)` returns answers by the names of estimands.

    Parameters
    ----------
    function
        "file.py:name", "package.module.name", or in Python the function.
    params
        Its keyword arguments.
    truncate
        Cut follow-up at the horizon.
    data
        "uncensored" gives the method the same subjects without censoring.
    """

    kind = "python"
    random = True
    answers_by_name = True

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
        if not isinstance(source, SurvivalSource) and _VIEWS & self.stated().keys():
            raise InputError(
                "truncate and data apply only to survival data, such as the built-in mechanism's"
            )

    def reports(self, posed: PosedEstimand) -> bool:
        return True

    def check_answers(self, fit: Any, estimands: Collection[str]) -> None:
        if self.estimands is not None:  # the study has said which of its answers count
            return
        for name in fit.answers:
            if name not in estimands and not _means_one_of(str(name), frozenset(estimands)):
                raise WrongName(
                    f"{self.function.stated()} returned an answer for an "
                    f"{unknown('estimand', name, sorted(estimands))} "
                    "Rename it, or give the method estimands = [...], so that other answers are ignored."
                )

    def load(self) -> None:
        check_call(self.function, ("sample", "rng"), self.params)

    def fit(self, sample: Any, rng: np.random.Generator | None) -> "Returned":
        assert rng is not None
        if isinstance(sample, Sample):
            seen = sample.view(self.data == "uncensored", self.truncate)
            own = seen.copy()
        else:
            seen, own = sample, own_copy(sample)
        # It gets a copy, as other methods must not see what this one does to its data.
        answers = call_seeded(self.function, (own,), rng, self.params)
        if not isinstance(answers, Mapping):
            raise TypeError(
                f"{self.function.stated()} returned {type(answers).__name__}; it must return a dict from "
                "estimand names to numbers, Estimates or fitted models"
            )
        return Returned(self, seen, answers)


_VIEWS = {"truncate", "data"}


@dataclass
class Returned:
    method: Python
    view: Any  # the sample as the function saw it
    answers: Mapping[str, Any]

    def answer(self, posed: PosedEstimand) -> Any:
        if (answer := self.answers.get(posed.name)) is None:
            answer = self._under_another_name(posed)
        if not _wants_model(posed):
            return answer
        from simstudy.adapters.fitted import as_predictor

        return as_predictor(answer, self.view, posed.question.cause)

    def _under_another_name(self, posed: PosedEstimand) -> Any:
        given = {str(name): answer for name, answer in self.answers.items() if answer is not None}
        same = [name for name in given if meaning_of(name) == meaning_of(posed.name)]
        if len(same) > 1:
            raise WrongName(
                f"{self.method.function.stated()} returned {same}, which are all the estimand {posed.name!r}"
            )
        if same:
            return given[same[0]]
        family = Variant.parse(posed.name).family
        if family not in given:
            raise NotReported(f"the method returned {list(self.answers)}, without {posed.name!r}")
        if _wants_model(posed):  # a model serves every time or scheme that its estimand expands to
            return given[family]
        raise WrongName(
            f"{self.method.function.stated()} returned one answer for {family!r}, which stands for a list of "
            f"estimands. Return one for each, under names such as {posed.name!r}."
        )


@lru_cache(maxsize=4096)
def _means_one_of(name: str, estimands: frozenset[str]) -> bool:
    return any(
        meaning_of(name) in (meaning_of(each), meaning_of(Variant.parse(each).family)) for each in estimands
    )


def _wants_model(posed: PosedEstimand) -> bool:
    return isinstance(posed.question, PredictionQuestion)
