"""What a study's scenarios give in the limit, with no simulation."""

from pathlib import Path
from typing import Any

import xarray as xr

from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.pool import Pool
from simstudy.performance.datasets import facts_dataset
from simstudy.performance.results import Results
from simstudy.report.progress import Progress
from simstudy.study.loading import compiled_from
from simstudy.study.plan import Plan
from simstudy.study.running import prepare_plan
from simstudy.study.spec import Study


def large_sample(
    study: Study | Results | str | Path,
    client: Any = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """A study's solved scales, rates, truths and large-sample limits, with no simulation.

    Parameters
    ----------
    study
        A `Study` or the path of its file, for which they are computed; or results, which have them stored.
    client
        A Dask client to compute on.
    workers
        Processes on this computer; by default one a core.
    progress
        Show what is being done.

    Returns
    -------
    xarray.Dataset
        Over the factors, with `truth` also by estimand.
    """
    if isinstance(study, Results):
        outline = study.outline
    else:
        compiled = compiled_from(study)
        inputs = FileVersions(None, compiled.study.folder)
        plan = Plan(compiled, inputs)
        with (
            Progress(progress) as display,
            Pool(WhereToRun(workers, client), plan.run_context(), display) as pool,
        ):
            prepare_plan(plan, pool, None, inputs, display)
        outline = plan.outline
    levels = [scenario.levels for scenario in outline.scenarios]
    truths = [
        {name: truth.value for name, truth in scenario.truths.items()} for scenario in outline.scenarios
    ]
    facts = facts_dataset(outline.factors, levels, [scenario.facts for scenario in outline.scenarios])
    return facts.assign(truth=facts_dataset(outline.factors, levels, truths).to_dataarray("estimand"))
