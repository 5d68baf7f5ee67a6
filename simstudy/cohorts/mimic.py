"""`mimic`: a study whose data resemble a cohort."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simstudy.cohorts.cohort import Cohort, Layout
from simstudy.cohorts.description import sparse_levels
from simstudy.cohorts.figures.incidence import mechanism_over_cohort
from simstudy.cohorts.loading import read_cohort
from simstudy.cohorts.mimicking import sampling
from simstudy.cohorts.mimicking.covariates import Covariates, rounded
from simstudy.cohorts.mimicking.hazards import Hazards, HazardTable
from simstudy.cohorts.mimicking.matching import Candidate, Matcher
from simstudy.cohorts.mimicking.pooling import pooled
from simstudy.cohorts.mimicking.study_text import study_text
from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.external import files_relative_to
from simstudy.core.files import would_change, write_file
from simstudy.reading import Data, folded
from simstudy.reading.outcome_layout import OutcomeLayout
from simstudy.report.plots.saving import render
from simstudy.study.spec import Study
from simstudy.survival.terms.expanding import product_text, products_of

_LEAST_IN_A_LEVEL = 4  # events; with fewer, over 2% of samples have none


@dataclass(frozen=True)
class Mimicry:
    """What `mimic` wrote, and how closely it follows the cohort.

    Attributes
    ----------
    files : list of Path
        The study file first.
    figure : matplotlib.figure.Figure
        The mechanism's curves over the cohort's.
    fit : pandas.DataFrame
        By `cause`, the cohort's `risk` at the horizon and the mechanism's `largest_gap` from its curve.
    km_gaps : tuple of float
        How far 1 - KM exceeds the incidence at the horizon: in the cohort, and in its scenario.
    notes : list of str
        What the reader must know.
    """

    files: list[Path]
    figure: Figure
    fit: pd.DataFrame
    km_gaps: tuple[float, float]
    notes: list[str]


def mimic(
    cohort: Data,
    *,
    out: str | Path,
    formula: str = "1",
    horizon: float | None = None,
    sheet: str | None = None,
    drop_missing: bool = False,
    resample_covariates: bool = False,
    force: bool = False,
    **outcome: Any,
) -> Mimicry:
    """Writes a study whose data resemble a cohort, and a figure of its mechanism over the cohort's curves.

    Parameters
    ----------
    cohort : str, Path or pandas.DataFrame
        One row a patient.
    out : str or Path
        The study file. It holds no patient's row.
    formula : str
        The terms that act on each cause.
    horizon : float, optional
        By default the time for which a fifth of the patients are followed.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file.
    drop_missing : bool
        Leave out rows that lack a covariate.
    resample_covariates : bool
        Draw the patients' own covariates, from a CSV file that is written beside the study.
    force : bool
        Replace files that would change.
    **outcome
        `time`, `event`, `cause`, `entry`, `weights`, `strata`, `cluster` and the other
        options of `read_outcome`.

    Returns
    -------
    Mimicry
    """
    out = Path(out)
    if out.suffix.lower() != ".toml":
        raise InputError(
            f"{option('out')}: found {str(out)!r}; allowed: the name of a study file, ending in .toml"
        )
    layout = OutcomeLayout.of(outcome)
    if resample_covariates and (layout.entry is not None or layout.weights is not None):
        raise InputError(
            f"{option('resample_covariates')} draws every row with the same chance, which with "
            f"{option('entry')} or {option('weights')} would not give the population"
        )
    if layout.strata is not None:  # the mechanism has no strata, so they become a covariate
        formula += f" + C(`{layout.strata}`)"
    found = read_cohort(cohort, Layout(replace(layout, strata=None), formula, drop_missing), sheet=sheet)
    if horizon is None:
        horizon = min(rounded(np.quantile(found.time, 0.8), 2), found.time.max())
    horizon = found.require_follow_up(horizon)
    found.require_cases(horizon)
    found.design()  # for its messages
    found = pooled(sampling.entered_by(found, horizon), horizon)
    covariates, notes = Covariates(found.covariates, found.formula), found.notes
    rows = out.with_name(f"{out.stem}-covariates.csv") if resample_covariates and covariates.terms else None
    files = {rows: _rows_file(covariates)} if rows else {}
    data, shrinkage = _data(found, covariates, horizon, rows.name if rows else None)
    strata = next(
        (name for name in covariates.table if folded(name) == folded(str(layout.strata or ""))), None
    )
    if strata:
        notes.append(f"In the mechanism the strata's hazards are proportional, with {strata} as a covariate.")
    times = np.linspace(0, horizon, 401)
    with _trial_folder(files) as folder:
        matcher = Matcher(found, Hazards(found, covariates, horizon, notes, shrinkage), data)
        best = matcher.match()
        notes += _cautions(found, covariates, matcher, best)
        text = _text(found, covariates, matcher, best, data, strata)
        Study.from_tables(tomllib.loads(text), folder, "study").compile()  # so that what is written runs
        figure = mechanism_over_cohort(found, times, matcher.curves(best, times))
    files = {
        out: text.encode(),
        **files,
        out.with_name(f"{out.stem}-fit.png"): render(figure, "png", dpi=200),
    }
    _write(files, cohort, force)
    fit = [
        (name, (seen := matcher.observed[code].value)[-1], np.abs(best.curves[code] - seen).max())
        for code, name in found.causes.items()
    ]
    table = pd.DataFrame(fit, columns=["cause", "risk", "largest_gap"])
    return Mimicry(list(files), figure, table, (matcher.gap, best.gap), notes)


def _data(
    cohort: Cohort, covariates: Covariates, horizon: float, file: str | None
) -> tuple[HazardTable, float]:
    """The mechanism but for its hazards, and the `shrinkage` of `Hazards`."""
    outcome, shrinkage = cohort.outcome, 1.0
    data: HazardTable = {"n": len(cohort), "horizon": horizon}
    covariates.weights[:], of_entry = sampling.population_weights(outcome, covariates.matrix, horizon)
    if outcome.entry is not None:
        data["entry"] = sampling.entry_table(outcome.entry, of_entry, horizon)
    if outcome.weights is not None:
        cohort.notes.append("The study draws simple samples of the population that the weights stand for.")
    data |= covariates.tables(file)
    if outcome.cluster is not None:
        data["clusters"], shrinkage = sampling.cluster_table(outcome, covariates.matrix, horizon)
        constant = covariates.table.groupby(outcome.units).nunique().max() == 1
        for name in constant.index[constant] if data["clusters"] and not file else ():
            data["covariates"][name]["by_cluster"] = True
        if not data["clusters"]:
            cohort.notes.append("The study has no clusters, as most are of one patient or one holds most.")
    return {key: value for key, value in data.items() if value is not None}, shrinkage


def _cautions(cohort: Cohort, covariates: Covariates, matcher: Matcher, best: Candidate) -> Iterator[str]:
    if not matcher.is_inside(best):
        yield "The mechanism leaves the cohort's confidence bands, so do not take it for the cohort."
    if not matcher.has_gap(best, 1):
        yield "The mechanism's excess of 1 - KM is over a tenth from the cohort's. Do not take it for that."
    for name in dict.fromkeys(covariates.piecewise_linear):
        yield f"The term in {name} is fitted as a line that bends at its tertiles."
    own, *others = (
        sparse_levels(cohort, cohort.cases(matcher.times[-1], code), _LEAST_IN_A_LEVEL)
        for code in cohort.causes
    )
    if own:
        yield f"Few events have {', '.join(own)}, so some simulated fits will fail; merging helps."
    if rare := [
        best.tables[code]["name"]
        for code, levels in zip(list(cohort.causes)[1:], others, strict=True)
        if levels
    ]:
        yield (
            f"Some categories have few events of {', '.join(rare)}, so some simulated fits of cause-specific "
            "Cox will fail; merging categories or competing causes helps."
        )
    if not others:
        yield "The cohort has no competing event, so the study adds one with a constant hazard."


def _text(
    cohort: Cohort,
    covariates: Covariates,
    matcher: Matcher,
    best: Candidate,
    data: HazardTable,
    strata: str | None,
) -> str:
    causes = {code: best.tables[code] for code in cohort.causes}
    facts = {f"risk[{table['name']}]": matcher.observed[code].value[-1] for code, table in causes.items()}
    first = causes[cohort.cause]["name"]
    facts |= {f"km_limit[{first}]": facts[f"risk[{first}]"] + matcher.gap, f"km_gap[{first}]": matcher.gap}
    facts |= {
        f"events[{table['name']}]": cohort.cases(data["horizon"], code).sum()
        for code, table in causes.items()
    }
    if 0 in best.tables:
        facts["censoring_by_horizon"] = matcher.observed[0].value[-1]
    terms = [product_text(term) for term in products_of(cohort.formula) if strata not in term[0].names]
    formula = " + ".join(terms or ["1"]) if strata else cohort.formula
    if set(covariates.terms) == set(covariates.columns.names):
        formula = ""
    return study_text(
        cohort=cohort,
        data=data,
        visits_every=matcher.visits_every,
        causes=list(causes.values()),
        censoring=best.tables.get(0),
        facts={name: rounded(value, 6) for name, value in facts.items()},
        options={key: value for key, value in {"formula": formula, "strata": strata}.items() if value},
        column=next(iter(covariates.columns.names), None),
    )


def _rows_file(covariates: Covariates) -> bytes:
    """Sorted, so that the order does not lead back to the cohort's rows."""
    return (
        covariates.table.sort_values(list(covariates.table)).to_csv(index=False, lineterminator="\n").encode()
    )


@contextmanager
def _trial_folder(files: Mapping[Path, bytes]) -> Iterator[Path]:
    """Where the study's other files are, until it is known to work."""
    with TemporaryDirectory() as name, files_relative_to(Path(name)):
        for path, contents in files.items():
            Path(name, path.name).write_bytes(contents)
        yield Path(name)


def _write(files: Mapping[Path, bytes], cohort: Data, force: bool) -> None:
    for path, contents in files.items():
        if isinstance(cohort, str | Path) and path.exists() and path.samefile(cohort):
            raise InputError(f"{path} is the cohort's file. Choose another name with {option('out')}.")
        if path.exists() and path.read_bytes() != contents and not force:
            raise would_change(path)
    for path, contents in files.items():
        write_file(path, partial(Path.write_bytes, data=contents))
