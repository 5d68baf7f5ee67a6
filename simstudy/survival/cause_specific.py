"""The cumulative incidence from a Cox model for each cause."""

from typing import Any

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival.cox import CoxFit, Ties
from simstudy.survival.incidence import risk_interval
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import check_times
from simstudy.survival.product_limit import product_limit
from simstudy.survival.proportional import Names
from simstudy.survival.risk_sets import RiskSets


class CauseSpecificFit:
    """`fits` holds a `CoxFit` for each cause that occurs. Arguments and failures are as for `CoxFit`."""

    def __init__(
        self, sets: RiskSets, X: Any, cause: int = 1, ties: Ties = "breslow", names: Names = None
    ) -> None:
        self.cause, self.follow_up = cause, sets.follow_up()
        self.fits = {cause: CoxFit(sets, X, cause, ties, names)}
        for other in sets.causes:
            try:
                self.fits[other] = self.fits.get(other) or CoxFit(sets, X, other, ties, names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in the model of competing cause {other}: {error}") from None
        self.times = sets.times[sets.events > 0]
        self._jumps = np.array([
            np.bincount(self.times.searchsorted(fit.case_times), fit.solution.jumps, len(self.times))
            for fit in self.fits.values()
        ])  # fmt: skip

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """The product-limit incidence, shape (rows, times)."""
        times = check_times(times)
        self.follow_up.require(times.max(initial=0))
        relative = np.array([fit.relative_hazard(X) for fit in self.fits.values()])
        ends, columns = np.unique(self.times.searchsorted(times, "right"), return_inverse=True)
        return product_limit(relative, self._jumps, ends)[:, columns]

    def risk_at(self, x: Any, time: float, level: float = 0.95) -> Estimate:
        """One subject's risk. Its SE is the infinitesimal jackknife, as Aalen-Johansen's is."""
        risk, x = self.predict_risk([x], time)[0, 0], np.asarray(x, np.float64)
        influence = np.zeros(len(self.fits[self.cause].solution.risk))
        for fit, slopes in zip(self.fits.values(), self._slopes(x, time), strict=True):
            by_case = slopes[self.times.searchsorted(fit.case_times)] * fit.solution.jumps
            influence += fit.hazard_influence(x, by_case)
        return Estimate(*risk_interval(risk, influence @ influence, critical_value(level)))

    def _slopes(self, x: np.ndarray, time: float) -> np.ndarray:
        """The derivatives of the risk in the baseline jumps: shape (causes, event times)."""
        relative = np.array([fit.relative_hazard([x]) for fit in self.fits.values()])
        hazards = relative * self._jumps * (self.times <= time)
        total = hazards.sum(axis=0)
        excess = np.maximum(total, 1)
        own, alive = hazards[0] / excess, np.cumprod(1 - total / excess)
        before = np.append(1, alive[:-1])
        later = np.append(np.cumsum((before * own)[:0:-1])[::-1], 0)
        # Any jump takes away the risk still to come; or where it is scaled, the cause's share of this one.
        displaced = np.divide(later, alive, out=own, where=alive > 0)
        of_interest = np.arange(len(relative))[:, None] == 0
        return relative * (before / excess * (self.times <= time)) * (of_interest - displaced)
