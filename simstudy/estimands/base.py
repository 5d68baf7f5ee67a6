"""What the estimands of a competing-risks mechanism share: a cause, times and covariates to adjust for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, PositiveFloat, field_validator

from simstudy.core.errors import InputError
from simstudy.core.names import Variant
from simstudy.core.protocols import Estimand, Source
from simstudy.core.spec import mistakes_at
from simstudy.survival.questions import Aim

if TYPE_CHECKING:
    from simstudy.mechanisms.mechanism import Mechanism


def mechanism_of(source: Source, kind: str | None) -> "Mechanism":
    from simstudy.mechanisms.mechanism import Mechanism

    if not isinstance(source, Mechanism):
        raise InputError(f'{kind} needs a competing-risks mechanism; for other data use kind = "known"')
    return source


class OfCause(Estimand):
    """An estimand of one cause.

    Parameters
    ----------
    cause
        Its name; by default the first.
    """

    cause: str | None = None  # default: the first

    def live_cause(self, mechanism: "Mechanism") -> int:
        """The event code, for an estimand that means nothing if the cause never occurs."""
        code = mechanism.cause_code(self.cause)
        if mechanism.causes[code - 1].is_off:
            raise InputError(
                f"{self.kind} is undefined where {mechanism.causes[code - 1].name} is switched off"
            )
        return code

    def cause_phrase(self) -> str:
        """Its cause, for `describe`."""
        return self.cause or "the first cause"


class AtTimes(OfCause):
    """A list of times stands for one estimand at each.

    Parameters
    ----------
    time
        By default the horizon. A list gives an estimand for each, named as in `risk[time=3]`.
    extrapolate
        Allow a time past the end of follow-up, which only a parametric model can reach.
    """

    time: PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] | None = None
    extrapolate: bool = False

    @field_validator("time")
    @classmethod
    def _times_differ(cls, time: float | tuple[float, ...] | None) -> float | tuple[float, ...] | None:
        if isinstance(time, tuple) and len({f"{value:.12g}" for value in time}) < len(time):
            raise ValueError(f"found {list(time)}; allowed: times that differ")
        return time

    def expand(self, name: Variant) -> Mapping[Variant, Self]:
        if not isinstance(self.time, tuple):
            return {name: self}
        return {
            name.with_setting("time", f"{time:.12g}"): self.model_copy(update={"time": time})
            for time in self.time
        }

    def time_in(self, mechanism: "Mechanism") -> float:
        """The time of an expanded estimand; by default the horizon."""
        time = self.time or mechanism.horizon
        assert not isinstance(time, tuple)
        if time > mechanism.end and not self.extrapolate:
            raise InputError(
                f"time: found {time:g}; allowed: up to the end of follow-up, {mechanism.end:g}. "
                "Raise follow_up, or for a method that can extrapolate set extrapolate = true."
            )
        return time

    def time_phrase(self) -> str:
        """Its times, for `describe`."""
        times = self.time if isinstance(self.time, tuple) else (self.time,)
        return "the horizon" if self.time is None else "time " + ", ".join(f"{time:g}" for time in times)


def risk_departure(aim: Aim, mechanism: "Mechanism", net: bool) -> str:
    """`net` says whether the estimand is a net risk. Without a competing cause the two risks are one."""
    if (aim.of == "hazard") == net or sum(not cause.is_off for cause in mechanism.causes) == 1:
        return ""
    return (
        "aims at the cumulative incidence" if net else "aims at the net risk, as it censors competing events"
    )


def check_covariate(mechanism: "Mechanism", name: str, key: str) -> None:
    with mistakes_at(key):
        if (whole := mechanism.covariate_of(name)) != name:
            raise InputError(f"found the single level {name!r}; allowed: the whole covariate, {whole!r}")


def model_covariates(mechanism: "Mechanism", own: list[str], adjust: tuple[str, ...]) -> tuple[str, ...]:
    """In the mechanism's order, so that estimands of one model share its fit. A block may be named whole."""
    wanted = set(own)
    for name in adjust:
        for member in mechanism.covariates[name].names(name) if name in mechanism.covariates else (name,):
            check_covariate(mechanism, member, "adjust")
            wanted.add(member)
    return tuple(name for name in mechanism.columns.covariates if name in wanted)
