"""Cox, Fine-Gray, cause-specific Cox and parametric regression as methods."""

from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from simstudy.methods.base import (
    censoring_covariates,
)
from simstudy.methods.design import DesignMatrix
from simstudy.methods.regression_base import Penalisable, ProportionalHazards, Semiparametric
from simstudy.models.settings import CensoringSettings
from simstudy.survival import support
from simstudy.survival.outcome import Outcome
from simstudy.survival.support import Support

if TYPE_CHECKING:
    from simstudy.survival.cause_specific import CauseSpecificFit
    from simstudy.survival.proportional import ProportionalFit


class Cox(Semiparametric):
    """Cox regression, with competing events censored: coefficients, Wald tests and net risks.

    Parameters
    ----------
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    """

    kind = "cox"
    supports = support.COX.fields
    works_on = "hazard"

    ties: Literal["efron", "breslow"] = "efron"

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit":
        from simstudy.survival.cox import CoxFit

        return CoxFit(inputs.sample.outcome, inputs.X, cause, self.ties, inputs.names, self.penalty(inputs))

    def describe(self) -> str:
        return (
            f"Cox regression with competing events censored and {self.ties.title()}'s method for ties"
            + self.conditions()
        )


class FineGray(Semiparametric, CensoringSettings):
    """Fine-Gray regression: coefficients, Wald tests and cumulative incidences.

    Parameters
    ----------
    censoring_groups
        A covariate within whose values censoring is estimated.
    """

    kind = "fine_gray"
    supports = support.FINE_GRAY.fields
    works_on = "incidence"

    censoring_groups: str | None = None  # a covariate with few values

    @model_validator(mode="after")
    def _one_model_of_censoring(self) -> Self:
        if self.censoring_groups is not None and self.censoring == "cox":
            raise ValueError('give censoring_groups or censoring = "cox", not both')
        return self

    def support(self) -> Support:
        return support.COX_CENSORING if self.censoring == "cox" and not self.balances else super().support()

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.censoring_covariates or (
            () if self.censoring_groups is None else (self.censoring_groups,)
        )

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit":
        from simstudy.survival.fine_gray import FineGrayFit

        if self.censoring == "cox" and (covariates := censoring_covariates(self, inputs)):
            from simstudy.survival.fine_gray_cox import CoxWeightedFineGrayFit

            return CoxWeightedFineGrayFit(
                inputs.sample.outcome, inputs.X, covariates, cause, inputs.names, self.penalty(inputs)
            )
        groups = None if self.censoring_groups is None else inputs.sample.groups(self.censoring_groups)
        return FineGrayFit(inputs.sample.outcome, inputs.X, cause, groups, inputs.names, self.penalty(inputs))

    def describe(self) -> str:
        within = f", with censoring estimated within levels of {self.censoring_groups}"
        return (
            "Fine-Gray regression"
            + " with its sandwich variance" * (not self.is_penalised)
            + (within if self.censoring_groups else self.censoring_phrase())
            + self.conditions()
        )


class CauseSpecificCox(Penalisable):
    """A Cox model for each cause, combined into cumulative incidences.

    Parameters
    ----------
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    pool_competing
        Take all the competing causes as one.
    """

    kind = "cause_specific_cox"
    supports = support.CAUSE_SPECIFIC_COX.fields
    works_on = "incidence"

    ties: Literal["efron", "breslow"] = "breslow"
    pool_competing: bool = False

    def cases(self, outcome: Outcome, cause: int) -> list[np.ndarray]:
        outcome = self._modelled(outcome, cause)
        return [outcome.event == code for code in outcome.sets.causes]

    def _modelled(self, outcome: Outcome, cause: int) -> Outcome:
        return outcome.pooling_others(cause) if self.pool_competing else outcome

    def model(self, inputs: DesignMatrix, cause: int) -> "CauseSpecificFit":
        from simstudy.survival.cause_specific import CauseSpecificFit

        return CauseSpecificFit(
            self._modelled(inputs.sample.outcome, cause),
            inputs.X,
            cause,
            self.ties,
            inputs.names,
            self.penalty(inputs),
        )

    def describe(self) -> str:
        each = "the cause and one for the others together" if self.pool_competing else "each cause"
        return (
            f"a Cox model for {each}, with {self.ties.title()}'s method for ties, "
            "combined into the cumulative incidence by the product limit" + self.conditions()
        )


class _Parametric(ProportionalHazards):
    supports = support.PARAMETRIC.fields
    works_on = "hazard"

    def model(self, inputs: DesignMatrix, cause: int) -> "ProportionalFit":
        from simstudy.survival.parametric import WeibullFit

        return WeibullFit(inputs.sample.outcome, inputs.X, cause, self.kind == "exponential", inputs.names)


class Exponential(_Parametric):
    """Exponential regression, with competing events censored: coefficients, Wald tests and net risks."""

    kind = "exponential"

    def describe(self) -> str:
        return "exponential regression with competing events censored" + self.conditions()


class Weibull(_Parametric):
    """Weibull regression, with competing events censored: coefficients, Wald tests and net risks."""

    kind = "weibull"

    def describe(self) -> str:
        return "Weibull proportional hazards regression with competing events censored" + self.conditions()
