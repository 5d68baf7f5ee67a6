"""Predictions and outcomes as users give them, checked and paired."""

from typing import Any

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.metrics.formulas import check_predictions
from simstudy.metrics.observed import Competing, Observed, is_net
from simstudy.metrics.scores import Scores, Smoother
from simstudy.survival.checks import censoring_codes, check_cause, check_times
from simstudy.survival.outcome import Outcome


def observe(y: Any, horizon: Any, cause: int, competing: Competing, censoring_groups: Any) -> list[Observed]:
    """The outcomes at each horizon. They share one sort."""
    outcome, cause = Outcome.of(y), check_cause(cause)
    horizons = check_times(horizon, "horizon").tolist()
    if not horizons or 0 in horizons or len(set(horizons)) < len(horizons):
        raise InputError(f"horizon must be a time above 0, or a list of different ones; found {horizon!r}")
    groups = censoring_codes(censoring_groups, len(outcome))
    if is_net(competing):
        outcome = outcome.censoring_others(cause)
    return [Observed(outcome, horizon, cause, groups) for horizon in horizons]


def pair(
    risk: Any,
    outcomes: list[Observed],
    ranking: bool = False,
    times: Any = None,
    threshold: float | None = None,
    smoother: Smoother = "spline",
    expected: Any = None,
) -> list[Scores]:
    """The predictions at each horizon. A `ranking` may be any scores, and may serve all horizons."""
    if smoother not in ("spline", "loess"):
        raise InputError(unknown("smoother", smoother, ("spline", "loess")))
    rows, count = len(outcomes[0]), len(outcomes)
    risk = check_predictions(risk, ranking)
    if times is not None:
        times = check_times(times)
        risk = _table(risk, "risk", rows, len(times), "time")
        if len(times) == 0 or (np.diff(times) <= 0).any():
            raise InputError(f"times must increase; found {times}")
    elif ranking and risk.shape == (rows,):
        risk = risk[:, None].repeat(count, axis=1)
    else:
        risk = _table(risk, "risk", rows, count, "horizon (or give the columns' times)")
    hazards = None if expected is None else _hazards(expected, outcomes)

    scores = []
    for k, observed in enumerate(outcomes):
        column = k if times is None else _column(times, observed.horizon)
        scores.append(
            Scores(
                observed,
                np.ascontiguousarray(risk[:, column]),
                curves=None if times is None else risk[:, : column + 1],
                times=None if times is None else np.append(times[:column], observed.horizon),
                threshold=threshold,
                smoother=smoother,
                expected=None if hazards is None else hazards[:, k],
            )
        )
    return scores


def _table(values: np.ndarray, name: str, rows: int, columns: int, each: str) -> np.ndarray:
    table = values[:, None] if values.ndim == 1 else values
    if table.shape != (rows, columns):
        raise InputError(
            f"{name} must have the shape {(rows, columns)}, a row a subject and a column for each {each}; "
            f"found {values.shape}"
        )
    return table


def _column(times: np.ndarray, horizon: float) -> int:
    column = int(np.abs(times - horizon).argmin())
    if abs(times[column] - horizon) > 1e-12 * horizon:
        raise InputError(f"times must include the horizon {horizon:g}; the nearest is {times[column]:g}")
    return column


def _hazards(expected: Any, outcomes: list[Observed]) -> np.ndarray:
    if outcomes[0].competing.any():
        raise InputError(
            'the Poisson calibration judges the hazard of one cause, so `expected` needs competing="censor"'
        )
    hazards = _table(np.asarray(expected, np.float64), "expected", len(outcomes[0]), len(outcomes), "horizon")
    check_times(hazards.ravel(), "expected")
    return hazards
