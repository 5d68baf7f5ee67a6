"""How many replicates a scenario gets when the study states target MCSEs."""

from collections.abc import Iterator, Mapping
from math import ceil, sqrt
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveFloat

from simstudy.core.spec import Spec

if TYPE_CHECKING:
    from simstudy.performance.replicates import Pair, Replicates

MOST_REPLICATES = 10_000_000
Count = Annotated[int, Field(ge=1, le=MOST_REPLICATES)]

_FIRST_LOOK = 200  # an MCSE from fewer replicates is too noisy to stop on
_Z = 1.959963984540054


class Precision(Spec):
    """`mcse` maps a measure to its target, or an estimand to such a table of its own."""

    max: Count
    mcse: Annotated[dict[str, PositiveFloat | dict[str, PositiveFloat]], Field(min_length=1)]

    def next_look(self, done: int = 0) -> int:
        """Looks come at fixed counts, a quarter apart, so that no timing moves where a scenario stops."""
        return min(max(_FIRST_LOOK, 50 * ceil(done * 1.25 / 50)), self.max)

    def targets(self, estimand: str) -> dict[str, float]:
        own = self.mcse.get(estimand, self.mcse.get(estimand.partition("[")[0]))
        general = {name: target for name, target in self.mcse.items() if not isinstance(target, dict)}
        return general | (own if isinstance(own, dict) else {})

    def shortfalls(self, treated: "Mapping[Pair, Replicates]") -> Iterator[tuple[str, str, float]]:
        """For each target that applies: the estimand, the measure, and its MCSE over the target."""
        from simstudy.performance.measures import measure, measure_names, measured

        for (estimand, _), replicates in treated.items():
            for name, target in self.targets(estimand).items():
                if name not in measure_names(replicates):
                    continue
                value, mcse, n = measured(name, replicates, replicates.settings.mcse == "jackknife")
                if n and measure(name, replicates).is_share:
                    # Agresti-Coull, since the plain MCSE is 0 until the first rejection.
                    share = (value * n + _Z**2 / 2) / (n + _Z**2)
                    mcse = sqrt(share * (1 - share) / (n + _Z**2))
                if n:
                    yield estimand, name, mcse / target

    def is_met(self, treated: "Mapping[Pair, Replicates]") -> bool:
        ratios = [ratio for _, _, ratio in self.shortfalls(treated)]
        return bool(ratios) and all(ratio <= 1 for ratio in ratios)
