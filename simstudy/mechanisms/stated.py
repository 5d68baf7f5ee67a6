"""The `[data]` table of a competing-risks study: its keys, their checks, and what follows without solving."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from math import isfinite
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from simstudy.core.errors import InputError
from simstudy.core.spec import mistakes_at
from simstudy.mechanisms import CAUSES, CENSORING, COVARIATES, ENTRY
from simstudy.mechanisms.causes import PARAMETERS, Cause, FineGray, Gompertz, Hazard
from simstudy.mechanisms.censoring import Censoring, ExponentialCensoring, Reporting
from simstudy.mechanisms.covariates import Bernoulli, Covariate, Discrete, Noise
from simstudy.mechanisms.joint import Joint, columns_of, copula_matrix, copula_names
from simstudy.mechanisms.missingness import log_odds_of
from simstudy.mechanisms.sampling import Clusters, Entry
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import OptionalField
from simstudy.survival.terms.compiling import parse_term

_MOST_VISITS = 400


class StatedMechanism(SurvivalSource):
    """All that the quadrature, the solver and the prose read. `Mechanism` adds what needs them.

    Parameters
    ----------
    n
        Subjects in each data set.
    horizon
        The time at which rates are stated.
    follow_up
        The administrative end, at or after the horizon; by default the horizon. `inf` sets none.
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
        return {} if self.entry is None else {"entry": None}

    @property
    def end(self) -> float:
        """The administrative end of follow-up."""
        return self.follow_up or self.horizon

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

    def observe(self, sample: Sample) -> dict[str, float]:
        return super().observe(sample) | {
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_names()
        self._check_times()
        self._check_correlation()
        self._check_effects()
        self._check_logistic()
        self._check_sampling()
        log_odds_of(self.covariates, self.columns)
        self._check_rates()
        return self

    def _check_names(self) -> None:
        if taken := {"time", "event", *self.outcome_fields} & set(self.columns.covariates):
            raise InputError(f"covariates: {min(taken)!r} names a column of the outcome; choose another name")
        for key, names in (
            ("covariates", self.columns.covariates),
            ("covariates", self.columns.names),
            ("causes", [cause.name for cause in self.causes]),
        ):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"{key}: the name {repeated[0]!r} is used twice")

    def _check_times(self) -> None:
        if self.end < self.horizon:
            raise InputError(
                f"follow_up: found {self.end:g}; allowed: the horizon, {self.horizon:g}, or later"
            )
        if not (isfinite(self.end) or any(hazard.reaches_everyone for hazard in self.hazards)):
            raise InputError(
                "follow_up: found inf, but some subjects would never have an event or be censored. "
                "State an end, or add censoring."
            )
        if self.reporting is not None and self.end / self.reporting.every > _MOST_VISITS:
            raise InputError(
                f"reporting.every: found {self.reporting.every:g}; "
                f"allowed: up to {_MOST_VISITS} visits in follow-up"
            )
        if self.reporting is not None and self.horizon not in self.reporting.visits(self.end):
            raise InputError(
                f"horizon: found {self.horizon:g}; allowed: the time of a visit, which is a multiple of "
                f"reporting.every = {self.reporting.every:g} or the end of follow-up"
            )
        for cause in self.causes:
            if (
                isinstance(cause, Gompertz)
                and abs(cause.growth) * (self.end if isfinite(self.end) else self.horizon) > 100
            ):
                raise InputError(
                    f"causes[{cause.name}].growth: found {cause.growth:g}, which changes the hazard over "
                    "exp(100)-fold during follow-up. It is the change in log hazard per unit of time."
                )

    def _check_correlation(self) -> None:
        names = copula_names(self.covariates)
        if isinstance(self.correlation, tuple) and {len(self.correlation), *map(len, self.correlation)} != {
            len(names)
        }:
            raise InputError(
                f"correlation: the matrix needs {len(names)} rows and columns, for "
                f"{', '.join(names) or 'nothing'}. Arms, covariates with effects, noise and "
                "resampled rows take no part in it."
            )
        if not names:
            return
        matrix = copula_matrix(self.covariates, self.correlation)
        if np.abs(matrix - matrix.T).max() > 1e-9 or np.abs(np.diag(matrix) - 1).max() > 1e-9:
            raise InputError("correlation: the matrix must be symmetric, with 1 on its diagonal")
        if np.linalg.eigvalsh(matrix)[0] < 1e-6:
            raise InputError(
                f"correlation: no {len(names)} variables have these correlations; "
                "the matrix must be positive definite"
            )

    def _check_effects(self) -> None:
        noise = {name for key, e in self.covariates.items() if isinstance(e, Noise) for name in e.names(key)}
        keys = [*(f"causes[{cause.name}]" for cause in self.causes), "censoring"]
        for key, hazard in zip(keys, self.hazards, strict=True):
            with mistakes_at(f"{key}.effects"):
                spelling: dict[object, str] = {}
                for text in hazard.periods()[-1][1]:
                    term = parse_term(text, self.columns)
                    # A later effect would add to the earlier one that it was meant to replace.
                    if spelling.setdefault(term.form, text) != text:
                        raise InputError(
                            f"{spelling[term.form]!r} and {text!r} are one term; spell it one way"
                        )
                    used = {self.columns.names[j] for j in term.columns}
                    if used & noise:
                        raise InputError(
                            f"{min(used & noise)} is noise and cannot have an effect; make it normal"
                        )

    def _check_logistic(self) -> None:
        earlier: dict[str, Covariate] = {}
        for key, entry in self.covariates.items():
            with mistakes_at(f"covariates.{key}.effects"):
                for text in entry.effects if isinstance(entry, Bernoulli) else ():
                    for column in sorted(parse_term(text, self.columns).columns):
                        name = self.covariate_of(self.columns.names[column])
                        if name not in earlier or isinstance(earlier[name], Noise):
                            raise InputError(
                                f"found {name!r}; allowed: a covariate that is stated before {key}, "
                                "and is not noise"
                            )
                        if entry.by_cluster and not earlier[name].by_cluster:
                            raise InputError(
                                f"{key} is by_cluster, so it cannot depend on {name}, which is not"
                            )
            earlier |= dict.fromkeys(entry.names(key), entry)

    def _check_sampling(self) -> None:
        if self.entry is not None and self.reporting is not None:
            raise InputError("entry cannot be combined with reporting")
        if self.clusters is None:
            if shared := [key for key, entry in self.covariates.items() if entry.by_cluster]:
                raise InputError(
                    f"covariates.{shared[0]}: by_cluster needs clusters, such as {{ size = 10 }}"
                )
        elif self.clusters.frailty and self.frailty:
            raise InputError("frailty: state one for subjects or one for clusters; found both")
        elif self.clusters.size >= self.n:
            raise InputError(f"clusters.size: found {self.clusters.size}; allowed: less than n, {self.n}")

    def _check_rates(self) -> None:
        if all(cause.is_off for cause in self.causes):
            raise InputError("causes: every cause is switched off; at least one needs a rate above 0")
        risks = sum(cause.risk or 0 for cause in self.causes)
        observed = sum(cause.observed or 0 for cause in self.causes)
        if risks + observed > 1 - 1e-9:
            raise InputError(f"causes: the risks sum to {risks + observed:g}; allowed: a sum under 1")
        if observed + (self.loss.share or 0) > 1 - 1e-9:
            raise InputError(
                f"the observed shares and the censoring share sum to {observed + (self.loss.share or 0):g}; "
                "allowed: a sum under 1"
            )
        if self.loss.stated_rate.key not in PARAMETERS and self.loss.stated_rate.value > 0:
            first_loss = self.loss.origin if self.reporting is None else self._first_loss(self.reporting)
            if first_loss >= self.horizon:
                raise InputError(
                    f"censoring.{self.loss.stated_rate.key}: nobody can be lost before time {first_loss:g}, "
                    f"so nobody is before the horizon, {self.horizon:g}; state a scale instead"
                )
        mixtures = sum(isinstance(cause, FineGray) for cause in self.causes)
        if mixtures > 1 or (mixtures and self.frailty_variance):
            raise InputError(
                "a fine_gray cause cannot be combined with a frailty or a second fine_gray cause"
            )
        if any(cause.net_risk for cause in self.causes):
            self.check_net_risk()

    def _first_loss(self, reporting: Reporting) -> float:
        visits = reporting.visits(self.end)
        return visits[visits > self.loss.origin].min(initial=self.end)
