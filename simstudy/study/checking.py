"""What a study will do and cost, before it is run."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, isfinite
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.fits import Fits
from simstudy.core.outline import Outline
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.pool import Pool
from simstudy.performance.notes import Notes
from simstudy.performance.replicates import Pair
from simstudy.performance.results import Results
from simstudy.report.displayed import DisplayedResults
from simstudy.report.progress import Progress
from simstudy.study.loading import compiled_from, study_of
from simstudy.study.memory import check_memory
from simstudy.study.pilot import blocks, spread, try_methods
from simstudy.study.plan import Plan
from simstudy.study.running import prepare_plan
from simstudy.study.spec import Study
from simstudy.study.stopping import Precision
from simstudy.study.verifying import probe

_PILOT_REPLICATES = 200
_PILOT_SECONDS = 1.5
_USUAL_TARGETS: dict[str, Any] = {"bias": 0.001, "coverage": 0.005}


@dataclass
class Checked:
    """`outline` holds each scenario's truths and facts; `pilot` a short run of some of the scenarios."""

    study: Study
    outline: Outline
    pilot: Results
    seconds: dict[str, float]  # of one core for one replicate, by method, with "data" for the rest

    def scenarios(self) -> pd.DataFrame:
        """One row a scenario: its levels, truths, solved scales, rates, large-sample limits and notes."""
        notes = Notes(self.outline, {})
        return pd.DataFrame(
            scenario.levels
            | {f"truth of {name}": truth.value for name, truth in scenario.truths.items()}
            | scenario.facts
            | {"value_note": " ".join(notes.on_study([index]))}
            for index, scenario in enumerate(self.outline.scenarios)
        )

    @cached_property
    def needs(self) -> pd.DataFrame:
        """For each estimand and measure, at the worst method and scenario of the pilot: the MCSE that the
        study's replicates (or its maximum) would give, and the replicates that the target needs."""
        rule = self.study.replicates
        if isinstance(rule, int):
            tests = [name for name, summary in self.outline.estimands.items() if summary == "test"]
            rule = Precision(max=rule, mcse=_USUAL_TARGETS | dict.fromkeys(tests, {"rejection": 0.005}))
        worst: dict[tuple[str, str], float] = {}
        for index, scenario in enumerate(self.pilot.outline.scenarios):
            for estimand, name, ratio in rule.shortfalls(self.pilot.replicates(index), self.outline):
                if isfinite(ratio):
                    worst[estimand, name] = max(
                        worst.get((estimand, name), 0), scenario.replicates * ratio**2
                    )
        rows = [
            (estimand, name, target * np.sqrt(needed / rule.max), target, ceil(needed))
            for (estimand, name), needed in worst.items()
            for target in [rule.targets(estimand, self.outline)[name]]
        ]
        return pd.DataFrame(
            rows, columns=["estimand", "measure", "expected_mcse", "target_mcse", "replicates_needed"]
        )

    @property
    def core_seconds(self) -> float:
        """For the whole study on one core. With target MCSEs, as if every scenario were the worst one."""
        count = self.study.replicates
        if not isinstance(count, int):
            pilots = map(self.pilot.replicates, range(len(self.pilot.outline.scenarios)))
            most = max(count.count_from(pilot, self.outline) for pilot in pilots)
            count = most + count.pilot_for(most) if count.has_pilot else count.max
        return sum(self.seconds.values()) * count * len(self.outline.scenarios)


def check(study: Study | str | Path, *, workers: int | None = None, progress: bool = True) -> Checked:
    """Solves every scenario and pilots up to ten of them on this computer. Nothing is written.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    workers
        Processes on this computer; by default one a core.
    progress
        Show what is being done.

    Returns
    -------
    Checked
        `scenarios()` gives each one's truths and rates, `needs` the replicates needed, and `pilot` the
        pilot's results.
    """
    compiled, where = compiled_from(study), WhereToRun(workers)
    study = study_of(compiled)
    check_memory(compiled, where)
    inputs = FileVersions(None, study.folder)
    plan = Plan(compiled, inputs)
    chosen = spread(list(range(len(plan.keys))))
    fits: list[dict[Pair, Fits]] = []
    scenarios, seconds = [], dict.fromkeys(["data", *plan.outline.methods], 0.0)
    with Progress(progress) as display, Pool(where, plan.run_context(), display) as pool:
        prepare_plan(plan, pool, None, inputs, display)
        display.stage("Pilot")
        try_methods(plan, pool, plan.outline.methods)
        probe(plan, pool, None, plan.outline.methods)
        probe(plan, pool, None, None)
        # One at a time, so that the child that is already warm runs them all and the times are fair.
        for done, index in enumerate(chosen, 1):
            keys = plan.keys[index]
            series, cells = plan.series[keys.data], set(keys.cells.values())
            for count in (1, _PILOT_REPLICATES):
                [(_, block)] = blocks(pool, [(series, cells, count)], _PILOT_SECONDS)
            fits.append({pair: block.fits[cell] for pair, cell in keys.cells.items()})
            scenarios.append(replace(plan.outline.scenarios[index], replicates=block.stop))
            for name, key in ({"data": ""} | keys.methods).items():
                seconds[name] += block.seconds.get(key, 0) / block.stop / len(chosen)
            display.show(done, len(chosen))
    return Checked(
        study,
        plan.outline,
        DisplayedResults(replace(plan.outline, scenarios=scenarios), fits.__getitem__),
        seconds,
    )
