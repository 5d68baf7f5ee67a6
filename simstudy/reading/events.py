"""Which cause each row had, from a column of events as a registry codes them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy import reading
from simstudy.core.arguments import option
from simstudy.core.errors import InputError, unknown
from simstudy.reading.cells import as_number
from simstudy.reading.outcome_layout import OutcomeLayout

CENSORED, MISSING = -1, -2  # in `Events.places`
_MOST_CAUSES = 20
POOLED = "a competing event"
_NO, _YES = ("no", "n", "false"), ("yes", "y", "true", 1)


def event_key(value: Any) -> Any:
    """What 1, 1.0, "1" and True share, and "Death" with "death "."""
    text = "" if value is None else reading.folded(value)
    number = as_number({"true": 1, "false": 0}.get(text, text))
    return text if number is None else number


def _spelling_of(given: Any, values: Iterable[Any]) -> Any:
    """The value that the user means, or None."""
    alike = [value for value in values if event_key(value) == event_key(given)]
    return alike[0] if len(alike) == 1 else reading.same_label(given, alike)


@dataclass
class Events:
    """`places` gives each row's cause among `names`, and `of_interest` the places that are pooled as one."""

    where: str  # for messages
    names: list[str]
    places: np.ndarray
    of_interest: list[int]
    keeps_codes: bool = False  # usual codes stay, so that a user's model may name its cause by them

    def coded(
        self, kept: np.ndarray, pool_competing: bool, like: dict[int, str] | None
    ) -> tuple[np.ndarray, dict[int, str]]:
        """Event codes for the `kept` rows, and the causes' names by code, the cause of interest first."""
        places = self.places[kept]
        competing = [
            place for place in np.unique(places[places >= 0]).tolist() if place not in self.of_interest
        ]
        competing.sort(key=lambda place: (isinstance(key := event_key(self.names[place]), str), key))
        causes = {" or ".join(self.names[place] for place in self.of_interest): self.of_interest}
        if pool_competing and competing:
            causes[POOLED] = competing
        else:
            causes |= {self.names[place]: [place] for place in competing}
        if len(causes) > _MOST_CAUSES:
            raise InputError(
                f"{self.where} has {len(causes):,} different causes; allowed: up to {_MOST_CAUSES}. "
                f"{option('pool_competing', True)} takes all that compete as one."
            )
        if like:
            codes = [next(iter(like)), *(self._code_in(like, name) for name in list(causes)[1:])]
        elif self.keeps_codes and all(name.isdigit() for name in causes):
            codes = list(map(int, causes))
        else:
            codes = list(range(1, len(causes) + 1))
        event = np.zeros(len(places), np.int64)
        for code, members in zip(codes, causes.values(), strict=True):
            event[np.isin(places, members)] = code
        return event, like or dict(zip(codes, causes, strict=True))

    def _code_in(self, causes: dict[int, str], name: str) -> int:
        if (known := _spelling_of(name, causes.values())) is None:
            raise InputError(
                f"{self.where}: {unknown('event', name, causes.values())} Code it as in the first cohort."
            )
        return next(code for code, other in causes.items() if other == known)


class _Codes:
    """A column's values, each of which answers to its code and to its label."""

    def __init__(self, table: pd.DataFrame, column: Hashable) -> None:
        found, labels = reading.labels(table, column), reading.value_labels(reading.column_of(table, column))
        found = found.remove_unused_categories()
        self.places, self.values = found.codes.astype(np.int64), found.categories.tolist()
        self.names = [str(labels.get(value, value)) for value in self.values]
        self._aliases = {value: place for place, value in enumerate(self.values)}
        for code, label in labels.items():
            held = code if code in self._aliases else reading.same_label(label, self.values)
            if held is not None:
                self._aliases |= dict.fromkeys((code, label), self._aliases[held])

    def place_of(self, given: Any) -> int | None:
        return self._aliases.get(_spelling_of(given, self._aliases))

    def places_of(self, given: Iterable[Any]) -> list[int]:
        return list(dict.fromkeys(place for place in map(self.place_of, given) if place is not None))


def events_of(table: pd.DataFrame, layout: OutcomeLayout, is_first: bool, notes: list[str]) -> Events:
    """From the one column of events. Unless it `is_first`, a cohort may lack some of the values stated."""
    (column,), causes = layout.event, layout.cause or (1,)
    codes, where = _Codes(table, column), f"column {column!r}"
    of_interest, censored = codes.places_of(causes), codes.places_of(layout.censored)
    for given in causes:
        if event_key(given) in map(event_key, layout.censored) or codes.place_of(given) in censored:
            raise InputError(f"the cause and the censoring value are both {given!r}")
        if codes.place_of(given) is None and (is_first or not of_interest):
            raise InputError(f"{where}: {unknown(option('cause'), given, codes.names)}")
    whole = all(
        isinstance(key := event_key(value), float) and key.is_integer() and key >= 0 for value in codes.values
    )
    usual = [event_key(given) for given in layout.censored] == [0]
    absent = [given for given in layout.censored if codes.place_of(given) is None and event_key(given) != ""]
    blank = codes.places < 0
    if absent and is_first and not (usual and blank.any()):  # the blanks may be the living
        if not (usual and whole):
            raise InputError(
                f"{where}: {unknown(option('censored') + ' value', absent[0], codes.names)} "
                f"State the value that means censored, or {option('censored', '')} if nobody is."
            )
        notes.append(
            f"no row has the censoring value 0 in {where}, so every row counts as an event. "
            f"If another value means censored, give it as {option('censored')}."
        )
    elif absent and is_first and not layout.blank_is_censored and layout.drop_missing_outcomes:
        raise InputError(
            f"{where} is empty in {reading.rows_text(table.index[blank])}, and no row has the "
            f"censoring value 0. If those are the living, pass {option('blank_is_censored', True)}; else "
            f"state {option('censored')}."
        )
    if absent and usual:
        for name in codes.names:
            if reading.folded(name).startswith(("alive", "censor")):
                raise InputError(
                    f"{where} has the value {name!r}, which would count as an event. Give it as "
                    f"{option('censored')}."
                )
    places = np.where(np.isin(codes.places, censored), CENSORED, codes.places)
    places[blank] = CENSORED if layout.blank_is_censored else MISSING
    return Events(where, codes.names, places, of_interest, keeps_codes=usual and whole)


def indicator(table: pd.DataFrame, column: Hashable, layout: OutcomeLayout) -> np.ndarray:
    """1 where the event happened, 0 where it did not, and NaN where that is not known."""
    codes = _Codes(table, column)
    no = codes.places_of([*layout.censored, *_NO])
    yes = [place for place in range(len(codes.values)) if place not in no]
    blank = codes.places < 0
    if len(yes) > 1 or yes and not (no or blank.any() or yes == codes.places_of(_YES)):
        raise InputError(
            f"column {column!r} should say whether one event happened, as 0 and 1 or no and yes do, but has "
            f"{', '.join(codes.names[:6])}. Give each value that means no as {option('censored')}."
        )
    return np.where(blank, 0 if layout.blank_is_censored else np.nan, np.isin(codes.places, yes))


def indicated_causes(layout: OutcomeLayout) -> Sequence[int]:
    """The places of the cause of interest among the indicators."""
    named = [reading.find_name(cause, layout.event, option("cause")) for cause in layout.cause]
    return [layout.event.index(name) for name in dict.fromkeys(named)] or [0]
