"""Runs the pilot that sets each scenario's number of replicates for its target MCSEs."""

from dataclasses import replace

from simstudy.engine.series import SampleSeries
from simstudy.engine.store import Store
from simstudy.performance.replicates import Pair, ReplicateFits, with_failures_handled
from simstudy.performance.results import reported
from simstudy.study.folder import read_fits
from simstudy.study.plan import Plan
from simstudy.study.stopping import FEWEST, Precision

PILOT = "pilot"


class Sizing:
    """`pilots` are by the key of the series that each stands for."""

    def __init__(self, rule: Precision, plan: Plan, store: Store) -> None:
        self._rule, self._plan, self._store = rule, plan, store
        self.pilots = {key: series.apart(PILOT, FEWEST) for key, series in plan.series.items()}
        self._members = {pilot.key: plan.members[key] for key, pilot in self.pilots.items()}
        self._sizes = [FEWEST] * len(plan.keys)

    def extend(self, pilot: SampleSeries) -> bool:
        """Sets the counts in the plan's outline. A pilot that asks for many grows, to ask for fewer."""
        extended = False
        for index in self._members[pilot.key]:
            size = self._sizes[index]
            count = self._rule.count_from(
                stored_replicates(self._store, self._plan, index, pilot, size), self._plan.outline
            )
            self._plan.outline.scenarios[index].replicates = count
            if (wanted := self._rule.pilot_for(count)) > size:
                self._sizes[index], extended = min(wanted, 2 * size), True
                for cell in self._plan.keys[index].cells.values():
                    pilot.wanted[cell] = max(pilot.wanted[cell], self._sizes[index])
        return extended


def stored_replicates(
    store: Store, plan: Plan, index: int, series: SampleSeries, count: int
) -> dict[Pair, ReplicateFits]:
    """The first replicates of a scenario, in its own series or in its pilot."""
    fits, _ = read_fits(store, replace(plan.keys[index], data=series.key), count)
    return with_failures_handled(
        reported(fits),
        plan.outline.estimands,
        plan.outline.scenarios[index].truths,
        plan.outline.performance,
        plan.outline.variants,
    )
