"""An estimate with its uncertainty."""

from dataclasses import dataclass, fields
from math import nan
from typing import Any

import numpy as np


@dataclass(slots=True)
class Estimate:
    """A value with whatever is known of its uncertainty; NaN means not given.

    Without `lower` and `upper` the interval is Wald's, on `df` degrees of freedom if those are given.
    A test gives only `p_value`. Estimators asked for several times fill the fields with arrays.
    """

    value: Any = nan
    se: Any = nan
    lower: Any = nan
    upper: Any = nan
    p_value: Any = nan
    df: Any = nan

    def __eq__(self, other: object) -> bool:
        """Fields that neither gives are equal."""
        return isinstance(other, Estimate) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name), equal_nan=True)
            for field in fields(self)
        )
