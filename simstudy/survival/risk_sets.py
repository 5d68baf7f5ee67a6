"""A sample sorted once, with the counts at each distinct time that every estimator starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival.jit import kernel


@dataclass(frozen=True, slots=True)
class Steps:
    """A right-continuous step function. `values[0]` holds before `times[0]`, `values[k + 1]` from `times[k]`.

    So `values[sets.slot]` is its value just before each sorted row's own time.
    """

    times: np.ndarray
    values: np.ndarray

    def at(self, times: Any) -> Any:
        return self.values[self.times.searchsorted(times, "right")]

    def before(self, times: Any) -> Any:
        """The left limit."""
        return self.values[self.times.searchsorted(times, "left")]


@dataclass(slots=True)
class FollowUp:
    """The last observed time, and whether anyone was censored at it, which leaves later times unknown."""

    last: float
    censored: bool

    def require(self, time: float) -> None:
        if self.censored and time > self.last:
            raise NotEstimable(
                f"time {time:.10g} is past follow-up; these data support times from 0 to {self.last:.10g}"
            )


class RiskSets:
    """The sorted sample. It trusts its input, and comes from `Outcome.sets`.

    By sorted row: `order` (its row in the input), `event`, and `slot` (the index of its time in `times`).
    By distinct time, ascending: `times`, and as floats `at_risk`, `events` (any cause) and `censored`.
    These are counts, never positions. The order of tied rows is arbitrary. Nothing may change these arrays.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        time, event = kernel_array(time, np.float64), kernel_array(event, np.int64)
        self.order = time.argsort()
        by_row, by_time = np.empty((2, len(time)), np.int64), np.empty((4, len(time)))
        size = _tabulate(time, event, self.order, by_row, by_time)
        self.event, self.slot, self.times = by_row[0], by_row[1], by_time[0, :size]
        self.at_risk, self.events, self.censored = by_time[1, :size], by_time[2, :size], by_time[3, :size]
        self._counts: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.order)

    @property
    def time(self) -> np.ndarray:
        """By sorted row."""
        return self.times[self.slot]

    @property
    def causes(self) -> list[int]:
        """The event codes that occur."""
        return [code for code in np.unique(self.event).tolist() if code]

    def count(self, cause: int) -> np.ndarray:
        """The events of one cause at each of `times`."""
        if cause not in self._counts:
            self._counts[cause] = counts = np.zeros(len(self.times))
            _count(self.event, self.slot, cause, counts)
        return self._counts[cause]

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """Values by sorted row, put back in the order of the input."""
        result = np.empty_like(values)
        result[self.order] = values
        return result

    def follow_up(self, only: int | None = None) -> FollowUp:
        """With `only`, the events of every other cause count as censorings."""
        events = self.events if only is None else self.count(only)
        return FollowUp(self.times[-1], events[-1] < self.at_risk[-1])

    @cached_property
    def censoring(self) -> Steps:
        """G, the product of 1 - c/(Y - d): events leave before tied censorings. For IPCW and metrics."""
        return Steps(self.times, _product_limit(self.censored, self.at_risk - self.events))

    @cached_property
    def fine_gray_censoring(self) -> Steps:
        """G*, the product of 1 - c/Y."""
        return Steps(self.times, _product_limit(self.censored, self.at_risk))


def group_members(codes: np.ndarray) -> list[np.ndarray]:
    """For each code, the ascending positions that hold it."""
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def kernel_array(values: Any, dtype: type = np.float64) -> np.ndarray:
    """Contiguous and writable, so that a kernel is compiled for one signature. Copies only if it must."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.writeable else values.copy()


@kernel
def _tabulate(
    time: np.ndarray, event: np.ndarray, order: np.ndarray, by_row: np.ndarray, by_time: np.ndarray
) -> int:
    """Fills the arrays of `RiskSets`, and returns the number of distinct times."""
    n, codes, slot = len(order), by_row[0], by_row[1]
    times, at_risk, events, censored = by_time[0], by_time[1], by_time[2], by_time[3]
    for i in range(n):  # a loop of its own, so that cache misses overlap
        times[i], codes[i] = time[order[i]], event[order[i]]
    k, first, failed = -1, 0, 0
    for i in range(n):
        if i == 0 or times[i] != times[k]:
            k, first, failed = k + 1, i, 0
            times[k], at_risk[k] = times[i], n - i
        failed += codes[i] != 0
        slot[i], events[k], censored[k] = k, failed, i + 1 - first - failed
    return k + 1


@kernel
def _count(event: np.ndarray, slot: np.ndarray, cause: int, counts: np.ndarray) -> None:
    for i in range(len(event)):
        counts[slot[i]] += event[i] == cause


@kernel
def _product_limit(leaving: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
    values = np.empty(len(leaving) + 1)
    values[0] = value = 1.0
    for k in range(len(leaving)):
        value *= 1.0 if leaving[k] == 0 else (at_risk[k] - leaving[k]) / at_risk[k]
        values[k + 1] = value
    return values
