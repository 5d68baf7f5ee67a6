"""A competing-risks mechanism as the source of a study's data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.mechanisms.changes import apply_changes
from simstudy.mechanisms.prose import describe
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.mechanisms.structure import Structure, structure_of
from simstudy.survival.sample import Sample

if TYPE_CHECKING:
    from simstudy.mechanisms.population import Population


class Mechanism(StatedMechanism):
    """Covariates, competing causes and censoring. Rates are stated at the horizon, and scales solved for."""

    kind = "competing_risks"

    def structure(self) -> Structure:
        """Which covariates act on what, as known without solving."""
        return structure_of(self)

    def check_changes(self, changes: Mapping[str, Any]) -> None:
        """Raises `InputError` if its population would refuse them in `changed`."""
        apply_changes(self, changes)

    def prepare(self) -> dict[str, Any]:
        from simstudy.mechanisms.population import solved_log_scales

        return {"log_scales": solved_log_scales(self, {})}

    def population(self, prepared: Mapping[str, Any] | None = None) -> "Population":
        from simstudy.mechanisms.population import Population

        return Population(self, (prepared or self.prepare())["log_scales"])

    def observe(self, sample: Sample) -> dict[str, float]:
        early = sample.time < self.horizon
        events = sample.event * (sample.time <= self.horizon) if self.end > self.horizon else sample.event
        at_risk = len(sample) - np.count_nonzero(early)
        lost = len(sample) - at_risk - np.count_nonzero(sample.event * early)
        seen: dict[str, float] = {}
        for code, cause in enumerate(self.causes, 1):
            count = int(np.count_nonzero(events == code))
            seen[f"observed[{cause.name}]"], seen[f"events[{cause.name}]"] = count / len(sample), float(count)
        seen |= {"censoring_share": float(lost) / len(sample), "at_risk": float(at_risk)}
        return seen | self._observe_all_follow_up(sample) if self.end > self.horizon else seen

    def _observe_all_follow_up(self, sample: Sample) -> dict[str, float]:
        censored, *events = np.bincount(sample.event, minlength=len(self.causes) + 1).tolist()
        lost = np.count_nonzero((sample.event == 0) & (sample.time < self.end))
        return {
            **{
                f"follow_up_events[{cause.name}]": float(count)
                for cause, count in zip(self.causes, events, strict=True)
            },
            "follow_up_lost": float(lost) / len(sample),
            "follow_up_censored": censored / len(sample),
        }

    def sample_bytes(self) -> int:
        return 8 * self.n * (6 * len(self.columns.names) + 4 * len(self.causes) + 30)

    def describe(self) -> str:
        return describe(self)
