"""A validation at several horizons, with a page that sets them side by side."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.cohorts import verdict
from simstudy.cohorts.displayed import Validation
from simstudy.cohorts.folder import opened, tables_digest
from simstudy.cohorts.texts import crossed, metric_text
from simstudy.core.arguments import as_list, option
from simstudy.core.errors import InputError
from simstudy.report.notebook import fragment
from simstudy.report.page import render_page, writer_of
from simstudy.report.table import Table
from simstudy.study.outputs import write_files
from simstudy.survival.checks import check_times
from simstudy.writing import write_table

_SHOWN = ("auc", "brier", "oe_ratio", "calibration_slope")


class AtHorizons(dict[float, Validation]):
    """Each horizon's `Validation`."""

    def to_frame(self) -> pd.DataFrame:
        """Their tables `performance`, one after another."""
        return pd.concat([result.to_frame() for result in self.values()], ignore_index=True)

    def table(self) -> Table | None:
        """The main metrics against the real-world risk, on the strongest evidence, by horizon."""
        first, cells = next(iter(self.values())), []
        for horizon, result in self.items():
            rows = result.rows("performance", **result.by_weight[0].keys, view="real")
            rows = rows[rows.metric.isin(_SHOWN)] if rows.metric.isin(_SHOWN).any() else rows
            for row in rows.itertuples():
                keys = self._name(result, row.model), result.settings.label(row.metric)
                cells.append((keys, result.worded(f"By time {horizon:g}"), metric_text(row)))
        caption = (
            f"{first.title(first.by_weight[0])}: performance against the real-world risk, with 95% intervals."
        )
        return crossed(caption, ["Model", "Metric"], cells)

    def _name(self, result: Validation, model: str) -> str:
        """A published model has a column for each horizon."""
        if model not in (risks := list(result.cohort.layout.risks)):
            return result.label(model)
        columns = (one.label(one.cohort.layout.risks[risks.index(model)]) for one in self.values())
        return " / ".join(dict.fromkeys(columns))

    def _repr_html_(self) -> str:
        return fragment(*(table.to_html() for table in filter(None, [self.table()])))


def at_horizons(validate: Callable[..., Validation], arguments: dict[str, Any]) -> AtHorizons:
    """`arguments` are those of `validate`."""
    horizons, risks = check_times(arguments["horizon"], "horizon").tolist(), as_list(arguments["risks"])
    count, out = len(horizons), arguments["out"]
    if not horizons or len(set(horizons)) < count:
        raise InputError(f"{option('horizon')}: found {horizons}; allowed: one or more times that differ")
    if arguments["split_horizon"] is not None or len(as_list(arguments["external_horizon"])):
        raise InputError(
            f"{option('external_horizon')} and {option('split_horizon')} belong to one {option('horizon')}; "
            "found several"
        )
    if len(risks) % count or len(set(risks)) < len(risks):
        raise InputError(
            f"a predicted risk belongs to one {option('horizon')}, so each model needs {count} columns, in "
            f"the order of the horizons; found {', '.join(risks)}"
        )
    if out is None:
        raise InputError(f"several horizons need {option('out')}, in which each gets a subfolder")
    results = AtHorizons()
    # The latest comes first, as it is the likeliest to be past follow-up.
    for k, horizon in sorted(enumerate(horizons), key=lambda pair: -pair[1]):
        own = {"horizon": horizon, "risks": risks[k::count], "out": Path(out, f"horizon-{horizon:.10g}")}
        labels = {
            name: text
            for name, text in (arguments["labels"] or {}).items()
            if name not in risks or name in risks[k::count]
        }
        results[horizon] = validate(**arguments | own | {"labels": labels})
    results = AtHorizons({horizon: results[horizon] for horizon in horizons})
    _write(results, Path(out), arguments["report"])
    return results


def _write(results: AtHorizons, folder: Path, report: bool) -> None:
    rows, table = results.to_frame(), results.table()
    files: list[Any] = [("horizons.csv", lambda path: write_table(rows, path))]
    if report:
        page = render_page("cohorts/templates/horizons.html", results=results, table=table, verdict=verdict)
        files += [*(table.files("horizons") if table else ()), ("horizons.html", writer_of(page.encode()))]
    with opened(folder) as store:
        write_files(store, files, tables_digest({"performance": rows}), "horizons")
