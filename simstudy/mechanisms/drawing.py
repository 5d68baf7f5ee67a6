"""Samples from a solved mechanism."""

from functools import cached_property, partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from simstudy.mechanisms.missingness import Missingness, Subjects
from simstudy.mechanisms.process import divided_by_frailty
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.mechanisms.truncation import seen_by
from simstudy.mechanisms.truths import Truths
from simstudy.survival.outcome import Outcome
from simstudy.survival.sample import Sample

_NOISE, _MISSING, _REPORTS, _FRAILTIES, _ENTRIES, _ACCRUAL = range(6)
_MOST_AT_ONCE = 200_000  # subjects, of whom some will not be seen


class _Drawn(NamedTuple):
    """By subject, before any censoring. An event at `time` is dated to `recorded`."""

    time: np.ndarray
    recorded: np.ndarray
    event: np.ndarray
    X: np.ndarray
    missing_draws: np.ndarray | None  # uniform, for each covariate
    until: np.ndarray | float  # the end of its follow-up
    entry: np.ndarray | None
    cluster: np.ndarray | None
    enrolled: np.ndarray | float  # the date on which it entered a trial

    def take(self, rows: np.ndarray | slice) -> "_Drawn":
        return _Drawn._make(field[rows] if isinstance(field, np.ndarray) else field for field in self)

    def as_recorded(self) -> Subjects:
        return self.X, np.minimum(self.recorded, self.until), self.event * (self.time <= self.until)

    def stopped_at(self, count: int) -> "_Drawn":
        """On the date of that event of the first cause, if it comes. Nobody enters afterwards."""
        dates, counted = self.enrolled + self.time, (self.event == 1) & (self.time <= self.until)
        if np.count_nonzero(counted) < count:
            return self
        date = np.partition(dates[counted], count - 1)[count - 1]
        # Rounding must not censor the last event itself.
        until = np.where(dates == date, self.time, date - self.enrolled)
        stopped = self._replace(until=np.minimum(self.until, until))
        return stopped.take(np.flatnonzero(stopped.until > 0))


class Drawer:
    """Every mechanism with the same entries uses the same random numbers for the same purposes."""

    def __init__(self, mechanism: StatedMechanism, truths: Truths) -> None:
        self._mechanism, self._truths, self._process = mechanism, truths, truths.process
        self._columns, self._acting = mechanism.columns, truths.integrals.not_noise
        self._noise = sorted(set(range(len(self._columns.names))) - set(self._acting))
        self._cluster_size = mechanism.clusters.size if mechanism.clusters else 1
        self._has_missing = mechanism.has_missing

    @cached_property
    def missingness(self) -> Missingness:
        return Missingness(
            self._mechanism.covariates, self._columns, lambda rng, n: self._drawn(rng, n).as_recorded()
        )

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        drawn = self._drawn(rng, n)
        if self._mechanism.stop_at_events:
            drawn = drawn.stopped_at(self._mechanism.stop_at_events)
        if drawn.missing_draws is None:
            return self._followed(drawn, None)
        with_gaps = self.missingness.with_gaps(drawn.as_recorded(), drawn.missing_draws.T)
        return self._followed(drawn._replace(X=with_gaps), drawn.X)

    def _drawn(self, rng: np.random.Generator, n: int) -> _Drawn:
        return self._subjects(rng, n) if self._mechanism.entry is None else self._seen(rng, n)

    def _seen(self, rng: np.random.Generator, n: int) -> _Drawn:
        """The first n who enter in time. A cluster keeps those of its subjects who do."""
        parts: list[_Drawn] = []
        lacking, clusters = n, 0
        while lacking > 0:
            count = ceil(
                min((lacking + 2 * lacking**0.5) / self._share_seen, _MOST_AT_ONCE) / self._cluster_size
            )
            drawn = self._subjects(rng, count * self._cluster_size, clusters)
            parts.append(
                drawn.take(np.flatnonzero(drawn.entry < np.minimum(drawn.time, drawn.until))[:lacking])
            )
            lacking, clusters = lacking - len(parts[-1].time), clusters + count
        return _Drawn._make(
            np.concatenate(each) if np.ndim(each[0]) else each[0] for each in zip(*parts, strict=True)
        )

    @cached_property
    def _share_seen(self) -> float:
        """Rounded, so that no machine's last digits change how many are drawn."""
        truths = self._truths
        return float(
            f"{seen_by(self._process, truths.integrals.nodes(), truths.last_time(censored=True)).total:.2g}"
        )

    def _subjects(self, rng: np.random.Generator, n: int, first_cluster: int = 0) -> _Drawn:
        mechanism, process, truths = self._mechanism, self._process, self._truths
        seed = rng.bit_generator.random_raw()  # of the streams of the parts that only some mechanisms have

        def stream(part: int) -> np.random.Generator:
            return np.random.default_rng([seed, part])

        latents, X = truths.joint.draw(rng, n, self._cluster_size)
        truths.integrals.assignment.draw(latents, X)
        cluster = None if mechanism.clusters is None else np.arange(n) // self._cluster_size
        exponentials = rng.standard_exponential((1 + len(mechanism.causes), n))
        rates, of_causes, variance = process.rates(truths.effects(X)), exponentials[1:], process.frailty
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):  # a time may be infinite
            if mechanism.frailty:
                of_causes = divided_by_frailty(of_causes, variance)
            elif variance and cluster is not None:
                of_causes = (
                    of_causes / stream(_FRAILTIES).gamma(1 / variance, variance, cluster[-1] + 1)[cluster]
                )
            (first, time), *others = process.event_times(rates, of_causes).items()
            lost = process.censoring.times(rates[:, -1], exponentials[0]) if process.is_censored else np.inf
        event = np.full(n, first + 1)
        for k, latent in others:
            event += (latent < time) * (k + 1 - event)
            time = np.minimum(time, latent)
        recorded = time
        if mechanism.reporting is not None:
            every, between = mechanism.reporting.every, mechanism.reporting.between
            recorded, lost = self._next_visit(time, every), self._next_visit(lost, every)
            if between:
                recorded = np.where(stream(_REPORTS).random(n) < between, time, recorded)
        if self._noise:
            X = self._with_noise(X, stream(_NOISE))
        missing_draws = None
        if self._has_missing:
            missing_draws = stream(_MISSING).random((len(self._columns.covariates), n)).T
        entry = (
            None
            if mechanism.entry is None
            else mechanism.entry.times(stream(_ENTRIES).random(n), process.entry_scale)
        )
        labels = None if cluster is None else cluster + first_cluster
        enrolled = mechanism.accrual * stream(_ACCRUAL).random(n) if mechanism.accrual else 0.0
        until = np.minimum(lost, mechanism.end - enrolled)
        return _Drawn(time, recorded, event, X, missing_draws, until, entry, labels, enrolled)

    def _with_noise(self, acting: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n = len(acting)
        X = np.empty((n, len(self._columns.names)))
        X[:, self._acting], X[:, self._noise] = acting, rng.standard_normal((len(self._noise), n)).T
        for key, entry in self._mechanism.covariates.items() if self._cluster_size > 1 else ():
            if entry.by_cluster:
                own = self._columns.positions(*entry.names(key))
                X[:, own] = X[:: self._cluster_size, own].repeat(self._cluster_size, axis=0)[:n]
        return X

    def _followed(self, drawn: _Drawn, complete_X: np.ndarray | None) -> Sample:
        X, time, event = drawn.as_recorded()
        outcome = Outcome(time, event, drawn.entry, cluster=drawn.cluster)
        horizon, uncensored = self._mechanism.horizon, partial(self._uncensored, drawn, complete_X)
        return Sample(outcome, X, self._columns, horizon, uncensored, complete_X, censoring_time=drawn.until)

    def _uncensored(self, drawn: _Drawn, complete_X: np.ndarray | None) -> Sample:
        followed = drawn._replace(X=drawn.X.copy(), until=self._mechanism.end)
        return self._followed(followed, None if complete_X is None else complete_X.copy())

    def _next_visit(self, time: Any, every: float) -> np.ndarray:
        """The last visit, for a time after it."""
        visits = np.asarray(self._process.visits)[1:]
        return visits.take((np.minimum(time, visits[-1]) / every).astype(np.intp), mode="clip")
