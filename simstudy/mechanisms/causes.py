"""The causes of a mechanism: each one's baseline hazard, its stated rate and its covariate effects."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from simstudy.core.outline import Fraction
from simstudy.core.spec import Spec
from simstudy.mechanisms.covariates import Share, listed
from simstudy.survival.subgroups import Conditions

Shape = Annotated[float, Field(ge=0.1, le=20)]


PARAMETERS = ("scale", "rate")  # the rates that need no solving


class StatedRate(NamedTuple):
    """The key that states a hazard's rate, and its value."""

    key: str
    value: float


class Hazard(Spec):
    """What causes and censoring share. The baseline's methods hold at scale 1, and are Weibull's here.

    Parameters
    ----------
    scale
        A rate: the scale itself, for a subject whose covariates are all 0. State exactly one rate.
    rate
        A rate: the factor on the baseline for that subject, as in the Weibull H(t) = rate * t ** shape.
    given
        The subjects among whom a stated share or risk holds, such as `{ treated = 0 }`; by default all.
    effects
        Log hazard ratios, by term.
    multiplier
        Multiplies the hazard after all scales are solved. 0 switches it off.
    """

    rates: ClassVar[tuple[str, ...]]  # the ways to say how common it is

    scale: PositiveFloat | None = None
    rate: NonNegativeFloat | None = None
    given: Conditions = {}
    effects: dict[str, float] = {}
    multiplier: NonNegativeFloat = 1.0

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        found = [key for key in self.rates if getattr(self, key) is not None]
        if len(found) != 1:
            raise ValueError(
                f"state exactly one of {', '.join(self.rates)}; found {', '.join(found) or 'none'}"
            )
        if self.given and found[0] in PARAMETERS:
            raise ValueError(f"given needs a share or a risk; {found[0]} holds where all covariates are 0")
        return self

    @property
    def stated_rate(self) -> StatedRate:
        """The key that states its rate, and the value."""
        return next(
            StatedRate(key, getattr(self, key)) for key in self.rates if getattr(self, key) is not None
        )

    @property
    def is_off(self) -> bool:
        """Whether it never acts."""
        return self.stated_rate.value == 0 or self.multiplier == 0

    @property
    def reaches_everyone(self) -> bool:
        """Whether it would come to every subject in the end, if nothing else did."""
        return not self.is_off

    @property
    def power(self) -> float:
        """The hazard is proportional to scale ** -power."""
        return 1.0

    @property
    def knots(self) -> tuple[float, ...]:
        """The times at which the baseline jumps."""
        return ()

    def periods(self) -> list[tuple[float, dict[str, float]]]:
        """The start of each period of constant effects, with the effects."""
        return [(0.0, self.effects)]

    def cumulative(self, time: np.ndarray) -> np.ndarray:
        """The baseline's cumulative hazard at these times, before its scale."""
        return time**self.power

    def hazard(self, time: np.ndarray) -> np.ndarray:
        """The derivative of `cumulative`."""
        return self.power * time ** (self.power - 1)

    def inverse(self, cumulative: np.ndarray) -> np.ndarray:
        """The times at which `cumulative` reaches these values."""
        return cumulative if self.power == 1 else cumulative ** (1 / self.power)

    def describe(self) -> str:
        """Its form, for a methods section."""
        raise NotImplementedError


class Later(Spec):
    """A step at which a cause's effects change.

    Parameters
    ----------
    after
        The time from which they hold.
    effects
        They replace the earlier ones of the same terms.
    """

    after: PositiveFloat
    effects: dict[str, float]


class Cause(Hazard):
    """A way in which follow-up can end with an event.

    Parameters
    ----------
    name
        What estimands and results call it.
    risk
        A rate: its cumulative incidence at the horizon.
    net_risk
        A rate: its risk at the horizon if the other causes were removed. This pins its hazard.
    observed
        A rate: the share seen to have it by the horizon, after censoring.
    later
        Steps at which its effects change.
    """

    rates = ("risk", "net_risk", "observed", "scale", "rate")

    name: Annotated[str, Field(min_length=1)]
    risk: Share | None = None
    net_risk: Share | None = None
    observed: Share | None = None
    later: tuple[Later, ...] = ()

    @model_validator(mode="after")
    def _periods_are_in_order(self) -> Self:
        _check_increasing([period.after for period in self.later], "the times `after` of later")
        return self

    def periods(self) -> list[tuple[float, dict[str, float]]]:
        periods = super().periods()
        for period in self.later:
            periods.append((period.after, periods[-1][1] | period.effects))
        return periods


class Weibull(Cause):
    """A cause with the cumulative hazard H(t) = (t / scale) ** shape.

    Parameters
    ----------
    shape
        From 0.1 to 20. Above 1 the hazard rises.
    """

    kind = "weibull"

    shape: Shape = 1.0

    @property
    def power(self) -> float:
        return self.shape

    def describe(self) -> str:
        return "a constant hazard" if self.shape == 1 else f"a Weibull hazard of shape {self.shape:g}"


class FineGray(Weibull):
    """A cause with proportional subdistribution hazards, so that its effects are Fine-Gray's coefficients.

    F(t | x) = 1 - (1 - F0(t)) ** exp(effects . x), where F0 rises to p with the Weibull distribution
    W(t) = 1 - exp(-(t / scale) ** shape).

    Parameters
    ----------
    p
        The eventual risk where all covariates are 0.
    baseline
        "mixture" is Fine and Gray's F0 = p W. "gompertz" is F0 = 1 - (1 - p) ** W, whose subdistribution
        hazard falls exponentially at shape 1.
    """

    kind = "fine_gray"

    p: Fraction
    baseline: Literal["mixture", "gompertz"] = "mixture"

    @model_validator(mode="after")
    def _is_proportional(self) -> Self:
        if self.later:
            raise ValueError("a fine_gray cause cannot have later effects; use a weibull cause")
        return self

    @property
    def reaches_everyone(self) -> bool:
        return False

    @property
    def total(self) -> float:
        """The baseline's cumulative subdistribution hazard in the end."""
        return -np.log1p(-self.p)

    def subdistribution(self, progress: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The baseline's cumulative subdistribution hazard where W is `progress`, and its derivative in W."""
        if self.baseline == "gompertz":
            return self.total * progress, self.total
        return -np.log1p(-self.p * progress), self.p / (1 - self.p * progress)

    def progress_at(self, subdistribution: np.ndarray) -> np.ndarray:
        """The inverse of `subdistribution`. It is 1 or more for what is never reached."""
        if self.baseline == "gompertz":
            return subdistribution / self.total
        return -np.expm1(-subdistribution) / self.p

    def describe(self) -> str:
        form = f"Weibull times of shape {self.shape:g}"
        if self.baseline == "gompertz":
            form = "a Gompertz baseline" + f" in time to the power {self.shape:g}" * (self.shape != 1)
        return (
            f"proportional subdistribution hazards (Fine and Gray 1999), with an eventual baseline risk of "
            f"{self.p:g} and {form}"
        )


class Gompertz(Cause):
    """A cause with the hazard h(t) = exp(growth t) / scale.

    Parameters
    ----------
    growth
        The change in the log hazard per unit of time, of either sign.
    """

    kind = "gompertz"

    growth: float

    @property
    def reaches_everyone(self) -> bool:
        return super().reaches_everyone and self.growth >= 0

    def cumulative(self, time: np.ndarray) -> np.ndarray:
        return np.expm1(self._log_hazard(time)) / self.growth if self.growth else time

    def hazard(self, time: np.ndarray) -> np.ndarray:
        return np.exp(self._log_hazard(time))

    def _log_hazard(self, time: np.ndarray) -> np.ndarray:
        return np.minimum(self.growth * time, 300)  # nobody is left by then, and products stay finite

    def inverse(self, cumulative: np.ndarray) -> np.ndarray:
        # A falling hazard has a finite total, past which the time is infinite.
        return np.log1p(np.maximum(self.growth * cumulative, -1)) / self.growth if self.growth else cumulative

    def describe(self) -> str:
        return f"a Gompertz hazard whose logarithm changes by {self.growth:g} per unit of time"


class Stepped(Hazard):
    """h(t) = hazards[i] / scale between breaks i - 1 and i, for a cause or for censoring.

    Parameters
    ----------
    breaks
        The increasing times at which the hazard changes.
    hazards
        One for each period. Unless `scale` is 1, only their proportions count.
    """

    breaks: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]
    hazards: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _matches_breaks(self) -> Self:
        _check_increasing(list(self.breaks), "breaks")
        if len(self.hazards) != len(self.breaks) + 1:
            raise ValueError(
                f"hazards needs {len(self.breaks) + 1} values, one a period; found {len(self.hazards)}"
            )
        return self

    @property
    def knots(self) -> tuple[float, ...]:
        return self.breaks

    def cumulative(self, time: np.ndarray) -> np.ndarray:
        return _broken_line(time, *self._corners(), self.hazards[-1])

    def hazard(self, time: np.ndarray) -> np.ndarray:
        return np.array(self.hazards)[np.searchsorted(self.breaks, time)]

    def inverse(self, cumulative: np.ndarray) -> np.ndarray:
        times, totals = self._corners()
        return _broken_line(cumulative, totals, times, 1 / self.hazards[-1])

    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        times = np.array([0, *self.breaks])
        return times, np.cumsum([0, *np.diff(times) * self.hazards[:-1]])

    def describe(self) -> str:
        return (
            f"a piecewise-constant hazard, in the proportions {listed(self.hazards)} with breaks at "
            f"{listed(self.breaks)}"
        )


class Piecewise(Stepped, Cause):
    """A cause whose hazard is constant between breaks."""

    kind = "piecewise"


def _broken_line(x: np.ndarray, xs: np.ndarray, ys: np.ndarray, last_slope: float) -> np.ndarray:
    return np.interp(x, xs, ys) + np.maximum(x - xs[-1], 0) * last_slope


def _check_increasing(times: list[float], what: str) -> None:
    if any(first >= second for first, second in pairwise(times)):
        raise ValueError(f"{what} must increase; found {times}")
