"""What estimands ask of methods, in terms of the sample alone. Causes are event codes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from simstudy.core.prose import in_words
from simstudy.survival.sample import Columns, Subgroup

Quantity = Literal["risk", "time_lost"]
Comparison = Literal["difference", "ratio", "log_ratio"]
Contrast = Literal["ate", "att", "observed"]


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
    the incidence at one time. `terms` are those of its model, if it has one. `balance` says how it makes two
    arms alike, if it does: by "weights" or a "model", for either contrast, or by "matching", for arm 1.
    """

    of: Literal["hazard", "incidence", "link"]
    terms: ModelTerms | None = None
    truncated: bool = False
    uncensored: bool = False
    balance: Literal["weights", "model", "matching"] | None = None
    ignores_entry: bool = False

    @property
    def quantity(self) -> Literal["hazard", "incidence"]:
        """What it works on, whatever the link."""
        return "incidence" if self.of == "link" else self.of


@dataclass(frozen=True)
class RiskQuestion:
    """The risk by a time, or its integral, the restricted mean time lost. The answer is an `Estimate`.

    Parameters
    ----------
    cause
        The event code of interest.
    time
        The time by which the risk is asked for.
    level
        The confidence level.
    quantity
        "risk" or "time_lost".
    subgroup
        (column, low, high) for each condition. It keeps the rows with low <= value <= high.
    at
        A value for every column of X, if it is about one subject.
    arm
        A 0/1 column, if it asks for arm 1 against arm 0.
    comparison
        Of those arms: "difference", "ratio" or "log_ratio".
    contrast
        "ate" for the arm's effect in everyone, "att" for that in arm 1, or "observed" for the arms as they
        are. None if the arm is randomised.
    """

    cause: int
    time: float
    level: float
    quantity: Quantity = "risk"
    subgroup: Subgroup = ()
    at: tuple[float, ...] | None = None
    arm: str | None = None
    comparison: Comparison = "difference"
    contrast: Contrast | None = None

    @property
    def is_overall(self) -> bool:
        """Whether it asks for the plain risk of everyone."""
        return self.quantity == "risk" and not self.subgroup and self.at is None and self.arm is None


@dataclass(frozen=True)
class CoefficientQuestion:
    """A coefficient of a regression. The answer is an `Estimate`.

    Parameters
    ----------
    cause
        The event code of interest.
    term
        Such as `age`, `stage[II]` or `age:dsa`.
    columns
        Those of the samples.
    terms
        Those of the model, unless a method has its own.
    contrast
        "ate" or "att", if the term is an arm and the model is that of everyone, or of those of arm 1, had
        they been in each arm.
    """

    cause: int
    term: str
    columns: Columns
    terms: ModelTerms = ModelTerms()
    contrast: Contrast | None = None


@dataclass(frozen=True)
class TestQuestion:
    """A test of no effect of a covariate. The answer is an `Estimate` with a `p_value`.

    Parameters
    ----------
    cause
        The event code of interest.
    covariate
        The one that is tested.
    columns
        Those of the samples.
    terms
        Those in the model of a Wald test.
    grouped
        The covariate stands alone and has few values, which the log-rank and Gray tests need.
    """

    cause: int
    covariate: str
    columns: Columns
    terms: ModelTerms
    grouped: bool


@dataclass(frozen=True)
class PredictionQuestion:
    """A model for new subjects' risk by a time. The answer is a `Predictor`.

    Parameters
    ----------
    cause
        The event code of interest.
    time
        The time by which risks are predicted.
    lenient
        A regression that fails may leave out, with a warning, the columns that have too few events.
    """

    cause: int
    time: float
    lenient: bool = False


@dataclass(frozen=True)
class SelectionQuestion:
    """Which covariates act on a cause. The answer is a collection of their names, or of their columns'.

    Parameters
    ----------
    cause
        The event code of interest.
    columns
        Those of the samples.
    """

    cause: int
    columns: Columns


Question = RiskQuestion | CoefficientQuestion | TestQuestion | PredictionQuestion | SelectionQuestion
