"""`treatment_effect`: a study's methods for the effect of an arm, on the user's own table."""

from functools import cache, lru_cache
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.core.estimate import Estimate
from simstudy.methods.incidence import AalenJohansen
from simstudy.methods.treatment import AIPW, IPW, EffectMethod, GFormula
from simstudy.metrics.catalog import warn_not_estimable
from simstudy.survival.checks import (
    check_cause,
    check_times,
    require_finite,
)
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Comparison, Quantity
from simstudy.survival.sample import Sample
from simstudy.survival.tables import sample_of
from simstudy.survival.treatment.arms import Arms
from simstudy.survival.treatment.bands import pointwise_level

_METHODS: dict[str, tuple[type[EffectMethod | AalenJohansen], dict[str, Any], tuple[str, ...]]] = {
    "aipw": (AIPW, {}, ("formula", "propensity", "censoring", "censoring_covariates", "band")),
    "g_formula": (GFormula, {}, ("formula", "band")),
    "ipw": (IPW, {}, ("propensity", "censoring", "censoring_covariates", "band")),
    "iptw": (AalenJohansen, {"propensity": True}, ("propensity",)),
    "matching": (AalenJohansen, {"matching": True}, ("propensity", "caliper")),
}
_ROWS = ("control", "treated", "difference", "ratio")
_COLUMNS = ("value", "se", "lower", "upper", "p_value")


def treatment_effect(
    X: Any,
    y: Any,
    arm: str,
    times: Any,
    method: Literal["aipw", "g_formula", "ipw", "iptw", "matching"] = "aipw",
    *,
    cause: int = 1,
    on: Quantity = "risk",
    contrast: Literal["ate", "att"] | None = None,
    formula: str | None = None,
    propensity: str | None = None,
    censoring: Literal["km", "cox"] = "km",
    censoring_covariates: Any = None,
    caliper: float = 0.2,
    level: float = 0.95,
    band: bool = False,
) -> pd.DataFrame:
    """The effect of a treatment that was not randomised, on the cumulative incidence or on time lost.

    Parameters
    ----------
    X
        A DataFrame of the arm and the confounders. The columns of an array are named x0, x1, ...
    y
        The times and events, from `outcome`, with any weights and clusters.
    arm
        The column of the treatment: 0 and 1, or two levels, of which the first is the control.
    times
        One time, or several.
    method
        "aipw", which is doubly robust; "g_formula"; "ipw", which weights for censoring too; "iptw"; or
        "matching".
    cause
        The event code of interest.
    on
        "risk", or "time_lost" for the area under it.
    contrast
        "ate" for the effect in everyone, or "att" for that in the treated. The default is "ate", but
        matching gives only the effect in the treated who are matched.
    formula
        The terms of each cause's Cox model, for "aipw" and "g_formula"; by default all the columns.
    propensity
        The terms of the logistic model of the arm; by default all the other columns.
    censoring
        For "aipw" and "ipw", the model of censoring: "km", or "cox" on covariates.
    censoring_covariates
        The columns of that Cox model; by default those of the causes' models, or all.
    caliper
        For "matching", the greatest distance within a pair, in SDs of the logit of the propensity.
    level
        The confidence level.
    band
        The intervals of the difference, and those of the ratio, each hold at all the times together, and have
        no p-values. For "aipw", "g_formula" and "ipw".

    Returns
    -------
    pandas.DataFrame
        `value`, `se`, `lower`, `upper` and `p_value` by quantity (`control`, `treated`, `difference` and
        `ratio`) and time. For matching, `attrs` has the counts of `pairs` and of the `unmatched` treated.

    Raises
    ------
    NotEstimable
        If positivity fails, or a time is past follow-up.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"a": [0, 0, 0, 0, 1, 1]})
    >>> y = ss.outcome([1, 9, 9, 9, 2, 9], [1, 0, 0, 0, 1, 0])
    >>> effect = ss.treatment_effect(X, y, arm="a", times=5, method="iptw")
    >>> print(f"{effect.value['difference', 5]:.2f}")  # 1/2 less 1/4
    0.25
    """
    stated: dict[str, Any] = {"formula": formula, "propensity": propensity}
    stated |= {
        "censoring": None if censoring == "km" else censoring,
        "caliper": None if caliper == 0.2 else caliper,
        "band": band or None,
    }
    estimator = _estimator(method, stated, censoring_covariates)
    allowed = ("att",) if method == "matching" else ("ate", "att")
    for name, value, values in (
        ("contrast", contrast or allowed[0], allowed),
        ("on", on, get_args(Quantity)),
    ):
        if value not in values:
            raise InputError(f"{name}: for {method}, {unknown('value', value, values)}")
    times = check_times(times).tolist()
    sample = sample_of(X, Outcome.of(y), max(times, default=0.0))
    require_finite(sample.X, sample.names)
    estimator.support().check(sample.outcome.fields)
    column = _arm_column(sample, str(arm))
    arms = estimator.arms(sample, check_cause(cause), column, contrast or allowed[0], ())
    by_time = [arms.at(time, on) for time in times]

    @cache
    def band_level(comparison: Comparison) -> float:
        return pointwise_level(by_time, comparison, level)

    def compared(found: Arms, comparison: Comparison) -> Estimate:
        return (
            found.in_band(comparison, band_level(comparison)) if band else found.compared(comparison, level)
        )

    estimates, reasons = [], {}
    for time, found in zip(times, by_time, strict=True):
        try:
            ratio = compared(found, "ratio")
        except NotEstimable as error:
            ratio, reasons[f"the ratio at {time:g}"] = Estimate(), str(error)
        estimates.append([found.arm(0, level), found.arm(1, level), compared(found, "difference"), ratio])
    warn_not_estimable(reasons, stacklevel=2)
    rows = [
        [getattr(one, name) for name in _COLUMNS]
        for quantity in zip(*estimates, strict=True)
        for one in quantity
    ]
    table = pd.DataFrame(
        np.array(rows).reshape(-1, len(_COLUMNS)), _index(tuple(times)).copy(), list(_COLUMNS)
    )
    if method == "matching":
        pairs = arms.size // 2
        table.attrs = {
            "pairs": pairs,
            "unmatched": int(sample.X[:, sample.names.index(column)].sum()) - pairs,
        }
    return table


def _estimator(method: str, options: dict[str, Any], censoring_covariates: Any) -> Any:
    if method not in _METHODS:
        raise InputError(unknown("method", method, _METHODS))
    kind, fixed, used = _METHODS[method]
    if censoring_covariates is not None:
        options = options | {"censoring_covariates": as_list(censoring_covariates)}
    given = {name: value for name, value in options.items() if value is not None}
    if unused := [name for name in given if name not in used]:
        raise InputError(f"{method} has no use for {unused[0]}; it takes {', '.join(used)}")
    return kind(**fixed | given)


def _arm_column(sample: Sample, arm: str) -> str:
    values = sample.X[:, sample.columns.positions(arm)]
    if values.shape[1] != 1 or not ((values == 0) | (values == 1)).all():
        found = sample.columns.levels.get(arm) or np.unique(values).tolist()
        raise InputError(f"arm: {arm!r} must hold 0 and 1, or two levels; found {list(found)[:6]}")
    return sample.columns.of(arm)[0]


@lru_cache(maxsize=16)
def _index(times: tuple[float, ...]) -> pd.MultiIndex:
    """Making one costs more than a small analysis. Its codes ascend, so that pandas slices it unsorted."""
    if len(set(times)) < len(times):
        raise InputError(f"times must differ; found {list(times)}")
    codes = np.indices((len(_ROWS), len(times))).reshape(2, -1)
    return pd.MultiIndex([list(_ROWS), list(times)], codes, names=["quantity", "time"])
