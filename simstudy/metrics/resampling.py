"""Schemes of internal validation: which rows train and which test, and how the results combine."""

import numpy as np

from simstudy.core.errors import NotEstimable

Split = tuple[np.ndarray, np.ndarray]  # the rows that train, and the rows that test


def random_split(n: int, test_share: float, rng: np.random.Generator) -> Split:
    held_out = round(n * test_share)
    if not 0 < held_out < n:
        raise NotEstimable(f"a test share of {test_share:g} leaves one part of {n} rows empty")
    return _split(rng.permutation(n) < held_out)


def k_folds(n: int, folds: int, rng: np.random.Generator, strata: np.ndarray | None = None) -> list[Split]:
    """Each row tests once. The sizes of the folds differ by at most one, also within each of the `strata`."""
    if folds > n:
        raise NotEstimable(f"{n} rows cannot fill {folds} folds")
    rank = rng.permutation(n)
    fold = (rank if strata is None else np.lexsort((rank, strata)).argsort()) % folds
    return [_split(fold == k) for k in range(folds)]


def bootstrap_rows(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(n, size=n)


def optimism(on_resample: np.ndarray, on_original: np.ndarray) -> np.ndarray:
    """Harrell's optimism, to be subtracted from the apparent value.

    The first axis runs over the models fitted to resamples, each scored on its own resample and on the
    original rows. A resample counts where it has both values. If most do not, the rest are too select to
    stand for them, and the optimism is NaN.
    """
    gaps = np.asarray(on_resample, np.float64) - on_original
    usable = np.isfinite(gaps)
    count = usable.sum(axis=0)
    return np.where(2 * count >= len(gaps), gaps.sum(axis=0, where=usable) / np.maximum(count, 1), np.nan)


def _split(tests: np.ndarray) -> Split:
    return np.flatnonzero(~tests), np.flatnonzero(tests)
