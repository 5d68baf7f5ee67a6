"""How a fitted regression shows itself."""

from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.models.base import SurvivalModel

if TYPE_CHECKING:
    import pandas as pd


class Summarised(SurvivalModel):
    """Its `fit_` has a table of coefficients, which a notebook shows in place of scikit-learn's diagram."""

    fit_: Any

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """By term: `coef` with its `se` and limits, the `ratio` with `lower` and `upper`, and `p_value`.

        Its `attrs` hold `n`, the `events` of the cause, and the `log_likelihood` if there is one.
        """
        from simstudy.survival.summary import summary_of

        self._require_fit("fit_")
        table, log_likelihood = self._coefficients(level)
        events = int(np.count_nonzero(self._outcome.cases(self.cause, self.capabilities.horizon or np.inf)))
        name = f"{type(self).__name__} for cause {self.cause}"
        return summary_of(table, name, len(self._outcome), events, log_likelihood)

    def _coefficients(self, level: float) -> "tuple[pd.DataFrame, float | None]":
        return self.fit_.summary(level), self.fit_.log_likelihood

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if "fit_" not in vars(self):
            return super()._repr_mimebundle_(**options)
        summary = self.summary()
        return {"text/plain": repr(summary), "text/html": summary._repr_html_()}
