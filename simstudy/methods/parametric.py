"""Cause-specific exponential and Weibull regression as methods."""

from typing import Any

from simstudy.methods.base import DesignMatrix
from simstudy.methods.regression import ProportionalHazards


class _Parametric(ProportionalHazards):
    works_on = "hazard"

    def model(self, inputs: DesignMatrix, cause: int) -> Any:
        from simstudy.survival.parametric import WeibullFit

        sample = inputs.sample
        return WeibullFit(
            sample.time, sample.event, inputs.X, cause, self.kind == "exponential", inputs.names
        )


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
