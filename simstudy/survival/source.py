"""What a source of survival data says of its samples."""

from collections.abc import Mapping
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from simstudy.core.errors import InputError, unknown
from simstudy.core.protocols import Source
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.support import OptionalField


class SurvivalSource(Source):
    """A source whose samples are `Sample`s. What it says of them lets a study check its methods before a run.

    A subclass defines `columns`, `cause_names` and `population`, whose `draw(rng, n=None)` gives a sample.

    Parameters
    ----------
    horizon
        The time of interest.
    """

    horizon: PositiveFloat

    @cached_property
    def columns(self) -> Columns:
        """Of every sample."""
        raise NotImplementedError

    @property
    def outcome_fields(self) -> tuple[OptionalField, ...]:
        """The optional fields of its outcomes."""
        return ()

    @property
    def before_selection(self) -> Mapping[str, Any]:
        """The changes that give the population of its truths, if its samples show only a part of that."""
        return {}

    @property
    def has_missing(self) -> bool:
        """Whether a covariate can be missing."""
        return False

    @property
    def has_complete_values(self) -> bool:
        """Whether its samples hold every covariate's value, or keep it from before it went missing."""
        return True

    @property
    def has_uncensored(self) -> bool:
        """Whether its samples also come without censoring."""
        return False

    @property
    def has_censoring_times(self) -> bool:
        """Whether its samples say when each subject would have been censored."""
        return False

    @property
    def has_true_risks(self) -> bool:
        """Whether its population has `true_risk(X, cause, times, net=False)`."""
        return False

    @property
    def has_truths(self) -> bool:
        """Whether truths are computed. If not, an estimand states its own or has it simulated."""
        return False

    @property
    def cause_names(self) -> tuple[str, ...]:
        """In the order of the event codes 1, 2, ..."""
        raise NotImplementedError

    @property
    def live_causes(self) -> list[int]:
        """The event codes that can occur."""
        return list(range(1, len(self.cause_names) + 1))

    @property
    def end(self) -> float:
        """The administrative end of follow-up."""
        return inf

    def cause_code(self, name: str | None) -> int:
        """The event code of a cause; by default, of the first.

        "any" stands for the first event of any cause.
        """
        if name is None or name in self.cause_names:
            return 1 if name is None else self.cause_names.index(name) + 1
        if name != "any":
            raise InputError(unknown("cause", name, [*self.cause_names, "any"]))
        return ANY_CAUSE

    def is_competed(self, cause: int) -> bool:
        """Whether other events can prevent this one."""
        return cause != ANY_CAUSE and len(self.live_causes) > 1

    def covariate_of(self, name: str) -> str:
        """The covariate that `name` is, or is an indicator of."""
        first = self.columns.of(name)[0]
        return next(covariate for covariate in self.columns.covariates if first in self.columns.of(covariate))

    def members(self, name: str) -> tuple[str, ...]:
        """The covariates of a block, or else the name itself."""
        return (name,)

    def values_of(self, column: str) -> np.ndarray | None:
        """The values that a column takes, in order, or None if it is continuous."""
        if self.covariate_of(column) in self.columns.levels:
            return np.array([0.0, 1.0])
        return np.array(self.columns.values[column]) if column in self.columns.values else None

    def needed_at(self) -> list[str]:
        """The covariates that the risk of one subject depends on."""
        return list(self.columns.covariates)

    def linked_to(self, column: str) -> list[str]:
        """The other covariates on which a column's distribution is known to depend."""
        return []

    def following(self, column: str) -> list[str]:
        """The other covariates that are known to be drawn given a column."""
        return []

    def check_net_risk(self) -> None:
        """Raises `InputError` if net risks are not defined."""

    def check_changes(self, changes: Mapping[str, Any]) -> None:
        """Raises `InputError` if its population would refuse them in `changed`."""
        raise InputError("these data have no other population")

    def observe(self, sample: Sample) -> dict[str, float]:
        early = sample.time < self.horizon
        events = sample.event * (sample.time <= self.horizon) if self.end > self.horizon else sample.event
        at_risk = len(sample) - np.count_nonzero(early)
        lost = len(sample) - at_risk - np.count_nonzero(sample.event * early)
        seen: dict[str, float] = {}
        for code, name in enumerate(self.cause_names, 1):
            count = int(np.count_nonzero(events == code))
            seen[f"observed[{name}]"], seen[f"events[{name}]"] = count / len(sample), float(count)
        seen |= {"censoring_share": float(lost) / len(sample), "at_risk": float(at_risk)}
        if sample.outcome.entry is not None:
            seen["at_risk"] -= np.count_nonzero(sample.outcome.entry >= self.horizon)
        return seen | self._observe_all_follow_up(sample) if self._counts_all_follow_up else seen

    @property
    def _counts_all_follow_up(self) -> bool:
        return self.end > self.horizon

    def _observe_all_follow_up(self, sample: Sample) -> dict[str, float]:
        censored, *events = np.bincount(sample.event, minlength=len(self.cause_names) + 1).tolist()
        lost = np.count_nonzero((sample.event == 0) & (sample.time < self.end))
        counts = {
            f"follow_up_events[{name}]": float(count)
            for name, count in zip(self.cause_names, events, strict=True)
        }
        return counts | {
            "follow_up_lost": float(lost) / len(sample),
            "follow_up_censored": censored / len(sample),
        }
