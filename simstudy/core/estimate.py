"""An estimate with its uncertainty."""

from dataclasses import dataclass, fields
from math import nan
from typing import Any

import numpy as np


@dataclass(slots=True)
class Estimate:
    """A value with whatever is known of its uncertainty; NaN or None means not given.

    Without `lower` and `upper` the interval is Wald's, on `df` degrees of freedom if those are given.
    A test gives only `p_value`. Estimators asked for several times fill the fields with arrays.
    """

    value: Any = nan
    se: Any = nan
    lower: Any = nan
    upper: Any = nan
    p_value: Any = nan
    df: Any = nan

    def __post_init__(self) -> None:
        if (
            self.value is None
            or self.se is None
            or self.lower is None
            or self.upper is None
            or self.p_value is None
            or self.df is None
        ):
            for field in fields(self):
                if getattr(self, field.name) is None:
                    setattr(self, field.name, nan)

    def __eq__(self, other: object) -> bool:
        """Fields that neither gives are equal."""
        return isinstance(other, Estimate) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name), equal_nan=True)
            for field in fields(self)
        )
