"""What estimands ask of methods, in terms of the sample alone. Causes are event codes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from simstudy.core.prose import in_words
from simstudy.survival.sample import Columns


class ModelTerms(NamedTuple):
    """What a regression holds: a `formula`, or else these `covariates`, or else all of them."""

    covariates: tuple[str, ...] | None = None
    formula: str | None = None

    def variables(self, columns: Columns) -> tuple[str, ...]:
        if self.formula is None:
            return columns.covariates if self.covariates is None else self.covariates
        from simstudy.survival.terms.matrix import variables_of

        return variables_of(self.formula, columns)

    def as_formula(self, columns: Columns) -> str:
        return self.formula or " + ".join(f"`{name}`" for name in self.variables(columns)) or "1"

    def has_coefficient(self, term: str, columns: Columns) -> bool:
        """Whether the term is a column of the model, rather than absent or only inside a transform."""
        if self.formula is None and term in columns.names:
            return any(term in columns.of(name) for name in self.variables(columns))
        from simstudy.survival.terms.compiling import parse_term
        from simstudy.survival.terms.matrix import fixed_coefficients

        return parse_term(term, columns).form in fixed_coefficients(self.as_formula(columns), columns)

    def __str__(self) -> str:
        if self.formula is not None:
            return f"the terms {self.formula}"
        return "all covariates" if self.covariates is None else in_words(self.covariates, most=8)


@dataclass(frozen=True)
class Aim:
    """What a method's answer converges to, where that may differ from what was asked.

    It works on the cause's `hazard`, which censors the other causes, on its `incidence`, or on a `link` of
    the incidence at one time. `terms` are those of its model, if it has one.
    """

    of: Literal["hazard", "incidence", "link"]
    terms: ModelTerms | None = None
    truncated: bool = False
    uncensored: bool = False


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
    comparison: Literal["difference", "ratio", "log_ratio"] = "difference"


@dataclass(frozen=True)
class CoefficientQuestion:
    """The coefficient of a `term`, such as `age`, `stage[II]` or `age:dsa`. The answer is an `Estimate`.

    `terms` are those of the model, unless a method has its own. `columns` are those of the samples.
    """

    cause: int
    term: str
    columns: Columns
    terms: ModelTerms = ModelTerms()


@dataclass(frozen=True)
class TestQuestion:
    """A test of no effect of a covariate. The answer is an `Estimate` with a `p_value`.

    `terms` are those in the model of a Wald test; by default the covariate stands alone, as it does in the
    log-rank and Gray tests. `grouped` says that it has few values, which those tests need.
    """

    cause: int
    covariate: str
    columns: Columns
    terms: ModelTerms
    grouped: bool


@dataclass(frozen=True)
class PredictionQuestion:
    """A model for new subjects' risk by `time`. The answer is a `Predictor`."""

    cause: int
    time: float
