"""Rubin's rules for estimates and tests from several imputations."""

from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError
from simstudy.core.estimate import Estimate
from simstudy.survival.normal import critical_value


def pool(estimates: ArrayLike, ses: ArrayLike, complete_df: float = inf, level: float = 0.95) -> Estimate:
    """Rubin's rules over the first axis, with the degrees of freedom of Barnard and Rubin (1999).

    Parameters
    ----------
    estimates
        One row for each imputation, on a scale on which they are about normal, such as log hazard ratios.
    ses
        Their standard errors.
    complete_df
        The degrees of freedom had nothing been missing. For a Cox model, its events less its coefficients.
    level
        The confidence level.

    Returns
    -------
    Estimate
        With `df`, and the limits and the p-value against 0 from the t distribution.

    Examples
    --------
    >>> pooled = ss.pool([1.0, 3.0], [1.0, 1.0])  # the variance is 1 + (1 + 1/2) 2
    >>> print(pooled.value, pooled.se)
    2.0 2.0
    """
    from scipy.special import stdtr, stdtrit

    values, errors = _checked(estimates, ses, complete_df)
    critical_value(level)
    m, value = len(values), values.mean(axis=0)
    between = (1 + 1 / m) * values.var(axis=0, ddof=1)
    variance = (errors**2).mean(axis=0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        lost = np.where(between > 0, between / variance, 0.0)
        of_observed = (
            0.0 if complete_df == inf else (complete_df + 3) / (complete_df * (complete_df + 1) * (1 - lost))
        )
        df, se = 1 / (lost**2 / (m - 1) + of_observed), np.sqrt(variance)
        margin, p_value = stdtrit(df, (1 + level) / 2) * se, 2 * stdtr(df, -np.abs(value) / se)
    fields = np.array([value, se, value - margin, value + margin, p_value, df])
    return Estimate(*(fields if values.ndim > 1 else fields.tolist()))


def pooled_wald_test(estimates: np.ndarray, covariances: np.ndarray, complete_df: float = inf) -> float:
    """The p-value that all are 0: as `pool` for one, and else D1 (Li, Raghunathan and Rubin 1991)."""
    from scipy.special import fdtrc

    m, k = estimates.shape
    if k == 1:
        return pool(estimates[:, 0], np.sqrt(covariances[:, 0, 0]), complete_df).p_value
    mean, within = estimates.mean(axis=0), covariances.mean(axis=0)
    increase = max((1 + 1 / m) * np.trace(np.linalg.solve(within, np.cov(estimates.T))) / k, 1e-8)
    t = k * (m - 1)
    df = (
        4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
        if t > 4
        else t * (1 + 1 / k) * (1 + 1 / increase) ** 2 / 2
    )
    return float(fdtrc(k, df, mean @ np.linalg.solve(within, mean) / (k * (1 + increase))))


def pooled_chi_squared(statistics: np.ndarray, df: int) -> float:
    """The p-value from the statistics alone: D2 (Li, Meng, Raghunathan and Rubin 1991)."""
    from scipy.special import fdtrc

    m = len(statistics)
    increase = max((1 + 1 / m) * np.sqrt(statistics).var(ddof=1), 1e-8)
    statistic = (statistics.mean() / df - (m + 1) / (m - 1) * increase) / (1 + increase)
    return float(fdtrc(df, df ** (-3 / m) * (m - 1) * (1 + 1 / increase) ** 2, max(statistic, 0)))


def pooled_p_value(p_values: np.ndarray) -> float:
    """D2 of the statistics on one degree of freedom that have these p-values."""
    from scipy.special import ndtri

    if np.ptp(p_values) == 0:
        return float(p_values[0])
    return pooled_chi_squared(ndtri(np.maximum(p_values, 1e-300) / 2) ** 2, 1)


def _checked(estimates: Any, ses: Any, complete_df: float) -> tuple[np.ndarray, np.ndarray]:
    try:
        values, errors = np.array(estimates, np.float64, ndmin=1), np.array(ses, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"estimates and ses must hold numbers: {error}") from None
    if values.shape != errors.shape or len(values) < 2:
        raise InputError(
            "estimates and ses need one shape, with a row for each of at least 2 imputations; "
            f"found {values.shape} and {errors.shape}"
        )
    if (bad := ~(np.isfinite(values) & np.isfinite(errors) & (errors >= 0))).any():
        raise InputError(
            f"imputation {np.argwhere(bad)[0, 0]} has a value that is missing or infinite, or a negative SE"
        )
    if not complete_df > 0:
        raise InputError(f"complete_df must be above 0; found {complete_df!r}")
    return values, errors
