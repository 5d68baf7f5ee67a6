"""What the user's function returned, matched to the study's estimands."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.core.errors import NotReported, WrongReturn, unknown
from simstudy.core.estimate import Estimate
from simstudy.core.names import Variant, meaning_of
from simstudy.core.protocols import PosedEstimand
from simstudy.survival.checks import is_pandas
from simstudy.survival.questions import (
    CoefficientQuestion,
    PredictionQuestion,
    RiskQuestion,
    SelectionQuestion,
)

ANSWER_FIELDS = [field.name for field in fields(Estimate)]
_TAKEN_WHOLE = (PredictionQuestion, SelectionQuestion)


@dataclass
class Answers:
    """`function` is its name, and `times` are those that it was told."""

    function: str
    given: Mapping[str, Any]
    times: Sequence[float] | None

    def check(self, estimands: Collection[str]) -> None:
        for name in self.given:
            if name not in estimands and not _means_one_of(str(name), frozenset(estimands)):
                raise WrongReturn(
                    f"{self.function} returned an answer for an "
                    f"{unknown('estimand', name, sorted(estimands))} "
                    "Rename it, or give the method estimands = [...], so that other answers are ignored."
                )

    def of(self, posed: PosedEstimand) -> Any:
        """A number, an `Estimate` or a model. An exception in its place is raised."""
        if (answer := self.given.get(posed.name)) is None:
            answer = self._under_another_name(posed)
        elif type(answer) is not float and not isinstance(posed.question, _TAKEN_WHOLE):
            answer = self._part(answer, posed, is_shared=False)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _under_another_name(self, posed: PosedEstimand) -> Any:
        given = {str(name): answer for name, answer in self.given.items() if answer is not None}
        same = [name for name in given if meaning_of(name) == meaning_of(posed.name)]
        if len(same) > 1:
            raise WrongReturn(f"{self.function} returned {same}, which are all the estimand {posed.name!r}")
        name = same[0] if same else Variant.parse(posed.name).family
        if name not in given:
            raise NotReported(f"the method returned {list(self.given)}, without {posed.name!r}")
        if isinstance(posed.question, _TAKEN_WHOLE):  # a model serves every time or scheme
            return given[name]
        return self._part(given[name], posed, is_shared=not same)

    def _part(self, answer: Any, posed: PosedEstimand, is_shared: bool) -> Any:
        """This estimand's part of an answer by time or by term.

        One that `is_shared` is that of a whole list.
        """
        if isinstance(answer, Exception):
            return answer
        if not isinstance(answer, Estimate):
            return self._element(answer, posed, is_shared)
        if not is_shared and isinstance(answer.value, float) and isinstance(answer.se, float):
            return answer
        parts = {name: getattr(answer, name) for name in ANSWER_FIELDS}
        # One number may serve all, as degrees of freedom do, but not as the value.
        return Estimate(
            **{
                name: self._element(part, posed, is_shared and name == "value")
                for name, part in parts.items()
            }
        )

    def _element(self, values: Any, posed: PosedEstimand, is_shared: bool) -> Any:
        question, family = posed.question, Variant.parse(posed.name).family
        is_named = isinstance(values, Mapping) or is_pandas(values)
        if is_named and isinstance(question, CoefficientQuestion) and question.term in values:
            return values[question.term]
        array = np.asarray(list(values.values()) if isinstance(values, Mapping) else values)
        if (
            self.times is not None
            and isinstance(question, RiskQuestion)
            and array.shape == (len(self.times),)
        ):
            if question.time in self.times:
                return array[self.times.index(question.time)]
            raise NotReported(f"the method's times do not include {question.time:g}")
        if array.size == 1 and not is_shared:
            return array.item()
        raise WrongReturn(
            f"{self.function} returned {'one answer' if array.size == 1 else f'{array.size} values'} for "
            f"{family!r}, which {'stands for a list of estimands' if is_shared else 'is one estimand'}. "
            f"Return one for each, under names such as {posed.name!r}. Or take the argument "
            "`times`, and return "
            "a value for each of them; coefficients may be named by their terms."
        )


@lru_cache(maxsize=4096)
def _means_one_of(name: str, estimands: frozenset[str]) -> bool:
    families = (Variant.parse(each).family for each in estimands)
    return meaning_of(name) in map(meaning_of, (*estimands, *families))
