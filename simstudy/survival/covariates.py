"""Matrices of covariates as the array-level fits take them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.core.errors import InputError


@lru_cache
def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def as_matrix(X: Any, rows: int | None = None, columns: int | None = None) -> np.ndarray:
    """X as float64 with two dimensions, and of the stated size. Copies only if it must."""
    try:
        matrix = np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers, or be a DataFrame if it has categories: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"X must have the shape (rows, columns); found {matrix.shape}")
    if rows is not None and len(matrix) != rows:
        raise InputError(f"X has {len(matrix)} rows but y has {rows}")
    if columns is not None and matrix.shape[1] != columns:
        raise InputError(f"X has {matrix.shape[1]} columns but the model was fitted on {columns}")
    return matrix


def require_finite(X: np.ndarray, names: Sequence[str] | None = None) -> None:
    """Raises `InputError` naming each column that has a missing or infinite value."""
    finite = np.isfinite(X)
    if np.count_nonzero(finite) < finite.size:
        names = names or default_names(X.shape[1])
        found = ", ".join(
            f"{names[j]} ({np.sum(~finite[:, j])} of {len(X)} rows, "
            f"the first at position {finite[:, j].argmin()})"
            for j in np.flatnonzero(~finite.all(axis=0)).tolist()
        )
        raise InputError(f"missing or infinite values in {found}; impute them or drop those rows")
