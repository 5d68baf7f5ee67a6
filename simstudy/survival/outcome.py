"""What happened to each subject: as users give it, and as every fit and metric takes it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError, unknown
from simstudy.survival.checks import as_numbers, bad_rows, check_times
from simstudy.survival.support import OPTIONAL_FIELDS, OptionalField

if TYPE_CHECKING:
    from simstudy.survival.risk_sets import RiskSets

ANY_CAUSE = -1  # in place of an event code: the first event, whatever its cause
_FIELDS = ("time", "event", *OPTIONAL_FIELDS)
_PLAIN = np.dtype([("time", np.float64), ("event", np.int64)])


class Coded(NamedTuple):
    """The distinct `labels`, ascending, and each subject's position among them."""

    labels: np.ndarray
    codes: np.ndarray


@dataclass(eq=False)
class Outcome:
    """Subjects' outcomes as arrays, which it trusts and nothing may change. `Outcome.of(y)` checks a `y`.

    Parameters
    ----------
    time
        To the event or censoring, as float64.
    event
        0 for censored and 1, 2, ... for the causes, as int64.
    entry
        The time from which each subject is at risk.
    weights
        Sampling weights.
    strata, cluster
        A label for each subject.
    """

    time: np.ndarray
    event: np.ndarray
    entry: np.ndarray | None = None
    weights: np.ndarray | None = None
    strata: np.ndarray | None = None
    cluster: np.ndarray | None = None
    _sets: "RiskSets | None" = field(default=None, init=False, repr=False)

    @staticmethod
    def of(y: Any) -> "Outcome":
        """A checked copy of an `ss.outcome`, or of scikit-survival's form: a boolean and then the time."""
        names = y.dtype.names if isinstance(y, np.ndarray) else None
        if names == ("time", "event"):
            return checked_outcome(y["time"], y["event"])
        if names and "time" in names and "event" in names:
            if strangers := [name for name in names if name not in _FIELDS]:
                raise InputError(f"y has an {unknown('field', strangers[0], _FIELDS)}")
            return checked_outcome(**{name: y[name] for name in names})
        if names and len(names) == 2 and y.dtype[0] == np.bool_:
            return checked_outcome(y[names[1]], y[names[0]])
        raise InputError(f"y must come from simstudy.outcome(time, event); found {type(y).__name__}")

    def __len__(self) -> int:
        return len(self.time)

    @property
    def fields(self) -> tuple[OptionalField, ...]:
        """The optional ones that it has."""
        if self.entry is None and self.weights is None and self.strata is None and self.cluster is None:
            return ()  # every fit asks, and a small one takes only microseconds
        return tuple(name for name in OPTIONAL_FIELDS if getattr(self, name) is not None)

    @property
    def sets(self) -> "RiskSets":
        """The subjects sorted by stratum and time, which all fits of this outcome share."""
        if self._sets is None:
            strata = None if self.strata is None else self.coded_strata.codes
            self._sets = _risk_sets()(self.time, self.event, self.entry, self.weights, strata)
        return self._sets

    @cached_property
    def coded_strata(self) -> Coded:
        """Of an outcome that has strata."""
        labels = np.unique(strata := np.asarray(self.strata))
        return Coded(labels, labels.searchsorted(strata))

    @cached_property
    def units(self) -> np.ndarray:
        """Codes 0, 1, ... of the independent units: the clusters, or else the subjects."""
        return (
            np.arange(len(self)) if self.cluster is None else np.unique(self.cluster, return_inverse=True)[1]
        )

    @property
    def is_robust(self) -> bool:
        """Whether its standard errors must be sandwiches."""
        return self.weights is not None or self.cluster is not None

    @property
    def relative_weights(self) -> np.ndarray:
        """The weights, or ones, with a mean of 1."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    def by_cluster(self, influence: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Influences summed within clusters, so that their squares sum to a variance.

        Their last axis follows the subjects, or these `rows`.
        """
        if self.cluster is None:
            return influence
        units = self.units[rows]
        sums = np.array([np.bincount(units, each) for each in influence.reshape(-1, len(units))])
        return sums.reshape(*influence.shape[:-1], -1) * self.spread_is_known()

    def spread_is_known(self) -> float:
        """1, or NaN with a warning if one cluster holds everyone, whose influences would sum to 0."""
        if self.cluster is None or self.units.any():
            return 1.0
        warnings.warn("a single cluster gives no standard error", RuntimeWarning, stacklevel=1)
        return np.nan

    def arrays(self) -> dict[str, np.ndarray]:
        """Every field that it has, by name."""
        arrays = {"time": self.time, "event": self.event}
        for name in self.fields:
            arrays[name] = getattr(self, name)
        return arrays

    def to_array(self) -> np.ndarray:
        """As the `y` of the public estimators."""
        arrays = self.arrays()
        dtype = [(name, values.dtype) for name, values in arrays.items()] if self.fields else _PLAIN
        y = np.empty(len(self.time), dtype)
        for name, values in arrays.items():
            y[name] = values
        return y

    def take(self, rows: np.ndarray) -> Self:
        """The subjects that an index array or a mask picks."""
        if not self.fields:
            return type(self)(self.time[rows], self.event[rows])
        return self._each(lambda values: values[rows])

    def with_sample_weight(self, sample_weight: ArrayLike) -> Self:
        """With these as its weights, once they are checked."""
        if self.weights is not None:
            raise InputError("give weights in the outcome or as sample_weight, not both")
        return replace(self, weights=_weights(sample_weight, len(self)))

    def without(self, *names: OptionalField) -> Self:
        """Itself, if it has none of these fields."""
        dropped: dict[str, Any] = {name: None for name in names if getattr(self, name) is not None}
        return replace(self, **dropped) if dropped else self

    def copy(self) -> Self:
        """With arrays of its own."""
        return self._each(np.copy)

    def within(self, groups: np.ndarray) -> list[tuple[np.ndarray, Self]]:
        """For each of the codes 0, 1, ... in `groups` that occurs: its rows by time, and their outcome."""
        from simstudy.survival.risk_sets import group_members

        order = self.sets.order
        members = (order[positions] for positions in group_members(groups[order]))
        return [(rows, self.take(rows)) for rows in members if len(rows)]

    def cases(self, cause: int, horizon: float) -> np.ndarray:
        """Whether each subject is seen to have the cause by the horizon."""
        return (self.event == cause) & (self.time <= horizon)

    def censoring_others(self, cause: int) -> Self:
        """With the events of every other cause as censorings, which is the outcome of a net risk."""
        return replace(self, event=(self.event == cause) * cause)

    def pooling_others(self, cause: int) -> Self:
        """With all the other causes as one."""
        return replace(self, event=np.where((self.event == 0) | (self.event == cause), self.event, cause + 1))

    def composite(self) -> Self:
        """With all the causes as cause 1."""
        return replace(self, event=np.sign(self.event))

    def of_cause(self, cause: int) -> tuple[Self, int]:
        """Itself and the code; or for `ANY_CAUSE`, the composite and 1."""
        return (self.composite(), 1) if cause == ANY_CAUSE else (self, cause)

    def censoring_complete(self, cause: int, censoring_time: np.ndarray | float) -> Self:
        """Those with a competing event stay at risk until their censoring time (Fine and Gray 1999)."""
        competing = (self.event != 0) & (self.event != cause)
        until = np.minimum(censoring_time, self.time.max())  # later changes no risk set, and may be infinite
        return replace(self, time=np.where(competing, until, self.time), event=self.event * ~competing)

    def truncated(self, horizon: float) -> Self:
        """With follow-up cut at the horizon, before which everyone must have entered."""
        event = np.where(self.time > horizon, 0, self.event)
        return replace(self, time=np.minimum(self.time, horizon), event=event)

    def _each(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        return type(self)(**{name: change(values) for name, values in self.arrays().items()})


@cache
def _risk_sets() -> type["RiskSets"]:
    """Imported on first use, as planning a study needs no compiler."""
    from simstudy.survival.risk_sets import RiskSets

    return RiskSets


def checked_outcome(
    time: ArrayLike,
    event: ArrayLike,
    entry: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
) -> Outcome:
    """From the arguments of `outcome`."""
    times, codes = check_times(time, "time"), _event_codes(event)
    if len(times) != len(codes) or not len(times):
        raise InputError(f"time and event need the same length, above 0; found {len(times)} and {len(codes)}")
    return Outcome(
        times,
        codes,
        None if entry is None else _entry(entry, times),
        None if weights is None else _weights(weights, len(times)),
        None if strata is None else as_labels(strata, "strata", len(times)),
        None if cluster is None else as_labels(cluster, "cluster", len(times)),
    )


def _event_codes(event: ArrayLike) -> np.ndarray:
    codes = np.asarray(event)
    if codes.dtype.kind not in "ib" or codes.ndim != 1 or (len(codes) and codes[codes.argmin()] < 0):
        codes = as_numbers(event, "event (0 for censored; 1, 2, ... for the causes)")
        bad = ~np.isfinite(codes) | (codes < 0) | (codes != np.floor(codes))
        if bad.any():
            raise bad_rows("event", "0 for censored, or 1, 2, ... for a cause", codes, bad)
    return codes.astype(np.int64)


def _entry(entry: ArrayLike, time: np.ndarray) -> np.ndarray:
    values = _one_a_subject(check_times(entry, "entry"), "entry", len(time))
    if (late := values >= time).any():
        raise bad_rows("entry", "before the subject's time", values, late)
    return values


def _weights(weights: ArrayLike, count: int) -> np.ndarray:
    values = _one_a_subject(check_times(weights, "weights"), "weights", count)
    if not values.any():
        raise InputError("weights are all 0, which leaves no subject")
    return values


def as_labels(labels: ArrayLike, name: str, count: int) -> np.ndarray:
    """As numbers or as text, since a structured array of objects cannot be saved or hashed."""
    if hasattr(labels, "dtype"):
        typed = _one_a_subject(np.array(labels), name, count)
        if typed.dtype.kind in "biuU" or typed.dtype.kind == "f" and not np.isnan(typed).any():
            return typed
    import pandas as pd

    values = _one_a_subject(np.asarray(labels, object), name, count)
    if (missing := pd.isna(values)).any():
        raise bad_rows(name, "a label", values, missing)
    is_text = [isinstance(label, str) for label in values]
    if any(is_text) and not all(is_text):
        raise InputError(f"{name} mixes numbers with text, such as {values[is_text.index(True)]!r}")
    typed = np.array(values.tolist())
    return typed.astype(str) if typed.dtype == object else typed


def _one_a_subject(values: np.ndarray, name: str, count: int) -> np.ndarray:
    if values.shape != (count,):
        raise InputError(
            f"{name} needs a value for each of the {count} subjects; found the shape {values.shape}"
        )
    return values
