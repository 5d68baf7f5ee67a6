"""A cohort's usable rows, and how they were laid out in its file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.cohorts.wording import Wording
from simstudy.core.arguments import option
from simstudy.core.errors import InputError, NotEstimable
from simstudy.reading import folded
from simstudy.reading.events import event_key
from simstudy.reading.outcome_layout import DAYS_IN, OutcomeLayout
from simstudy.survival.checks import check_horizon
from simstudy.survival.formula import Design
from simstudy.survival.outcome import Outcome
from simstudy.survival.terms.categories import CATEGORY_FUNCTIONS
from simstudy.survival.terms.expanding import products_of
from simstudy.survival.terms.syntax import Node

NO_FORMULA = "1"


@dataclass(frozen=True)
class Layout:
    """Which columns hold what."""

    outcome: OutcomeLayout
    formula: str
    drop_missing: bool = False
    scores: Sequence[str] = ()
    risks: Sequence[str] = ()
    groups: Sequence[str] = ()  # columns, or conditions such as "age > 65"
    centres: str | None = None  # a column, each of whose values is left out in turn
    imputations: int | None = None  # of missing covariates; 0 for none, and None where that is no option
    wording: Wording = field(default_factory=Wording)


@dataclass(eq=False)
class Cohort:
    """The usable rows. The tables keep the file's row numbers as their index."""

    name: str
    layout: Layout
    formula: str
    outcome: Outcome
    causes: dict[int, str]  # by event code, with the cause of interest first
    covariates: pd.DataFrame
    scores: pd.DataFrame
    groups: pd.DataFrame
    dropped: int
    notes: list[str] = field(default_factory=list)
    centres: pd.Categorical | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def time(self) -> np.ndarray:
        return self.outcome.time

    @property
    def event(self) -> np.ndarray:
        return self.outcome.event

    @property
    def cause(self) -> int:
        return next(iter(self.causes))

    @property
    def rows(self) -> pd.Index:
        return self.covariates.index

    @cached_property
    def y(self) -> np.ndarray:
        """For the curves of all the patients, so without the strata, which are the models'."""
        return self.outcome.without("strata").to_array()

    @property
    def time_unit(self) -> str:
        """As stated, or as the name of the column of times shows; else empty."""
        name = folded(self.layout.outcome.time_name)
        return self.layout.wording.time_unit or (name if name in DAYS_IN else "")

    @property
    def time_label(self) -> str:
        name = self.time_unit or self.layout.outcome.time_name
        return "Time" if folded(name) == "time" else f"Time ({name})"

    def cause_name(self, cause: str) -> str:
        """Its label; or else a word as it is, and a code as `cause 1`."""
        if cause in self.layout.wording.labels:
            return self.layout.wording.name(cause)
        is_word = any(isinstance(event_key(part), str) for part in cause.split(" or "))
        return cause if is_word else f"cause {cause}"

    @property
    def event_name(self) -> str:
        """Of the cause of interest."""
        return self.cause_name(self.causes[self.cause])

    def design(self, completed: pd.DataFrame | None = None) -> Design:
        """Of its covariates, or of an imputation of them."""
        table = self.covariates if completed is None else completed
        with self._by_row(table):
            return Design(self.formula, table)

    def encoded(self, design: Design, table: pd.DataFrame) -> np.ndarray:
        """`table` holds rows of its covariates."""
        with self._by_row(table):
            return design(table)

    def require_follow_up(self, horizon: Any, name: str = "horizon", rows: Any = slice(None)) -> float:
        """The horizon as a number, if these rows are followed that long."""
        where = "" if isinstance(rows, slice) else " for each part of the split"
        time, horizon = self.time[rows], check_horizon(horizon)
        if not 0 < horizon <= time.max():
            problem = "is past follow-up" if horizon else "leaves no time for events"
            raise InputError(
                f"{self.name}: the horizon {horizon:g} {problem}. The longest time in "
                f"{self.layout.outcome.time_name!r} is {time.max():.10g}, "
                f"in row {self.rows[rows][time.argmax()]}. "
                f"Choose {option(name)} above 0 and up to that{where}, in the same unit."
            )
        return horizon

    def cases(self, horizon: float, code: int) -> np.ndarray:
        return self.outcome.cases(code, horizon)

    def require_cases(self, horizon: float) -> None:
        if not self.cases(horizon, self.cause).any():
            raise InputError(f"nobody has {self.event_name} by the horizon {horizon:g}; choose a later one")

    @contextmanager
    def _by_row(self, table: pd.DataFrame) -> Iterator[None]:
        """The formula's messages count positions, which the user does not see."""

        def row(found: re.Match[str]) -> str:
            position = int(found[1])
            is_imputed = len(table) == len(self) and self.covariates.iloc[position].isna().any()
            return f"in row {table.index[position]}" + ", as imputed from the other rows" * bool(is_imputed)

        try:
            yield
        except (InputError, NotEstimable) as error:
            raise InputError(f"{self.name}: " + re.sub(r"(?:at )?position (\d+)", row, str(error))) from None


class AtHorizon(NamedTuple):
    """A cohort with the time by which its risks are predicted."""

    cohort: Cohort
    horizon: float


def is_coded(name: str, formula: str) -> bool:
    """Whether the formula makes categories of this column's numbers, as `C(grade)` does."""
    calls = (node for product in products_of(formula) for factor in product for node in factor.walk())
    return any(
        call.kind == "call" and call.value in CATEGORY_FUNCTIONS and call.parts[0].text == name
        for call in calls
    )


def is_computed_on(name: str, formula: str) -> bool:
    """Whether the formula takes this column only as a number, as `log(nodes)` and `stage >= 3` do."""

    def computes(factor: Node) -> bool:
        named = factor.kind == "name" or is_coded(name, factor.text)
        return not named and not any(node.kind in ("string", "level") for node in factor.walk())

    return all(
        computes(factor) for product in products_of(formula) for factor in product if name in factor.names
    )
