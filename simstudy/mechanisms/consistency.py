"""Mistakes that show only when the keys of a mechanism are read together."""

from collections import Counter
from collections.abc import Mapping
from math import isfinite
from typing import Self

import numpy as np
from pydantic import model_validator

from simstudy.core.errors import InputError
from simstudy.core.spec import mistakes_at
from simstudy.mechanisms.causes import PARAMETERS, FineGray, Gompertz, Hazard
from simstudy.mechanisms.censoring import Reporting
from simstudy.mechanisms.covariates import Bernoulli, Covariate, Noise
from simstudy.mechanisms.joint import copula_matrix, copula_names
from simstudy.mechanisms.missingness import log_odds_of
from simstudy.mechanisms.predictors import Predictors
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.survival.subgroups import subgroup_of
from simstudy.survival.terms.compiling import parse_term

_MOST_VISITS = 400


class ConsistentMechanism(StatedMechanism):
    """Making one raises `InputError` if its keys do not suit each other."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_names()
        self._check_times()
        self._check_correlation()
        self._check_effects()
        self._check_logistic()
        self._check_sampling()
        self._check_trial(log_odds_of(self.covariates, self.columns))
        self._check_rates()
        return self

    @property
    def _hazards_by_key(self) -> dict[str, Hazard]:
        return {f"causes[{cause.name}]": cause for cause in self.causes} | {"censoring": self.loss}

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
        for key, hazard in self._hazards_by_key.items():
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

    def _check_trial(self, missingness: Mapping[str, Predictors]) -> None:
        key, stop = "stop_at_events" if self.stop_at_events else "accrual", self.stop_at_events
        for other in ("entry", "reporting"):
            if self.is_trial and getattr(self, other) is not None:
                raise InputError(f"{key} cannot be combined with {other}")
        if self.accrual > self.end:
            raise InputError(
                f"follow_up: found {self.end:g}; allowed: accrual, {self.accrual:g}, or later, as it counts "
                "from the first entry"
            )
        if stop is None:
            return
        if stop > self.n:
            raise InputError(f"stop_at_events: found {stop}; allowed: up to n, {self.n}")
        if self.causes[0].is_off:
            raise InputError(f"stop_at_events counts {self.causes[0].name}, which is switched off")
        if any(cause.observed for cause in self.causes):
            raise InputError("causes: what is observed depends on stop_at_events, so state a risk instead")
        for name, log_odds in missingness.items():
            if max(log_odds.columns(), default=-1) >= len(self.columns.names):
                raise InputError(
                    f"covariates.{name}.missing: with stop_at_events it cannot depend on the time or event"
                )

    def _check_rates(self) -> None:
        for key, hazard in self._hazards_by_key.items():
            with mistakes_at(f"{key}.given"):
                subgroup_of(self, hazard.given)
        if all(cause.is_off for cause in self.causes):
            raise InputError("causes: every cause is switched off; at least one needs a rate above 0")
        alike = [cause for cause in self.causes if cause.given == self.causes[0].given]
        risks, observed = sum(cause.risk or 0 for cause in alike), sum(cause.observed or 0 for cause in alike)
        if risks + observed > 1 - 1e-9:
            raise InputError(f"causes: the risks sum to {risks + observed:g}; allowed: a sum under 1")
        if observed + (self.loss.share or 0) > 1 - 1e-9 and self.loss.given == self.causes[0].given:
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
