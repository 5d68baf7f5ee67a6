"""What the estimands of survival data share: a cause, a truth, times and covariates to adjust for."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError
from simstudy.core.names import Variant
from simstudy.core.prose import in_words
from simstudy.core.protocols import Estimand, PosedEstimand, Source, Truth
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.questions import Aim, Contrast
from simstudy.survival.source import SurvivalSource
from simstudy.survival.subgroups import check_covariate

CONTRAST_PHRASES = {
    None: "",
    "ate": ", had everyone been in each arm",
    "att": ", had those of arm 1 been in each arm",
    "observed": ", as the arms are observed",
}

StatedTruth = float | Literal["simulate"] | None


def survival_source(source: Source, kind: str | None) -> SurvivalSource:
    if not isinstance(source, SurvivalSource):
        raise InputError(
            f"{kind} needs survival data: a competing-risks mechanism, or a generator that states n, horizon "
            'and causes. For other data use kind = "known" or "statistic".'
        )
    return source


class PosedOfCause(PosedEstimand):
    """Its truth is `stated`, simulated, or else computed by the built-in mechanism."""

    stated: StatedTruth = None
    before_selection: Mapping[str, Any] = {}

    def truth(self, population: Any) -> Truth:
        if self.stated is None:
            return self.on_scale(self.computed(population))
        if self.stated == "simulate":
            return self.on_scale(
                self.simulated(
                    population.changed(self.before_selection) if self.before_selection else population
                )
            )
        return self.on_scale(Truth(self.stated, note="as stated"))

    def computed(self, population: Any) -> Truth:
        raise NotImplementedError

    def simulated(self, population: Any) -> Truth:
        raise NotImplementedError

    def on_scale(self, truth: Truth) -> Truth:
        """With what holds however it was found."""
        return truth


class OfCause(Estimand):
    """An estimand of one cause.

    Parameters
    ----------
    cause
        Its name; by default the first. "any" is the first event of any cause.
    truth
        The true value, a list with one for each time or term, or "simulate" to take it from very many
        subjects. By default the built-in mechanism computes it.
    """

    cause: str | None = None  # default: the first
    truth: float | tuple[float, ...] | Literal["simulate"] | None = None

    def live_cause(self, source: SurvivalSource) -> int:
        """The event code, for an estimand that means nothing if the cause never occurs."""
        code = source.cause_code(self.cause)
        if code != ANY_CAUSE and code not in source.live_causes:
            raise InputError(f"{self.kind} is undefined where {source.cause_names[code - 1]} is switched off")
        return code

    def cause_phrase(self) -> str:
        """Its cause, for `describe`."""
        return "any cause" if self.cause == "any" else self.cause or "the first cause"

    def one_for_each(self, key: str, values: Sequence[Any]) -> list[Self]:
        """Copies with each of the values for a key, and with that one's truth."""
        truths: Sequence[Any] = [self.truth] * len(values)
        if self.truth is not None and self.truth != "simulate":
            truths = as_list(self.truth)
            if len(truths) != len(values):
                raise InputError(
                    f"truth: found {len(truths)}; allowed: a list with one for each {key}, {list(values)}"
                )
        return [
            self.model_copy(update={key: value, "truth": truth})
            for value, truth in zip(values, truths, strict=True)
        ]

    def with_truth[Posed: PosedOfCause](self, posed: Posed, source: SurvivalSource) -> Posed:
        """Tells a posed estimand where its truth comes from."""
        if isinstance(self.truth, tuple):
            raise InputError(f"truth: found {list(self.truth)}, but this is one estimand; allowed: one value")
        if self.truth is None and not source.has_truths:
            raise InputError(
                'truth: it cannot be computed for your own data. State it, or write truth = "simulate".'
            )
        posed.stated, posed.before_selection = self.truth, source.before_selection
        return posed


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
        names = (name.with_setting("time", f"{time:.12g}") for time in self.time)
        return dict(zip(names, self.one_for_each("time", self.time), strict=True))

    def times(self, source: Source) -> tuple[float, ...]:
        return (self.time_in(survival_source(source, self.kind)),)

    def time_in(self, source: SurvivalSource) -> float:
        """The time of an expanded estimand; by default the horizon."""
        time = self.time or source.horizon
        assert not isinstance(time, tuple)
        if time > source.end and not self.extrapolate:
            raise InputError(
                f"time: found {time:g}; allowed: up to the end of follow-up, {source.end:g}. "
                "Raise follow_up, or for a method that can extrapolate set extrapolate = true."
            )
        return time

    def time_phrase(self) -> str:
        """Its times, for `describe`."""
        times = self.time if isinstance(self.time, tuple) else (self.time,)
        return "the horizon" if self.time is None else "time " + ", ".join(f"{time:g}" for time in times)


def risk_departure(aim: Aim, source: SurvivalSource, cause: int, net: bool) -> str:
    """`net` says whether the estimand is a net risk. Without a competing cause the two risks are one."""
    if (aim.of == "hazard") == net or not source.is_competed(cause):
        return ""
    return (
        "aims at the cumulative incidence" if net else "aims at the net risk, as it censors competing events"
    )


def arm_column(source: SurvivalSource, arm: str) -> str:
    column, *others = source.columns.of(arm)
    values = source.values_of(column)
    if others or values is None or values.tolist() != [0, 1]:
        raise InputError(f"found {arm!r}; allowed: a covariate with the values 0 and 1, or two levels")
    return column


def contrast_departure(aim: Aim, source: SurvivalSource, arm: str, contrast: Contrast | None) -> str:
    """Where the arms are alike, every contrast is the same."""
    linked = source.linked_to(arm) if contrast in ("ate", "att") else []
    if aim.balance is None and linked:
        return f"compares the arms as observed, though they differ in {in_words(linked, most=4)}"
    if aim.balance == "matching" and contrast == "ate" and (linked or not source.has_truths):
        return "aims at the effect among the matched of arm 1"
    return ""


def require_net_risks(source: SurvivalSource, cause: int, lack: str) -> None:
    """Raises `InputError`, which starts with `lack`, if subjects' true net risks are not known."""
    if source.is_competed(cause) and not source.has_truths:
        raise InputError(f"{lack}, as your data do not show what would happen without the competing events")


def model_covariates(source: SurvivalSource, own: list[str], adjust: tuple[str, ...]) -> tuple[str, ...]:
    """In the mechanism's order, so that estimands of one model share its fit. A block may be named whole."""
    wanted = set(own)
    for name in adjust:
        for member in source.members(name):
            check_covariate(source, member, "adjust")
            wanted.add(member)
    return tuple(name for name in source.columns.covariates if name in wanted)
