"""The keys that the prediction and validation estimands share."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from simstudy.core.spec import plain
from simstudy.estimands.base import AtTimes

TestSize = Annotated[int, Field(ge=20, le=10_000_000)]


class HeldOut(AtTimes):
    """An estimand for which fitted models are judged on new subjects.

    Parameters
    ----------
    target
        "cumulative_incidence", or "net_risk", for which true risks are net and metrics censor the other
        causes.
    test_n
        The size of the test sample, which is drawn anew in each replicate and shared by the methods.
    population
        What differs in the test population, as under `[data]`: `causes` by name, `covariates`, `censoring`.
    threshold
        The risk above which one would act, for net benefit.
    smoother
        "spline" or "loess": the calibration curve, on which ICI and its relatives rest.
    censoring_groups
        A discrete covariate, within which the metrics estimate censoring.
    """

    target: Literal["cumulative_incidence", "net_risk"] = "cumulative_incidence"
    test_n: TestSize = 2000
    population: dict[str, Any] = {}
    threshold: Annotated[float, Field(ge=0, lt=1)] | None = None
    smoother: Literal["spline", "loess"] = "spline"
    censoring_groups: str | None = None

    def risk_phrase(self) -> str:
        return f"{self.target.replace('_', ' ')} of {self.cause_phrase()} by {self.time_phrase()}"

    def test_phrase(self) -> str:
        changes = ", ".join(_settings(plain(self.population)))
        return f"test sample of {self.test_n:,} subjects" + (
            f" from a population with {changes}" if changes else ""
        )


def _settings(table: Mapping[str, Any], within: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{within}{key}.")
        else:
            yield f"{within}{key} = {value}"
