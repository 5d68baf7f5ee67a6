"""A sample sorted once, with the counts at each distinct time that every estimator starts from."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, Self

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
    """The last observed time, and whether anyone was censored at it, which leaves later times unknown.

    At the time `emptied`, all who were at risk had an event, though others entered later.
    """

    last: float
    censored: bool
    emptied: float = inf

    def require(self, time: float) -> None:
        if self.censored and time > self.last:
            raise NotEstimable(
                f"time {time:.10g} is past follow-up; these data support times from 0 to {self.last:.10g}"
            )
        if time >= self.emptied:
            raise NotEstimable(
                f"at time {self.emptied:.10g} all who had entered and were at risk had an event, so that "
                "those who enter later would not count. Start the clock later, or end follow-up before then."
            )


class RiskSets:
    """The sample, sorted by stratum and time. It trusts its input, and comes from `Outcome.sets`.

    A slot is a distinct time of a stratum. By slot: `times`, and the weight of those `at_risk`, of the
    `events` (any cause) and of the `censored`. By sorted row: `order` (its row in the input), `event`,
    `weights`, and the slots from `entered` to `slot`, at which it is at risk. `bounds` holds where each
    stratum's rows start, and below that its slots. The order of tied rows is arbitrary. Nothing may change
    these arrays.
    """

    def __init__(
        self,
        time: np.ndarray,
        event: np.ndarray,
        entry: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        strata: np.ndarray | None = None,
    ) -> None:
        """`strata` are codes from 0."""
        time, event = kernel_array(time, np.float64), kernel_array(event, np.int64)
        count = 1 if strata is None else int(strata.max()) + 1
        if weights is not None and not weights.all():
            if not weights.any():
                raise NotEstimable("all these subjects have the weight 0")
            # A row of weight 0 stands as censored beside another, so that no slot is empty.
            beside = np.where(weights > 0, np.arange(len(time)), weights.argmax())
            time, event = time[beside], event * (weights > 0)
            entry, strata = (None if values is None else values[beside] for values in (entry, strata))
        self.order, self.bounds = time.argsort(), np.zeros((2, count + 1), np.int64)
        if strata is None:
            self.bounds[0, 1] = len(time)
        else:
            self.order = self.order[
                strata.astype(np.min_scalar_type(count))[self.order].argsort(kind="stable")
            ]
            self.bounds[0, 1:] = np.bincount(strata, minlength=count).cumsum()
        by_row, by_time = np.empty((2, len(time)), np.int64), np.empty((4, len(time)))
        size = _tabulate(time, event, self.order, self.bounds, by_row, by_time)
        self.event, self.slot, self.times = by_row[0], by_row[1], by_time[0, :size]
        self.at_risk, self.events, self.censored = by_time[1, :size], by_time[2, :size], by_time[3, :size]
        self._counts: dict[int, np.ndarray] = {}
        self.has_entry, self.has_weights = entry is not None, weights is not None
        if entry is not None:
            self.entered = _first_slots(kernel_array(entry), self.order, self.times, self.bounds)
        if weights is not None:
            self.weights = kernel_array(weights)[self.order]
        if self.has_entry or self.has_weights:
            self._weigh()

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(len(self))

    @cached_property
    def entered(self) -> np.ndarray:
        return np.repeat(self.bounds[1, :-1], self.bounds[0, 1:] - self.bounds[0, :-1])

    @property
    def own_weights(self) -> np.ndarray | None:
        """None if all are 1, for which a kernel is compiled apart."""
        return self.weights if self.has_weights else None

    @property
    def late_entered(self) -> np.ndarray | None:
        """Likewise, None if all are at risk from the first slot."""
        return self.entered if self.has_entry or self.bounds.shape[1] > 2 else None

    @cached_property
    def by_entry(self) -> np.ndarray:
        """The sorted rows in the order in which they enter, stratum by stratum."""
        return self.entered.argsort() if self.has_entry else np.arange(len(self))

    @cached_property
    def own_slots(self) -> np.ndarray:
        """By row of the input, its slot."""
        return self.unsorted(self.slot)

    @property
    def time(self) -> np.ndarray:
        """By sorted row."""
        return self.times[self.slot]

    @property
    def causes(self) -> list[int]:
        """The event codes that occur."""
        return [code for code in np.unique(self.event).tolist() if code]

    def count(self, cause: int) -> np.ndarray:
        """The weight of one cause's events at each slot."""
        if cause not in self._counts:
            self._counts[cause] = counts = np.zeros(len(self.times))
            _count(self.event, self.slot, self.own_weights, cause, counts)
        return self._counts[cause]

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """Values by sorted row, put back in the order of the input."""
        result = np.empty_like(values)
        result[self.order] = values
        return result

    def among(self, members: np.ndarray) -> Self:
        """The same rows and slots, with weight only on those that a mask of the input picks."""
        part = copy(self)
        part.weights, part.has_weights, part._counts = self.weights * members[self.order], True, {}
        vars(part).pop("censoring", None)
        part._weigh()
        return part

    def follow_up(self, only: int | None = None, stratum: int = 0) -> FollowUp:
        """With `only`, the events of every other cause count as censorings."""
        events = self.events if only is None else self.count(only)
        first, last = self.bounds.item(1, stratum), self.bounds.item(1, stratum + 1) - 1
        if last < first:
            return FollowUp(0.0, True)
        found = FollowUp(self.times[last], events[last] < self.at_risk[last])
        if self.has_entry:
            all_fail = (events[first:last] == self.at_risk[first:last]) & (events[first:last] > 0)
            found.emptied = self.times[first + all_fail.argmax()] if all_fail.any() else inf
        return found

    def product_limit(self, leaving: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
        """Just before each slot, and then after the last. It starts at 1 in each stratum."""
        return _product_limit(leaving, at_risk, self.bounds)

    @cached_property
    def censoring(self) -> Steps:
        """G, the product of 1 - c/(Y - d): events leave before tied censorings. For data without strata."""
        return Steps(self.times, self.product_limit(self.censored, self.at_risk - self.events))

    def observed_share(self) -> np.ndarray:
        """By slot, Y / S(t-): the weight of all subjects, times the chance of being under observation."""
        with np.errstate(divide="ignore", invalid="ignore"):  # once the risk set is `emptied`
            return self.at_risk / self.product_limit(self.events, self.at_risk)[:-1]

    def influence(self, by_at_risk: np.ndarray, by_leaving: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """By sorted row, its weight times the derivative in it of a function of the slots' weights.

        The function's derivatives are `by_at_risk` in the weight at risk, and `by_leaving` in that of the
        sorted rows that the mask `leaves` picks.
        """
        total = np.append(0, by_at_risk.cumsum())
        return self.weights * (total[self.slot + 1] - total[self.entered] + leaves * by_leaving[self.slot])

    def _weigh(self) -> None:
        by_time = np.zeros((3, len(self.times)))
        _weigh(self.event, self.entered, self.slot, self.weights, by_time)
        self.at_risk, self.events, self.censored = by_time


def ratio(above: Any, below: np.ndarray) -> np.ndarray:
    """0 where nothing is below, as when nobody is left at risk."""
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below > 0)


def group_members(codes: np.ndarray) -> list[np.ndarray]:
    """For each code, the ascending positions that hold it."""
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def kernel_array(values: Any, dtype: type = np.float64) -> np.ndarray:
    """Contiguous and writable, so that a kernel is compiled for one signature. Copies only if it must."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.writeable else values.copy()


@kernel
def _tabulate(
    time: np.ndarray,
    event: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    by_row: np.ndarray,
    by_time: np.ndarray,
) -> int:
    """Fills the arrays of `RiskSets`, as if all entered at 0 with weight 1. Returns the number of slots."""
    codes, slot = by_row[0], by_row[1]
    times, at_risk, events, censored = by_time[0], by_time[1], by_time[2], by_time[3]
    for i in range(len(order)):  # a loop of its own, so that cache misses overlap
        times[i], codes[i] = time[order[i]], event[order[i]]
    k, first, failed = -1, 0, 0
    for stratum in range(bounds.shape[1] - 1):
        start, end = max(bounds[0, stratum], 0), bounds[0, stratum + 1]
        for i in range(start, end):
            if i == start or times[i] != times[k]:
                k, first, failed = k + 1, i, 0
                times[k], at_risk[k] = times[i], end - i
            failed += codes[i] != 0
            slot[i], events[k], censored[k] = k, failed, i + 1 - first - failed
        bounds[1, stratum + 1] = k + 1
    return k + 1


@kernel
def _first_slots(entry: np.ndarray, order: np.ndarray, times: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Bisects for all of a stratum's rows in step, so that no search waits for its own last comparison."""
    slots, sorted_entry = np.empty(len(order), np.uint64), entry[order]
    for stratum in range(bounds.shape[1] - 1):
        start, end = bounds[0, stratum], bounds[0, stratum + 1]
        found, entries = slots[start:end], sorted_entry[start:end]
        found[:], width = bounds[1, stratum], bounds[1, stratum + 1] - bounds[1, stratum]
        while width > 1:
            half, before = np.uint64(width // 2), np.uint64(width // 2 - 1)
            for i in range(len(found)):
                found[i] += half * np.uint64(times[found[i] + before] <= entries[i])
            width -= width // 2
    return slots.view(np.int64)


@kernel
def _weigh(
    event: np.ndarray, entered: np.ndarray, slot: np.ndarray, weights: np.ndarray, by_time: np.ndarray
) -> None:
    at_risk, events, censored = by_time[0], by_time[1], by_time[2]
    entering, net_exits = np.zeros(len(at_risk)), np.zeros(len(at_risk), np.int64)
    for i in range(len(slot)):
        events[slot[i]] += weights[i] * (event[i] != 0)
        censored[slot[i]] += weights[i] * (event[i] == 0)
        net_exits[slot[i]] += weights[i] > 0
    for i in range(len(slot)):
        entering[entered[i]] += weights[i]
        net_exits[entered[i]] -= weights[i] > 0
    staying, count = 0.0, 0
    for k in range(len(at_risk) - 1, -1, -1):
        at_risk[k] = staying + events[k] + censored[k]
        count += net_exits[k]
        staying = at_risk[k] - entering[k] if count else 0.0  # exactly, whatever the rounding


@kernel
def _count(
    event: np.ndarray, slot: np.ndarray, weights: np.ndarray | None, cause: int, counts: np.ndarray
) -> None:
    for i in range(len(event)):
        counts[slot[i]] += (event[i] == cause) * (1.0 if weights is None else weights[i])


@kernel
def _product_limit(leaving: np.ndarray, at_risk: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    values = np.empty(len(leaving) + 1)
    for stratum in range(bounds.shape[1] - 1):
        start = max(bounds[1, stratum], 0)
        values[start] = value = 1.0
        for k in range(start, bounds[1, stratum + 1]):
            value *= 1.0 if leaving[k] == 0 else (at_risk[k] - leaving[k]) / at_risk[k]
            values[k + 1] = value
    return values
