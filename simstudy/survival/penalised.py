"""A partial likelihood under an elastic net: the path of penalties, and the choice of one."""

from collections.abc import Sequence
from math import isfinite, log
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.survival.checks import require_finite
from simstudy.survival.elastic_net import ElasticNet, Likelihood
from simstudy.survival.likelihood import Comparisons, standardise
from simstudy.survival.outcome import Outcome
from simstudy.survival.penalty import PenaltySettings
from simstudy.survival.proportional import Solution
from simstudy.survival.risk_sets import kernel_array
from simstudy.survival.splits import canonical_order, first_best, k_folds

_CANDIDATES = 50
_PATIENCE = 10  # candidates in a row that are worse than the best, after which no smaller one is tried
_ON_A_PATH, _FINAL = 1e-5, 1e-9  # tolerances, of a standardised coefficient


class Penalty(NamedTuple):
    """`spared` are the columns of the settings' `unpenalised`. With `path`, it is solved at several alphas.

    Those are listed, or so many are spread from the largest that keeps no column.
    """

    settings: PenaltySettings
    spared: Sequence[int] = ()
    seed: int = 0
    path: int | np.ndarray | None = None


class PenalisedSolution(Solution):
    """The optimum at `alpha`. It has what predictions need, and nothing for variances.

    If several were tried, `tried` holds by candidate its `alpha`, and the criterion or the `beta`.
    """

    narrowed = False

    def __init__(
        self, X: np.ndarray, sets: Comparisons, names: Sequence[str], outcome: Outcome, penalty: Penalty
    ) -> None:
        self.sets, settings, rows = sets, penalty.settings, sets.rows.view(np.int64)
        whole = Likelihood(sets, outcome.relative_weights[rows])
        Z = self._standardised(X, names, None if outcome.weights is None else whole.weights)
        spared = np.zeros(len(Z), bool)
        spared[list(penalty.spared)] = True
        net = ElasticNet(Z, whole, settings.l1_ratio, spared)
        # As in glmnet, the path stops short of saturation where the columns could fit every case.
        smallest = 1e-2 if len(Z) >= len(sets.cases) else 1e-3
        smallest *= 1e-2 if settings.l1_ratio == 0 else 1.0
        count = penalty.path if isinstance(penalty.path, int) else _CANDIDATES
        alphas = net.largest_alpha * np.geomspace(1, smallest, count)
        self.tried: dict[str, np.ndarray] = {}
        if penalty.path is not None:
            alphas = alphas if isinstance(penalty.path, int) else penalty.path
            self.tried = {"alpha": alphas, "beta": np.array([_solved(net, alpha) for alpha in alphas])}
            self.alpha = float(alphas[-1])
        else:
            if settings.alpha == "bic":
                self.alpha = self._by_bic(net, alphas)
            elif isinstance(settings.alpha, str):
                rng, is_case = np.random.default_rng(penalty.seed), np.zeros(len(rows), bool)
                is_case[rows[sets.cases]] = True
                masks = _training_masks(outcome, settings.folds, rng, is_case, X)
                folds = [ElasticNet(Z, whole.among(mask[rows]), settings.l1_ratio, spared) for mask in masks]
                self.alpha = self._by_cross_validation(whole, folds, alphas, settings.alpha == "cv_1se")
            else:
                self.alpha = settings.alpha
            _solved(net, self.alpha, _FINAL)
        self.beta, (_, _, self.risk, self.jumps) = net.beta, net.point

    @property
    def means(self) -> Any:
        raise InputError("residuals, influences and tests need a fit without a penalty; set alpha=0")

    Z = inverse = means

    def _standardised(self, X: np.ndarray, names: Sequence[str], weights: np.ndarray | None) -> np.ndarray:
        """Weights count in the SDs, so that a whole weight acts as so many copies of its row."""
        Z, self.centre, self.scale = standardise(kernel_array(X), self.sets.rows)
        if not isfinite(sum(self.centre.tolist())):
            require_finite(X, names)
        Z = Z[:-1]
        if weights is not None:
            sd = np.sqrt(np.average((Z - np.average(Z, 1, weights)[:, None]) ** 2, 1, weights))
            Z, self.scale = (
                Z / np.where(sd > 1e-12, sd, np.inf)[:, None],
                self.scale * np.where(sd > 1e-12, sd, 1),
            )
        return Z

    def _by_bic(self, net: ElasticNet, alphas: np.ndarray) -> float:
        bic: list[float] = []
        for alpha in alphas:
            kept = np.count_nonzero(_solved(net, alpha))
            bic.append(-2 * net.point.loglik + log(len(net.index)) * kept)
            if len(bic) - first_best(-np.array(bic)) > _PATIENCE:
                break
        self.tried = {"alpha": alphas[: len(bic)], "bic": np.array(bic)}
        return float(alphas[first_best(-self.tried["bic"])])

    def _by_cross_validation(
        self, whole: Likelihood, folds: list[ElasticNet], alphas: np.ndarray, one_se: bool
    ) -> float:
        """Verweij and van Houwelingen's: what a fold adds to the log-likelihood, at the others' optimum."""
        events = np.array([whole.sets.own.sum() - fold.likelihood.sets.own.sum() for fold in folds])
        added: list[list[float]] = []
        for alpha in alphas:
            try:
                for fold in folds:
                    _solved(fold, alpha)
            except NotConverged:
                if not added:
                    raise
                break
            added.append([whole.at(one.index).loglik - one.point.loglik for one in folds])
            if len(added) - first_best(np.sum(added, axis=1)) > _PATIENCE:
                break
        # Per event, and with folds weighted by their events, as in glmnet.
        informative = events > 1e-9
        deviance = -2 * np.sum(added, axis=1) / events.sum()
        by_fold = -2 * np.array(added)[:, informative] / events[informative]
        spread = np.average((by_fold - deviance[:, None]) ** 2, 1, events[informative])
        se = np.sqrt(spread / (informative.sum() - 1))
        self.tried = {"alpha": alphas[: len(added)], "deviance": deviance, "se": se}
        best = first_best(np.sum(added, axis=1))
        return float(alphas[np.argmax(deviance <= deviance[best] + se[best]) if one_se else best])


def _training_masks(
    outcome: Outcome, folds: int, rng: np.random.Generator, is_case: np.ndarray, X: np.ndarray
) -> list[np.ndarray]:
    """By row. They share out the cases evenly, and do not depend on the order of the rows."""
    if len(np.unique(outcome.units[is_case])) < 2:
        raise NotEstimable("cross-validation needs events in at least two subjects or clusters")
    order, masks = canonical_order(outcome, X), []
    for split in k_folds(outcome.take(order), folds, rng, is_case[order]):
        masks.append(mask := np.zeros(len(order), bool))
        mask[order[split.train]] = True
    return masks


def _solved(net: ElasticNet, alpha: float, tolerance: float = _ON_A_PATH) -> np.ndarray:
    """A long way down is gone in halves, which keeps few columns in play."""
    for _ in range(12):
        if net.alpha <= 2 * alpha:
            break
        net.solve(net.alpha / 2, 1e-2)
    net.solve(alpha, tolerance)
    return net.beta
