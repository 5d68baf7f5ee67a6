"""A table from the user's survival generator, checked and coded as a `Sample`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.core.usercode.r.wire import Factor
from simstudy.survival.checks import is_pandas
from simstudy.survival.outcome import Outcome, checked_outcome
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.support import OPTIONAL_FIELDS, OptionalField

CENSORING_TIME = "censoring_time"
_OF_THE_OUTCOME = ("time", "event", *OPTIONAL_FIELDS, CENSORING_TIME)
_FEW_VALUES, _MOST_LEVELS = 20, 200

Table = dict[str, np.ndarray | Factor]


def as_table(returned: Any, n: int) -> Table:
    """A DataFrame or a dict of columns, as vectors of `n` values."""
    if not (isinstance(returned, Mapping) or is_pandas(returned) and returned.ndim == 2):
        raise InputError(f"found {type(returned).__name__}; allowed: a data frame, or a dict of columns")
    table: Table = {}
    for name, values in returned.items():
        if not isinstance(name, str) or name in table:
            raise InputError(f"columns need names that are text and differ; found {name!r}")
        table[name] = column = _column(name, values)
        if (shape := (column.codes if isinstance(column, Factor) else column).shape) != (n,):
            raise InputError(f"column {name!r} must have n = {n} values; found the shape {shape}")
    for name in ("time", "event"):
        if name not in table:
            raise InputError(f"the column {name!r} is required; found {', '.join(table) or 'none'}")
    return table


def _column(name: str, values: Any) -> np.ndarray | Factor:
    if isinstance(values, Factor):
        return values
    if type(values) is not np.ndarray and str(getattr(values, "dtype", "")) == "category":
        categories = values.array if is_pandas(values) else values
        return Factor(categories.codes, list(map(str, categories.categories)))
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind not in "OUT" or array.ndim != 1:
        raise InputError(f"column {name!r} holds {array.dtype}; allowed: numbers, text or categories")
    import pandas as pd

    codes, labels = pd.factorize(array.astype(object))
    is_text = [isinstance(label, str) for label in labels]
    if not any(is_text):
        return np.append(np.array(labels, float), np.nan)[codes]
    if not all(is_text):
        raise InputError(f"column {name!r} mixes numbers with text, such as {labels[is_text.index(True)]!r}")
    codes, labels = pd.factorize(array.astype(object), sort=True)
    return Factor(codes, list(labels))


@dataclass(frozen=True)
class TableLayout:
    """What every table of a generator holds."""

    names: frozenset[str]
    columns: Columns
    has_missing: bool

    @classmethod
    def of(cls, tables: Sequence[Table]) -> Self:
        """A category has its levels in their own order if all the tables agree on that, and else sorted."""
        covariates = tuple(name for name in tables[0] if name not in _OF_THE_OUTCOME)
        levels, values, has_missing = {}, {}, False
        for name in covariates:
            parts = [table[name] for table in tables if name in table]
            if factors := [part for part in parts if isinstance(part, Factor)]:
                orders = {tuple(factor.levels) for factor in factors}
                found = (
                    orders.pop()
                    if len(orders) == 1
                    else tuple(sorted({one for order in orders for one in order}))
                )
                if not 2 <= len(found) <= _MOST_LEVELS:
                    raise InputError(
                        f"column {name!r} has {len(found):,} levels; allowed: 2 to {_MOST_LEVELS}"
                    )
                levels[name] = found
                has_missing |= any((factor.codes < 0).any() for factor in factors)
            else:
                distinct = np.unique(np.concatenate([np.asarray(part, float) for part in parts]))
                has_missing |= bool(np.isnan(distinct[-1]))
                if len(distinct) <= _FEW_VALUES:
                    values[name] = tuple(distinct[~np.isnan(distinct)].tolist())
        return cls(frozenset(tables[0]), Columns(covariates, levels, values), has_missing)

    @property
    def outcome_fields(self) -> tuple[OptionalField, ...]:
        return tuple(name for name in OPTIONAL_FIELDS if name in self.names)

    def sample(self, table: Table, causes: Sequence[str], horizon: float) -> Sample:
        if changed := self.names ^ table.keys():
            raise InputError(f"column {min(changed)!r} is in some data sets and not in others")
        outcome = self._outcome(table, causes)
        X, start = np.empty((len(outcome), len(self.columns.names))), 0
        for name in self.columns.covariates:
            coded = self._coded(name, table[name])
            X[:, start : start + coded.shape[1]], start = coded, start + coded.shape[1]
        if np.isinf(X).any():
            raise InputError(
                f"column {self.columns.names[np.isinf(X).any(axis=0).argmax()]!r} has an infinite value"
            )
        return Sample(outcome, X, self.columns, horizon, censoring_time=self._censoring_time(table, outcome))

    def _outcome(self, table: Table, causes: Sequence[str]) -> Outcome:
        allowed = ", ".join(f"{code} for {name}" for code, name in enumerate(["censored", *causes]))
        if isinstance(table["event"], Factor):
            raise InputError(f"column 'event' holds labels; allowed: {allowed}")
        given = {name: table[name] for name in ("time", "event", *self.outcome_fields)}
        outcome = checked_outcome(**{name: _labels(values) for name, values in given.items()})
        if (largest := outcome.event.max()) > len(causes):
            raise InputError(f"column 'event' has the code {largest}; allowed: {allowed}")
        return outcome

    def _coded(self, name: str, values: np.ndarray | Factor) -> np.ndarray:
        levels = self.columns.levels.get(name)
        if levels is None and not isinstance(values, Factor):
            return values[:, None]
        if levels is None or not isinstance(values, Factor):
            raise InputError(f"column {name!r} holds numbers in some data sets, and text in others")
        if new := [level for level in values.levels if level not in levels]:
            raise InputError(
                f"column {name!r} has the {unknown('level', new[0], levels)} "
                "Return it as a Categorical or a factor that lists every level."
            )
        codes = np.array([*map(levels.index, values.levels), np.nan])[values.codes][:, None]
        return np.where(np.isnan(codes), np.nan, codes == np.arange(1, len(levels)))

    def _censoring_time(self, table: Table, outcome: Outcome) -> np.ndarray | None:
        if CENSORING_TIME not in table:
            return None
        times = np.asarray(_labels(table[CENSORING_TIME]), float)
        if not np.all(np.where(outcome.event == 0, times == outcome.time, times >= outcome.time)):
            raise InputError(
                f"column {CENSORING_TIME!r} must equal time for the censored, and be no "
                "earlier for the others"
            )
        return times


def _labels(values: np.ndarray | Factor) -> np.ndarray:
    return np.array([*values.levels, None], object)[values.codes] if isinstance(values, Factor) else values
