"""What to expect of a trial, whose subjects enter over a period and are all followed until one date."""

from copy import copy
from math import isfinite

import numpy as np

from simstudy.mechanisms.marginals import grid_for, seen_curves, shares
from simstudy.mechanisms.nodes import Nodes
from simstudy.mechanisms.process import Process
from simstudy.mechanisms.roots import rising_root
from simstudy.mechanisms.truths import Truths


def trial_rates(truths: Truths, n: int) -> dict[str, float]:
    """Among those who are enrolled. A trial that stops at an event is taken to end when that is expected."""
    mechanism, nodes = truths.mechanism, truths.integrals.nodes()
    process, last, table = truths.process, truths.last_time(censored=True), {}
    if mechanism.stop_at_events:
        process = _closing_at(process, _expected_date(truths, mechanism.stop_at_events / n, last))
        table = {"duration": process.closing if isfinite(process.closing) else np.nan}
        table["enrolled"] = n * process.in_trial(np.zeros(1))[0]
    enrolled, end = process.in_trial(np.zeros(1))[0], min(process.closing, last)
    grid = grid_for(process, nodes, mechanism.horizon, censored=True)
    early, whole = shares(process, nodes, grid, mechanism.horizon), _observed(process, nodes, end)
    for name, by_horizon, ever in zip(mechanism.cause_names, early.observed, whole, strict=True):
        table[f"observed[{name}]"], table[f"events[{name}]"] = by_horizon / enrolled, n * by_horizon
        table[f"follow_up_events[{name}]"] = n * ever
    censored = 1 - whole.sum() / enrolled
    return table | {
        "censoring_share": 1 - (early.observed.sum() + early.at_risk) / enrolled,
        "at_risk": n * early.at_risk,
        "follow_up_lost": censored - _left_at_closing(process, nodes, end) / enrolled
        if process.is_censored
        else 0,
        "follow_up_censored": censored,
    }


def _closing_at(process: Process, date: float) -> Process:
    moved = copy(process)
    moved.closing = date
    return moved


def _observed(process: Process, nodes: Nodes, end: float) -> np.ndarray:
    return shares(process, nodes, grid_for(process, nodes, end, censored=True), end).observed


def _left_at_closing(process: Process, nodes: Nodes, end: float) -> float:
    """The share who have had no event and have not dropped out."""
    if not process.accrual:
        return seen_curves(process, nodes, np.array([end]))[1][0, 0]
    grid, shortest = grid_for(process, nodes, end, censored=True), process.closing - process.accrual
    staying = seen_curves(process, nodes, grid.times)[1][0]
    return staying @ (grid.weights * (grid.times > shortest)) / process.accrual


def _expected_date(truths: Truths, share: float, last: float) -> float:
    """By which that share of the planned subjects have had the first cause; or else the end of follow-up."""
    process, few = truths.process, truths.integrals.nodes().thinned(500)

    def excess(log_date: float) -> float:
        date = np.exp(log_date)
        return _observed(_closing_at(process, date), few, min(date, last))[0] - share

    latest = np.log(min(process.closing, last + process.accrual))
    return process.closing if excess(latest) < 0 else np.exp(rising_root(excess, latest - 60, latest))
