"""Kaplan-Meier, Aalen-Johansen, and the incidence proportion and density as methods."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from simstudy.core.errors import NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.methods.balancing import BalancingMethod, arms_at, asks_for_effect, target_of
from simstudy.methods.base import SurvivalFit, SurvivalMethod, practice_sample
from simstudy.survival import support
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Aim, Contrast, RiskQuestion
from simstudy.survival.sample import Sample, Subgroup
from simstudy.survival.treatment.arms import Arms

if TYPE_CHECKING:
    from simstudy.survival.incidence import RiskCurve
    from simstudy.survival.treatment.arms import ArmEstimator


class _Incidence(SurvivalMethod):
    def reports(self, posed: PosedEstimand) -> bool:
        return isinstance(posed.question, RiskQuestion) and posed.question.at is None

    def load(self) -> None:
        self.answer(type(self)().fit(practice_sample(), None), RiskQuestion(1, 12.0, 0.95))

    def answer(self, fit: SurvivalFit, question: RiskQuestion) -> Estimate:
        if question.arm is None:
            return self._estimate(fit, question, question.subgroup)
        control, treated = (
            self._estimate(fit, question, (*question.subgroup, (question.arm, arm, arm))) for arm in (0, 1)
        )
        independent = Arms((control.value, treated.value), (control.se**2, treated.se**2))
        return independent.compared(question.comparison, question.level)

    def _estimate(self, fit: SurvivalFit, question: RiskQuestion, subgroup: Subgroup) -> Estimate:
        raise NotImplementedError

    def _outcome(self, fit: SurvivalFit, subgroup: Subgroup) -> Outcome:
        sample = fit.view
        if subgroup:
            whole = self.complete_cases(sample, [column for column, _, _ in subgroup])
            inside = whole.inside(subgroup)
            if not (inside if whole.outcome.weights is None else whole.outcome.weights[inside]).any():
                raise NotEstimable("nobody is in the subgroup or arm")
            sample = whole.shared(("subgroup", subgroup), lambda: whole.take(inside))
        return sample.outcome


class ProductLimit(_Incidence, BalancingMethod):
    """Kaplan-Meier or Aalen-Johansen."""

    def reports(self, posed: PosedEstimand) -> bool:
        return asks_for_effect(posed.question) if self.balances else super().reports(posed)

    def answer(self, fit: SurvivalFit, question: RiskQuestion) -> Estimate:
        if question.arm is None or not self.balances and fit.view.outcome.cluster is None:
            return super().answer(fit, question)
        return arms_at(self.arms, fit, question, question.time).compared(question.comparison, question.level)

    def arms(
        self, sample: Sample, cause: int, arm: str, contrast: Contrast | None, subgroup: Subgroup
    ) -> "ArmEstimator":
        """For arms that are not independent, as they share clusters or a model of the propensity."""
        from simstudy.survival.treatment.balancing import ArmCurves, Balanced

        if self.balances:
            subjects = self.balanced(self.with_propensities(sample, arm, subgroup), arm, contrast, subgroup)
        else:
            sample = self.complete_cases(sample, [arm, *(column for column, _, _ in subgroup)])
            subjects = Balanced(slice(None), sample.outcome, target_of(sample, arm, None, subgroup))
        return ArmCurves(subjects, cause, self.works_on == "hazard")

    def _estimate(self, fit: SurvivalFit, question: RiskQuestion, subgroup: Subgroup) -> Estimate:
        curve = fit.once((question.cause, subgroup), lambda: self._curve(fit, question.cause, subgroup))
        return (curve.at if question.quantity == "risk" else curve.time_lost)(question.time, question.level)

    def _curve(self, fit: SurvivalFit, cause: int, subgroup: Subgroup) -> "RiskCurve":
        from simstudy.survival.risk_curves import risk_curve

        return risk_curve(self._outcome(fit, subgroup), cause, self.works_on == "hazard")


class KaplanMeier(ProductLimit):
    """One minus Kaplan-Meier, with competing events censored: risks, their contrasts and time lost."""

    kind = "kaplan_meier"
    supports = support.KAPLAN_MEIER.fields
    works_on = "hazard"

    def describe(self) -> str:
        variance = "" if self.balances else " and Greenwood's variance"
        return (
            f"one minus the Kaplan-Meier estimator, with competing events censored{variance}"
            + self.conditions()
        )


class AalenJohansen(ProductLimit):
    """The Aalen-Johansen estimator: risks, their contrasts and time lost."""

    kind = "aalen_johansen"
    supports = support.AALEN_JOHANSEN.fields
    works_on = "incidence"

    def describe(self) -> str:
        variance = "" if self.balances else ", with its delta-method variance"
        return f"the Aalen-Johansen estimator{variance}{self.conditions()}"


class _Crude(_Incidence):
    supports = support.CRUDE_INCIDENCE.fields
    works_on = "incidence"

    def reports(self, posed: PosedEstimand) -> bool:
        return super().reports(posed) and posed.question.quantity == "risk"


class IncidenceProportion(_Crude):
    """The share of subjects seen to have the cause, which censoring lowers: risks and their contrasts."""

    kind = "incidence_proportion"

    def _estimate(self, fit: SurvivalFit, question: RiskQuestion, subgroup: Subgroup) -> Estimate:
        from simstudy.survival.crude import proportion

        return proportion(self._outcome(fit, subgroup), question.cause, question.time, question.level)

    def describe(self) -> str:
        return "the incidence proportion, which takes the censored as event-free" + self.conditions()


class IncidenceDensity(_Crude):
    """Events over time at risk, turned into a risk as if hazards were constant: risks and their contrasts.

    Parameters
    ----------
    competing
        "censor" gives 1 - exp(-density * time). With "account" the competing events have a density too.
    """

    kind = "incidence_density"

    competing: Literal["account", "censor"] = "censor"

    def aim(self, posed: PosedEstimand) -> Aim | None:
        aim, is_net = super().aim(posed), self.competing == "censor" and self.data != "censoring_complete"
        return replace(aim, of="hazard") if aim and is_net else aim

    def _estimate(self, fit: SurvivalFit, question: RiskQuestion, subgroup: Subgroup) -> Estimate:
        from simstudy.survival.crude import density_risk

        outcome, net = self._outcome(fit, subgroup), self.competing == "censor"
        return density_risk(outcome, question.cause, question.time, question.level, net)

    def describe(self) -> str:
        others = (
            "competing events censored" if self.competing == "censor" else "a density of competing events too"
        )
        return f"the risk under a constant incidence density, with {others}" + self.conditions()
