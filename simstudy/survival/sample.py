"""One survival data set as methods see it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.survival.checks import group_codes
from simstudy.survival.outcome import ANY_CAUSE, Outcome
from simstudy.survival.support import OptionalField

if TYPE_CHECKING:
    import pandas as pd

DataView = Literal["observed", "uncensored", "censoring_complete", "complete"]
Subgroup = tuple[tuple[str, float, float], ...]  # (column, low, high) for each condition


@dataclass(frozen=True)
class Columns:
    """The covariates of a sample, and the columns of its X that code them.

    Parameters
    ----------
    covariates
        Their names. Each has one column of that name, unless it has levels.
    levels
        Of the categorical ones. Each level but the first has an indicator, `name[level]`.
    values
        Of the numeric ones that are known to have few.
    """

    covariates: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    values: Mapping[str, tuple[float, ...]] = field(default_factory=dict, hash=False)

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """Every name that a term may use."""
        return tuple(dict.fromkeys(self.covariates + self.names))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the columns of X."""
        return tuple(name for covariate in self.covariates for name in self.of(covariate))

    @cached_property
    def _numeric(self) -> frozenset[str]:
        return frozenset(self.covariates).difference(self.levels)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def of(self, covariate: str) -> tuple[str, ...]:
        """The columns of a covariate. The name of a single indicator stands for itself."""
        if covariate in self.levels:
            return tuple(f"{covariate}[{level}]" for level in self.levels[covariate][1:])
        if covariate not in self._numeric and covariate not in self._places:
            raise InputError(unknown("covariate", covariate, self.spellings))
        return (covariate,)

    def is_binary(self, column: str) -> bool:
        """Whether it is known to hold only 0 and 1, and to be its covariate's only column."""
        two_levels = (self.of(name) for name, levels in self.levels.items() if len(levels) == 2)
        return self.values.get(column) == (0, 1) or (column,) in two_levels

    def labels(self, X: np.ndarray, covariate: str) -> np.ndarray:
        """A complete covariate's values, or its levels as text."""
        values = X[:, self.positions(covariate)]
        if covariate not in self.levels:
            return values[:, 0]
        return np.array(self.levels[covariate])[(values @ np.arange(1, values.shape[1] + 1)).astype(int)]

    def positions(self, *covariates: str) -> list[int]:
        """Of these covariates' columns in X."""
        return [self._places[name] for covariate in covariates for name in self.of(covariate)]

    def frame(self, X: np.ndarray) -> "pd.DataFrame":
        """One column a covariate, with categories by their labels."""
        import pandas as pd

        return pd.DataFrame(self.by_covariate(X, pd.Categorical.from_codes), index=pd.RangeIndex(len(X)))

    def by_covariate(
        self, X: np.ndarray, category: Callable[[np.ndarray, tuple[str, ...]], Any]
    ) -> dict[str, Any]:
        """Each one's values. A `category` is made from its codes, with -1 for missing, and its levels."""
        table, start = {}, 0
        for covariate in self.covariates:
            levels = self.levels.get(covariate)
            width = 1 if levels is None else len(levels) - 1
            values, start = X[:, start : start + width], start + width
            if levels is None:
                table[covariate] = values[:, 0]
            else:
                codes = np.nan_to_num(values @ np.arange(1, len(levels)), nan=-1).astype(int)
                table[covariate] = category(codes, levels)
        return table


@dataclass(eq=False)
class Sample:
    """One survival data set. Methods share it, so none may change its arrays.

    Parameters
    ----------
    outcome
        An `Outcome`.
    X
        float64, one row a subject, with NaN where a value is missing.
    columns
        The `Columns` of X.
    horizon
        The study's.
    uncensored
        Of simulated data: gives the same subjects, followed to the administrative end.
    complete_X
        Of simulated data: X before values went missing, if any did.
    knots_from
        Of a resample: the sample from which formulas learn their knots and centres, if not from this one.
    censoring_time
        Of simulated data: when each subject would have been censored had it had no event; or one time for
        all.
    """

    outcome: Outcome
    X: np.ndarray
    columns: Columns
    horizon: float
    uncensored: Callable[[], "Sample"] | None = None
    complete_X: np.ndarray | None = None
    knots_from: "Sample | None" = None
    censoring_time: np.ndarray | float | None = None
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.X)

    # A user's method has its own copy, and may assign to these two, as in `sample.time /= 365.25`.
    @property
    def time(self) -> np.ndarray:
        """Of each subject's event or censoring."""
        return self.outcome.time

    @time.setter
    def time(self, time: np.ndarray) -> None:
        self.outcome = replace(self.outcome, time=time)

    @property
    def event(self) -> np.ndarray:
        """0 for censored, and 1, 2, ... for the causes."""
        return self.outcome.event

    @event.setter
    def event(self, event: np.ndarray) -> None:
        self.outcome = replace(self.outcome, event=event)

    @property
    def y(self) -> np.ndarray:
        """The whole outcome, as the public estimators take it."""
        return self.outcome.to_array()

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns of X."""
        return self.columns.names

    def shared[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Builds once what several methods need. It must depend on nothing but `key` and this sample."""
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def groups(self, covariate: str) -> np.ndarray:
        """Codes 0, 1, ... for the values that a covariate takes here."""
        values = self.X[:, self.columns.positions(covariate)]
        return group_codes(values @ np.arange(1.0, values.shape[1] + 1), len(self), covariate)[0]

    def take(self, rows: np.ndarray) -> "Sample":
        """The subjects that an index array or a mask picks."""
        whole = self.uncensored
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(
            self,
            outcome=self.outcome.take(rows),
            X=self.X.take(rows, axis=0),
            uncensored=None if whole is None else lambda: whole().take(rows),
            complete_X=None if self.complete_X is None else self.complete_X[rows],
            censoring_time=self.censoring_time[rows]
            if isinstance(self.censoring_time, np.ndarray)
            else self.censoring_time,
        )

    def copy(self) -> "Sample":
        """What an analyst would have of it, in arrays of its own."""
        return Sample(self.outcome.copy(), self.X.copy(), self.columns, self.horizon)

    def view(
        self, data: DataView, truncate: bool, cause: int = 1, ignore: tuple[OptionalField, ...] = ()
    ) -> "Sample":
        """As a method sees it when asked about a cause.

        Methods with the same options share it, and so its sort. For `ANY_CAUSE`, every event is of cause 1.
        """
        sample = self.shared("uncensored", self._without_censoring) if data == "uncensored" else self
        sample = sample.complete() if data == "complete" else sample
        if cause == ANY_CAUSE:
            sample = sample._with("composite", Outcome.composite)
        elif data == "censoring_complete":
            if (until := self.censoring_time) is None:
                raise InputError('data = "censoring_complete" needs the censoring times of simulated data')
            sample = sample._with((data, cause), lambda outcome: outcome.censoring_complete(cause, until))
        if ignore:
            sample = sample._with(("without", ignore), lambda outcome: outcome.without(*ignore))
        return sample.shared("truncated", sample._truncated) if truncate else sample

    def complete(self) -> "Sample":
        """With the values that it had before any went missing, where those are known."""
        known = self.complete_X
        return self if known is None else self.shared("before missing", lambda: self.with_values(known))

    def with_values(self, X: np.ndarray) -> "Sample":
        """The same subjects with this X, in which nothing is missing."""
        whole = self.uncensored
        uncensored = None if whole is None else lambda: whole().with_values(X)
        return replace(self, X=X, complete_X=None, uncensored=uncensored)

    def stratified(self, labels: np.ndarray) -> "Sample":
        """With these strata in its outcome."""
        return replace(self, outcome=replace(self.outcome, strata=labels))

    def inside(self, subgroup: Subgroup) -> np.ndarray:
        """Whether each subject meets all the conditions."""
        inside = np.ones(len(self), bool)
        for column, low, high in subgroup:
            values = self.X[:, self.names.index(column)]
            inside &= (low <= values) & (values <= high)
        return inside

    def to_frame(self) -> "pd.DataFrame":
        """The outcome's fields and the covariates, with categories by their labels."""
        frame = self.columns.frame(self.X)
        for position, (name, values) in enumerate(self.outcome.arrays().items()):
            frame.insert(position, name, values.copy())
        return frame

    def _truncated(self) -> "Sample":
        entry = self.outcome.entry
        sample = self if entry is None else self.take(entry < self.horizon)
        return replace(sample, outcome=sample.outcome.truncated(self.horizon))

    def _without_censoring(self) -> "Sample":
        if self.uncensored is None:
            raise InputError('data = "uncensored" needs simulated data')
        return replace(self.uncensored(), knots_from=self.knots_from)

    def _with(self, key: Hashable, change: Callable[[Outcome], Outcome]) -> "Sample":
        return self.shared(key, lambda: replace(self, outcome=change(self.outcome)))
