"""Kaplan-Meier, Aalen-Johansen, and the incidence proportion and density as methods."""

from dataclasses import replace
from math import exp, hypot, log
from typing import TYPE_CHECKING, Literal

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.core.protocols import PosedEstimand
from simstudy.methods.base import SurvivalFit, SurvivalMethod, practice_sample
from simstudy.survival import support
from simstudy.survival.normal import critical_value, wald_p_value
from simstudy.survival.outcome import Outcome
from simstudy.survival.questions import Aim, RiskQuestion

if TYPE_CHECKING:
    from simstudy.survival.incidence import Incidence

Subgroup = tuple[tuple[str, float, float], ...]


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
        return _contrast(treated, control, question)

    def _estimate(self, fit: SurvivalFit, question: RiskQuestion, subgroup: Subgroup) -> Estimate:
        curve = fit.once((question.cause, subgroup), lambda: self._curve(fit, question.cause, subgroup))
        return (curve.at if question.quantity == "risk" else curve.time_lost)(question.time, question.level)

    def _curve(self, fit: SurvivalFit, cause: int, subgroup: Subgroup) -> "Incidence":
        from simstudy.survival.incidence import Incidence

        return Incidence(self._outcome(fit, subgroup), cause, self.works_on == "hazard")

    def _outcome(self, fit: SurvivalFit, subgroup: Subgroup) -> Outcome:
        sample = fit.view
        if subgroup:
            whole = self.complete_cases(sample, [column for column, _, _ in subgroup])
            inside = np.ones(len(whole), bool)
            for column, low, high in subgroup:
                values = whole.X[:, whole.names.index(column)]
                inside &= (low <= values) & (values <= high)
            if not inside.any():
                raise NotEstimable("nobody is in the subgroup or arm")
            sample = whole.shared(("subgroup", subgroup), lambda: whole.take(inside))
        return sample.outcome


class KaplanMeier(_Incidence):
    """One minus Kaplan-Meier, with competing events censored: risks, their contrasts and time lost."""

    kind = "kaplan_meier"
    supports = support.KAPLAN_MEIER.fields
    works_on = "hazard"

    def describe(self) -> str:
        return (
            "one minus the Kaplan-Meier estimator, with competing events censored and Greenwood's variance"
            + self.conditions()
        )


class AalenJohansen(_Incidence):
    """The Aalen-Johansen estimator: risks, their contrasts and time lost."""

    kind = "aalen_johansen"
    supports = support.AALEN_JOHANSEN.fields
    works_on = "incidence"

    def describe(self) -> str:
        return "the Aalen-Johansen estimator, with its delta-method variance" + self.conditions()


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


def _contrast(treated: Estimate, control: Estimate, question: RiskQuestion) -> Estimate:
    """The arms are independent. A ratio's interval and p-value come from its log."""
    if question.comparison == "difference":
        value, se = treated.value - control.value, hypot(treated.se, control.se)
    elif control.value > 0 and treated.value > 0:
        value = log(treated.value / control.value)
        se = hypot(treated.se / treated.value, control.se / control.value)
    else:
        raise NotEstimable("an arm has no events by that time")
    margin, p_value = critical_value(question.level) * se, wald_p_value(value, se)
    if question.comparison == "ratio":
        return Estimate(exp(value), exp(value) * se, exp(value - margin), exp(value + margin), p_value)
    return Estimate(value, se, value - margin, value + margin, p_value)
