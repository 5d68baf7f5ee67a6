"""What estimands ask of methods, in terms of the sample alone. Causes are event codes."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RiskQuestion:
    """The risk by `time`, or its integral, the restricted mean time lost. The answer is an `Estimate`.

    `subgroup` holds (column, low, high) and keeps the rows with low <= value <= high for each. `at` holds a
    value for every column of X. `arm` names a 0/1 column, and asks for arm 1 against arm 0.
    """

    cause: int
    time: float
    level: float
    quantity: Literal["risk", "time_lost"] = "risk"
    subgroup: tuple[tuple[str, float, float], ...] = ()
    at: tuple[float, ...] | None = None
    arm: str | None = None
    contrast: Literal["difference", "ratio", "log_ratio"] = "difference"


@dataclass(frozen=True)
class CoefficientQuestion:
    """The coefficient of a column of X. The answer is an `Estimate`.

    `covariates` are all those in the model, the column's own included; None means every covariate. A
    method's own `covariates` or `formula` takes precedence.
    """

    cause: int
    column: str
    covariates: tuple[str, ...] | None = None


@dataclass(frozen=True)
class TestQuestion:
    """A test of no effect of a covariate. The answer is an `Estimate` with a `p_value`.

    `covariates` are those in the model of a Wald test, the tested one included; by default it stands alone,
    as it does in the log-rank and Gray tests. `grouped` says that it has few values, which those tests need.
    """

    cause: int
    covariate: str
    covariates: tuple[str, ...]
    grouped: bool


@dataclass(frozen=True)
class PredictionQuestion:
    """A model for new subjects' risk by `time`. The answer is a `Predictor`."""

    cause: int
    time: float
