"""A study as a flat list of scenarios, each with its source, estimands and methods."""

from dataclasses import dataclass, replace

from simstudy.core.names import Variants
from simstudy.core.outline import Level, Outline, ScenarioOutline
from simstudy.core.plug_ins import Named
from simstudy.core.protocols import Estimand, Method, PosedEstimand, Source, Truth
from simstudy.core.spec import as_given, plain
from simstudy.performance.measure import Measure
from simstudy.performance.replicates import Pair
from simstudy.study.tables import StudyTables


@dataclass
class Scenario:
    levels: dict[str, Level]
    source: Source
    estimands: dict[str, Estimand]
    posed_estimands: dict[str, PosedEstimand]
    methods: dict[str, Method]
    pairs: list[Pair]
    apart: str = ""  # if set, its data sets are drawn apart from those of scenarios with the same source

    def only(self, pairs: list[Pair]) -> "Scenario":
        """With the estimands and methods of these pairs alone."""
        return replace(
            self,
            estimands={name: self.estimands[name] for name, _ in pairs},
            posed_estimands={name: self.posed_estimands[name] for name, _ in pairs},
            methods={name: self.methods[name] for _, name in pairs},
            pairs=pairs,
        )

    def aims(self) -> dict[str, dict[str, Truth]]:
        """By estimand, the methods that aim at something else."""
        found: dict[str, dict[str, Truth]] = {}
        for estimand, method in self.pairs:
            posed = self.posed_estimands[estimand]
            aim = self.methods[method].aim(posed)
            if aim is not None and (departure := posed.departure(aim, self.source)):
                found.setdefault(estimand, {})[method] = departure
        return found


@dataclass
class Compiled:
    study: StudyTables
    factors: dict[str, list[Level]]
    scenarios: list[Scenario]
    estimand_names: frozenset[str]  # of all scenarios, even once some are left out
    variants: Variants
    measures: list[str | Named] | None  # those that the study keeps, with the user's as instances

    @property
    def own_measures(self) -> dict[str, Named]:
        return {one.name: one for one in self.measures or () if isinstance(one, Measure)}

    def posed_estimands(self) -> dict[str, PosedEstimand]:
        """By name, each as the last scenario that has it poses it."""
        return {
            name: posed for scenario in self.scenarios for name, posed in scenario.posed_estimands.items()
        }

    def outline(self) -> Outline:
        """Without truths and facts, which workers compute."""
        study, backwards = self.study, self.scenarios[::-1]  # so that each name keeps its first meaning
        estimands = {name: found for scenario in backwards for name, found in scenario.estimands.items()}
        methods = {name: found for scenario in backwards for name, found in scenario.methods.items()}
        # The first scenario often has a cause or the censoring switched off.
        fullest = max(
            self.scenarios[:: len(self.scenarios) // 200 + 1], key=lambda one: len(one.source.describe())
        )
        count = study.replicates if isinstance(study.replicates, int) else study.replicates.max
        names = None if self.measures is None else tuple(map(str, self.measures))
        labels = {name: one.label for name, one in self.own_measures.items() if one.label}
        for posed in self.posed_estimands().values():
            labels |= posed.labels
        return Outline(
            factors=self.factors,
            estimands={name: posed.summary for name, posed in self.posed_estimands().items()},
            methods=list(dict.fromkeys(name for scenario in self.scenarios for name in scenario.methods)),
            scenarios=[
                ScenarioOutline(scenario.levels, count, aims=scenario.aims()) for scenario in self.scenarios
            ],
            performance=study.performance.model_copy(update={"measures": names}),
            labels=labels | study.labels,
            variants=Variants(self.variants),
            own_measures=self.own_measures,
            study=plain(as_given(study)),
            descriptions={
                "data": fullest.source.describe(),
                "levels": fullest.levels,
                "estimands": {name: estimand.describe() for name, estimand in estimands.items()},
                "methods": {name: method.describe() for name, method in methods.items()},
            },
        )
