"""How follow-up is lost, and how a registry records times."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from simstudy.core.spec import Spec
from simstudy.mechanisms.causes import Hazard, Shape, Stepped
from simstudy.mechanisms.covariates import Share


class Censoring(Hazard):
    """The methods take `rate`, each subject's factor on the baseline hazard.

    Parameters
    ----------
    share
        A rate: the share censored before the horizon and before any event.
    by_horizon
        A rate: the share that would be censored before the horizon if there were no events.
    """

    rates = ("share", "by_horizon", "scale", "rate")

    share: Share | None = None
    by_horizon: Share | None = None

    @property
    def origin(self) -> float:
        """The time from which the scale is measured."""
        return 0.0

    def corners(self, rate: float) -> tuple[float, ...]:
        """The times at which the survival function is not smooth."""
        return ()

    def survival(self, rate: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The chance of not yet being lost, by subject's rate and time."""
        return np.exp(-rate * self.cumulative(time))

    def density(self, rate: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Of the time of loss, by subject's rate and time."""
        return self.survival(rate, time) * rate * self.hazard(time)

    def times(self, rate: np.ndarray, exponential: np.ndarray) -> np.ndarray:
        """Each subject's time of loss, from its rate and a standard exponential draw."""
        return self.inverse(exponential / rate)


class ExponentialCensoring(Censoring):
    """Censoring at a constant rate, with the mean time `scale`."""

    kind = "exponential"

    def describe(self) -> str:
        return "exponential"


class WeibullCensoring(Censoring):
    """Censoring with the cumulative hazard H(t) = (t / scale) ** shape.

    Parameters
    ----------
    shape
        From 0.1 to 20. Above 1 the hazard rises.
    """

    kind = "weibull"

    shape: Shape

    @property
    def power(self) -> float:
        return self.shape

    def describe(self) -> str:
        return f"Weibull with shape {self.shape:g}"


class PiecewiseCensoring(Stepped, Censoring):
    """Censoring whose hazard is constant between breaks."""

    kind = "piecewise"

    def corners(self, rate: float) -> tuple[float, ...]:
        return self.breaks

    def describe(self) -> str:
        return f"subject to {super().describe()}"


class UniformCensoring(Censoring):
    """Censoring that is uniform from `minimum` to `scale`, as under staggered entry.

    It takes no effects or multiplier. The `rate` of its methods is the density.

    Parameters
    ----------
    minimum
        The shortest follow-up.
    """

    kind = "uniform"

    minimum: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _stays_uniform(self) -> Self:
        if any(self.effects.values()) or self.multiplier != 1:
            raise ValueError("uniform censoring takes no effects or multiplier; the other kinds do")
        if self.rate is not None:
            raise ValueError("uniform censoring has no constant rate; state its longest time as scale")
        if self.scale is not None and self.scale <= self.minimum:
            raise ValueError(
                f"scale, the longest time, must exceed minimum = {self.minimum:g}; found {self.scale:g}"
            )
        return self

    @property
    def origin(self) -> float:
        return self.minimum

    def corners(self, rate: float) -> tuple[float, ...]:
        return (self.minimum, self.minimum + 1 / rate)

    def survival(self, rate: np.ndarray, time: np.ndarray) -> np.ndarray:
        return np.clip(1 - rate * (time - self.minimum), 0, 1)

    def density(self, rate: np.ndarray, time: np.ndarray) -> np.ndarray:
        return rate * ((time > self.minimum) & (rate * (time - self.minimum) < 1))

    def times(self, rate: np.ndarray, exponential: np.ndarray) -> np.ndarray:
        return self.minimum - np.expm1(-exponential) / rate

    def describe(self) -> str:
        return f"uniform from time {self.minimum:g} on, as under staggered entry"


class Reporting(Spec):
    """A registry's visits. Events are dated to the next one, and subjects are lost only at one.

    Parameters
    ----------
    every
        The time between visits.
    between
        The share of events that are reported when they occur.
    """

    every: PositiveFloat = 1.0
    between: Annotated[float, Field(ge=0, le=1)] = 0.0

    def visits(self, end: float) -> np.ndarray:
        """From time 0 to a last one at `end`."""
        # At 12 digits, the third visit of every = 0.1 is the 0.3 that a user would ask about.
        times = np.array([float(f"{visit * self.every:.12g}") for visit in range(int(end / self.every) + 1)])
        return np.append(times[times < end * (1 - 1e-9)], end)
