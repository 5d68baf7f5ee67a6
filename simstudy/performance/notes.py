"""What a number is: on which scale, against which truth, of which fits, and what its method aims at.

performance.csv, the printout, `check`, tables and captions all take their words from here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from simstudy.core.outline import Outline
from simstudy.core.prose import in_words
from simstudy.core.protocols import Truth
from simstudy.performance.replicates import ReplicateFits

Place = tuple[int, str, str]  # a scenario's position, an estimand and a method
Namer = Callable[[str], str]

RATES = ("size", "power")  # the notes of a test's truth
_MOST_NAMES = 6
_MOST_SENTENCES = 16


class Usage(NamedTuple):
    """What became of one method's fits for one estimand in one scenario. All but the last two are counts."""

    fits: int
    failed: int  # and left out
    replaced: int
    unpaired: int  # sound, but left out because another method failed
    outside: int  # whose own interval does not hold their estimate
    stand_in: str
    null: float | None  # the value that intervals are tested against, where no p-value is given

    @classmethod
    def of(cls, found: ReplicateFits) -> Self:
        failed, used = found.failed > 0, found.used
        outside = (found.estimate < found.field("lci")) | (found.estimate > found.field("uci"))
        count = np.count_nonzero
        null = found.null if found.summary == "estimate" and found.tests_by_interval else None
        return cls(
            len(used),
            int(count(failed & ~used)),
            int(count(failed & used)),
            int(count(~failed & ~used)),
            int(count(outside)),
            found.stand_in,
            null,
        )

    @property
    def used(self) -> int:
        return self.fits - self.failed - self.unpaired


class Notes:
    """`usage` is empty before a run. `name` gives the display text of an estimand, a method or a measure."""

    def __init__(self, outline: Outline, usage: Mapping[Place, Usage], name: Namer = str) -> None:
        self._outline, self._usage, self._name = outline, usage, name

    def on_pair(self, place: Place) -> str:
        """What holds for every measure of a method for an estimand."""
        index, estimand, method = place
        scenario = self._outline.scenarios[index]
        aim = scenario.aims.get(estimand, {}).get(method)
        phrases = [*([aim.note] if aim else []), *self._on_fits(method, [self._usage[place]])]
        of_method = [f"{self._name(method)} {phrase}" for phrase in phrases]
        return "; ".join([*_on_truth(scenario.truths.get(estimand, Truth())), *of_method])

    def by_row(self, rows: pd.DataFrame) -> list[str]:
        """One note for each row of measures."""
        on_pair = {place: self.on_pair(place) for place in self._usage}
        notes = []
        for place, measure, n_used in _cells(rows):
            usage, own = self._usage[place], []
            if measure == "rejection" or 0 < n_used < usage.used:
                own = [
                    f"{self._name(place[2])} {text}" for text in self._on_measure(measure, [(usage, n_used)])
                ]
            if measure == "rejection" and (rate := self.rate_at(place)):
                own.append(f"this is a {rate}")
            notes.append("; ".join(filter(None, [on_pair[place], *own])) if own else on_pair[place])
        return notes

    def rate_at(self, place: Place) -> str:
        """Whether a test's rejection rate is a size or a power, by the null that the method itself tests."""
        scenario = self._outline.scenarios[place[0]]
        truth = scenario.truths.get(place[1], Truth())
        if truth.note not in RATES:
            return ""
        holds = scenario.aims.get(place[1], {}).get(place[2], truth).value
        return "" if np.isnan(holds) else "size" if holds else "power"

    def rates_at(self, places: list[Place]) -> list[str]:
        """As `rate_at`, but empty throughout an estimand whose methods cannot share one heading."""
        rates = list(map(self.rate_at, places))
        stated = (self._outline.scenarios[index].truths.get(name, Truth()).note for index, name, _ in places)
        mixed = {place[1] for place, rate, note in zip(places, rates, stated, strict=True) if rate != note}
        return ["" if place[1] in mixed else rate for place, rate in zip(places, rates, strict=True)]

    def on_rows(self, rows: pd.DataFrame) -> list[str]:
        """Sentences on these rows of measures together, as a table or a figure shows them."""
        cells = list(_cells(rows))
        places = list(dict.fromkeys(place for place, _, _ in cells))
        by_measure: dict[tuple[str, str], list[tuple[Usage, int]]] = defaultdict(list)
        if "reference" not in rows:  # pairs have fewer
            for place, measure, n_used in cells:
                by_measure[place[2], measure].append((self._usage[place], n_used))
        on_measures = self._of_methods(
            (method, phrase)
            for (method, measure), counted in by_measure.items()
            for phrase in self._on_measure(measure, counted)
        )
        return _limited([*self._on_design(places), *self.on_methods(places), *on_measures])

    def on_methods(self, places: Iterable[Place] | None = None) -> list[str]:
        """Sentences on what became of the fits."""
        by_method: dict[str, list[Usage]] = defaultdict(list)
        for place in self._usage if places is None else places:
            by_method[place[2]].append(self._usage[place])
        return self._of_methods(
            (method, phrase)
            for method, usages in by_method.items()
            for phrase in self._on_fits(method, usages)
        )

    def on_study(self, scenarios: Iterable[int] | None = None) -> list[str]:
        """Sentences on what is known before a run: scales, truths and aims."""
        everywhere = range(len(self._outline.scenarios)) if scenarios is None else scenarios
        places = [
            (index, estimand, method)
            for index in everywhere
            for estimand in self._outline.scenarios[index].truths
            for method in self._outline.scenarios[index].aims.get(estimand) or [""]
        ]
        return _limited(self._on_design(places))

    def _on_design(self, places: list[Place]) -> list[str]:
        shown: dict[str, set[int]] = defaultdict(set)  # the scenarios of each estimand
        holds: dict[tuple[str, str, str], set[int]] = defaultdict(set)  # by phrase, estimand and method
        for index, estimand, method in places:
            scenario = self._outline.scenarios[index]
            shown[estimand].add(index)
            for phrase in _on_truth(scenario.truths.get(estimand, Truth())):
                holds[phrase, estimand, ""].add(index)
            if aim := scenario.aims.get(estimand, {}).get(method):
                holds[aim.note, estimand, method].add(index)
        methods: dict[tuple[str, str], list[str]] = defaultdict(list)
        for (phrase, estimand, method), found in sorted(holds.items(), key=lambda item: item[0][2] != ""):
            if len(found) < len(shown[estimand]):
                phrase += f" (in {len(found):,} of {len(shown[estimand]):,} scenarios)"
            methods[phrase, estimand].append(method)
        estimands: dict[str, list[str]] = defaultdict(list)
        for (phrase, estimand), names in methods.items():
            estimands[f"{self._subject(names)} {phrase}" if names != [""] else phrase].append(estimand)
        return [
            _sentence(text) if len(names) == len(shown) else self._of_estimands(names, text)
            for text, names in estimands.items()
        ]

    def _of_estimands(self, names: list[str], text: str) -> str:
        listed = self._listed(names)
        return f"For {listed}, {text}." if listed[:1].islower() else f"{listed}: {text}."

    def _on_fits(self, method: str, usages: list[Usage]) -> Iterator[str]:
        def count(field: str) -> str:
            return _count([(getattr(usage, field), usage.fits) for usage in usages])

        if method in self._outline.cautions:
            yield self._outline.cautions[method]
        if found := count("failed"):
            yield f"failed in {found}, which are left out"
        if found := count("replaced"):
            stand_ins = self._listed(
                list(dict.fromkeys(usage.stand_in for usage in usages if usage.replaced))
            )
            yield f"failed in {found}, which are replaced by those of {stand_ins}"
        if found := count("unpaired"):
            yield f"has {found} left out because another method failed"
        if found := count("outside"):
            yield f"gave an interval that does not hold its estimate in {found}"

    def _on_measure(self, measure: str, counted: list[tuple[Usage, int]]) -> Iterator[str]:
        if measure == "rejection":
            nulls = {usage.null for usage, n_used in counted if n_used and usage.null is not None}
            yield from (f"rejects where its interval excludes {null:g}" for null in sorted(nulls))
        if measure in ("failure_rate", "relative_precision"):
            return
        if found := _count([(usage.used - n_used, usage.used) for usage, n_used in counted if n_used]):
            yield f"lacks what {measure} needs in {found}, which are left out of it"

    def _of_methods(self, phrases: Iterable[tuple[str, str]]) -> list[str]:
        methods: dict[str, list[str]] = defaultdict(list)
        for method, phrase in phrases:
            methods[phrase].append(method)
        return [_sentence(f"{self._subject(names)} {phrase}") for phrase, names in methods.items()]

    def _subject(self, methods: list[str]) -> str:
        return self._name(methods[0]) if len(methods) == 1 else f"each of {self._listed(methods)}"

    def _listed(self, names: list[str]) -> str:
        return in_words(map(self._name, names), _MOST_NAMES)


def _on_truth(truth: Truth) -> list[str]:
    phrases = {"": [], "log": ["values are on the log scale"], "ratio": ["values are ratios"]}[truth.scale]
    if truth.note and truth.note not in RATES:
        verb = {"least-false": "is a ", "mean": "is the ", "varies": ""}.get(truth.note.split()[0], "is ")
        phrases.append(f"the truth {verb}{truth.note}")
    return phrases


def _cells(rows: pd.DataFrame) -> Iterator[tuple[Place, str, int]]:
    places = zip(*(rows[name].tolist() for name in ("_scenario", "estimand", "method")), strict=True)
    return zip(places, rows["measure"].tolist(), rows["n_used"].tolist(), strict=True)


def _count(shares: list[tuple[int, int]]) -> str:
    """Such as `94 of 500 fits`, with the worst share among several cells; empty if there are none."""
    if not (count := sum(part for part, _ in shares)):
        return ""
    text = f"{count:,} of {sum(whole for _, whole in shares):,} fits"
    worst = max(part / whole for part, whole in shares if whole)
    return text if len(shares) == 1 else f"{text} (up to {100 * worst:.3g}% in one cell)"


def _sentence(text: str) -> str:
    """A name keeps its case."""
    return (
        f"{text[0].upper()}{text[1:]}."
        if text.startswith(("values are ", "the truth ", "each of "))
        else f"{text}."
    )


def _limited(sentences: list[str]) -> list[str]:
    rest = len(sentences) - _MOST_SENTENCES
    return (
        sentences
        if rest <= 1
        else [*sentences[:_MOST_SENTENCES], f"The column value_note has {rest} more notes."]
    )
