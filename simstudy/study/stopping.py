"""How many replicates a scenario gets when the study states target MCSEs.

A count that depended on the replicates themselves would bias their measures: a scenario would stop soonest
where its coverage happened to be high. So a pilot of other replicates sets it, and is never reported.
"""

from collections.abc import Iterator, Mapping
from math import ceil, isnan, sqrt
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field, PositiveFloat

from simstudy.core.outline import Outline
from simstudy.core.spec import Spec
from simstudy.survival.normal import critical_value

if TYPE_CHECKING:
    from simstudy.performance.replicates import Pair, ReplicateFits

MOST_REPLICATES = 10_000_000
Count = Annotated[int, Field(ge=1, le=MOST_REPLICATES)]

FEWEST = 200  # an MCSE from fewer replicates is too noisy to plan on
_PILOT_SHARE = 0.1  # of the count that it sets
_Z = critical_value(0.95)


class Shortfall(NamedTuple):
    estimand: str
    measure: str
    ratio: float


class Precision(Spec):
    """The precision that a study needs, from which a pilot sets each scenario's count of replicates.

    Parameters
    ----------
    max
        The most replicates.
    mcse
        By measure its target MCSE; or by estimand, such a table of its own.
    """

    max: Count
    mcse: Annotated[dict[str, PositiveFloat | dict[str, PositiveFloat]], Field(min_length=1)]

    @property
    def has_pilot(self) -> bool:
        """Below this, a pilot would cost more than it could save."""
        return self.max > 2 * FEWEST

    def rounded(self, count: float) -> int:
        return self.max if count >= self.max else min(max(FEWEST, 50 * ceil(count / 50)), self.max)

    def count_from(self, pilot: "Mapping[Pair, ReplicateFits]", outline: Outline) -> int:
        """Enough for every target, even if the pilot's variances are two standard errors too low."""
        size = max((len(found.failed) for found in pilot.values()), default=0)
        needs = [size * found.ratio**2 for found in self.shortfalls(pilot, outline, cautious=True)]
        return self.rounded(self.max if not needs or any(map(isnan, needs)) else max(needs))

    def pilot_for(self, count: int) -> int:
        return self.rounded(_PILOT_SHARE * count)

    def targets(self, estimand: str, outline: Outline) -> dict[str, float]:
        own = self.mcse.get(estimand, self.mcse.get(outline.variants[estimand].family))
        general = {name: target for name, target in self.mcse.items() if not isinstance(target, dict)}
        return general | (own if isinstance(own, dict) else {})

    def shortfalls(
        self, treated: "Mapping[Pair, ReplicateFits]", outline: Outline, cautious: bool = False
    ) -> Iterator[Shortfall]:
        """For each target that applies, the MCSE over the target; if `cautious`, its upper limit."""
        from simstudy.performance.measures import measure, measure_names, measured

        for (estimand, _), replicates in treated.items():
            for name, target in self.targets(estimand, outline).items():
                if name not in measure_names(replicates, outline):
                    continue
                value, mcse, n = measured(name, replicates, replicates.settings.mcse == "jackknife", outline)
                if n and measure(name, replicates, outline).is_share:
                    mcse = _mcse_of_share(value, n, cautious)
                elif n and cautious:
                    mcse *= sqrt(1 + _Z * measure(name, replicates, outline).noise_of_variance(replicates))
                if n:
                    yield Shortfall(estimand, name, mcse / target)

    def is_met(self, treated: "Mapping[Pair, ReplicateFits]", outline: Outline) -> bool:
        ratios = [found.ratio for found in self.shortfalls(treated, outline)]
        return bool(ratios) and all(ratio <= 1 for ratio in ratios)


def _mcse_of_share(share: float, n: int, cautious: bool) -> float:
    """Agresti and Coull's, since the plain one is 0 until the first rejection."""
    rarer = (min(share, 1 - share) * n + _Z**2 / 2) / (n + _Z**2)
    if cautious:
        rarer = min(rarer + _Z * sqrt(rarer * (1 - rarer) / (n + _Z**2)), 0.5)
    return sqrt(rarer * (1 - rarer) / (n if cautious else n + _Z**2))
