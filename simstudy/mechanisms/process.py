"""Events and censoring given the covariates. All that truths know of a hazard family is in here.

`rates` has a row for each subject and a column for each predictor of `Effects`: the factors on the baselines
at scale 1. Curves have a row for each subject and a column for each time. Causes count from 0.
"""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np

from simstudy.mechanisms.causes import FineGray
from simstudy.mechanisms.predictors import Effects
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.mechanisms.timegrid import EARLIEST, TOLERANCE, TimeGrid, resolve

_LARGEST_LOG_RATE = 300.0  # the event is then immediate, and products stay finite
_ENTRY_QUANTILES = np.array([1e-4, 0.03, 0.5, 0.97, 1 - 1e-4, 1 - 1e-9])  # between which `entered` is smooth


def chunks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of the rows whose curves stay in the processor's cache."""
    step = max(16_000 // max(columns, 1), 16)
    return (slice(start, start + step) for start in range(0, rows, step))


class Process:
    """Cause-specific hazards, proportional within periods, with a shared gamma frailty."""

    def __init__(
        self,
        mechanism: StatedMechanism,
        effects: Effects,
        log_factors: np.ndarray,
        log_multipliers: np.ndarray,
    ) -> None:
        """Each hazard's baseline is multiplied by a factor from its scale, and by its multiplier."""
        self.causes, self.censoring = mechanism.causes, mechanism.loss
        self.frailty = mechanism.frailty_variance
        self.entry, self.entry_scale = mechanism.entry, 0.0  # until it is set, everyone enters at 0
        # The date on which a trial's follow-up ends. One that stops at an event may end sooner.
        self.accrual, self.closing = mechanism.accrual, mechanism.end
        self.visits = None if mechanism.reporting is None else mechanism.reporting.visits(mechanism.end)
        self.hazard_of, self.start = effects.hazard_of, effects.start
        self.offsets = (log_factors + log_multipliers)[self.hazard_of]
        self.live = [k for k in range(len(self.causes)) if log_factors[k] + log_multipliers[k] > -np.inf]
        self.is_mixture = any(isinstance(self.causes[k], FineGray) for k in self.live)
        self.is_censored = bool(self.offsets[-1] > -np.inf)
        self.censors_alike = not effects.columns([-1])
        self._periods = [np.flatnonzero(self.hazard_of == k).tolist() for k in range(len(self.causes))]
        self._proportional = self.live

    def rates(self, predictors: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(predictors + self.offsets, _LARGEST_LOG_RATE))

    def is_immediate(self, rates: np.ndarray, end: float) -> np.ndarray:
        """Whether each subject's event comes too early for any time grid to tell its cause."""
        survival = self.curves(rates, self.baselines(np.array([end * EARLIEST])), [])[0][:, 0]
        return (survival < 0.99) | (rates[:, :-1] > np.exp(_LARGEST_LOG_RATE - 1)).any(axis=1)

    def baselines(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `curves` needs of the times: each predictor's cumulative hazard, and by cause its hazard."""
        cumulative = np.zeros((len(self.hazard_of), len(times)))
        hazard = np.zeros((len(self.causes), *cumulative.shape))
        for k in self._proportional:
            cause, periods = self.causes[k], self._periods[k]
            for j, stop in zip(periods, [*self.start[periods[1:]], np.inf], strict=True):
                start = self.start[j : j + 1]
                cumulative[j] = cause.cumulative(np.clip(times, start, stop)) - cause.cumulative(start)
                hazard[k, j] = cause.hazard(times) * ((times > start) & (times <= stop))
        return cumulative, hazard

    def curves(
        self, rates: np.ndarray, baselines: tuple[np.ndarray, np.ndarray], causes: Iterable[int]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The chance of no event yet, and the density of the incidence of each of `causes`."""
        cumulative, hazard = baselines
        log_survival = self._log_survival(rates @ -cumulative)
        survival = np.exp(log_survival)
        # The survivors' mean frailty is survival ** variance.
        exposed = np.exp((1 + self.frailty) * log_survival) if self.frailty else survival
        return survival, [exposed * (rates @ hazard[k]) for k in causes]

    def risks(
        self, rates: np.ndarray, baselines: tuple[np.ndarray, np.ndarray], cause: int, weights: np.ndarray
    ) -> np.ndarray:
        """The density of `curves` times `weights`, which integrate it. Every prediction's truth needs it."""
        from simstudy.survival.likelihood import exponentials

        cumulative, hazard = baselines
        log_exposed = self._log_survival(rates @ -cumulative)
        log_exposed = (1 + self.frailty) * log_exposed if self.frailty else log_exposed
        exposed = exponentials(log_exposed.ravel()).reshape(log_exposed.shape)
        parts = (
            rates[:, j, None] * (exposed @ (hazard[cause, j, :, None] * weights))
            for j in self._periods[cause]
        )
        return sum(parts, np.zeros((len(rates), weights.shape[1])))

    def net_risk(self, rates: np.ndarray, cause: int, times: np.ndarray) -> np.ndarray:
        periods = self._periods[cause]
        with np.errstate(divide="ignore", invalid="ignore"):  # the hazard at time 0, which is not used
            cumulative = self.baselines(times)[0]
        return -np.expm1(self._log_survival(rates[:, periods] @ -cumulative[periods]))

    def _log_survival(self, without_frailty: np.ndarray) -> np.ndarray:
        return np.log1p(-self.frailty * without_frailty) / -self.frailty if self.frailty else without_frailty

    def followed(self, rates: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The chance of not being lost before each time. One row serves all if covariates play no part."""
        if self.visits is not None:
            times = self.visits[np.searchsorted(self.visits, times) - 1]
        return self.censoring.survival(rates[: 1 if self.censors_alike else None, -1:], times)

    def entered(self, times: np.ndarray) -> np.ndarray:
        """The share of the population who enter before each time."""
        if self.entry is None or not self.entry_scale:
            return np.ones(len(times))
        return 1 - self.entry.waiting(times, self.entry_scale)

    def in_trial(self, times: np.ndarray) -> np.ndarray:
        """The share who enter early enough to be followed until each time."""
        if not self.accrual:
            return 1.0 * (times <= self.closing)
        return np.clip((self.closing - times) / self.accrual, 0, 1)

    def grid(
        self,
        rates: np.ndarray,
        weights: np.ndarray | None,
        end: float,
        censored: bool,
        tolerance: float = TOLERANCE,
    ) -> TimeGrid:
        """A grid from 0 to `end` for subjects like these. It resolves `entered`.

        If `censored`, it also resolves `followed` and `in_trial`.
        """
        knots = [*self.start, *(knot for cause in self.causes for knot in cause.knots)]
        smooth_loss = censored and self.is_censored and self.visits is None
        if censored:
            knots += [self.closing - self.accrual, self.closing]
        if smooth_loss:
            knots += self.censoring.corners(rates[0, -1])
        elif censored and self.visits is not None:
            knots += self.visits.tolist()
        if self.entry is not None and self.entry_scale:
            quantiles = self.entry.at_start + (1 - self.entry.at_start) * _ENTRY_QUANTILES
            knots += [self.entry_scale, *self.entry.times(quantiles, self.entry_scale).tolist()]

        def curves(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            survival, densities = self.curves(rates, self.baselines(times), self.live)
            density = sum(densities, np.zeros_like(survival))
            if not smooth_loss:
                return survival, density
            followed, lost = self.followed(rates, times), self.censoring.density(rates[:, -1:], times)
            return np.vstack([survival, survival * followed]), np.vstack(
                [density, density * followed + survival * lost]
            )

        if smooth_loss and weights is not None:
            weights = np.tile(weights, 2)
        return resolve(curves, end, knots, weights, tolerance)

    def event_times(self, rates: np.ndarray, exponentials: np.ndarray) -> dict[int, np.ndarray]:
        """A latent time for each live cause, by inversion of its unit exponentials over any frailty."""
        return {k: self._invert(k, rates, exponentials[k]) for k in self._proportional}

    def _invert(self, k: int, rates: np.ndarray, remaining: np.ndarray) -> np.ndarray:
        cause, (first, *later) = self.causes[k], self._periods[k]
        baseline = remaining / rates[:, first]
        for j in later:
            before, reached = cause.cumulative(self.start[j - 1 : j + 1])
            remaining = remaining - rates[:, j - 1] * (reached - before)
            baseline = np.where(remaining > 0, reached + remaining / rates[:, j], baseline)
        return cause.inverse(baseline)


def divided_by_frailty(exponentials: Sequence[np.ndarray] | np.ndarray, variance: float) -> np.ndarray:
    """The law of unit exponentials over one gamma variable, by inverting each given those before it.

    It takes no further random numbers, and is smooth in the variance.
    """
    rows, total = [], 1.0
    for earlier, exponential in enumerate(exponentials):
        rows.append(total * np.expm1(variance * exponential / (1 + earlier * variance)) / variance)
        total = total + variance * rows[-1]
    return np.array(rows)


class MixtureProcess(Process):
    """One cause has proportional subdistribution hazards, and those whom it spares face the rest."""

    def __init__(
        self,
        mechanism: StatedMechanism,
        effects: Effects,
        log_factors: np.ndarray,
        log_multipliers: np.ndarray,
    ) -> None:
        super().__init__(mechanism, effects, log_factors, log_multipliers)
        self._k, self._cause = next((k, c) for k, c in enumerate(self.causes) if isinstance(c, FineGray))
        self._j = self._periods[self._k][0]
        self._proportional = [k for k in self.live if k != self._k]
        self._factor = np.exp(min(log_factors[self._k], _LARGEST_LOG_RATE))
        self.offsets[self._j] = log_multipliers[self._k] if self._k in self.live else -np.inf

    def baselines(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cumulative, hazard = super().baselines(times)
        weibull = self._factor * self._cause.cumulative(times)
        cumulative[self._j], slope = self._cause.subdistribution(-np.expm1(-weibull))
        hazard[self._k, self._j] = slope * np.exp(-weibull) * self._factor * self._cause.hazard(times)
        return cumulative, hazard

    def curves(
        self, rates: np.ndarray, baselines: tuple[np.ndarray, np.ndarray], causes: Iterable[int]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        cumulative, hazard = baselines
        own, others = rates[:, self._j, None], self.hazard_of != self._k
        not_yet, never = np.exp(-own * cumulative[self._j]), np.exp(-own * self._cause.total)
        waiting = never * np.exp(rates[:, others] @ -cumulative[others])
        densities = [(not_yet if k == self._k else waiting) * (rates @ hazard[k]) for k in causes]
        return np.maximum(not_yet - never, 0) + waiting, densities

    def risks(
        self, rates: np.ndarray, baselines: tuple[np.ndarray, np.ndarray], cause: int, weights: np.ndarray
    ) -> np.ndarray:
        return self.curves(rates, baselines, [cause])[1][0] @ weights

    def net_risk(self, rates: np.ndarray, cause: int, times: np.ndarray) -> np.ndarray:
        """Undefined: the mixture has no hazard that acts alone."""
        return np.full((len(rates), len(times)), np.nan)

    def event_times(self, rates: np.ndarray, exponentials: np.ndarray) -> dict[int, np.ndarray]:
        times = super().event_times(rates, exponentials)
        if self._k not in self.live:
            return times
        progress = self._cause.progress_at(exponentials[self._k] / rates[:, self._j])
        own = self._cause.inverse(-np.log1p(-np.minimum(progress, 1)) / self._factor)
        return {k: np.where(progress < 1, np.inf, time) for k, time in times.items()} | {self._k: own}


def make_process(
    mechanism: StatedMechanism, effects: Effects, log_factors: np.ndarray, multiplied: Container[int]
) -> Process:
    """Only the hazards at the positions `multiplied` get their multipliers, as rates are solved for first."""
    with np.errstate(divide="ignore"):
        log_multipliers = np.log(
            [h.multiplier if k in multiplied else 1.0 for k, h in enumerate(mechanism.hazards)]
        )
    return (MixtureProcess if mechanism.is_mixture else Process)(
        mechanism, effects, log_factors, log_multipliers
    )
