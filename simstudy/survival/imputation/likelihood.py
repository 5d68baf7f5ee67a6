"""Each subject's likelihood under Cox models of the causes, were a covariate to have another value."""

from collections.abc import Callable, Sequence

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.comparisons import arrange
from simstudy.survival.imputation.filling import Variable
from simstudy.survival.jit import kernel
from simstudy.survival.likelihood import exposure, risk_sums
from simstudy.survival.outcome import Outcome
from simstudy.survival.proportional import MAX_INDEX, Solution


class Likelihood:
    """Of the rows of `X` as they stand. `encode` gives the models' columns, which have the `names`."""

    def __init__(
        self,
        outcome: Outcome,
        encode: Callable[[np.ndarray], np.ndarray],
        names: Sequence[str],
        X: np.ndarray,
    ) -> None:
        self._encode, self._names, self._X, causes = encode, names, X, outcome.sets.causes
        self._sets = {cause: arrange(outcome.sets, cause, efron=False).comparisons for cause in causes}
        # A row for each cause. The offsets are the log baseline hazards by each subject's own time.
        self._slopes, self._offsets = np.empty((len(causes), len(names))), np.empty((len(causes), len(X)))
        self.has, self._ones = outcome.event == np.array(causes)[:, None], np.ones((1, len(X)))

    def draw_parameters(self, rng: np.random.Generator) -> None:
        """Coefficients from their normal approximation, and Breslow's baselines under those."""
        design = self._encode(self._X)
        for k, (cause, sets) in enumerate(self._sets.items()):
            try:
                fit = Solution(design, sets, self._names)
            except (NotEstimable, NotConverged) as error:
                raise type(error)(f"in the imputation's model of cause {cause}: {error}") from None
            beta = fit.beta + np.linalg.cholesky(fit.inverse) @ rng.standard_normal(len(fit.beta))
            jumps = 1 / risk_sums(self._ones, np.exp(np.minimum(beta @ fit.Z, MAX_INDEX)), sets)[0]
            self._slopes[k] = slopes = beta / fit.scale
            baseline = np.maximum(exposure(jumps, self._ones[0], sets), 1e-300)
            self._offsets[k][sets.rows.view(np.int64)] = np.log(baseline) - fit.centre @ slopes

    def log_hazards(self, rows: np.ndarray, variable: Variable, values: np.ndarray) -> np.ndarray:
        """Cumulative, by cause and row, with these values of the variable."""
        X = self._X.take(rows, axis=0)
        X[:, variable.columns] = values
        return _log_hazards(self._slopes, self._offsets, self._encode(X), rows)

    def log(self, rows: np.ndarray, variable: Variable, values: np.ndarray) -> np.ndarray:
        """It is at most 0, as H exp(1 - H) is at most 1."""
        logs = self.log_hazards(rows, variable, values)
        return _total(logs, np.exp(logs), self.has, rows)


@kernel
def _log_hazards(slopes: np.ndarray, offsets: np.ndarray, design: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By cause and row. A value for which some term is not finite gets the greatest, and so no chance."""
    logs = np.empty((len(slopes), len(rows)))
    for k in range(len(slopes)):
        own, offset = logs[k], offsets[k]
        for i in range(len(rows)):
            own[i] = offset[np.uint64(rows[i])]
        for j in range(design.shape[1]):
            slope = slopes[k, j]
            for i in range(len(rows)):
                own[i] += slope * design[i, j]
        for i in range(len(rows)):
            own[i] = min(own[i], MAX_INDEX) if abs(own[i]) < np.inf else MAX_INDEX
    return logs


@kernel
def _total(logs: np.ndarray, hazards: np.ndarray, has: np.ndarray, rows: np.ndarray) -> np.ndarray:
    total = np.zeros(len(rows))
    for k in range(len(logs)):
        for i in range(len(rows)):
            total[i] += has[k, np.uint64(rows[i])] * (1 + logs[k, i]) - hazards[k, i]
    return total
