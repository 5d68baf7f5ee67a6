"""A regression's table of coefficients, which also says what it was fitted to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.estimate import Estimate
from simstudy.core.framed import headed_html, headed_text


class Summary(pd.DataFrame):
    """A DataFrame that shows its `attrs["heading"]`. What is made from it is a plain one."""

    def __repr__(self) -> str:
        return headed_text(self.attrs.get("heading", ""), self)

    def _repr_html_(self) -> str:
        return headed_html(self.attrs.get("heading", ""), self)


def summary_of(table: pd.DataFrame, model: str, n: int, events: int, log_likelihood: float | None) -> Summary:
    heading = f"{model}: n = {n:,}, events = {events:,}"
    heading += "" if log_likelihood is None else f", log-likelihood = {log_likelihood:.2f}"
    found: Any = Summary(table)
    found.attrs = {"heading": heading, "n": n, "events": events, "log_likelihood": log_likelihood}
    return found


def ratio_table(names: Sequence[str], coefficients: Estimate) -> pd.DataFrame:
    """From arrays, with a value for each name. `lower` and `upper` are the ratio's limits."""
    limits = {"coef_lower": coefficients.lower, "coef_upper": coefficients.upper}
    with np.errstate(over="ignore"):  # a covariate in tiny units
        ratio, lower, upper = np.exp([coefficients.value, coefficients.lower, coefficients.upper])
    ratios = {"ratio": ratio, "lower": lower, "upper": upper, "p_value": coefficients.p_value}
    table = {"coef": coefficients.value, "se": coefficients.se} | limits | ratios
    return pd.DataFrame(table, pd.Index(names, name="term"))
