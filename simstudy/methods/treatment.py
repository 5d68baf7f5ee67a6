"""The g-formula, inverse probability weighting and their doubly robust blend, as methods."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from simstudy.core.errors import InputError
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.methods.balancing import PropensityMethod, arms_at, asks_for_effect, target_of
from simstudy.methods.base import CovariateMethod, SurvivalFit, censoring_covariates, practice_sample
from simstudy.methods.design import DesignMatrix
from simstudy.models.settings import CensoringSettings
from simstudy.survival import support
from simstudy.survival.questions import Aim, Contrast, ModelTerms, RiskQuestion
from simstudy.survival.sample import Sample, Subgroup
from simstudy.survival.treatment.arms import ArmEstimator
from simstudy.survival.treatment.bands import pointwise_level

if TYPE_CHECKING:
    from simstudy.survival.cause_specific import CauseSpecificFit


class EffectMethod(CovariateMethod):
    """A method that estimates an arm's effect on the risk or on time lost, and nothing else.

    Parameters
    ----------
    band
        Times, or true for those of its estimands. Its intervals then hold at all of them together.
    """

    supports = support.TREATMENT_EFFECTS.fields
    works_on = "incidence"

    band: bool | tuple[PositiveFloat, ...] = False

    @model_validator(mode="after")
    def _band_is_not_pooled(self) -> Self:
        if self.band and self.imputes:
            raise ValueError("a band cannot be pooled over imputations")
        return self

    def at_times(self, times: tuple[float, ...]) -> Self:
        return self.model_copy(update={"band": times}) if self.band is True else self

    def reports(self, posed: PosedEstimand) -> bool:
        return asks_for_effect(posed.question)

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim = super().aim(posed)
        return aim and replace(aim, balance="model")

    def load(self) -> None:
        plain = type(self)()  # the options may name covariates that the practice sample lacks
        plain.answer(plain.fit(practice_sample(), None), RiskQuestion(1, 12.0, 0.95, arm="x"))

    def answer(self, fit: SurvivalFit, question: RiskQuestion) -> Estimate:
        arms = arms_at(self.arms, fit, question, question.time)
        if not self.band:
            return arms.compared(question.comparison, question.level)
        times = tuple(sorted({question.time, *(() if self.band is True else self.band)}))
        level = fit.once(
            ("band", replace(question, time=0.0), times),
            lambda: pointwise_level(
                [arms_at(self.arms, fit, question, time) for time in times],
                question.comparison,
                question.level,
            ),
        )
        return arms.in_band(question.comparison, level)

    def conditions(self) -> str:
        return ", with a simultaneous band over the times" * bool(self.band) + super().conditions()

    def arms(
        self, sample: Sample, cause: int, arm: str, contrast: Contrast | None, subgroup: Subgroup
    ) -> ArmEstimator:
        """The estimator for a 0/1 column of the sample."""
        raise NotImplementedError

    def _outcome_model(
        self, inputs: DesignMatrix, cause: int, arm: str
    ) -> "tuple[CauseSpecificFit, list[np.ndarray]]":
        """The model, which methods with the same terms share, and its matrix under each arm."""
        from simstudy.survival.cause_specific import CauseSpecificFit

        sample = inputs.sample
        model = sample.shared(
            ("cause-specific Cox", cause, self.terms()),
            lambda: CauseSpecificFit(sample.outcome, inputs.X, cause, "breslow", inputs.names),
        )
        is_arm = np.array(sample.names) == arm
        return model, [inputs.encode(np.where(is_arm, value, sample.X)) for value in (0.0, 1.0)]


class GFormula(EffectMethod):
    """The g-formula on a Cox model for each cause: an arm's effect on the risk or on time lost."""

    kind = "g_formula"

    def arms(
        self, sample: Sample, cause: int, arm: str, contrast: Contrast | None, subgroup: Subgroup
    ) -> ArmEstimator:
        from simstudy.survival.treatment import standardising

        inputs = self.design(self.complete_cases(sample, [arm, *(column for column, _, _ in subgroup)]))
        if not inputs.positions(arm):
            raise InputError(f"the model lacks {arm}, so it would find no effect whatever the data")
        target = target_of(inputs.sample, arm, contrast, subgroup)
        return standardising.GFormula(inputs.sample.outcome, *self._outcome_model(inputs, cause, arm), target)

    def describe(self) -> str:
        return (
            "the g-formula on a Cox model for each cause, with a variance that allows for their fit"
            + self.conditions()
        )


class _Weighting(EffectMethod, PropensityMethod, CensoringSettings):
    """A method that weights by the inverse probabilities of the arm and of censoring.

    Parameters
    ----------
    propensity
        The terms of a logistic model of the arm; by default all the other covariates.
    """

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.censoring_covariates or ()


class AIPW(_Weighting):
    """The g-formula, augmented by inverse probabilities of the arm and of censoring, and so doubly robust."""

    kind = "aipw"

    def arms(
        self, sample: Sample, cause: int, arm: str, contrast: Contrast | None, subgroup: Subgroup
    ) -> ArmEstimator:
        from simstudy.survival.treatment.standardising import Augmented

        inputs = self.design(self.with_propensities(sample, arm, subgroup))
        sample, censoring = inputs.sample, censoring_covariates(self, inputs)
        target, propensity = target_of(sample, arm, contrast, subgroup), self.fitted_propensity(sample, arm)
        return Augmented(
            sample.outcome, *self._outcome_model(inputs, cause, arm), target, propensity, censoring
        )

    def describe(self) -> str:
        return (
            f"augmented inverse probability weighting, from a Cox model for each cause and "
            f"{self.propensity_phrase()}{self.censoring_phrase()}, with a variance that allows for the fit "
            f"of all of them{self.conditions()}"
        )


class IPW(_Weighting):
    """The share of cases, weighted by the inverse probabilities of the arm and of censoring."""

    kind = "ipw"

    @model_validator(mode="after")
    def _has_no_outcome_model(self) -> Self:
        if self.censoring != "cox" and self.terms() != ModelTerms():
            raise ValueError(
                'ipw has no model of the outcome; covariates and formula are for that of censoring = "cox"'
            )
        return self

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim = super().aim(posed)
        return aim and replace(aim, terms=None, balance="weights")

    def arms(
        self, sample: Sample, cause: int, arm: str, contrast: Contrast | None, subgroup: Subgroup
    ) -> ArmEstimator:
        from simstudy.survival.treatment.weighting import InverseWeighted

        sample, censoring = self.with_propensities(sample, arm, subgroup), None
        if self.censoring == "cox":
            inputs = self.design(sample, ModelTerms(self.censoring_covariates))
            sample, censoring = inputs.sample, censoring_covariates(self, inputs)
        target, propensity = target_of(sample, arm, contrast, subgroup), self.fitted_propensity(sample, arm)
        return InverseWeighted(sample.outcome, cause, target, propensity, censoring)

    def describe(self) -> str:
        return (
            f"inverse probability weighting by {self.propensity_phrase()}"
            f"{self.censoring_phrase() or ', with Kaplan-Meier censoring weights'}, with a variance that "
            f"allows for the fit of both{self.conditions()}"
        )
