"""The incidence proportion and the incidence density, as reports of adverse events use them."""

from math import exp, expm1

import numpy as np

from simstudy.core.errors import NotEstimable
from simstudy.core.estimate import Estimate
from simstudy.survival import support
from simstudy.survival.incidence import risk_interval
from simstudy.survival.normal import critical_value
from simstudy.survival.outcome import Outcome


def proportion(outcome: Outcome, cause: int, time: float, level: float) -> Estimate:
    """The share who are seen to have the cause by `time`, with the binomial variance.

    It ignores censoring.
    """
    support.CRUDE_INCIDENCE.check(outcome.fields)
    share = np.count_nonzero(outcome.cases(cause, time)) / len(outcome)
    return Estimate(*risk_interval(share, share * (1 - share) / len(outcome), critical_value(level)))


def density_risk(outcome: Outcome, cause: int, time: float, level: float, net: bool) -> Estimate:
    """The risk under constant hazards, each the events by `time` over the time at risk until then.

    Unless `net`, the competing events have a hazard too. The variance takes the counts as Poisson.
    """
    support.CRUDE_INCIDENCE.check(outcome.fields)
    if not (exposure := float(np.minimum(outcome.time, time).sum())):
        raise NotEstimable("nobody has any time at risk")
    cases = np.count_nonzero(outcome.cases(cause, time))
    events = cases if net else np.count_nonzero(outcome.event[outcome.time <= time])
    if not cases:
        return Estimate(0.0, 0.0, 0.0, 0.0)
    share, hazard = cases / events, events * time / exposure
    any_risk = -expm1(-hazard)
    # The share is binomial given the events, and so uncorrelated with their number.
    variance = (any_risk**2 * share * (1 - share) + (share * hazard * exp(-hazard)) ** 2) / events
    return Estimate(*risk_interval(share * any_risk, variance, critical_value(level)))
