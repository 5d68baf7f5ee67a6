"""Very many subjects of a population, from whom what cannot be computed is estimated."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.core.protocols import Truth
from simstudy.survival import support
from simstudy.survival.outcome import Outcome
from simstudy.survival.sample import Sample

_SUBJECTS, _MOST_VALUES, _MOST_DRAWS = 1_000_000, 20_000_000, 5000
_BATCHES = 40
_HAZARD_BINS = 25
_DEPENDENT = 1e-6  # a p-value below which censoring depends on the covariates


class SurvivalPopulation(Protocol):
    def __hash__(self) -> int: ...

    def draw(self, rng: np.random.Generator, n: int | None = None) -> Sample: ...

    def true_risk(self, X: np.ndarray, cause: int, times: Any, net: bool = False) -> np.ndarray: ...


class Curves(NamedTuple):
    """One cause in the whole population, at given times."""

    hazard: np.ndarray
    incidence: np.ndarray
    net_risk: np.ndarray


@dataclass(frozen=True)
class ManySubjects:
    """Whole data sets of the study's own size, joined, with every value that the population knows."""

    sample: Sample
    batches: list[np.ndarray]  # of rows; each holds whole data sets, if there are enough

    @classmethod
    def of(cls, population: SurvivalPopulation, uncensored: bool = False, share: float = 1.0) -> Self:
        """`share` takes fewer. They do not depend on the study's seed, so neither does a truth."""
        rng = np.random.default_rng(0)
        samples = [population.draw(rng)]
        first = samples[0]
        support.SIMULATED_TRUTH.check(first.outcome.fields)
        wanted = share * min(_SUBJECTS, _MOST_VALUES / max(len(first.names), 1))
        samples += [population.draw(rng) for _ in range(min(ceil(wanted / len(first)), _MOST_DRAWS) - 1)]
        samples = [sample.view("uncensored", False) if uncensored else sample for sample in samples]
        # Batches of whole data sets allow for clusters, so their labels are not needed.
        outcome = Outcome(
            np.concatenate([one.time for one in samples]), np.concatenate([one.event for one in samples])
        )
        X = np.vstack([one.X if one.complete_X is None else one.complete_X for one in samples])
        rows = np.arange(len(X)).reshape(len(samples) if len(samples) >= _BATCHES else len(X), -1)
        batches = [batch.ravel() for batch in np.array_split(rows, _BATCHES)]
        return cls(Sample(outcome, X, first.columns, first.horizon), batches)

    def estimate(self, statistic: Callable[[Sample], float], how: str = "") -> Truth:
        """Its value in all the subjects, with a standard error from its spread over the batches."""
        try:
            value = statistic(self.sample)
            spread = np.std([statistic(self.sample.take(rows)) for rows in self.batches], ddof=1)
        except (NotEstimable, NotConverged) as error:
            raise InputError(
                f"truth: it cannot be simulated from {len(self.sample):,} subjects: {error}"
            ) from None
        note = f"simulated from {len(self.sample):,} subjects{how}"
        return Truth(float(value), float(spread) / sqrt(_BATCHES), note, is_simulated=True)

    def censoring_depends_on_covariates(self, until: float) -> bool:
        """As far as a Cox model with a linear term for each complete column can tell."""
        from simstudy.survival.proportional import estimable
        from simstudy.survival.weights import CensoringCovariates, CoxCensoring

        sample = self.sample.take(np.concatenate(self.batches[: _BATCHES // 4]))
        kept = estimable(sample.X, np.flatnonzero(~np.isnan(sample.X).any(axis=0)).tolist())
        covariates = CensoringCovariates(sample.X[:, kept], [sample.names[j] for j in kept])
        try:
            fit = (
                CoxCensoring(sample.outcome, min(until, sample.time.max()), covariates).fit if kept else None
            )
        except NotConverged:  # nobody of some group is ever censored
            return True
        return fit is not None and fit.wald_test(range(len(kept))).p_value < _DEPENDENT

    def curves(self, cause: int, times: np.ndarray, true_risk: Callable[..., np.ndarray] | None) -> Curves:
        """The hazard is the events over the time at risk, in bins. Curves are NaN past follow-up."""
        from simstudy.survival.incidence import Incidence

        outcome = self.sample.outcome
        edges = np.linspace(0, min(times.max(), outcome.time.max()), _HAZARD_BINS + 1)
        at_risk = np.diff([np.minimum(outcome.time, edge).sum() for edge in edges])
        hazard = np.histogram(outcome.time[outcome.event == cause], edges)[0] / at_risk
        followed = np.where(times <= edges[-1], 1.0, np.nan)
        if true_risk is None:
            incidence = Incidence(outcome, cause).at(np.minimum(times, edges[-1])).value * followed
        else:
            incidence = np.append(0, true_risk(self.sample.X[self.batches[0]], cause, times[1:]).mean(axis=0))
        smooth = np.interp(times, (edges[:-1] + edges[1:]) / 2, hazard) * followed
        return Curves(smooth, incidence, np.full(len(times), np.nan))
