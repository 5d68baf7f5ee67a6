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
from simstudy.survival.risk_sets import kernel_array, ratio
from simstudy.survival.splits import canonical_order, first_best, k_folds

_CANDIDATES = 50
_PATIENCE = 10  # candidates in a row that are worse than the best, after which no smaller one is tried
_ON_A_PATH, _FINAL = 1e-4, 1e-9  # tolerances of a last step, which leaves about a tenth of that as error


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
        elif settings.alpha == "bic":
            self.tried = _bics(net, alphas)
        elif settings.cross_validates:
            masks = _training_masks(outcome, X, rows[sets.cases], settings.folds, penalty.seed)
            folds = [ElasticNet(Z, whole.among(mask[rows]), settings.l1_ratio, spared) for mask in masks]
            self.tried = cross_validated(whole, folds, alphas)
        self.alpha = net.alpha if penalty.path is not None else self._chosen(settings)
        if penalty.path is None:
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

    def _chosen(self, settings: PenaltySettings) -> float:
        if not isinstance(settings.alpha, str):
            return settings.alpha
        if settings.alpha == "bic":
            return float(self.tried["alpha"][first_best(-self.tried["bic"])])
        deviance = self.tried["deviance"]
        best = first_best(-deviance * len(self.sets.rows))
        if settings.alpha == "cv_1se":
            best = int(np.argmax(deviance <= deviance[best] + self.tried["se"][best]))
        return float(self.tried["alpha"][best])


def _bics(net: ElasticNet, alphas: np.ndarray) -> dict[str, np.ndarray]:
    """By `alpha` tried, the `bic`: -2 loglik + log(n) for each coefficient that is kept."""
    bic: list[float] = []
    for alpha in alphas:
        kept = np.count_nonzero(_solved(net, alpha))
        bic.append(-2 * net.point.loglik + log(len(net.index)) * kept)
        if len(bic) - first_best(-np.array(bic)) > _PATIENCE:
            break
    return {"alpha": alphas[: len(bic)], "bic": np.array(bic)}


def cross_validated(whole: Likelihood, folds: list[ElasticNet], alphas: np.ndarray) -> dict[str, np.ndarray]:
    """Verweij and van Houwelingen's criterion: what a fold adds to the deviance at the others' optimum.

    By `alpha` tried, it gives the `deviance` per subject and its `se` over the folds, as cv.glmnet does.
    """
    added: list[list[float]] = []
    for alpha in alphas:
        try:
            for fold in folds:
                _solved(fold, alpha)
        except NotConverged:
            if not added:
                raise
            break
        added.append(
            [whole.deviance(whole.at(one.index)) - one.likelihood.deviance(one.point) for one in folds]
        )
        if len(added) - first_best(-np.sum(added, axis=1)) > _PATIENCE:
            break
    sizes = whole.count - np.array([fold.likelihood.count for fold in folds])
    deviance = np.sum(added, axis=1) / whole.count
    spread = (ratio(np.array(added), sizes) - deviance[:, None]) ** 2 @ sizes / whole.count
    return {"alpha": alphas[: len(added)], "deviance": deviance, "se": np.sqrt(spread / (len(folds) - 1))}


def _training_masks(
    outcome: Outcome, X: np.ndarray, cases: np.ndarray, folds: int, seed: int
) -> list[np.ndarray]:
    """By row. They share out the rows `cases` evenly, and do not depend on the order of the rows."""
    if len(np.unique(outcome.units[cases])) < 2:
        raise NotEstimable("cross-validation needs events in at least two subjects or clusters")
    order, masks = canonical_order(outcome, X), []
    for split in k_folds(outcome.take(order), folds, np.random.default_rng(seed), np.isin(order, cases)):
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
