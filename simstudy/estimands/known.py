"""Estimands for any data: one whose truth the user states, and one that has none."""

from typing import Any, Literal, Self

from pydantic import model_validator

from simstudy.core.protocols import Estimand, PosedEstimand, ScenarioContext, Truth


class Known(Estimand):
    """A quantity whose truth the user states, or a test of a null that the user knows to hold or not.

    Parameters
    ----------
    value
        The true value.
    null
        For a test, whether the null holds; or beside `value`, the number that it claims.
    scale
        "ratio", which is tested against 1, or "log".
    """

    kind = "known"

    value: float | None = None
    null: bool | float | None = None
    scale: Literal["ratio", "log"] | None = None

    @model_validator(mode="after")
    def _states_a_truth(self) -> Self:
        if (self.value is None) != isinstance(self.null, bool):
            raise ValueError(
                "allowed: value = <number> for an estimate; for a test, null = true or false, "
                "or null = <number> with value = <number>"
            )
        return self

    def describe(self) -> str:
        return "a quantity whose true value is known" if self.null is None else "a test of a null hypothesis"

    def pose(self, name: str, scenario: ScenarioContext) -> PosedEstimand:
        if self.null is None and self.value is not None:
            return PosedKnown(name, Truth(self.value, scale=self.scale or ""))
        holds = self.null if self.value is None else self.value == self.null
        posed = PosedKnown(name, Truth(float(bool(holds)), note="size" if holds else "power"))
        posed.summary = "test"
        return posed


class PosedKnown(PosedEstimand):
    def __init__(self, name: str, truth: Truth) -> None:
        super().__init__(name)
        self._truth = truth

    def truth(self, population: Any) -> Truth:
        return self._truth


class Statistic(Estimand):
    """A number with no truth, such as a count of selected covariates. It has a mean and an empirical SE."""

    kind = "statistic"

    def describe(self) -> str:
        return "a statistic with no true value"

    def pose(self, name: str, scenario: ScenarioContext) -> PosedEstimand:
        return PosedKnown(name, Truth())
