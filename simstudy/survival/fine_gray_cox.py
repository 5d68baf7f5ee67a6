"""Fine-Gray regression under a Cox model of censoring (He, Eriksson, Scheike and Zhang 2016), in linear time.

A subject with a competing event at T stays at risk with the weight exp(-r (H(t-) - H(T-))), where r is its
relative hazard of censoring. That is no product of a function of the subject and one of t, as running sums
need. But exp(-r H) is smooth in log r, so it is interpolated between a few values of r, and each of those
gives a term that is such a product.
"""

from typing import Any, NamedTuple

import numpy as np

from simstudy.survival import support
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import SubdistributionFit
from simstudy.survival.likelihood import Carried
from simstudy.survival.outcome import Outcome
from simstudy.survival.penalised import Penalty
from simstudy.survival.proportional import ColumnNames
from simstudy.survival.weights import CensoringCovariates, CoxCensoring
from simstudy.survival.withheld import Withheld

_POINTS = 14  # in each band of log r, which is 1 wide. The error of G is then below 1e-11.
_ANGLES = np.pi * (np.arange(_POINTS) + 0.5) / _POINTS
_TO_POINTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(np.cos(_ANGLES), _POINTS - 1))


class _Band(NamedTuple):
    """The weight of its member j at case k is `of_member[:, j] @ of_case[:, k]`."""

    positions: np.ndarray  # of its members, ascending
    rows: np.ndarray
    of_member: np.ndarray
    of_case: np.ndarray
    upto: np.ndarray  # by case, the members whose event came before it


class CoxWeightedFineGrayFit(SubdistributionFit):
    """As `FineGrayFit`.

    Its sandwich allows for the coefficients and the baseline of the model of censoring.
    """

    _censoring: Any = Withheld()
    _bands: Any = Withheld()

    def __init__(
        self,
        outcome: Outcome,
        X: Any,
        censoring: CensoringCovariates,
        cause: int = 1,
        names: ColumnNames = None,
        penalty: Penalty | None = None,
    ) -> None:
        support.COX_CENSORING.check(outcome.fields)
        comparisons = self._arrange(outcome, cause, "breslow").comparisons
        rows = comparisons.rows.view(np.int64)
        self._censoring = model = CoxCensoring(outcome, self.case_times[-1], censoring)
        self._case_clock = model.on_clock(self.case_times)
        self._case_hazard = np.zeros(len(self.case_times))
        if model.fit is not None:
            self._case_hazard = model.fit.cumulative_hazard([model.fit.centre], self._case_clock)[0]
        event = outcome.event[rows] * (outcome.relative_weights[rows] > 0)
        carried = np.flatnonzero((event != 0) & (event != cause) & (outcome.time[rows] < self.case_times[-1]))
        log_relative = np.log(model.relative[rows[carried]])
        self._bands = [
            self._band(carried[np.floor(log_relative) == low], rows, low)
            for low in np.unique(np.floor(log_relative))
        ]
        self._solve(
            X, comparisons._replace(carried=Carried.joined([*map(_carried, self._bands)])), names, penalty
        )

    def _band(self, positions: np.ndarray, rows: np.ndarray, low: float) -> _Band:
        model, rows = self._censoring, rows[positions]
        within = 2 * (np.log(model.relative[rows]) - low) - 1
        shares = (np.polynomial.chebyshev.chebvander(within, _POINTS - 1) @ _TO_POINTS).T
        of_case = np.exp(-np.outer(np.exp(low + (np.cos(_ANGLES) + 1) / 2), self._case_hazard))
        upto = model.clock[rows].searchsorted(self._case_clock)
        return _Band(positions, rows, shares * np.exp(model.own_hazard[rows]), of_case, upto)

    def _residuals(self, Z: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Adds each subject's influence through the model of censoring."""
        result, censoring_fit = super()._residuals(Z, means), self._censoring.fit
        if censoring_fit is not None and self._bands:
            for z, mean, residuals in zip(Z, means, result, strict=True):
                parts = [self._derivatives(band, z, mean, censoring_fit) for band in self._bands]
                by_coefficient, by_jump = (sum(part) for part in zip(*parts, strict=True))
                residuals += censoring_fit.influence_through(by_coefficient, by_jump)[self._rows]
        return result

    def _derivatives(
        self, band: _Band, z: np.ndarray, mean: np.ndarray, censoring_fit: CoxFit
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of one column's score, through one band: in the coefficients of censoring, and in its log jumps.

        More censoring hazard between a member's event and a case lowers the member's weight at that case.
        That raises the score by the weight times the member's risk, the case's jump, and z - mean.
        """
        model, fit = self._censoring, self.solution
        relative, clock, own_z = model.relative[band.rows], model.clock[band.rows], z[band.positions]
        members, cases = band.of_member * fit.risk[band.positions], band.of_case * fit.jumps
        # Sums over the cases from each on, of four things: shape (4, points, cases + 1).
        factors = np.array([np.ones(len(mean)), mean, self._case_hazard, self._case_hazard * mean])
        later = _from_each_on(cases * factors[:, None])

        after = later[:, :, self._case_clock.searchsorted(clock, "right")]
        plain, by_hazard = (((own_z * after[k] - after[k + 1]) * members).sum(axis=0) for k in (0, 2))
        by_member = relative * by_hazard - model.own_hazard[band.rows] * plain

        gone = clock.searchsorted(censoring_fit.case_times)
        to_come = later[:2, :, self._case_clock.searchsorted(censoring_fit.case_times)]
        earlier = _before_each(np.array([members * relative * own_z, members * relative]))[:, :, gone]
        by_jump = (earlier[0] * to_come[0] - earlier[1] * to_come[1]).sum(
            axis=0
        ) * censoring_fit.solution.jumps
        return by_member @ model.centred[band.rows], by_jump


def _carried(band: _Band) -> Carried:
    """Each point of a band is a group of its own."""
    return Carried(
        np.tile(band.positions, _POINTS).astype(np.uint64),
        band.of_member.ravel(),
        np.tile(band.upto, _POINTS).astype(np.uint64),
        band.of_case.ravel(),
        np.outer(np.arange(_POINTS + 1), [len(band.rows), len(band.upto), 0]),
    )


def _before_each(values: np.ndarray) -> np.ndarray:
    """Along the last axis, the sum of those before each position, and then of all."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


def _from_each_on(values: np.ndarray) -> np.ndarray:
    return _before_each(values[..., ::-1])[..., ::-1]
