"""Results from estimates that were made elsewhere, one row a fit."""

from collections.abc import Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any, Literal

from simstudy import __version__, reading
from simstudy.core.arguments import as_list, option
from simstudy.core.errors import InputError, unknown
from simstudy.core.outline import RESERVED, Outline, Performance
from simstudy.core.plug_ins import Named, by_name
from simstudy.external.columns import FitColumns, Given, Truths, listed
from simstudy.external.rows import FitRows
from simstudy.performance.measure import Measure
from simstudy.performance.measures import BUILT_IN, resolved
from simstudy.performance.results import Results
from simstudy.report.displayed import DisplayedResults


def summarize(
    data: reading.Data,
    *,
    estimate: Given = None,
    se: Given = None,
    variance: Given = None,
    lower: Given = None,
    upper: Given = None,
    df: Given = None,
    p: Given = None,
    truth: Truths = None,
    method: Given = None,
    replicate: str | None = None,
    estimand: str | None = None,
    by: str | Sequence[str] = (),
    sheet: str | None = None,
    replicates: int | None = None,
    reference: str | None = None,
    level: float = 0.95,
    mcse: Literal["formula", "jackknife"] = "jackknife",
    null: float | None = None,
    measures: Any = None,
    labels: Mapping[str, str] | None = None,
) -> Results:
    """The performance measures of estimates that were made elsewhere.

    A fit that is left out or has no estimate is a failure. A file from `simstudy export` needs no arguments.

    Parameters
    ----------
    data : str, Path or pandas.DataFrame
        One row a fit or, with several `estimate` columns, one row a replicate.
    estimate, se, variance, lower, upper, df, p : str or list of str, optional
        Columns; `df` may be a number. In lists, each column of `estimate` is a method or, if the rows name
        the methods, an estimand.
    truth : str, float, list or dict, optional
        A column or a number; one for each column of `estimate`; or one for each estimand by name.
    method : str or list of str, optional
        The columns that together name the method.
    replicate, estimand : str, optional
        The columns of these labels.
    by : str or list of str
        The columns of the design's factors. One may be blank where it does not apply.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file.
    replicates : int, optional
        How many each scenario ran, for when the labels do not show it.
    reference : str, optional
        The method that others are compared with; by default the first.
    level : float, default 0.95
        The confidence level.
    mcse : {"jackknife", "formula"}
        "formula" gives Morris's Monte Carlo standard errors.
    null : float, optional
        The value that `rejection` tests each interval against.
    measures : str or list, optional
        The ones to keep, which may be further ones such as "median_bias", or your own; by default the usual.
    labels : dict, optional
        Text to show for each name.

    Returns
    -------
    Results
    """
    numbers = {
        "estimate": estimate,
        "se": se,
        "variance": variance,
        "lci": lower,
        "uci": upper,
        "df": df,
        "p": p,
    }
    keys = {"replicate": replicate, "estimand": estimand, "method": method, "by": by}
    columns = FitColumns({role: listed(given) for role, given in (numbers | keys).items()}, truth)
    table = reading.as_table(data, sheet, columns.mentioned())
    if table.empty:
        raise InputError("the table has no rows")
    columns.complete(table)
    if null is not None:
        _check_null(null, bool(p), columns)

    rows = FitRows(table, columns)
    cells = rows.scenarios(replicates)
    if null is not None:
        rows.test_against(float(null), cells)
    if reference is not None:
        reference = reading.find_name(reference, rows.methods.categories, "reference method")
    kept, own = (None, {}) if measures is None else _kept(as_list(measures), [*BUILT_IN, *rows.metrics])
    outline = Outline(
        factors={name: found.categories.tolist() for name, found in rows.factors.items()},
        estimands=rows.summaries,
        methods=rows.methods.categories.tolist(),
        scenarios=[scenario.outline for scenario in cells],
        performance=Performance(level=level, reference=reference, mcse=mcse, measures=kept),
        labels={name: one.label for name, one in own.items() if one.label} | dict(labels or {}),
        own_measures=own,
        versions={"simstudy": __version__},
    )
    return DisplayedResults(outline, lambda index: rows.fits(cells[index]))


def _kept(measures: list[Any], known: list[str]) -> tuple[tuple[str, ...], dict[str, Named]]:
    """All their names, and those that are the user's own."""
    found = [one if one in known else resolved(one) for one in measures]
    for one in found:
        if not isinstance(one, Measure) and one not in known:
            raise InputError(unknown("measure", getattr(one, "name", one), known))
    own = by_name([one for one in found if isinstance(one, Named)], {*known, *RESERVED})
    return tuple(one if isinstance(one, str) else one.name for one in found), own


def _check_null(null: object, has_p: bool, columns: FitColumns) -> None:
    if not isinstance(null, Real) or not isfinite(null):
        raise InputError(f"null: found {null!r}; allowed: a number")
    if has_p:
        raise InputError(f"a p-value tests its own null, so give {option('p')} or {option('null')}, not both")
    if not {"se", "variance", "lci"} & columns.roles.keys():
        raise InputError(
            f"{option('null')} is tested against intervals, which need {option('se')}, or {option('lower')} "
            f"and {option('upper')}"
        )
