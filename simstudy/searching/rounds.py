"""Runs on the engine what the searches want, a round at a time."""

from math import nan
from typing import NamedTuple

from simstudy.core.errors import InputError
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.pool import Pool
from simstudy.engine.store import Store
from simstudy.engine.sweep import Sweep, prepare
from simstudy.performance.measures import measure_names, measured
from simstudy.performance.notes import Notes, Usage
from simstudy.report.progress import Progress
from simstudy.searching.cases import Case, Cases
from simstudy.searching.search import Point
from simstudy.study.compiled import Scenario
from simstudy.study.memory import check_memory
from simstudy.study.pilot import try_methods
from simstudy.study.plan import Plan
from simstudy.study.running import prepare_plan, trusted_plan
from simstudy.study.sizing import stored_replicates
from simstudy.study.verifying import probe


class _Order(NamedTuple):
    case: Case
    level: float
    replicates: int
    scenario: Scenario


class Rounds:
    """Making one checks the first levels. `computed` counts the replicates that the store lacked."""

    def __init__(self, cases: Cases, where: WhereToRun) -> None:
        self._cases, self._where = cases, where
        self._orders = [
            _Order(case, level, count, self._scenario(case, level))
            for case in cases.all
            for level, count in case.search.wanted().items()
        ]
        self.computed, self.cautions = 0, dict[str, str]()

    def run(self, store: Store, display: Progress, retry: bool) -> None:
        self._store, self._display, self._retry = store, display, retry
        self._inputs = inputs = FileVersions(store, self._cases.folder)
        plan = self._plan(self._orders)
        with Pool(self._where, plan.run_context(), display) as pool:
            plan = trusted_plan(plan, pool, store, inputs, display)
            plan.set_replicates([order.replicates for order in self._orders])  # it may be a new plan
            self._compute(plan, pool, is_first=True)
            self.cautions = plan.outline.cautions
            while self._next(pool):
                if self._orders:
                    prepare_plan(plan := self._plan(self._orders), pool, store, inputs, display)
                    self._compute(plan, pool, is_first=False)
        inputs.check_unchanged()

    def _scenario(self, case: Case, level: float) -> Scenario:
        scenario = self._cases.scenario(case, level)
        check_memory(self._cases.compiled([scenario]), self._where)
        return scenario

    def _plan(self, orders: list[_Order]) -> Plan:
        plan = Plan(self._cases.compiled([order.scenario for order in orders]), self._inputs)
        plan.set_replicates([order.replicates for order in orders])
        return plan

    def _next(self, pool: Pool) -> bool:
        """Takes the next orders, and says if any search goes on."""
        wanted = [(case, *item) for case in self._cases.all for item in case.search.wanted().items()]
        self._orders = []
        for case, level, count in wanted:
            tried = case.search.points
            try:
                order = _Order(case, level, count, self._scenario(case, level))
                if not min(tried) <= level <= max(tried):  # only a worker can tell that its rates can be met
                    list(prepare([*self._plan([order]).series.values()], pool, self._store, self._inputs))
            except InputError as error:
                case.search.refused[level] = str(error).partition("\n")[0]
            else:
                self._orders.append(order)
        return bool(wanted)

    def _compute(self, plan: Plan, pool: Pool, is_first: bool) -> None:
        sweep = Sweep(self._store, self._inputs, lambda series: False, self._retry)
        for series in plan.series.values():
            sweep.add(series)
        if is_first and sweep.total:
            self._display.stage("Trying the methods")
            try_methods(plan, pool, plan.outline.methods)
            probe(plan, pool, self._store, plan.outline.methods)
            probe(plan, pool, self._store, None)
        self._display.stage("Searching")
        for _ in sweep.run(pool):
            self._display.show(self.computed + sweep.done, self.computed + sweep.total)
        self.computed += sweep.total
        for index, order in enumerate(self._orders):
            order.case.search.points[order.level] = self._point(plan, index, order)

    def _point(self, plan: Plan, index: int, order: _Order) -> Point:
        outline, name, count = plan.outline, self._cases.question.measure, order.replicates
        series, place = plan.series[plan.keys[index].data], (index, *order.case.pair)
        fits = stored_replicates(self._store, plan, index, series, count).get(order.case.pair)
        if fits is None or fits.summary == "metrics" and name not in measure_names(fits, outline):
            return Point(nan, nan, 0, count)
        found = measured(name, fits, outline.performance.mcse == "jackknife", outline)
        # Distances from a mean of few replicates are too short.
        if name == "instability" and found.n_used > 1:
            found = found._replace(value=found.value / (1 - 1 / found.n_used) ** 0.5)
        notes = Notes(outline, {place: Usage.of(fits)})
        said = [notes.on_pair(place)]
        if name == "rejection" and notes.rate_at(place) == "size":
            said.append("the null hypothesis holds, so this is a size")
        if "predictions" in fits.values:
            said.append("the interval leaves out the error of the fixed test sample")
        return Point(*found, count, "; ".join(filter(None, said)))
