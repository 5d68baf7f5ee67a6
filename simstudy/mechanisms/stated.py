"""The `[data]` table of a competing-risks study: its keys, and what follows without solving."""

from collections.abc import Mapping
from functools import cached_property
from math import inf, isfinite
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from simstudy.core.errors import InputError
from simstudy.mechanisms import CAUSES, CENSORING, COVARIATES, ENTRY
from simstudy.mechanisms.causes import Cause, FineGray, Hazard
from simstudy.mechanisms.censoring import Censoring, ExponentialCensoring, Reporting
from simstudy.mechanisms.covariates import Covariate, Discrete, Noise
from simstudy.mechanisms.joint import Joint, columns_of
from simstudy.mechanisms.missingness import log_odds_of
from simstudy.mechanisms.sampling import Clusters, Entry
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import OptionalField


class StatedMechanism(SurvivalSource):
    """All that the quadrature, the solver and the prose read. `Mechanism` adds what needs them.

    Parameters
    ----------
    n
        Subjects in each data set.
    horizon
        The time at which rates are stated.
    follow_up
        The administrative end, at or after the horizon; by default the horizon. `inf` sets none. With
        `accrual` it counts from the first entry, and is by default when the last subject reaches the horizon.
    accrual
        A trial's subjects enter uniformly over this long, and follow-up ends for all on one date.
    stop_at_events
        The analysis takes place at this event of the first cause, or at any earlier `follow_up`.
    covariates
        A table for each, by name. `time` and `event` are taken.
    correlation
        One number or a matrix, for the Gaussian copula that joins the covariates. A block's own holds
        within it.
    causes
        A table for each, with the event codes 1, 2, ... in this order.
    frailty
        The variance of a gamma frailty that all of a subject's causes share, up to 10.
    censoring
        Loss to follow-up.
    reporting
        A registry's visits, to which times are dated.
    entry
        Delayed entry. `n` counts those who are seen; rates and truths are those of the whole population.
    clusters
        Their size, and a frailty that each shares.
    """

    n: PositiveInt
    horizon: PositiveFloat
    follow_up: Annotated[float, Field(gt=0, allow_inf_nan=True)] | None = None
    accrual: NonNegativeFloat = 0.0
    stop_at_events: PositiveInt | None = None
    covariates: dict[str, Annotated[Covariate, COVARIATES]] = {}
    correlation: Annotated[float, Field(gt=-1, lt=1)] | tuple[tuple[float, ...], ...] = 0.0
    causes: Annotated[tuple[Annotated[Cause, CAUSES], ...], Field(min_length=1)]
    frailty: Annotated[float, Field(ge=0, le=10)] = 0.0  # the variance
    censoring: Annotated[Censoring, CENSORING] | None = None
    reporting: Reporting | None = None
    entry: Annotated[Entry, ENTRY] | None = None
    clusters: Clusters | None = None

    @property
    def frailty_variance(self) -> float:
        """A subject's own or its cluster's, which give the same truths."""
        return self.frailty or (self.clusters.frailty if self.clusters else 0.0)

    @property
    def outcome_fields(self) -> tuple[OptionalField, ...]:
        present: dict[OptionalField, Any] = {"entry": self.entry, "cluster": self.clusters}
        return tuple(name for name, table in present.items() if table is not None)

    @property
    def before_selection(self) -> Mapping[str, Any]:
        return {key: None for key in ("entry", "stop_at_events") if getattr(self, key) is not None}

    @property
    def end(self) -> float:
        """The administrative end of follow-up."""
        return self.follow_up or (inf if self.stop_at_events else self.horizon + self.accrual)

    @property
    def is_trial(self) -> bool:
        """Whether follow-up ends on a date, and so at times that differ between subjects or samples."""
        return bool(self.accrual or self.stop_at_events)

    @cached_property
    def columns(self) -> Columns:
        return columns_of(self.covariates)

    @property
    def has_missing(self) -> bool:
        return any(entry.can_be_missing for entry in self.covariates.values())

    @property
    def has_uncensored(self) -> bool:
        return isfinite(self.end) or any(cause.reaches_everyone for cause in self.causes)

    @property
    def has_censoring_times(self) -> bool:
        return self.entry is None  # those whose competing event came before their entry would be lacking

    @property
    def has_true_risks(self) -> bool:
        return True

    @property
    def has_truths(self) -> bool:
        return True

    @cached_property
    def cause_names(self) -> tuple[str, ...]:
        return tuple(cause.name for cause in self.causes)

    @property
    def live_causes(self) -> list[int]:
        return [code for code, cause in enumerate(self.causes, 1) if not cause.is_off]

    @cached_property
    def loss(self) -> Censoring:
        """The censoring, which is switched off if the study has none."""
        return self.censoring or ExponentialCensoring(share=0)

    @property
    def hazards(self) -> tuple[Hazard, ...]:
        """The causes, and then the censoring."""
        return (*self.causes, self.loss)

    @property
    def is_mixture(self) -> bool:
        """Whether a `fine_gray` cause acts."""
        return any(isinstance(cause, FineGray) and cause.stated_rate.value > 0 for cause in self.causes)

    def linked_to(self, column: str) -> list[str]:
        """The other covariates on which a column's distribution depends."""
        own, joint = self.covariate_of(column), Joint(self.covariates, self.correlation)
        links = joint.dependence[sorted(joint.latents(joint.positions([own])))].sum(axis=0)
        return [
            name
            for name in joint.columns.covariates
            if name != own and links[joint.latent_of[joint.positions([name])[0]]]
        ]

    def following(self, column: str) -> list[str]:
        joint = Joint(self.covariates, self.correlation)
        own = joint.latents(joint.positions([column]))
        later = [
            latent
            for latent in joint.logistic
            if latent not in own and joint.ancestry[latent, sorted(own)].any()
        ]
        return [joint.columns.names[joint.places[latent][0]] for latent in later]

    def members(self, name: str) -> tuple[str, ...]:
        return self.covariates[name].names(name) if name in self.covariates else (name,)

    def values_of(self, column: str) -> np.ndarray | None:
        for key, entry in self.covariates.items():
            names = columns_of({key: entry}).names
            if column in names and isinstance(entry, Discrete):
                outcomes = entry.outcomes()  # of one member, if it is a block
                return np.unique(outcomes[:, names.index(column) % outcomes.shape[1]])
        return None

    def needed_at(self) -> list[str]:
        return [
            name for key, e in self.covariates.items() if not isinstance(e, Noise) for name in e.names(key)
        ]

    @property
    def _counts_all_follow_up(self) -> bool:
        return self.is_trial or super()._counts_all_follow_up

    def observe(self, sample: Sample) -> dict[str, float]:
        seen = super().observe(sample)
        if self.is_trial:  # a sample does not tell dropout from the end of the trial
            del seen["follow_up_lost"]
        if self.stop_at_events:
            seen["enrolled"] = float(len(sample))
        return seen | {
            f"missing[{key}]": float(np.isnan(sample.X[:, own]).mean())
            for key, own in self._logistic_gaps.items()
        }

    @cached_property
    def _logistic_gaps(self) -> dict[str, list[int]]:
        """The columns of each entry whose missingness is logistic."""
        keys = log_odds_of(self.covariates, self.columns)
        return {key: self.columns.positions(*self.members(key)) for key in keys}

    def check_net_risk(self) -> None:
        """Raises `InputError` if net risks are not defined."""
        if self.is_mixture:
            raise InputError("net_risk is not defined with a fine_gray cause, where no hazard acts alone")
