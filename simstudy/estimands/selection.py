"""How well a method tells the covariates that act from those that do not."""

from collections.abc import Iterable
from typing import Any, Literal

from simstudy.core.errors import InputError, WrongReturn, unknown
from simstudy.core.protocols import Fit, PosedEstimand, Record, ScenarioContext, Truth
from simstudy.core.spec import mistakes_at
from simstudy.estimands.base import OfCause, model_covariates, survival_source
from simstudy.survival.questions import Aim, SelectionQuestion
from simstudy.survival.source import SurvivalSource

_NOUNS = {"hazard": "cause-specific hazard", "incidence": "cumulative incidence"}


class Selection(OfCause):
    """The covariates that act on a cause, given all the others. It counts true and false selections.

    Parameters
    ----------
    of
        "hazard" or "incidence". A covariate that acts on a competing hazard alone still moves the incidence.
    truth
        The names of those that act. By default they are read from the built-in mechanism.
    """

    kind = "selection"

    of: Literal["hazard", "incidence"]
    truth: tuple[str, ...] | None = None  # type: ignore[assignment]

    def pose(self, name: str, scenario: ScenarioContext) -> "PosedSelection":
        source = survival_source(scenario.source, self.kind)
        cause = self.live_cause(source)
        with mistakes_at("truth"):
            if self.truth is not None:
                acting = frozenset(model_covariates(source, [], self.truth))
            elif (found := _acting(source, self.of, cause)) is not None:
                acting = found
            else:
                raise InputError("it cannot be computed for your own data. List the covariates that act.")
        return PosedSelection(name, SelectionQuestion(cause, source.columns), self.of, acting)

    def describe(self) -> str:
        return f"the set of covariates that act on the {_NOUNS[self.of]} of {self.cause_phrase()}"


class PosedSelection(PosedEstimand):
    summary = "metrics"
    measures = (
        "true_selections",
        "false_selections",
        "missed_selections",
        "exact_selection",
        "false_discovery_rate",
    )
    question: SelectionQuestion

    def __init__(self, name: str, question: SelectionQuestion, of: str, acting: frozenset[str]) -> None:
        super().__init__(name, question)
        self.of, self.acting, columns = of, acting, question.columns
        self._covariate_of = {
            spelling: covariate
            for covariate in columns.covariates
            for spelling in (covariate, *columns.of(covariate))
        }

    def departure(self, aim: Aim, source: SurvivalSource) -> Truth | None:
        of, cause = aim.quantity, self.question.cause
        if of == self.of or not source.is_competed(cause) or _acting(source, of, cause) == self.acting:
            return None
        return Truth(note=f"aims at the covariates that act on the {_NOUNS[of]}")

    def record(self, fit: Fit, target: Any) -> Record:
        selected = self._covariates(fit.answer(self))
        true, false = len(selected & self.acting), len(selected - self.acting)
        values = true, false, len(self.acting) - true, selected == self.acting, false / max(len(selected), 1)
        return dict(zip(self.measures, map(float, values), strict=True))

    def _covariates(self, answer: Any) -> set[str]:
        """R gives one name bare."""
        names = list(answer) if isinstance(answer, Iterable) and not isinstance(answer, str) else [answer]
        for name in names:
            if not isinstance(name, str) or name not in self._covariate_of:
                raise WrongReturn(
                    f"the answer to {self.name!r} must list the names of the selected covariates; found an "
                    + unknown("covariate", name, self.question.columns.covariates)
                )
        return {self._covariate_of[name] for name in names}


def _acting(source: SurvivalSource, of: Literal["hazard", "incidence"], cause: int) -> frozenset[str] | None:
    """None for the user's data."""
    from simstudy.mechanisms.mechanism import Mechanism
    from simstudy.mechanisms.nulls import acting_covariates

    return acting_covariates(source.structure(), of, cause) if isinstance(source, Mechanism) else None
