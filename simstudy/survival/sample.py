"""One data set, as methods see it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.survival.outcome import group_codes

if TYPE_CHECKING:
    import pandas as pd

    from simstudy.survival.risk_sets import RiskSets


@dataclass(frozen=True)
class Columns:
    """The covariates, and the columns of X that code them.

    A categorical covariate has an indicator `name[level]` for each level but the first. Any other has one
    column of its own name. `values` lists those of the numeric covariates that are known to have few.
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
        return tuple(name for covariate in self.covariates for name in self.of(covariate))

    def of(self, covariate: str) -> tuple[str, ...]:
        """The columns of a covariate. The name of a single indicator stands for itself."""
        if covariate in self.levels:
            return tuple(f"{covariate}[{level}]" for level in self.levels[covariate][1:])
        if covariate not in self.covariates and covariate not in self.names:
            raise InputError(unknown("covariate", covariate, self.spellings))
        return (covariate,)

    def positions(self, *covariates: str) -> list[int]:
        return [self.names.index(name) for covariate in covariates for name in self.of(covariate)]

    def frame(self, X: np.ndarray) -> "pd.DataFrame":
        """One column a covariate, with categories by their labels."""
        import pandas as pd

        table: dict[str, Any] = {}
        for covariate in self.covariates:
            values = X[:, self.positions(covariate)]
            if covariate in self.levels:
                codes = np.nan_to_num(values @ np.arange(1, values.shape[1] + 1), nan=-1).astype(int)
                table[covariate] = pd.Categorical.from_codes(codes, self.levels[covariate])
            else:
                table[covariate] = values[:, 0]
        return pd.DataFrame(table, index=pd.RangeIndex(len(X)))


@dataclass(eq=False)
class Sample:
    """Subjects in the order drawn. Methods share it, so none may change its arrays.

    `time` is float64. `event` is int64, with 0 for censored. `X` is float64, one row a subject, with NaN
    where a value is missing.
    """

    time: np.ndarray
    event: np.ndarray
    X: np.ndarray
    columns: Columns
    horizon: float
    # Only simulated data have these two.
    uncensored: Callable[[], "Sample"] | None = None  # the same subjects, followed to the administrative end
    complete_X: np.ndarray | None = None  # X before values went missing; None if none did
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns.names

    @cached_property
    def sets(self) -> "RiskSets":
        """The sorted sample, which all methods share."""
        from simstudy.survival.risk_sets import RiskSets

        return RiskSets(self.time, self.event)

    def shared(self, key: Hashable, build: Callable[[], Any]) -> Any:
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
        return replace(
            self,
            time=self.time[rows],
            event=self.event[rows],
            X=self.X[rows],
            uncensored=None if whole is None else lambda: whole().take(rows),
            complete_X=None if self.complete_X is None else self.complete_X[rows],
        )

    def truncated(self) -> "Sample":
        """Follow-up cut at the horizon."""
        event = np.where(self.time > self.horizon, 0, self.event)
        return replace(self, time=np.minimum(self.time, self.horizon), event=event)

    def view(self, uncensored: bool, truncate: bool) -> "Sample":
        """As a method sees it. Methods with the same options share it, and so its sort."""
        sample = self
        if uncensored:
            if self.uncensored is None:
                raise InputError('data = "uncensored" needs simulated data')
            sample = self.shared("uncensored", self.uncensored)
        return sample.shared("truncated", sample.truncated) if truncate else sample

    def to_frame(self) -> "pd.DataFrame":
        frame = self.columns.frame(self.X)
        frame.insert(0, "time", self.time.copy())
        frame.insert(1, "event", self.event.copy())
        return frame
