"""Follow-up cut into a few periods, and from hazards that are constant in each to risks at any time.

The clock is -log of the Kaplan-Meier curve of all causes. On it the hazard of the whole sample is 1, so that
no shape of a baseline has to be learnt, and a period holds as much risk as any other.
"""

import numpy as np

from simstudy.survival.risk_sets import RiskSets, ratio

_PERIODS = 16
_LONGEST_JUMP = 40.0  # of the clock, when all who are at risk have an event. exp(-40) is below rounding.


class Periods:
    """`edges` are on the clock, and `ends` count the slots up to each edge.

    `shares` is (causes, periods): each cause's part in the risk that a period adds.
    """

    def __init__(self, sets: RiskSets) -> None:
        self.causes, self._times = sets.causes, sets.times
        with np.errstate(divide="ignore"):
            jumps = np.minimum(-np.log1p(-np.minimum(ratio(sets.events, sets.at_risk), 1)), _LONGEST_JUMP)
        self._clock = np.append(0, jumps.cumsum())
        risk = -np.expm1(-self._clock)
        # The margin keeps rounding from choosing between two slots, as where every subject has an event.
        wanted = np.linspace(0, risk[-1], _PERIODS + 1)[:-1] * (1 - 1e-9)
        last = np.flatnonzero(sets.events)[-1] + 1
        self.ends = np.unique(np.append(risk.searchsorted(wanted), last))
        self.edges = self._clock[self.ends]
        gains = ratio(np.exp(-self._clock[:-1]), sets.at_risk) * [sets.count(code) for code in self.causes]
        self._incidence = np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0)))
        gained = np.diff(self._incidence[:, self.ends], axis=1)
        self.shares = ratio(gained, gained.sum(axis=0))

    def __len__(self) -> int:
        return len(self.ends) - 1

    def of_slots(self, slots: np.ndarray) -> np.ndarray:
        """The period of each. Those after the last event count to the last."""
        return np.minimum(self.ends.searchsorted(slots, "right"), len(self)) - 1

    def exposure(self, sets: RiskSets) -> np.ndarray:
        """Shape (sorted rows, periods): the time at risk on the clock."""
        jumps, clock = np.diff(self._clock), self._clock
        # An event stands at the mean of an exponential time within its slot's jump, so ties bias nothing.
        within = 1 - ratio((sets.at_risk - sets.events) * jumps, sets.events)
        left = np.where(sets.event > 0, clock[sets.slot] + within[sets.slot], clock[sets.slot + 1])
        start = np.maximum(clock[sets.entered, None], self.edges[:-1])
        return np.maximum(np.minimum(left[:, None], self.edges[1:]) - start, 0)

    def risks(self, rates: np.ndarray, times: np.ndarray) -> np.ndarray:
        """From `rates` on the clock, as (causes, periods, subjects), to risks as (subjects, causes, times).

        Within a period, each risk rises in proportion to the Aalen-Johansen curve of its cause.
        """
        total = rates.sum(axis=0)
        hazard = total * np.diff(self.edges)[:, None]
        alive = np.exp(-(hazard.cumsum(axis=0) - hazard))
        gained = rates * ratio(alive * -np.expm1(-hazard), total)
        by_time = self._incidence[:, self._times.searchsorted(times, "right")]
        start, end = self._incidence[:, self.ends[:-1], None], self._incidence[:, self.ends[1:], None]
        passed = np.clip(ratio(by_time[:, None] - start, end - start), 0, 1)
        risks = np.zeros((len(rates), len(times), rates.shape[2]))
        # One order of addition for all times, so that no risk falls by rounding.
        for period in range(len(self)):
            risks += passed[:, period, :, None] * gained[:, period, None]
        return np.minimum(risks, 1).transpose(2, 0, 1)
