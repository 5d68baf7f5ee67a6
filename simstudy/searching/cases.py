"""The searches that a question sets off, and the scenarios that they ask for."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

from simstudy.core.arguments import option
from simstudy.core.errors import InputError, unknown
from simstudy.core.external import files_relative_to
from simstudy.core.outline import Level
from simstudy.core.spec import as_given, mistakes_at
from simstudy.performance.measures import ESTIMATE_MEASURES
from simstudy.performance.replicates import Pair
from simstudy.searching.axis import Axis
from simstudy.searching.question import Question, is_number
from simstudy.searching.search import Search
from simstudy.study.compiled import Compiled, Scenario
from simstudy.study.consistency import measures_of
from simstudy.study.design import design_of
from simstudy.study.scenarios import Compiler

MOST_SEARCHES = 2000
_COLUMNS = ("level", "lower", "upper", "replicates")  # of the solution, beside those of any results


class Case(NamedTuple):
    """One method and estimand, at one combination of the `others` factors."""

    others: dict[str, Level]
    pair: Pair
    search: Search

    @property
    def keys(self) -> dict[str, Level]:
        return self.others | {"estimand": self.pair[0], "method": self.pair[1]}


class Cases:
    """A study's scenarios at any level of the factor, and `all` the cases that are asked about."""

    def __init__(self, compiled: Compiled, question: Question) -> None:
        # A curve's interval needs independent points.
        study = compiled.study.model_copy(update={"common_random_numbers": False})
        self.question, self._stated = question, replace(compiled, study=study)
        self.folder = study.folder
        self._design = design_of(*map(as_given, (study.factors, study.scenarios, study.exclude)))
        is_whole = self._check_factor()
        self._compiler = Compiler(study, self._design, [*(compiled.measures or ()), question.measure])
        ranges: dict[tuple[Any, ...], list[Any]] = {}
        for scenario in compiled.scenarios:
            others = tuple(item for item in scenario.levels.items() if item[0] != question.factor)
            ranges.setdefault(others, []).append(
                self._design.values[question.factor][scenario.levels[question.factor]]
            )
        self.all: list[Case] = []
        first = [self._whole(dict(others), levels[0]) for others, levels in ranges.items()]
        wanted = self._chosen(first)
        for (others, levels), scenario in zip(ranges.items(), first, strict=True):
            axis = Axis.of(levels, is_whole, question.precision, question.between)
            self.all += [
                Case(
                    dict(others),
                    pair,
                    Search(axis, question.target, question.is_share, question.max_replicates),
                )
                for pair in scenario.pairs
                if pair in wanted
            ]
        if len(self.all) > MOST_SEARCHES:
            raise InputError(
                f"the other factors, the estimands and the methods give {len(self.all):,} searches; "
                f"the limit is {MOST_SEARCHES:,}"
            )

    @property
    def varied(self) -> list[str]:
        """The other factors that have several levels."""
        return [name for name in self.all[0].others if len({case.others[name] for case in self.all}) > 1]

    def scenario(self, case: Case, level: float) -> Scenario:
        """With only the fits that the measure needs. Raises `InputError` for an impossible level."""
        whole, name, variants = (
            self._whole(case.others, level),
            self.question.measure,
            self._compiler.variants,
        )
        if case.pair not in whole.pairs:
            raise InputError(
                f"{case.pair[1]} does not report {case.pair[0]} where {self.question.factor} = {level:g}"
            )
        is_alone = name in ESTIMATE_MEASURES or name in whole.posed_estimands[case.pair[0]].measures
        if (
            is_alone
            and name != "relative_precision"
            and self._stated.study.performance.failures == "drop_method"
        ):
            return whole.only([case.pair])
        family = variants[case.pair[0]].family
        return whole.only([pair for pair in whole.pairs if variants[pair[0]].family == family])

    def compiled(self, scenarios: list[Scenario]) -> Compiled:
        return replace(
            self._stated, factors=self._design.factors, scenarios=scenarios, variants=self._compiler.variants
        )

    def _whole(self, others: dict[str, Level], level: float) -> Scenario:
        factor = self.question.factor
        self._design.values[factor][level] = level
        with files_relative_to(self.folder):
            scenario = self._compiler.scenario(others | {factor: level})
        return (
            scenario
            if self._compiler.shapes_data(factor)
            else replace(scenario, apart=f"{factor}={level:.12g}")
        )

    def _check_factor(self) -> bool:
        """Whether its levels are whole numbers."""
        factor, values = self.question.factor, self._design.values
        if factor not in values:
            raise InputError(unknown("factor", factor, values))
        if not all(map(is_number, values[factor])):
            raise InputError(f"factors.{factor}: to solve for it, its levels must be a list of numbers")
        if taken := [name for name in values if name in _COLUMNS and name != factor]:
            raise InputError(f"factors.{taken[0]}: a column of the solution has this name; choose another")
        is_whole, between = (
            all(isinstance(level, Integral) for level in values[factor].values()),
            self.question.between,
        )
        if is_whole and between and any(end % 1 for end in between):
            raise InputError(
                f"{option('between')}: the levels of {factor} are whole numbers. If it may lie between them, "
                "write them with a decimal point."
            )
        return is_whole

    def _chosen(self, scenarios: list[Scenario]) -> set[Pair]:
        question = self.question
        pairs = list(dict.fromkeys(pair for scenario in scenarios for pair in scenario.pairs))
        estimands = self._named("estimand", question.estimands, [name for name, _ in pairs])
        pairs = [pair for pair in pairs if pair[0] in estimands]
        what = f"method of {', '.join(question.estimands)}" if question.estimands else "method"
        methods = self._named(what, question.methods, [name for _, name in pairs])
        pairs = [pair for pair in pairs if pair[1] in methods]
        posed = {name: one for scenario in scenarios for name, one in scenario.posed_estimands.items()}
        measures = {name: measures_of(posed[name], self._stated) for name, _ in pairs}
        for name in measures if question.estimands else ():
            if question.measure not in measures[name]:
                with mistakes_at(f"estimand {name}"):
                    raise InputError(unknown("measure", question.measure, measures[name]))
        if not (chosen := {pair for pair in pairs if question.measure in measures[pair[0]]}):
            raise InputError(unknown("measure", question.measure, dict.fromkeys(sum(measures.values(), []))))
        return chosen

    def _named(self, what: str, asked: Sequence[str], names: list[str]) -> set[str]:
        """Those that are asked for, themselves or by their family; all if none is."""
        spellings = {name: (name, self._compiler.variants[name].family) for name in names}
        known = dict.fromkeys(spelling for both in spellings.values() for spelling in both)
        for name in asked:
            if name not in known:
                raise InputError(unknown(what, name, known))
        return {name for name, both in spellings.items() if not asked or set(asked) & set(both)}
