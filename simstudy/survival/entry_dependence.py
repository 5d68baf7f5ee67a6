"""Whether delayed entry depends on something, which weights that are the same for all would not allow for."""

from contextlib import suppress

import numpy as np

from simstudy.core.errors import NotConverged, NotEstimable
from simstudy.survival.cox import CoxFit
from simstudy.survival.outcome import Outcome

_BY_CHANCE = 1e-4  # a p-value
_MOST_GROUPS, _LEAST_IN_A_GROUP = 10, 100
_EARLY, _LEAST_EARLY = 0.02, 5  # a share of the events, by which so many of each group must have entered


def entry_index(outcome: Outcome, X: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray | None:
    """The linear predictor of entry from X, within any `groups`; None unless it clearly depends on X.

    Only those who enter before they leave are seen. So with time reversed, entry is an event of a Cox model
    under delayed entry.
    """
    assert outcome.entry is not None
    end, late = outcome.time.max(), (outcome.entry > outcome.entry.min()).astype(np.int64)
    reverse = Outcome(end - outcome.entry, late, end - outcome.time, outcome.weights, groups, outcome.cluster)
    with suppress(NotEstimable, NotConverged):
        fit = CoxFit(reverse, X)
        if fit.wald_test(range(X.shape[1])).p_value < _BY_CHANCE:
            return fit.linear_predictor(X)
    return None


def entry_groups(outcome: Outcome, X: np.ndarray, horizon: float) -> np.ndarray | None:
    """Codes of as many groups, alike in `entry_index`, as each have a curve from the start to the horizon."""
    if outcome.entry is None or not outcome.event.any() or (index := entry_index(outcome, X)) is None:
        return None
    index, early = index.round(9), outcome.entry < np.quantile(outcome.time[outcome.event > 0], _EARLY)
    for count in range(min(_MOST_GROUPS, len(X) // _LEAST_IN_A_GROUP), 1, -1):
        cuts = np.unique(index)
        if len(cuts) > count:
            cuts = np.unique(np.quantile(index, np.arange(1, count) / count, method="lower"))
        codes = cuts.searchsorted(index)
        with suppress(NotEstimable):
            for _, part in outcome.within(codes):
                part.sets.follow_up().require(horizon)
            if np.bincount(codes, early).min() >= _LEAST_EARLY:
                return codes
    return None
