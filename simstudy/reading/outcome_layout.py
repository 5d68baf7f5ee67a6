"""How a table states its outcome."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from simstudy.core.arguments import as_list, option
from simstudy.core.errors import InputError, unknown
from simstudy.reading import DateOrder

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
_SEVERAL = ("event", "time", "end", "cause", "censored")


@dataclass(frozen=True)
class OutcomeLayout:
    """The options of `read_outcome`. Several `event` columns are indicators, each with its own time."""

    event: tuple[Hashable, ...] = ()
    time: tuple[Hashable, ...] = ()
    start: Hashable | None = None
    end: tuple[Hashable, ...] = ()
    unit: str | None = None
    date_order: DateOrder | None = None
    cause: tuple[Any, ...] = ()  # none stands for 1, or for the first indicator
    censored: tuple[Any, ...] = (0,)
    blank_is_censored: bool = False
    pool_competing: bool = False
    drop_missing_outcomes: bool = False
    entry: Hashable | None = None
    weights: Hashable | None = None
    strata: Hashable | None = None
    cluster: Hashable | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From keyword arguments, where one value may stand for a list of one."""
        known = [field.name for field in fields(cls)]
        if unknown_names := sorted(options.keys() - set(known)):
            raise InputError(unknown("option", unknown_names[0], known))
        given = {name: value for name, value in options.items() if value is not None or name == "censored"}
        given.update({name: tuple(as_list(given[name])) for name in _SEVERAL if name in given})
        return cls(**given)

    def __post_init__(self) -> None:
        if not self.event:
            raise InputError(f"name the column that says what happened ({option('event')})")
        if bool(self.time) == self.is_dated:
            raise InputError(
                f"give either the column of times ({option('time')}), or those of dates ({option('start')} "
                f"and {option('end')})"
            )
        if self.is_dated and (self.start is None or not self.end):
            raise InputError(f"{option('start')} and {option('end')} go together; found only one")
        if self.is_dated and self.unit not in DAYS_IN:
            found = "" if self.unit is None else f"found {self.unit!r}; "
            raise InputError(
                f"dates need a {option('unit')} for times and the horizon: {found}allowed: "
                f"{', '.join(DAYS_IN)}"
            )
        if not self.is_dated and self.unit:
            raise InputError(
                f"{option('unit')} is for dates ({option('start')} and {option('end')}); a column of "
                "times keeps its own"
            )
        if len(set(self.event)) < len(self.event):
            raise InputError(f"{option('event')} names a column twice: {list(self.event)}")
        ends = len(self.time or self.end)
        if ends not in (1, len(self.event)) and not (self.is_dated and len(self.event) == 1):
            raise InputError(
                f"found {len(self.event)} {option('event')} and {ends} "
                f"{option('end' if self.is_dated else 'time')}; "
                "give one for each indicator of an event, in the same order"
            )

    @property
    def is_dated(self) -> bool:
        return self.start is not None or bool(self.end)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        single = self.start, self.entry, self.weights, self.strata, self.cluster
        return (*self.event, *self.time, *self.end, *(name for name in single if name is not None))

    @property
    def time_name(self) -> str:
        """The unit, or else the column's name, which often gives it."""
        return self.unit or (str(self.time[0]) if len(self.time) == 1 else "time")
