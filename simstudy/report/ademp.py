"""A study's aim, data, estimands, methods and measures as prose and tables, from its outline alone."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan, nan, prod
from typing import Any, NamedTuple

from simstudy.core.outline import Outline
from simstudy.core.spec import factors_in
from simstudy.report.markup import table_labels
from simstudy.report.numbers import plain
from simstudy.report.plots.labels import split_name
from simstudy.report.table import Table
from simstudy.report.tables import varied_factors

_LEVELS_LISTED = 12
_SCENARIOS_AS_COLUMNS = 3


class Item(NamedTuple):
    name: str
    text: str


class Ademp:
    """Descriptions are of the first scenario, so wherever a factor enters one, the text says so."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.labels = table_labels(outline.labels)
        self.aim: str = outline.study.get("aim", "")

    def design(self) -> str:
        outline, varied = self.outline, varied_factors(self.outline)
        counts = [scenario.replicates for scenario in outline.scenarios]
        replicates = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
        replicates += " replicate" + "s" * (max(counts) > 1)
        if len(counts) == 1:
            return f"There is one scenario, with {replicates}."
        factors = listing(f"{self.labels.name(name)} ({self._levels(name)})" for name in varied)
        full = prod(map(len, outline.factors.values()))
        if len(counts) < full:
            return f"The design takes {len(counts):,} of the {full:,} combinations of {factors}, each with {replicates}."
        verb = "crosses" if len(varied) > 1 else "varies"
        return f"The design {verb} {factors}, giving {len(counts):,} scenarios with {replicates} each."

    def data(self) -> list[str]:
        """Paragraphs."""
        text = self.outline.descriptions.get("data")
        if not text:
            return []
        changes = self._changes(self.outline.study.get("data"))
        if not changes:
            return [text]
        first = self._first(self.outline.study["data"])
        return [f"The first scenario ({first}) is as follows. {text}", f"In the other scenarios, {changes}."]

    def parts(self, sort: str) -> list[Item]:
        """The `estimands` or the `methods`."""
        items = []
        for name in getattr(self.outline, sort):
            text = self.outline.descriptions.get(sort, {}).get(name, "").rstrip(".")
            tables = self.outline.study.get(sort, {})
            table = tables.get(name) or tables.get(split_name(name)[0])
            if changes := self._changes(table):
                text = f"in the first scenario ({self._first(table)}), {text}. In the others, {changes}"
            items.append(Item(self.labels.name(name), f"{text}." if text else ""))
        return items

    def performance(self) -> list[str]:
        """Paragraphs."""
        settings, sorts = self.outline.performance, set(self.outline.estimands.values())
        alpha = plain(settings.alpha or 1 - settings.level)
        by_sort = {
            "estimate": "Estimates are judged by their bias, empirical and model standard errors, mean squared "
            f"error and relative precision, and by the coverage and width of {plain(100 * settings.level)}% "
            "confidence intervals: the method's own, or else Wald intervals.",
            "test": f"Tests are judged by their rate of rejection at the {alpha} level: the size where the null "
            "hypothesis holds, and the power where it does not.",
            "metrics": "Predictions are judged by the mean of each metric over the replicates.",
        }
        sentences = [text for sort, text in by_sort.items() if sort in sorts]
        if settings.measures is not None:
            measures = listing(_in_sentence(self.labels.measure(name)) for name in settings.measures)
            sentences = [
                f"The measures are {measures}. Confidence intervals are at the "
                f"{plain(100 * settings.level)}% level, and tests at {alpha}."
            ]
        if len(self.outline.methods) > 1:
            reference = "the first method that reports the estimand"
            if settings.reference:
                reference = (
                    f"{self.labels.name(settings.reference)}, or where that does not apply, {reference}"
                )
            sentences.append(
                f"Comparisons between methods are paired by replicate; the reference is {reference}."
            )
        source = (
            "the jackknife"
            if settings.mcse == "jackknife"
            else "the formulas of Morris, White and Crowther (2019)"
        )
        fewest = min(scenario.replicates for scenario in self.outline.scenarios)
        errors = f"Each measure has a Monte Carlo standard error (MCSE), from {source}."
        if fewest > 1 and sorts != {"metrics"}:
            nominal = (settings.level * (1 - settings.level) / fewest) ** 0.5
            errors += (
                f" With {fewest:,} usable replicates, the MCSE of a coverage or rejection rate is "
                f"{plain(nominal, 2)} at {plain(settings.level)} and at most {plain(0.5 / fewest**0.5, 2)}."
            )
        return [" ".join(sentences), errors, self._failures()]

    def truths(self) -> Table | None:
        """A test's truth is whether its null hypothesis holds."""
        columns = {}
        for name, sort in self.outline.estimands.items():
            truths = [scenario.truths.get(name) for scenario in self.outline.scenarios]
            texts = [
                "" if truth is None or isnan(truth.value) else
                ("null holds" if truth.value else "null is false") if truth.note in ("size", "power") else
                plain(truth.value) + f" ({truth.note})" * bool(truth.note and sort == "estimate")
                for truth in truths
            ]  # fmt: skip
            if any(texts):
                columns[self.labels.name(name)] = texts
        return self._by_scenario("True values.", "Estimand", columns)

    def rates(self) -> Table | None:
        """The facts that the samples show too."""
        scenarios = self.outline.scenarios
        columns = {
            self.labels.measure(name): [
                f"{plain(scenario.facts.get(name, nan))} / {plain(scenario.achieved.get(name, nan))}"
                for scenario in scenarios
            ]
            for name in _names(scenario.achieved for scenario in scenarios)
        }
        caption = "Target / achieved: the value computed from the mechanism, and the mean over the simulated samples."
        return self._by_scenario(caption, "Quantity", columns)

    def facts(self) -> Table | None:
        scenarios = self.outline.scenarios
        achieved = _names(scenario.achieved for scenario in scenarios)
        columns = {
            self.labels.measure(name): [plain(scenario.facts.get(name, nan)) for scenario in scenarios]
            for name in _names(scenario.facts for scenario in scenarios)
            if name not in achieved
        }
        return self._by_scenario("Values computed from the mechanism.", "Quantity", columns)

    def settings(self) -> list[str]:
        """Every stated setting, a line each."""
        return [
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in _leaves(self.outline.study)
        ]

    def _failures(self) -> str:
        settings = self.outline.performance
        if settings.failures == "drop_replicate":
            treated = "A replicate in which any method fails is left out of every method's measures for that estimand"
        elif settings.failures == "drop_method":
            treated = "A fit that fails is left out of that method's measures alone"
        else:
            pairs = (
                settings.fallback if isinstance(settings.fallback, dict) else {"": settings.fallback or ""}
            )
            stand_ins = listing(
                self.labels.name(other) + f" for {self.labels.name(method)}" * bool(method)
                for method, other in pairs.items()
            )
            treated = f"Where a fit fails, another method's result takes its place ({stand_ins}); without one it is left out"
        redrawn = " Data are never drawn again after a failure." * bool(self.outline.study)
        return f"{treated}, and each method's failure rate is reported.{redrawn}"

    def _levels(self, factor: str) -> str:
        texts = [self.labels.level(factor, level) for level in self.outline.factors[factor]]
        if len(texts) > _LEVELS_LISTED:
            return f"{len(texts):,} levels: {', '.join(texts[:3])}, …, {texts[-1]}"
        return ", ".join(texts)

    def _varied_in(self, value: Any) -> list[str]:
        used = {name.partition(".")[0] for name in factors_in(value)} | factors_in(value)
        return [name for name in varied_factors(self.outline) if name in used]

    def _first(self, table: Any) -> str:
        levels = self.outline.scenarios[0].levels
        return self.labels.levels({name: levels[name] for name in self._varied_in(table)})

    def _changes(self, table: Any) -> str:
        keys: dict[str, list[str]] = {}
        for key, value in _leaves(table):
            for factor in self._varied_in(value):
                keys.setdefault(factor, []).append(f"“{key}”" if key else "the whole")
        return "; ".join(f"{self.labels.name(name)} sets {listing(found)}" for name, found in keys.items())

    def _by_scenario(self, caption: str, what: str, columns: Mapping[str, list[str]]) -> Table | None:
        """What is the same in every scenario is said once, in the note."""
        if not columns:
            return None
        scenarios, factors = self.outline.scenarios, varied_factors(self.outline)
        same = {name: texts[0] for name, texts in columns.items() if len(set(texts)) == 1}
        if len(same) == len(columns):
            top = "In every scenario" if len(scenarios) > 1 else "Value"
            return Table(caption, [what, top], [list(pair) for pair in same.items()])
        if len(scenarios) <= _SCENARIOS_AS_COLUMNS:
            tops = [self.labels.levels({name: found.levels[name] for name in factors}) for found in scenarios]
            return Table(caption, [what, *tops], [[name, *texts] for name, texts in columns.items()])
        differing = {name: texts for name, texts in columns.items() if name not in same}
        rows = [
            [self.labels.level(name, scenario.levels[name]) for name in factors] + list(texts)
            for scenario, texts in zip(scenarios, zip(*differing.values(), strict=True), strict=True)
        ]
        note = "; ".join(f"{_in_sentence(name)} = {text}" for name, text in same.items())
        header = [*map(self.labels.name, factors), *differing]
        return Table(caption, header, rows, len(factors), note and f"In every scenario, {note}.")


def listing(texts: Iterable[str]) -> str:
    *others, last = list(texts) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _in_sentence(label: str) -> str:
    """Lower case, unless it starts with an abbreviation or a person's name."""
    first = label.partition(" ")[0]
    return (
        label[:1].lower() + label[1:]
        if first[1:].islower() and "'" not in first and first != "Brier"
        else label
    )


def _names(mappings: Iterable[Mapping[str, float]]) -> list[str]:
    return list(dict.fromkeys(name for mapping in mappings for name in mapping))


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The values in nested tables by their dotted keys. A table in a list goes by its name."""
    members: Sequence[tuple[Any, Any]] = []
    if isinstance(value, Mapping):
        members = list(value.items())
    elif isinstance(value, list) and all(isinstance(member, Mapping) for member in value):
        members = [(member.get("name", place), member) for place, member in enumerate(value, 1)]
    for name, member in members:
        yield from _leaves(member, f"{key}.{name}" if key else str(name))
    if not members:
        yield key, value
