"""What a study found, in a few computed sentences with MCSEs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.prose import in_words
from simstudy.performance.results import Results
from simstudy.report.ideals import ideal_of
from simstudy.report.layout import notes_of, varied_factors
from simstudy.report.main_measures import Family, families
from simstudy.report.markup import in_sentence, table_labels
from simstudy.report.numbers import plain, with_mcse

_MOST_ESTIMANDS, _MOST_MEASURES, _MOST_METHODS = 4, 2, 3
_FALSE_ALARMS = 0.01  # the chance that a faultless method is said to depart, over all its scenarios


class Finding(NamedTuple):
    estimand: str
    texts: list[str]  # one for each measure
    notes: str


def findings(results: Results) -> list[Finding]:
    return [_of_family(results, family) for family in families(results)[:_MOST_ESTIMANDS]]


def _of_family(results: Results, family: Family) -> Finding:
    table, notes, labels = results.summaries.measures, notes_of(results), table_labels(results.outline)
    measures = family.measures[:_MOST_MEASURES]
    rows = table[table["estimand"].isin(family.estimands) & table["measure"].isin(measures)]
    rows, sentences = rows[np.isfinite(rows["value"])], list[str]()
    for measure in measures:
        own, ideal = rows[rows["measure"] == measure], ideal_of(results.outline, measure)
        parts = [(in_sentence(labels.measure(measure)), own, ideal)]
        if measure == "rejection":
            places = own[["_scenario", "estimand", "method"]].itertuples(index=False, name=None)
            rates, settings = np.array([*map(notes.rate_at, places)]), results.outline.performance
            ideals = {"size": settings.test_level, "power": None, "": None}
            parts = [(rate or parts[0][0], own[rates == rate], value) for rate, value in ideals.items()]
        for noun, part, value in parts:
            sentences.append(
                " ".join(_Teller(results, noun, len(family.estimands) > 1).sentences(part, value))
            )
    return Finding(labels.name(family.name), list(filter(None, sentences)), " ".join(notes.on_rows(rows)))


class _Teller:
    """Of one measure, whose name in a sentence is `noun`."""

    def __init__(self, results: Results, noun: str, names_estimands: bool) -> None:
        self._outline, self._labels = results.outline, table_labels(results.outline)
        self._noun, self._names_estimands = noun, names_estimands

    def sentences(self, rows: pd.DataFrame, ideal: float | None) -> Iterator[str]:
        by_method = [own for _, own in rows.groupby("method", sort=False)]
        if ideal is None:
            yield from self._ranges(by_method)
            return
        departing = [own for own in by_method if _departures(own, ideal).any()]
        departing.sort(key=lambda own: -(own["value"] - ideal).abs().max())
        for own in departing[:_MOST_METHODS]:
            count, cases = _departures(own, ideal).sum(), "cases" if self._names_estimands else "scenarios"
            where = f" in {count:,} of {len(own):,} {cases}, and reached" if len(own) > 1 else ": it was"
            worst = self._value(_furthest(own, ideal), placed=True)
            yield f"The {self._noun} of {self._methods([own])} differed from {plain(ideal)}{where} {worst}."
        if others := departing[_MOST_METHODS:]:
            yield f"That of {self._methods(others)} also differed, by less."
        if rest := [own for own in by_method if not _departures(own, ideal).any()]:
            together = pd.concat(rest)
            throughout = " throughout; at its furthest it was" if len(together) > 1 else ", at"
            subject = (
                f"For {self._methods(rest)} it" if departing else f"The {self._noun} of {self._methods(rest)}"
            )
            verdict = (
                "was within Monte Carlo error of" if together["mcse"].notna().any() else "cannot be told from"
            )
            yield f"{subject} {verdict} {plain(ideal)}{throughout} {self._value(_furthest(together, ideal))}."

    def _ranges(self, by_method: list[pd.DataFrame]) -> Iterator[str]:
        if is_many := len(by_method) > _MOST_METHODS + 1:
            lowest, *_, highest = sorted(by_method, key=lambda own: own["value"].mean())
            by_method = [lowest, highest]
        parts = []
        for own in by_method:
            low, high = (
                self._value(own.iloc[place]) for place in (own["value"].argmin(), own["value"].argmax())
            )
            parts.append(f"{low if low == high else f'{low} to {high}'} for {self._methods([own])}")
        if parts:
            extremes = "Among the methods with the lowest and the highest mean, the" if is_many else "The"
            yield f"{extremes} {self._noun} was {'; '.join(parts)}."

    def _methods(self, parts: list[pd.DataFrame]) -> str:
        return in_words((self._labels.name(own["method"].iat[0]) for own in parts), 5)

    def _value(self, row: pd.Series, placed: bool = False) -> str:
        text, levels = with_mcse(row["value"], row["mcse"]).replace("(", "(MCSE\xa0"), ""
        if placed:
            scenario = self._outline.scenarios[row["_scenario"]].levels
            at = {name: scenario[name] for name in varied_factors(self._outline)}
            at |= dict(self._outline.variants[row["estimand"]].settings) if self._names_estimands else {}
            levels = in_words(self._labels.levels({name: level}) for name, level in at.items())
        return text.replace("-", "−") + (f", where {levels}" if levels else "")


def _departures(rows: pd.DataFrame, ideal: float) -> np.ndarray:
    """By a t test with the MCSE; or for a share, whose MCSE may be 0, by the exact binomial test."""
    from scipy.special import bdtr, bdtrc, stdtr

    value, errors, count = (rows[name].to_numpy() for name in ("value", "mcse", "n_used"))
    if 0 < ideal < 1:
        hits = np.rint(value * count)
        tail = np.minimum(
            bdtr(hits, count, ideal), np.where(hits > 0, bdtrc(np.abs(hits - 1), count, ideal), 1)
        )
    else:
        tail = stdtr(count - 1, -np.abs(value - ideal) / (errors + 1e-9))
    return tail < _FALSE_ALARMS / 2 / len(rows)


def _furthest(rows: pd.DataFrame, ideal: float) -> pd.Series:
    """Of those that depart, if any does."""
    departs = _departures(rows, ideal)
    rows = rows[departs] if departs.any() and rows["method"].nunique() == 1 else rows
    return rows.iloc[(rows["value"] - ideal).abs().argmax()]
