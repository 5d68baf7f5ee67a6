"""The text of a table's measures, and the note that says how to read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, isfinite
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.arguments import OneOrMore, as_list
from simstudy.core.errors import InputError, unknown
from simstudy.core.prose import in_words
from simstudy.performance.measures import BUILT_IN
from simstudy.report.markup import in_sentence
from simstudy.report.numbers import MISSING, places_for, plain, rounded, with_mcse
from simstudy.report.plots.labels import Labels

_OTHER_SHARES = ("exact_selection", "false_discovery_rate", "p20")


def checked_names(what: str, names: Any, allowed: Sequence[Any]) -> list[Any]:
    for name in as_list(names):
        if name not in allowed:
            raise InputError(unknown(what, name, allowed))
    return list(dict.fromkeys(as_list(names)))


@dataclass(frozen=True)
class CellFormat:
    """As the arguments of `tables.performance`."""

    digits: int | Mapping[str, int] | None = None
    mcse: bool = True
    percent: bool | OneOrMore = False

    def check(self, measures: list[str]) -> None:
        by_measure = self.digits if isinstance(self.digits, Mapping) else {}
        checked_names("measure in digits", list(by_measure), [*measures, "truth"])
        for_all = [] if self.digits is None else [self.digits]
        for places in by_measure.values() if by_measure else for_all:
            if not (isinstance(places, Integral) and 0 <= int(places) <= 15):
                raise InputError(f"digits: found {places!r}; allowed: a whole number from 0 to 15")
        if not isinstance(self.percent, bool):
            checked_names("measure in percent", self.percent, [*measures, "truth"])

    def is_percent(self, measure: str) -> bool:
        if not isinstance(self.percent, bool):
            return measure in as_list(self.percent)
        return self.percent and (
            measure in _OTHER_SHARES or measure in BUILT_IN and BUILT_IN[measure].is_share
        )

    def texts(self, rows: pd.DataFrame) -> np.ndarray:
        """For rows with a `measure`, a `value` and an `mcse`."""
        texts = np.empty(len(rows), object)
        for measure, own in rows.groupby("measure", sort=False).indices.items():
            values, errors = (
                self._scaled(str(measure), rows[name].to_numpy()[own]) for name in ("value", "mcse")
            )
            places = self._places(str(measure), errors)
            if places is None:
                texts[own] = [*map(with_mcse, values, errors, strict=True)]
            elif self.mcse:
                texts[own] = [
                    _fixed(value, places) + f" ({_fixed_error(error, places)})" * isfinite(value)
                    for value, error in zip(values, errors, strict=True)
                ]
            else:
                texts[own] = [_fixed(value, places) for value in values]
        return texts

    def truth_texts(self, truths: np.ndarray) -> list[str]:
        places, values = self._stated_places("truth"), self._scaled("truth", truths)
        return [plain(value) if places is None else _fixed(value, places) for value in values]

    def note(self, rows: pd.DataFrame, labels: Labels) -> str:
        used, note = rows["n_used"][rows["n_used"] > 0], "Monte Carlo standard errors are in parentheses"
        if not self.mcse:
            largest = rows.groupby("measure", sort=False)["mcse"].max().dropna()
            parts = [
                _rounded_up(self._scaled(name, [error])[0])
                + " percentage points" * self.is_percent(name)
                + f" for {in_sentence(labels.measure(name))}"
                for name, error in zip(largest.index, largest, strict=True)
            ]
            note = (
                f"Monte Carlo standard errors are at most {in_words(parts)}"
                if parts
                else "No MCSE is defined"
            )
        if len(used):
            span = f"{used.min():,}" + (f" to {used.max():,}" if used.max() > used.min() else "")
            note += f"; {span} replicate{'s' * int(used.max() > 1)} a cell"
        return f"{note}." + (" A dash marks what is undefined." if rows["value"].isna().any() else "")

    def _scaled(self, measure: str, values: Any) -> list[float]:
        return (np.asarray(values, float) * (100 if self.is_percent(measure) else 1)).tolist()

    def _stated_places(self, measure: str) -> int | None:
        if isinstance(self.digits, Mapping):
            return self.digits.get(measure)
        return None if self.digits is None else max(self.digits - 2 * self.is_percent(measure), 0)

    def _places(self, measure: str, errors: list[float]) -> int | None:
        """Without its MCSE beside each value, a measure has one number of places, so that they line up."""
        if (stated := self._stated_places(measure)) is not None or self.mcse:
            return stated
        known = sorted(error for error in errors if 0 < error < np.inf)
        return places_for(known[len(known) // 2]) if known else 3


def _fixed(value: float, places: int) -> str:
    return rounded(value, places) if abs(value) < 1e9 else plain(value)


def _fixed_error(error: float, places: int) -> str:
    """One that would round to 0 must not pass for none."""
    if not isfinite(error):
        return MISSING
    return (
        f"<{rounded(10.0**-places, places)}"
        if 1e-12 < error <= 0.5 * 10.0**-places
        else _fixed(error, places)
    )


def _rounded_up(error: float) -> str:
    if not 1e-12 < error < np.inf:
        return plain(0 if error <= 1e-12 else error)
    places = places_for(error)
    return rounded(ceil(error * 10.0**places - 1e-9) / 10.0**places, places)
