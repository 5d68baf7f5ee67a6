"""The options by which a method makes two arms alike: a model of the propensity, then weights or matching."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from pydantic import PositiveFloat, model_validator

from simstudy.core.errors import InputError
from simstudy.core.protocols import PosedEstimand
from simstudy.core.spec import mistakes_at
from simstudy.methods.base import SurvivalFit, SurvivalMethod
from simstudy.methods.design import design_of
from simstudy.survival import support
from simstudy.survival.questions import Aim, Contrast, ModelTerms, RiskQuestion
from simstudy.survival.sample import Columns, Sample, Subgroup
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import Support
from simstudy.survival.treatment.arms import ArmEstimator, Arms, Target

if TYPE_CHECKING:
    from simstudy.survival.treatment.balancing import Balanced
    from simstudy.survival.treatment.propensity import Propensity


def asks_for_effect(question: object) -> bool:
    """Whether it is about what an arm does to a risk or to time lost."""
    return isinstance(question, RiskQuestion) and question.arm is not None and question.contrast != "observed"


def arms_at(arms: Callable[..., ArmEstimator], fit: SurvivalFit, question: RiskQuestion, time: float) -> Arms:
    """By a method's `arms`, which is called once for all times and comparisons."""
    asked = question.cause, question.arm, question.contrast, question.subgroup
    found = fit.once(("arms", asked), lambda: arms(fit.view, *asked))
    return fit.once(("arms", asked, time, question.quantity), lambda: found.at(time, question.quantity))


def target_of(sample: Sample, arm: str, contrast: Contrast | None, subgroup: Subgroup = ()) -> Target:
    """`arm` is a 0/1 column."""
    target = Target(sample.X[:, sample.names.index(arm)] == 1, sample.inside(subgroup), contrast == "att")
    target.require_both_arms(sample.outcome)
    return target


class PropensityMethod(SurvivalMethod):
    """A method that can model the chance of being in arm 1.

    Parameters
    ----------
    propensity
        The terms of a logistic model of the arm, or true for all the other covariates.
    """

    propensity: str | bool = False

    def check_data(self, source: SurvivalSource) -> None:
        super().check_data(source)
        if isinstance(self.propensity, str):
            with mistakes_at("propensity"):
                ModelTerms(formula=self.propensity).variables(source.columns)

    def propensity_terms(self, arm: str, columns: Columns) -> ModelTerms:
        """For that 0/1 column."""
        if isinstance(self.propensity, str):
            return ModelTerms(formula=self.propensity)
        return ModelTerms(tuple(name for name in columns.covariates if arm not in columns.of(name)))

    def explains(self, arm: str, columns: Columns) -> bool:
        """Whether this column can be its arm, as its model of the propensity does not read it."""
        return all(
            arm not in columns.of(name) for name in self.propensity_terms(arm, columns).variables(columns)
        )

    def with_propensities(self, sample: Sample, arm: str, subgroup: Subgroup = ()) -> Sample:
        """The complete cases for them."""
        variables = self.propensity_terms(arm, sample.columns).variables(sample.columns)
        return self.complete_cases(sample, [arm, *variables, *(column for column, _, _ in subgroup)])

    def fitted_propensity(self, sample: Sample, arm: str) -> "Propensity":
        """Methods with the same terms share it."""
        from simstudy.survival.treatment.propensity import Propensity

        terms = self.propensity_terms(arm, sample.columns)
        if not self.explains(arm, sample.columns):
            raise InputError(f"propensity: it reads {arm}, which is the arm; list only what predicts it")

        def fit() -> Propensity:
            inputs, treated = design_of(sample, terms), sample.X[:, sample.names.index(arm)] == 1
            return Propensity(sample.outcome, inputs.X, treated, inputs.names)

        return sample.shared(("propensity", arm, terms), fit)

    def propensity_phrase(self) -> str:
        """For `describe`."""
        terms = self.propensity if isinstance(self.propensity, str) else "all the other covariates"
        return f"a propensity score that is logistic in {terms}"


class BalancingMethod(PropensityMethod):
    """With `propensity` or `matching` it estimates an arm's effect, and nothing else.

    Parameters
    ----------
    propensity
        The terms of a logistic model of the arm, or true for all the other covariates. Subjects are then
        weighted, as the estimand's contrast asks.
    matching
        In place of weights, pair each subject of arm 1 with the nearest unused one of arm 0.
    caliper
        The greatest distance within a pair, in standard deviations of the logit of the propensity.
    """

    matching: bool = False
    caliper: PositiveFloat = 0.2

    @model_validator(mode="after")
    def _caliper_is_used(self) -> Self:
        if "caliper" in self.stated() and not self.matching:
            raise ValueError("caliper needs matching = true")
        return self

    @property
    def balances(self) -> bool:
        """Whether it weights or matches."""
        return self.matching or self.propensity is not False

    @property
    def is_observational(self) -> bool:
        return self.balances or super().is_observational

    def support(self) -> Support:
        if not self.balances:
            return super().support()
        return support.MATCHING if self.matching else support.TREATMENT_EFFECTS

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim = super().aim(posed)
        return (
            replace(aim, balance="matching" if self.matching else "weights") if aim and self.balances else aim
        )

    def balanced(
        self, sample: Sample, arm: str, contrast: Contrast | None, subgroup: Subgroup = ()
    ) -> "Balanced":
        """Of a sample from `with_propensities`."""
        from simstudy.survival.treatment.balancing import Balanced

        target, propensity = target_of(sample, arm, contrast, subgroup), self.fitted_propensity(sample, arm)
        if self.matching:
            return Balanced.by_matching(sample.outcome, propensity, target, self.caliper)
        return Balanced.by_weights(sample.outcome, propensity, target)

    def conditions(self) -> str:
        clause = f", weighted by {self.propensity_phrase()}, with a robust variance that allows for its fit"
        if self.matching:
            clause = (
                f", in pairs matched within {self.caliper:g} standard deviations of the logit of "
                f"{self.propensity_phrase()}, with a variance that is robust to the pairs"
            )
        return clause * self.balances + super().conditions()
