"""`impute`: multiple imputation of the user's own table."""

from typing import Any, Literal

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.methods.regression import Cox
from simstudy.survival.checks import check_cause, is_pandas, require_finite
from simstudy.survival.imputation.imputing import Imputations
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import PredictionQuestion
from simstudy.survival.tables import filled, sample_of

_METHODS = ("chained", "compatible")


def impute(
    X: Any,
    y: Any,
    method: Literal["chained", "compatible"] = "chained",
    *,
    imputations: int = 5,
    cycles: int | None = None,
    pmm: bool = False,
    model: Literal["cause_specific_cox", "fine_gray"] | None = None,
    formula: str | None = None,
    cause: int = 1,
    seed: int | np.random.Generator | None = None,
) -> list[Any]:
    """Several copies of the covariates, with missing values drawn given the others and the outcome.

    Fit a model to each, and `pool` the results. Do not judge predictions on them: they know the outcome.

    Parameters
    ----------
    X
        A DataFrame or an array. Text, categories and numbers with two values are imputed as categories.
    y
        The times and events, from `outcome`.
    method
        "chained" equations, or the sampler that is "compatible" with a model of the outcome.
    imputations
        The number of copies.
    cycles
        Over the incomplete covariates, for each copy; by default 5 if chained, and 10 if compatible.
    pmm
        For "chained": take each continuous value from one of 5 donors, by predictive mean matching.
    model
        For "compatible": "cause_specific_cox", the default, or "fine_gray".
    formula
        For "compatible": the terms of that model. The columns that it does not read are added linearly.
    cause
        The event code of a Fine-Gray model.
    seed
        A whole number, or a generator.

    Returns
    -------
    list of pandas.DataFrame or numpy.ndarray
        Like X.

    Examples
    --------
    >>> y = ss.outcome(range(1, 9), [1, 0] * 4)
    >>> X = [[0.1], [0.5], [float("nan")], [0.2], [0.9], [0.4], [0.3], [0.7]]
    >>> [copy.shape for copy in ss.impute(X, y, imputations=2, seed=1)]
    [(8, 1), (8, 1)]
    """
    if method not in _METHODS:
        raise InputError(unknown("method", method, _METHODS))
    if method == "chained" and (model or formula) or method == "compatible" and pmm:
        raise InputError('model and formula are for the method "compatible", and pmm is for "chained"')
    options: dict[str, Any] = {"imputations": imputations, "cycles": cycles, "pmm": pmm}
    analysis = Cox.parse(
        options | {"missing": method, "imputation_model": model, "imputation_formula": formula}, "impute"
    )
    sample = sample_of(X, Outcome.of(y), np.inf)
    require_finite(np.nan_to_num(sample.X, posinf=np.inf, neginf=-np.inf), sample.names)
    plan = analysis.plan(PredictionQuestion(check_cause(cause), np.inf))
    matrices = Imputations(sample, plan, np.random.default_rng(seed)).matrices
    return filled(X, sample, matrices) if is_pandas(X) else [matrix.copy() for matrix in matrices]
