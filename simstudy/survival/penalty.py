"""The options of an elastic net. The estimators and a study's methods validate them here."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from simstudy.core.spec import Spec

_CHOICES = {
    "cv": "the least deviance in {}-fold cross-validation",
    "cv_1se": "the one-standard-error rule in {}-fold cross-validation",
    "bic": "the least BIC",
}


class PenaltySettings(Spec):
    """The options of an elastic net.

    Parameters
    ----------
    alpha
        The strength of an elastic-net penalty, which is glmnet's lambda; 0 for none. "cv", "cv_1se" and "bic"
        choose it from the data. A penalised fit has no standard errors.
    l1_ratio
        The lasso's share of the penalty, which is glmnet's alpha; 0 gives ridge regression.
    unpenalised
        Covariates that the penalty spares.
    folds
        Of the cross-validation.
    """

    alpha: Annotated[float, Field(ge=0, allow_inf_nan=False)] | Literal["cv", "cv_1se", "bic"] = 0.0
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 1.0
    unpenalised: tuple[str, ...] = ()
    folds: Annotated[int, Field(ge=2, le=100)] = 10

    @model_validator(mode="after")
    def _bic_counts_selections(self) -> Self:
        if self.alpha == "bic" and self.l1_ratio < 1:
            raise ValueError('alpha = "bic" counts the coefficients of a lasso, so it needs l1_ratio = 1')
        return self

    @property
    def is_penalised(self) -> bool:
        """Whether it has a penalty."""
        return self.alpha != 0

    @property
    def cross_validates(self) -> bool:
        """Whether it needs random folds."""
        return self.alpha in ("cv", "cv_1se")

    def penalty_phrase(self) -> str:
        """For `describe`."""
        if not self.is_penalised:
            return ""
        name = {1.0: "a lasso", 0.0: "a ridge"}.get(
            self.l1_ratio, f"an elastic-net ({self.l1_ratio:g} lasso)"
        )
        strength = f"of {self.alpha}"
        if isinstance(self.alpha, str):
            strength = "chosen by " + _CHOICES[self.alpha].format(self.folds)
        spared = f" on all but {', '.join(self.unpenalised)}" if self.unpenalised else ""
        return f", under {name} penalty{spared} {strength}"
