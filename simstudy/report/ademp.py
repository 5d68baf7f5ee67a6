"""A study's aim, data, estimands, methods and measures in the words of a methods section."""

import json
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from simstudy.core.outline import Outline
from simstudy.core.prose import in_words, with_unit
from simstudy.core.spec import factors_in
from simstudy.report.layout import varied_factors
from simstudy.report.markup import in_sentence, table_labels
from simstudy.report.numbers import plain
from simstudy.report.table import Table

_LEVELS_LISTED = 12
_SETTINGS = {"": "every setting", "n": "the sample size", "follow_up": "the length of follow-up"}


class Item(NamedTuple):
    name: str
    text: str


class Ademp:
    """Descriptions are of one scenario, so wherever a factor enters one, the text says so."""

    def __init__(self, outline: Outline, has_run: bool) -> None:
        self.outline = outline
        self.labels = table_labels(outline)
        self.title: str = outline.study.get("title", "")
        self.aim: str = outline.study.get("aim", "")
        self._unit: str = outline.study.get("time_unit", "")
        stated = outline.study.get("replicates")
        self._stopping = stated if isinstance(stated, Mapping) else None
        known = has_run or self._stopping is None
        self._counts = [scenario.replicates for scenario in outline.scenarios] if known else []

    def design(self) -> str:
        outline, varied, count = self.outline, varied_factors(self.outline), len(self.outline.scenarios)
        replicates = ""
        if self._counts:
            fewest, most = min(self._counts), max(self._counts)
            extent = f"{fewest:,} to {most:,}" if most > fewest else f"{fewest:,}"
            replicates = f" with {extent} replicate{'s' if most > 1 else ''}"
            replicates += " each" if count > 1 else ""
        if count == 1:
            return f"There was one scenario{replicates}.{self._stopping_rule()}"
        factors = in_words(f"{self.labels.name(name)} ({self._levels(name)})" for name in varied)
        full = prod(map(len, outline.factors.values()))
        verb = "crossed" if len(varied) > 1 else "varied"
        if count < full:
            verb = f"took some of the {full:,} combinations of"
        text = f"The design {verb} {factors}, giving {count:,} scenarios{replicates}.{self._stopping_rule()}"
        if outline.study.get("common_random_numbers"):
            text += " The scenarios shared their random numbers, so their Monte Carlo errors are correlated."
        return text

    def data(self) -> list[str]:
        """Paragraphs."""
        text = with_unit(self.outline.descriptions.get("data", ""), self._unit)
        table = self.outline.study.get("data")
        if not text or not self._varied_in(table):
            return [text] if text else []
        levels = self.outline.descriptions.get("levels")
        return [
            f"One scenario ({self._at(table, levels)}) was as follows. {text}",
            f"In the other scenarios, {self._changes(table)}.",
        ]

    def named_levels(self) -> Table | None:
        """What each level stands for, of the factors whose levels are names."""
        rows = [
            [self.labels.name(factor), self.labels.level(factor, level), ", ".join(_settings(value))]
            for factor, levels in self.outline.study.get("factors", {}).items()
            if isinstance(levels, Mapping)
            for level, value in levels.items()
        ]
        return Table("Named levels.", ["Factor", "Level", "Stands for"], rows, 2, texts=1) if rows else None

    def parts(self, sort: str) -> list[Item]:
        """The `estimands` or the `methods`."""
        items = []
        for name in getattr(self.outline, sort):
            text = with_unit(self.outline.descriptions.get(sort, {}).get(name, "").rstrip("."), self._unit)
            tables = self.outline.study.get(sort, {})
            table = self.outline.table_of(sort, name)
            if self._varied_in(table):
                # The names that a table expands to may themselves differ between scenarios.
                which = f"({self._at(table)})" if name in tables else "that has it"
                text = f"in the first scenario {which}, {text}. In the others, {self._changes(table)}"
            items.append(Item(self.labels.name(name), f"{text}." if text else ""))
        return items

    def performance(self) -> list[str]:
        """Paragraphs."""
        return [f"{self._measures()} {self._comparisons()}".strip(), self._errors(), self._failures()]

    def settings(self) -> list[str]:
        """Every stated setting, a line each."""
        return _settings(self.outline.study)

    def _stopping_rule(self) -> str:
        if self._stopping is None:
            return ""
        targets = []
        for (*estimand, measure), target in _leaves(self._stopping["mcse"]):
            of = f" of {self.labels.name(estimand[0])}" if estimand else ""
            targets.append(f"{plain(target)} for {in_sentence(self.labels.measure(measure))}{of}")
        return (
            f" Each scenario's number of replicates, at most {self._stopping['max']:,}, was set by a "
            f"separate pilot, for a Monte Carlo standard error of at most {in_words(targets)}."
        )

    def _measures(self) -> str:
        settings = self.outline.performance
        level, alpha = plain(100 * settings.level), plain(settings.test_level)
        if (kept := self.outline.kept_measures) is not None:
            measures = in_words(in_sentence(self.labels.measure(name)) for name in kept)
            return f"We measured {measures}, with confidence intervals at {level}% and tests at {alpha}."
        by_sort = {
            "estimate": "Estimates were judged by their bias, empirical and model standard errors, mean "
            f"squared error and relative precision, and by the coverage and width of {level}% confidence "
            "intervals: the method's own, or else Wald intervals.",
            "test": f"Tests were judged by their rate of rejection at the {alpha} level: the size where the "
            "null hypothesis held, and the power where it did not.",
            "metrics": "Each metric was averaged over the replicates.",
        }
        return " ".join(text for sort, text in by_sort.items() if sort in self.outline.estimands.values())

    def _comparisons(self) -> str:
        if len(self.outline.methods) == 1:
            return ""
        named = self.outline.performance.reference
        reference = "the first method that reported the estimand"
        if named:
            otherwise = f", or where it did not apply, {reference}" if len(self.outline.estimands) > 1 else ""
            reference = self.labels.name(named) + otherwise
        return f"Comparisons between methods were paired by replicate; the reference was {reference}."

    def _errors(self) -> str:
        settings = self.outline.performance
        formulas = "the formulas of Morris, White and Crowther (2019)"
        source = "the jackknife" if settings.mcse == "jackknife" else formulas
        text = f"Each measure has a Monte Carlo standard error (MCSE), from {source}."
        fewest = min(self._counts, default=0)
        if fewest < 2 or set(self.outline.estimands.values()) == {"metrics"}:
            return text
        nominal = (settings.level * (1 - settings.level) / fewest) ** 0.5
        return (
            f"{text} With {fewest:,} usable replicates, a coverage of {plain(settings.level)} has an MCSE of "
            f"{plain(nominal, 2)}, and no rate has one above {plain(0.5 / fewest**0.5, 2)}."
        )

    def _failures(self) -> str:
        settings = self.outline.performance
        pairs = settings.fallback if isinstance(settings.fallback, dict) else {"": settings.fallback or ""}
        stand_ins = in_words(
            self.labels.name(other) + (f" for {self.labels.name(method)}" if method else "")
            for method, other in pairs.items()
        )
        treated = {
            "drop_method": "A fit that failed was left out of that method's measures alone",
            "drop_replicate": "A replicate in which any method failed was left out of every method's "
            "measures for that estimand",
            "fallback": f"A fit that failed was replaced by that of another method ({stand_ins}), or "
            "else left out",
        }[settings.failures]
        redrawn = " Data were never drawn again after a failure." if self.outline.study else ""
        return f"{treated}, and each method's failure rate is reported.{redrawn}"

    def _levels(self, factor: str) -> str:
        texts = [self.labels.level(factor, level) for level in self.outline.factors[factor]]
        if len(texts) > _LEVELS_LISTED:
            return f"{len(texts):,} levels: {', '.join(texts[:3])}, …, {texts[-1]}"
        return ", ".join(texts)

    def _varied_in(self, value: Any) -> list[str]:
        """With the factors that its factors' named levels refer to."""
        stated, used = self.outline.study.get("factors", {}), set[str]()
        while new := {name.partition(".")[0] for name in factors_in(value)} - used:
            used |= new
            value = [stated.get(name) for name in new]
        return [name for name in varied_factors(self.outline) if name in used]

    def _at(self, table: Any, levels: Mapping[str, Any] | None = None) -> str:
        """The levels that enter `table`; by default those of the first scenario."""
        levels = levels or self.outline.scenarios[0].levels
        return self.labels.levels({name: levels[name] for name in self._varied_in(table)})

    def _changes(self, table: Any) -> str:
        keys: dict[str, list[str]] = {}
        for key, value in _leaves(table):
            for factor in self._varied_in(value):
                keys.setdefault(factor, []).append(self._setting(key))
        return "; ".join(
            f"the factor {self.labels.name(name)} set {in_words(found)}" for name, found in keys.items()
        )

    def _setting(self, path: tuple[str, ...]) -> str:
        """`the multiplier of death`, for `causes.death.multiplier`."""
        *owners, key = [part for part in path if part not in ("causes", "covariates", "params")] or [""]
        of = "".join(f" of {self.labels.name(owner)}" for owner in reversed(owners))
        if owners[-1:] == ["effects"]:
            return f"the effect of {key}" + of.removeprefix(" of effects").replace(" of ", " on ", 1)
        if not owners and key in _SETTINGS:
            return _SETTINGS[key]
        return (
            f"the {key.replace('_', ' ')}{of}"
            if key.replace("_", "").isalpha() and key[1:]
            else f"“{key}”{of}"
        )


def _settings(table: Any) -> list[str]:
    lines = (f"{'.'.join(key)} = {json.dumps(value, ensure_ascii=False)}" for key, value in _leaves(table))
    return [line.removeprefix(" = ") for line in lines]


def _leaves(value: Any, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The values in nested tables by their keys. A table in a list goes by its name."""
    members: Sequence[tuple[Any, Any]] = []
    if isinstance(value, Mapping):
        members = list(value.items())
    elif isinstance(value, list) and all(isinstance(member, Mapping) for member in value):
        members = [
            (member.get("name", f"cause {place}" if key[-1:] == ("causes",) else place), member)
            for place, member in enumerate(value, 1)
        ]
    for name, member in members:
        yield from _leaves(member, (*key, str(name)))
    if not members:
        yield key, value
