"""How values go missing."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.spec import mistakes_at
from simstudy.mechanisms.covariates import Covariate, Missing
from simstudy.mechanisms.logistic import intercept_for
from simstudy.mechanisms.predictors import Predictors
from simstudy.survival.links import expit
from simstudy.survival.sample import Columns

Subjects = tuple[np.ndarray, np.ndarray, np.ndarray]  # the complete X, and the times and events as recorded

_SUBJECTS, _MOST_VALUES, _AT_ONCE = 2**19, 2**25, 2**15  # from which intercepts are solved


def log_odds_of(covariates: Mapping[str, Covariate], columns: Columns) -> dict[str, Predictors]:
    """For each entry whose missingness is logistic, its predictor on X and then the time and the event."""
    wider, found = _with_outcome(columns), {}
    for key, entry in covariates.items():
        if isinstance(entry.missing, Missing) and entry.can_be_missing:
            with mistakes_at(f"covariates.{key}.missing.effects"):
                found[key] = Predictors([entry.missing.effects], wider)
    return found


def _with_outcome(columns: Columns) -> Columns:
    return replace(columns, covariates=(*columns.covariates, "time", "event"))


def _per_sd(effects: Mapping[str, float], columns: Columns, batches: list[np.ndarray]) -> Predictors:
    """Divides each effect by the standard deviation of its term among these subjects."""
    wider = _with_outcome(columns)
    terms = Predictors([{term: 1.0} for term in effects], wider)
    sds = np.concatenate([terms(batch) for batch in batches]).std(axis=0)
    for term, sd in zip(effects, sds, strict=True):
        if sd < 1e-12:
            raise InputError(f"per_sd: the term {term!r} does not vary")
    return Predictors([{term: effects[term] / sd for term, sd in zip(effects, sds, strict=True)}], wider)


class Missingness:
    """Each covariate goes missing independently of the others, given the complete data.

    `draw(rng, n)` gives subjects as samples hold them. Intercepts are solved in very many of them, as a share
    may depend on times at visits, after delayed entry, or under a frailty.
    """

    def __init__(
        self,
        covariates: Mapping[str, Covariate],
        columns: Columns,
        draw: Callable[[np.random.Generator, int], Subjects],
    ) -> None:
        self._entries, self._log_odds = covariates, log_odds_of(covariates, columns)
        self._covariate_of = [i for i, name in enumerate(columns.covariates) for _ in columns.of(name)]
        self.intercepts: dict[str, float] = {}
        self.shares = {
            key: entry.missing
            for key, entry in covariates.items()
            if isinstance(entry.missing, float) and entry.missing
        }
        if not self._log_odds:
            return
        rng, rounds = np.random.default_rng(0), min(_SUBJECTS, _MOST_VALUES // len(columns.names)) // _AT_ONCE
        batches = [np.column_stack(draw(rng, _AT_ONCE)) for _ in range(max(rounds, 1))]
        for key in self._log_odds:
            stated = covariates[key].missing
            assert isinstance(stated, Missing)
            if stated.per_sd:
                with mistakes_at(f"covariates.{key}.missing"):
                    self._log_odds[key] = _per_sd(stated.effects, columns, batches)
            slopes = np.concatenate([self._log_odds[key](batch)[:, 0] for batch in batches])
            weights = np.full(len(slopes), 1 / len(slopes))
            if stated.share is None:
                self.intercepts[key] = stated.intercept or 0.0
            else:  # rounded, so that no machine's last digits change a sample
                with mistakes_at(f"covariates.{key}.missing"):
                    self.intercepts[key] = round(intercept_for(stated.share, slopes, weights), 6)
            self.shares[key] = stated.share or float(weights @ expit(self.intercepts[key] + slopes))

    def facts(self) -> dict[str, float]:
        """Of the covariates whose missingness is logistic."""
        return {
            f"{fact}[{key}]": values[key]
            for fact, values in {"missing": self.shares, "missing_intercept": self.intercepts}.items()
            for key in self._log_odds
        }

    def with_gaps(self, subjects: Subjects, uniform: np.ndarray) -> np.ndarray:
        """A copy of X. `uniform` has a row for each covariate and a column for each subject."""
        slopes, row, absent = self._slopes(subjects), 0, np.empty(uniform.shape, bool)
        for key, entry in self._entries.items():
            own = slice(row, row := row + len(entry.names(key)))
            chance = expit(self.intercepts[key] + slopes[key]) if key in slopes else self.shares.get(key, 0.0)
            absent[own] = chance > uniform[own]
        X = subjects[0].copy()
        X.ravel()[np.flatnonzero(absent[self._covariate_of].T)] = np.nan
        return X

    def _slopes(self, subjects: Subjects) -> dict[str, np.ndarray]:
        wider = np.column_stack(subjects) if self._log_odds else subjects[0]
        return {key: predictor(wider)[:, 0] for key, predictor in self._log_odds.items()}
