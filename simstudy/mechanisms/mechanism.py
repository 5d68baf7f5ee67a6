"""A competing-risks mechanism as the source of a study's data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from simstudy.mechanisms.changes import apply_changes
from simstudy.mechanisms.consistency import ConsistentMechanism
from simstudy.mechanisms.prose import describe
from simstudy.mechanisms.structure import Structure, structure_of

if TYPE_CHECKING:
    from simstudy.mechanisms.population import Population


class Mechanism(ConsistentMechanism):
    """Covariates, competing causes and censoring. Rates are stated at the horizon, and scales solved for."""

    kind = "competing_risks"

    def structure(self) -> Structure:
        """Which covariates act on what, as known without solving."""
        return structure_of(self)

    def check_changes(self, changes: Mapping[str, Any]) -> None:
        apply_changes(self, changes)

    has_separate_samples = True

    def prepare(self) -> dict[str, Any]:
        from simstudy.mechanisms.population import solved_log_scales

        return {"log_scales": solved_log_scales(self, {})}

    def population(self, prepared: Mapping[str, Any] | None = None) -> "Population":
        from simstudy.mechanisms.population import Population

        return Population(self, (prepared or self.prepare())["log_scales"])

    def sample_bytes(self) -> int:
        return 8 * self.n * (6 * len(self.columns.names) + 4 * len(self.causes) + 30)

    def describe(self) -> str:
        return describe(self)
