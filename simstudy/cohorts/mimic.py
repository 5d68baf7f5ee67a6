"""`mimic`: a study whose data resemble a cohort."""

import json
import re
import tomllib
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from simstudy.cohorts.cohort import Cohort, Data, Layout
from simstudy.cohorts.covariates import LEAST_TO_HIDE, Covariates, rounded
from simstudy.cohorts.description import sparse_levels
from simstudy.cohorts.figures.incidence import mechanism_over_cohort
from simstudy.cohorts.loading import read_cohort
from simstudy.cohorts.models import estimable
from simstudy.core.errors import InputError, NotConverged, NotEstimable
from simstudy.core.files import write_file
from simstudy.core.spec import files_relative_to
from simstudy.report.plots.saving import render
from simstudy.study.spec import Study
from simstudy.survival.incidence import aalen_johansen
from simstudy.survival.parametric import WeibullFit
from simstudy.survival.risk_sets import RiskSets

_LEAST_FOR_SHAPE = 10  # events
_LEAST_IN_A_LEVEL = 4  # events; with fewer, over 2% of samples have none
_SHAPES = (0.1, 20.0)
_MOST_RISK = 0.995  # of all causes together
_ADDED = "added competing event"


@dataclass(frozen=True)
class Mimicry:
    """`fit` has by cause the cohort's `risk` at the horizon, and the mechanism's `largest_gap` from it."""

    files: list[Path]  # the study file first
    figure: Figure
    fit: pd.DataFrame
    notes: list[str]


def mimic(
    cohort: Data,
    *,
    time: Hashable,
    event: Hashable,
    out: str | Path,
    formula: str = "1",
    horizon: float | None = None,
    cause: Any = 1,
    censored: Any = 0,
    drop_missing: bool = False,
    resample_covariates: bool = False,
    force: bool = False,
) -> Mimicry:
    """Writes the study file `out`, and beside it a figure of the mechanism over the cohort's own curves.

    `horizon` defaults to the time for which a fifth of the patients are followed. The file holds no patient's
    row; with `resample_covariates` the study draws the real ones from a CSV file that is written beside it.
    Files that would change are kept, unless `force`.
    """
    out = Path(out)
    if out.suffix.lower() != ".toml":
        raise InputError(f"--out: found {str(out)!r}; allowed: the name of a study file, ending in .toml")
    found = read_cohort(cohort, Layout(time, event, cause, censored, formula, drop_missing))
    if horizon is None:
        horizon = min(rounded(np.quantile(found.time, 0.8), 2), found.time.max())
    horizon = found.require_follow_up(horizon)
    found.require_cases(horizon)
    found.design()  # for its messages
    covariates, notes = Covariates(found.covariates, found.formula), list(found.notes)
    hazards = _Hazards(found, covariates, horizon, notes)
    rows = out.with_name(f"{out.stem}-covariates.csv") if resample_covariates and covariates.terms else None
    text = _study_text(found, covariates, hazards, rows, notes)
    files = {out: text.encode()} | ({rows: _rows_file(covariates)} if rows else {})
    times = np.linspace(0, horizon, 201)
    with _trial_run(text, files) as study:
        curves = hazards.curves(study, times)
    figure = mechanism_over_cohort(found, times, curves)
    files[out.with_name(f"{out.stem}-fit.png")] = render(figure, "png", dpi=200)
    for path, contents in files.items():
        if isinstance(cohort, str | Path) and path.exists() and path.samefile(cohort):
            raise InputError(f"{path} is the cohort's file. Choose another name with --out.")
        if path.exists() and path.read_bytes() != contents and not force:
            raise InputError(f"{path} exists and would change. Choose another name, or pass --force.")
    for path, contents in files.items():
        write_file(path, partial(Path.write_bytes, data=contents))
    observed = {code: aalen_johansen(found.y, code).at(times).value for code in hazards.causes}
    fit = [
        (found.causes[code], risk[-1], np.abs(curves[code] - risk).max()) for code, risk in observed.items()
    ]
    return Mimicry(list(files), figure, pd.DataFrame(fit, columns=["cause", "risk", "largest_gap"]), notes)


class _Hazards:
    """Weibull shapes and effects by maximum likelihood, with follow-up cut at the horizon.

    Rates are the cohort's own at the horizon, so scales are solved for whatever covariates are stated.
    """

    def __init__(self, cohort: Cohort, covariates: Covariates, horizon: float, notes: list[str]) -> None:
        self._cohort, self._covariates, self._notes, self.horizon = cohort, covariates, notes, horizon
        self._time = np.minimum(cohort.time, horizon)
        if (zero := self._time == 0).any():
            self._time[zero] = self._time[~zero].min() / 2
            notes.append(
                f"{zero.sum():,} times of 0 were fitted as {self._time.min():g}, half the next shortest."
            )
        self.causes = {}
        for code, name in cohort.causes.items():
            if (cases := cohort.cases(horizon, code)).any():
                risk = aalen_johansen(cohort.y, code).at(horizon).value
                self.causes[code] = {
                    "name": cohort.cause_name(name).replace(" = ", " ").lstrip("$"),
                    "risk": risk,
                } | self._fit(name, cases)
            else:
                notes.append(f"The cause {name} is left out, as nobody has it by the horizon.")
        total = sum(table["risk"] for table in self.causes.values())
        for table in self.causes.values():
            table["risk"] = rounded(table["risk"] * min(1, _MOST_RISK / total))
        lost = 1 - RiskSets(cohort.time, cohort.event).censoring.before(horizon)
        early = (cohort.event == 0) & (cohort.time < horizon)
        self.censoring = (
            {"by_horizon": min(rounded(lost), 0.9999), "shape": self._shape(early)} if lost else None
        )

    def _shape(self, cases: np.ndarray) -> float:
        with suppress(NotEstimable, NotConverged):
            return self._weibull(cases, [])["shape"]
        return 1.0

    def _fit(self, name: str, cases: np.ndarray) -> dict[str, Any]:
        X, terms = self._covariates.matrix, self._covariates.terms
        distinct = estimable(X, list(range(len(terms))))
        for columns in (distinct, estimable(X[cases], distinct)):
            with suppress(NotEstimable, NotConverged):
                table = self._weibull(cases, columns)
                break
        else:
            columns, table = [], {"shape": self._shape(cases), "effects": {}}
        if left_out := [terms[j] for j in distinct if j not in columns]:
            self._notes.append(
                f"The cause {name} has too few events for effects of {', '.join(left_out)}; they are 0."
            )
        return table

    def _weibull(self, cases: np.ndarray, columns: list[int]) -> dict[str, Any]:
        if cases.sum() <= len(columns):
            raise NotEstimable("more terms than events")
        X = self._covariates.matrix[:, columns]
        fit = WeibullFit(self._time, cases.astype(np.int64), X, exponential=cases.sum() < _LEAST_FOR_SHAPE)
        # Terms that nearly cancel, as a year and its square do, need all their digits.
        digits = next(
            (d for d in range(4, 16) if (X @ ([rounded(b, d) for b in fit.coef] - fit.coef)).std() < 1e-3), 16
        )
        effects = {
            self._covariates.terms[j]: rounded(b, digits) for j, b in zip(columns, fit.coef, strict=True)
        }
        return {"shape": rounded(np.clip(fit.shape, *_SHAPES)), "effects": effects}

    def curves(self, study: Study, times: np.ndarray) -> dict[int, np.ndarray]:
        """By event code the incidences of the scenario that stands for the cohort, and at 0 its censoring."""
        population = study.population(
            competing=float(len(self.causes) > 1), censoring=float(bool(self.censoring))
        )
        found = population.curves(times)
        curves = {code: found[table["name"]][1] for code, table in self.causes.items()}
        if self.censoring:
            curves[0] = 1 - (1 - self.censoring["by_horizon"]) ** (
                (times / self.horizon) ** self.censoring["shape"]
            )
        return curves


def _study_text(
    cohort: Cohort, covariates: Covariates, hazards: _Hazards, rows: Path | None, notes: list[str]
) -> str:
    for name in dict.fromkeys(covariates.bent):
        notes.append(f"The term in {name} is fitted as a line that bends at its tertiles.")
    sparse = {
        table["name"]: sparse_levels(cohort, cohort.cases(hazards.horizon, code), _LEAST_IN_A_LEVEL)
        for code, table in hazards.causes.items()
    }
    if levels := sparse.pop(hazards.causes[cohort.cause]["name"]):
        notes.append(f"Few events have {', '.join(levels)}, so some simulated fits will fail; merging helps.")
    if rare := [name for name, levels in sparse.items() if levels]:
        notes.append(
            f"Some categories have few events of {', '.join(rare)}, so some simulated fits of cause-specific "
            "Cox will fail; merging categories or competing causes helps."
        )
    if len(hazards.causes) == 1:
        notes.append("The cohort has no competing event, so the study adds one with a constant hazard.")
    names = list(covariates.table)
    if rows:
        named = {"levels": dict(covariates.columns.levels)} if covariates.columns.levels else {}
        tables = {"patients": {"kind": "resampled", "file": rows.name, "columns": names} | named}
    else:
        tables = covariates.distributions()
        if telling := [name for name, table in tables.items() if _is_telling(table, len(cohort))]:
            notes.append(
                f"The file lists values of {', '.join(telling)} that stand for under {LEAST_TO_HIDE} "
                "patients. Read it before you share it."
            )
    environment = Environment(
        loader=PackageLoader("simstudy.cohorts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "toml": _toml,
        "key": _key,
        "comment": lambda text: " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split()),
    }
    return environment.get_template("study.toml").render(
        cohort=cohort,
        hazards=hazards,
        causes=list(hazards.causes.values()),
        added=_ADDED,
        covariates=tables,
        resampled=bool(rows),
        correlation=covariates.correlation() if len(names) > 1 and not rows else None,
        formula=None if set(covariates.terms) == set(covariates.columns.names) else cohort.formula,
        column=next(iter(covariates.columns.names), None),
        notes=notes,
    )


def _is_telling(table: Mapping[str, Any], patients: int) -> bool:
    return table["kind"] in ("categorical", "ordinal") and round(min(table["p"]) * patients) < LEAST_TO_HIDE


def _rows_file(covariates: Covariates) -> bytes:
    """Sorted, so that the order does not lead back to the cohort's rows."""
    return (
        covariates.table.sort_values(list(covariates.table)).to_csv(index=False, lineterminator="\n").encode()
    )


@contextmanager
def _trial_run(text: str, files: Mapping[Path, bytes]) -> Iterator[Study]:
    """Reads the study back before anything is written, so that what is written runs."""
    with TemporaryDirectory() as name, files_relative_to(Path(name)):
        for path, contents in files.items():
            Path(name, path.name).write_bytes(contents)
        yield Study.from_tables(tomllib.loads(text), Path(name), "study")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(_toml, value))}]"
    return repr(float(value)).removesuffix(".0")
