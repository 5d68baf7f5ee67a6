"""An estimate with its uncertainty."""

from dataclasses import dataclass, fields
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.core.framed import Framed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(slots=True)
class Estimate(Framed):
    """A value with whatever is known of its uncertainty. NaN or None means not given.

    Estimators that are asked for several times fill the fields with arrays.

    Parameters
    ----------
    value
        The estimate.
    se
        Its standard error.
    lower
        The lower confidence limit. Without both limits the interval is Wald's.
    upper
        The upper limit.
    p_value
        All that a test gives.
    df
        The degrees of freedom of a Wald interval.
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

    def to_frame(self) -> "pd.DataFrame":
        """A row for each value, with a column for each field that is given."""
        import pandas as pd

        names = [field.name for field in fields(self)]
        columns = np.broadcast_arrays(*(np.atleast_1d(getattr(self, name)) for name in names))
        return pd.DataFrame(dict(zip(names, columns, strict=True))).dropna(axis="columns", how="all")

    def __eq__(self, other: object) -> bool:
        """Fields that neither gives are equal."""
        return isinstance(other, Estimate) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name), equal_nan=True)
            for field in fields(self)
        )
