"""What is asked of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Integral, Real
from typing import Any

from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.performance.measures import BUILT_IN
from simstudy.searching.search import FEWEST
from simstudy.study.stopping import MOST_REPLICATES


@dataclass(frozen=True)
class Question:
    """As the arguments of `solve`. Making one raises `InputError` for a mistake."""

    factor: str
    measure: str
    target: float
    estimands: Sequence[str]
    methods: Sequence[str]
    between: tuple[float, ...] | None
    precision: float
    max_replicates: int

    def __post_init__(self) -> None:
        between, most = self.between, self.max_replicates
        is_range = (
            between is None or len(between) == 2 and all(map(is_number, between)) and between[0] < between[1]
        )
        for name, is_allowed, allowed in (
            ("target", is_number(self.target), "a number"),
            ("between", is_range, "two numbers, the lower first"),
            ("precision", is_number(self.precision) and 1e-3 <= self.precision <= 0.5, "0.001 to 0.5"),
            (
                "max_replicates",
                isinstance(most, Integral) and 10 * FEWEST <= most <= MOST_REPLICATES,
                f"a whole number from {10 * FEWEST:,} to {MOST_REPLICATES:,}",
            ),
        ):
            if not is_allowed:
                raise InputError(f"{option(name)}: found {getattr(self, name)!r}; allowed: {allowed}")
        if self.is_share and not 0 < self.target < 1:
            raise InputError(
                f"{option('target')}: found {self.target:g}; {self.measure} is a share, so allowed: "
                "between 0 and 1, as in 0.8"
            )

    @property
    def is_share(self) -> bool:
        return self.measure in BUILT_IN and BUILT_IN[self.measure].is_share


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
