"""Each subject's predicted cumulative hazard over its own follow-up, for the Poisson calibration."""

from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.survival import support
from simstudy.survival.checks import check_times, is_pandas
from simstudy.survival.outcome import Outcome


def expected_events(model: Any, X: Any, y: Any, horizon: Any) -> np.ndarray:
    """Each subject's predicted cumulative hazard at its own time or the horizon, whichever is first.

    Under delayed entry, that at its entry is taken off.

    Parameters
    ----------
    model
        A fitted one with `predict_risk` and proportional hazards, as `Cox` has.
    X
        The subjects' covariates.
    y
        The times and events, from `outcome`.
    horizon
        One time, or several.

    Returns
    -------
    numpy.ndarray
        -log(1 - risk), with a column for each of several horizons.
    """
    outcome = Outcome.of(y)
    support.EXPECTED_EVENTS.check(outcome.fields)
    time, horizons = outcome.time, check_times(horizon, "horizon")
    if len(X) != len(time):
        raise InputError(f"X and y need the same number of rows; found {len(X)} and {len(time)}")

    def hazard(rows: Any, times: Any) -> np.ndarray:
        subjects = X.iloc[rows] if is_pandas(X) else np.asarray(X)[rows]
        risk = np.asarray(model.predict_risk(subjects, times), np.float64)
        if not (risk < 1).all():
            raise InputError("a predicted risk is 1 or missing, so its cumulative hazard cannot be recovered")
        return -np.log1p(-risk)

    ends = np.minimum(time[:, None], horizons)
    if outcome.entry is not None:
        ends = np.hstack([ends, np.minimum(outcome.entry[:, None], horizons)])
    last = np.asarray(model.predict_risk(X, [ends.max()]), np.float64)[:, 0]
    low, high = hazard(last.argsort()[[len(time) // 4, len(time) // 2]], ends.ravel())
    if high.any():
        # Early on, no risk has yet been rounded to 1.
        early = np.where(high > 1e-3 * high.max(), high, np.inf).argmin()
        relative = hazard(slice(None), [ends.flat[early]]) / high[early]
        of_two = np.allclose(low * high[early], high * low[early], rtol=1e-6, atol=0)
        if not (of_two and np.allclose(-np.expm1(-relative[:, 0] * high.max()), last, rtol=1e-6, atol=0)):
            raise InputError(f"the hazards of this {type(model).__name__} are not proportional")
        expected = relative * high.reshape(ends.shape)
    else:
        expected = np.zeros(ends.shape)
    if outcome.entry is not None:
        expected = np.subtract(*np.hsplit(expected, 2))
    return expected if np.ndim(horizon) else expected[:, 0]
