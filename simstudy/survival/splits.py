"""Resampling for validation and tuning: which rows train a model, and which test it."""

from typing import Literal, NamedTuple

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.survival.outcome import Outcome

Scheme = Literal["apparent", "split", "k_fold", "bootstrap"]


class Procedure(NamedTuple):
    """A scheme of internal validation with its options, which are those of the `validation` estimand."""

    scheme: Scheme
    test_share: float
    folds: int
    resamples: int
    pool: bool
    lenient: bool
    as_validate: bool


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray

    @classmethod
    def holding_out(cls, held_out: np.ndarray) -> "Split":
        """From a mask of the rows that test."""
        return cls(np.flatnonzero(~held_out), np.flatnonzero(held_out))


def random_split(outcome: Outcome, test_share: float, rng: np.random.Generator) -> Split:
    """Here and below, a cluster stays whole."""
    units, n, noun = _units(outcome)
    held_out = round(n * test_share)
    if not 0 < held_out < n:
        raise NotEstimable(f"a test share of {test_share:g} leaves one part of {n} {noun} empty")
    return Split.holding_out((rng.permutation(n) < held_out)[units])


def k_folds(
    outcome: Outcome, folds: int, rng: np.random.Generator, evenly: np.ndarray | None = None
) -> list[Split]:
    """Each row tests once. The folds differ by at most one unit, also among units alike in `evenly`."""
    units, n, noun = _units(outcome)
    if folds > n:
        raise NotEstimable(f"{n} {noun} cannot fill {folds} folds")
    rank = rng.permutation(n)
    fold = (rank if evenly is None else np.lexsort((rank, np.bincount(units, evenly))).argsort()) % folds
    return [Split.holding_out(fold[units] == k) for k in range(folds)]


def canonical_order(outcome: Outcome, X: np.ndarray) -> np.ndarray:
    """By time, with ties broken by the rest of the row, so that draws fall alike in any input order."""
    order = np.argsort(time := outcome.time)
    same = time[order[1:]] == time[order[:-1]]
    tied = np.append(same, False) | np.append(False, same)
    rows = order[tied]
    order[tied] = rows[np.lexsort((*X[rows].T, *reversed(outcome.take(rows).arrays().values())))]
    return order


def first_best(logliks: np.ndarray) -> int:
    """The position of the highest log-likelihood; of those that differ by rounding alone, the first."""
    return int(np.argmax(logliks >= logliks.max() - 1e-6))


def bootstrap_rows(outcome: Outcome, rng: np.random.Generator) -> np.ndarray:
    units, n, _ = _units(outcome)
    drawn = rng.integers(n, size=n)
    if outcome.cluster is None:
        return drawn
    return np.repeat(np.arange(len(units)), np.bincount(drawn, minlength=n)[units])


def _units(outcome: Outcome) -> tuple[np.ndarray, int, str]:
    """Each row's, their number, and what they are."""
    if outcome.cluster is None:
        return outcome.units, len(outcome), "rows"
    return outcome.units, int(outcome.units.max()) + 1, "clusters"
