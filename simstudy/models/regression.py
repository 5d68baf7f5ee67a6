"""Regression models for competing risks, as scikit-learn estimators."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from simstudy.core.errors import InputError
from simstudy.models.penalised import Alpha, Penalisable
from simstudy.models.summarised import Summarised
from simstudy.survival.cause_specific import CauseSpecificFit
from simstudy.survival.checks import censoring_codes, require_same_index
from simstudy.survival.cox import CoxFit, Ties
from simstudy.survival.diagnostics import Transform, proportionality
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.fine_gray_cox import CoxWeightedFineGrayFit
from simstudy.survival.parametric import WeibullFit
from simstudy.survival.proportional import ProportionalFit
from simstudy.survival.risk_model import Capabilities

if TYPE_CHECKING:
    import pandas as pd


class _Regression(Summarised):
    """`fit_` is the array-level fit. `coef_`, `se_` and `covariance_` are on the log hazard ratio scale."""

    _is_net: ClassVar[bool] = False

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(net=self._is_net, cause=self.cause)

    def __sklearn_is_fitted__(self) -> bool:
        return "fit_" in vars(self)

    @property
    def coef_(self) -> np.ndarray:
        """The log hazard ratios, in the order of `names_`."""
        return self._main.coef

    @property
    def se_(self) -> np.ndarray:
        """Their standard errors."""
        return self._main.se

    @property
    def covariance_(self) -> np.ndarray:
        """Their covariance matrix."""
        return self._main.covariance

    def predict_risk(self, X: Any, times: Any, strata: Any = None) -> np.ndarray:
        """The risk by each time: shape (rows, times). If fitted with `strata`, give each row's, or one."""
        require_same_index(X=X, strata=strata)
        return self._fitted.predict_risk(self._inputs(X), times, strata)

    def baseline(self, times: Any, stratum: Any = None) -> np.ndarray:
        """The cumulative hazard where every coded column is 0."""
        return self._main.baseline(times, stratum)

    def _proportionality(self, fit: CoxFit, transform: Transform) -> "pd.DataFrame":
        import pandas as pd

        terms = self._terms()
        tests = proportionality(fit, [*terms.values(), range(len(self.names_))], transform)
        return pd.DataFrame(tests, pd.Index([*terms, "overall"], name="term"))

    def _complete(self, matrix: np.ndarray) -> np.ndarray:
        return matrix  # the array-level fits refuse missing values themselves

    @property
    def _fitted(self) -> Any:
        self._require_fit("fit_")
        return self.fit_

    @property
    def _main(self) -> ProportionalFit:
        return self._fitted


class _Proportional(_Regression):
    def predict(self, X: Any) -> np.ndarray:
        """The linear predictor, centred at the mean of the rows fitted."""
        return self._fitted.linear_predictor(self._inputs(X))


class _Semiparametric(_Proportional, Penalisable):
    def schoenfeld(self, scaled: bool = False) -> "pd.DataFrame":
        """Residuals by event time. Scaled, they scatter around the coefficient at that time."""
        import pandas as pd

        fit = self._fitted
        residuals = fit.scaled_schoenfeld() if scaled else fit.schoenfeld()
        return pd.DataFrame(residuals, pd.Index(fit.case_times, name="time"), list(self.names_))

    def test_proportionality(self, transform: Transform = "km") -> "pd.DataFrame":
        """Score tests that effects are constant in time, by column of X and then `overall`."""
        return self._proportionality(self._fitted, transform)

    def dfbeta(self) -> "pd.DataFrame":
        """By position among the rows fitted: about how much each row raises each coefficient."""
        import pandas as pd

        return pd.DataFrame(self._fitted.influence(), columns=list(self.names_))


class Cox(_Semiparametric):
    """Cox regression for the hazard of one cause, with the others censored, so that its risks are net risks.

    `fit(X, y)` takes an array or DataFrame of covariates, and an `outcome`. Then `summary()` gives the hazard
    ratios, and `predict_risk(X, times)` the risks.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    alpha
        The strength of an elastic-net penalty, which is glmnet's lambda; 0 for none. "cv", "cv_1se" and "bic"
        choose it from the data. A penalised fit has no standard errors.
    l1_ratio
        The lasso's share of the penalty, which is glmnet's alpha; 0 gives ridge regression.
    unpenalised
        Covariates that the penalty spares.
    folds
        Of the cross-validation.
    random_state
        A seed, as in scikit-learn, for the folds.

    Attributes
    ----------
    coef_, se_, covariance_
        On the scale of the log hazard ratio.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 3], [1, 1, 0])
    >>> model = ss.Cox().fit([[1], [0], [1]], y)
    >>> ratio = model.summary().ratio.iloc[0]  # the likelihood r / (2r + 1) / (r + 1) peaks at r² = 1/2
    >>> print(f"{ratio**2:.3f}")
    0.500
    """

    _is_net = True

    def __init__(
        self,
        cause: int = 1,
        ties: Ties = "efron",
        *,
        formula: str | None = None,
        alpha: Alpha = 0.0,
        l1_ratio: float = 1.0,
        unpenalised: Sequence[str] = (),
        folds: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.cause = cause
        self.ties = ties
        self.formula = formula
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.unpenalised = unpenalised
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself.

        `sample_weight` stands for the outcome's `weights`.
        """
        X, outcome = self._fit_inputs(X, y, sample_weight)
        self.fit_ = CoxFit(outcome, X, self.cause, self.ties, self.names_, self._penalty())
        return self


class FineGray(_Semiparametric):
    """Fine-Gray regression for the subdistribution hazard of one cause. Its risks are cumulative incidences.

    `fit(X, y)` takes an array or DataFrame of covariates, and an `outcome`. Then `summary()` gives the
    subdistribution hazard ratios with sandwich SEs, and `predict_risk(X, times)` the risks.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    censoring
        The model of censoring: "km", or "cox" on covariates.
    censoring_covariates
        The columns of that Cox model; by default all.
    alpha
        The strength of an elastic-net penalty, which is glmnet's lambda; 0 for none. "cv", "cv_1se" and "bic"
        choose it from the data. A penalised fit has no standard errors.
    l1_ratio
        The lasso's share of the penalty, which is glmnet's alpha; 0 gives ridge regression.
    unpenalised
        Covariates that the penalty spares.
    folds
        Of the cross-validation.
    random_state
        A seed, as in scikit-learn, for the folds.

    Attributes
    ----------
    coef_, se_, covariance_
        On the scale of the log subdistribution hazard ratio.

    Examples
    --------
    >>> y = ss.outcome([1, 2, 3, 4, 5], [2, 1, 1, 0, 1])
    >>> model = ss.FineGray().fit([[0], [1], [0], [1], [0]], y)
    >>> model.predict_risk([[0], [1]], times=[2, 3, 4]).shape
    (2, 3)
    """

    def __init__(
        self,
        cause: int = 1,
        *,
        censoring: str = "km",
        censoring_covariates: Sequence[str] | None = None,
        formula: str | None = None,
        alpha: Alpha = 0.0,
        l1_ratio: float = 1.0,
        unpenalised: Sequence[str] = (),
        folds: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.cause = cause
        self.censoring = censoring
        self.censoring_covariates = censoring_covariates
        self.formula = formula
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.unpenalised = unpenalised
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, censoring_groups: Any = None, sample_weight: Any = None) -> Self:
        """`censoring_groups` holds a label for each row; censoring is then estimated within each group."""
        require_same_index(X=X, censoring_groups=censoring_groups)
        X, outcome = self._fit_inputs(X, y, sample_weight)
        groups = censoring_codes(censoring_groups, len(X))
        covariates = self._censoring_covariates(X, self.censoring, self.censoring_covariates)
        if covariates is None:
            self.fit_ = FineGrayFit(outcome, X, self.cause, groups, self.names_, self._penalty())
        elif groups is None:
            self.fit_ = CoxWeightedFineGrayFit(
                outcome, X, covariates, self.cause, self.names_, self._penalty()
            )
        else:
            raise InputError('give censoring_groups or censoring="cox", not both')
        return self


class CauseSpecificCox(_Regression, Penalisable):
    """A Cox model for each cause, combined into the cumulative incidence of one. It is used as `Cox` is.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    ties
        "efron" or "breslow": how tied event times enter the partial likelihood.
    alpha
        The strength of an elastic-net penalty, which is glmnet's lambda; 0 for none. "cv", "cv_1se" and "bic"
        choose it from the data. A penalised fit has no standard errors.
    l1_ratio
        The lasso's share of the penalty, which is glmnet's alpha; 0 gives ridge regression.
    unpenalised
        Covariates that the penalty spares.
    folds
        Of the cross-validation.
    random_state
        A seed, as in scikit-learn, for the folds.

    Attributes
    ----------
    coef_, se_, covariance_
        Those of `cause`. `summary()` has every cause's.
    """

    def __init__(
        self,
        cause: int = 1,
        ties: Ties = "breslow",
        *,
        formula: str | None = None,
        alpha: Alpha = 0.0,
        l1_ratio: float = 1.0,
        unpenalised: Sequence[str] = (),
        folds: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.cause = cause
        self.ties = ties
        self.formula = formula
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.unpenalised = unpenalised
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself.

        `sample_weight` stands for the outcome's `weights`.
        """
        X, outcome = self._fit_inputs(X, y, sample_weight)
        self.fit_ = CauseSpecificFit(outcome, X, self.cause, self.ties, self.names_, self._penalty())
        return self

    def test_proportionality(self, transform: Transform = "km") -> "pd.DataFrame":
        """As for `Cox`, by cause and term."""
        import pandas as pd

        fits = sorted(self._fitted.fits.items())
        return pd.concat(
            {cause: self._proportionality(fit, transform) for cause, fit in fits}, names=["cause"]
        )

    def _coefficients(self, level: float) -> "tuple[pd.DataFrame, float]":
        import pandas as pd

        fits = sorted(self._fitted.fits.items())
        table = pd.concat({cause: fit.summary(level) for cause, fit in fits}, names=["cause"])
        return table, sum(fit.log_likelihood for _, fit in fits)

    @property
    def _main(self) -> CoxFit:
        return self._fitted.fits[self._fitted.cause]


class Weibull(_Proportional):
    """Weibull regression for the hazard of one cause. It is used as `Cox` is, and its risks are net risks.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.

    Attributes
    ----------
    coef_, shape_, scale_
        In H(t | x) = (t / scale_) ** shape_ * exp(coef_ . x). With strata, the last two are dicts by label.
    """

    _is_net = True
    _exponential = False

    def __init__(self, cause: int = 1, *, formula: str | None = None) -> None:
        self.cause = cause
        self.formula = formula

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits it to the covariates `X`, an array or a DataFrame, and an `outcome`. Returns itself.

        `sample_weight` stands for the outcome's `weights`.
        """
        X, outcome = self._fit_inputs(X, y, sample_weight)
        self.fit_ = WeibullFit(outcome, X, self.cause, self._exponential, self.names_)
        return self

    @property
    def shape_(self) -> float | dict[Any, float]:
        """The Weibull shape: above 1, the hazard rises with time."""
        return self._by_stratum(self._fitted.shapes)

    @property
    def scale_(self) -> float | dict[Any, float]:
        """The Weibull scale of a subject for whom every coded column is 0."""
        return self._by_stratum(self._fitted.scales)

    def _by_stratum(self, values: np.ndarray) -> float | dict[Any, float]:
        labels = self._fitted.strata.labels
        return dict(zip(labels, values.tolist(), strict=True)) if labels else float(values[0])


class Exponential(Weibull):
    """`Weibull` with the shape fixed at 1.

    Parameters
    ----------
    cause
        The event code of interest.
    formula
        The terms of the model, as in "age + ns(egfr, df=3)"; by default every column of X.
    """

    _exponential = True
