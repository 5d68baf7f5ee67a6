"""What an elastic net adds to the regression estimators."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn import clone

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError
from simstudy.models.base import SurvivalModel, seed_from
from simstudy.models.settings import columns_named
from simstudy.survival.checks import as_numbers
from simstudy.survival.penalised import Penalty
from simstudy.survival.penalty import PenaltySettings

if TYPE_CHECKING:
    import pandas as pd

Alpha = float | Literal["cv", "cv_1se", "bic"]


class Penalisable(SurvivalModel):
    """It has the parameters of `PenaltySettings`, and `_main` is the fit of its cause."""

    alpha: Alpha
    l1_ratio: float
    unpenalised: Sequence[str]
    folds: int
    random_state: Any
    _main: Any
    _path: int | np.ndarray | None = None

    @property
    def alpha_(self) -> float:
        """The penalty that was used."""
        return self._main.solution.alpha if self._main.is_penalised else 0.0

    @property
    def selected_(self) -> list[Any]:
        """The columns of X, or the terms of its formula, that have a coefficient other than 0."""
        coef = self._main.coef
        return [name for name, own in self._terms().items() if coef[own].any()]

    @property
    def tuning_(self) -> "pd.DataFrame":
        """By each `alpha` tried: the cross-validated `deviance` per subject with its `se`, or `bic`."""
        import pandas as pd

        if not (self._main.is_penalised and self._main.solution.tried):
            raise AttributeError('tuning_ needs alpha="cv", "cv_1se" or "bic"')
        return pd.DataFrame(self._main.solution.tried).set_index("alpha")

    def path(self, X: Any, y: Any, alphas: int | Sequence[float] = 50, **fit_params: Any) -> "pd.DataFrame":
        """The coefficients by falling `alpha`, at its `l1_ratio`. It leaves the model as it is.

        `alphas` lists the penalties, or says how many to spread from the one at which all coefficients are 0.
        """
        import pandas as pd

        model = clone(self)
        model._path = _checked_alphas(alphas)
        solution = model.fit(X, y, **fit_params)._main.solution
        index = pd.Index(solution.tried["alpha"], name="alpha")
        return pd.DataFrame(solution.tried["beta"] / solution.scale, index, list(model.names_))

    def check_options(self) -> PenaltySettings:
        """Raises `InputError` for what is wrong whatever the data."""
        spared = tuple(as_list(self.unpenalised))
        return PenaltySettings(alpha=self.alpha, l1_ratio=self.l1_ratio, unpenalised=spared, folds=self.folds)

    def _penalty(self) -> Penalty | None:
        """For the columns `names_`."""
        if self._path is None and self.alpha == 0:
            return None
        settings = self.check_options()
        read = [name for name in settings.unpenalised if self._design and name in self._design.variables]
        coded = [name for name in settings.unpenalised if name not in read]
        spared = np.flatnonzero(columns_named(coded, self.names_)).tolist()
        spared += [column for name in read for column in self._design.model.involving(name)]
        seed = seed_from(self.random_state) if settings.cross_validates else 0
        return Penalty(settings, spared, seed, self._path)


def _checked_alphas(alphas: Any) -> int | np.ndarray:
    if isinstance(alphas, Integral) and int(alphas) > 0:
        return int(alphas)
    listed = as_numbers(alphas, "alphas") if np.ndim(alphas) == 1 else np.empty(0)
    if not (len(listed) and np.isfinite(listed).all() and listed.min() >= 0):
        raise InputError(f"alphas: found {alphas!r}; allowed: a count, or a list of penalties from 0 on")
    return np.unique(listed)[::-1]
