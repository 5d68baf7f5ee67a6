"""The part of the results that a figure shows: one cell for each point, and never an average of cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError, unknown
from simstudy.core.names import Variant, Variants
from simstudy.core.outline import Outline, find_scenario
from simstudy.performance.replicates import Pair, ReplicateFits
from simstudy.report.plots.labels import Labels
from simstudy.report.plots.looks import Look, method_looks

if TYPE_CHECKING:
    from simstudy.performance.results import Results

METHOD, ESTIMAND, DECILE = "method", "estimand", "decile"
Estimands = str | Sequence[str] | None
Methods = str | Sequence[str] | None
At = Mapping[str, Any] | None


class SelectedCell(NamedTuple):
    at: dict[str, Any]  # its level on each dimension: the factors, the method, and such as an estimand's time
    scenario: int
    estimand: str
    method: str
    value: float
    mcse: float
    n_used: int
    truth: float


@dataclass
class Selection:
    results: "Results"
    estimand: str  # as the user names it: `risk` may stand for `risk[time=1]` and `risk[time=5]`
    measure: str
    cells: list[SelectedCell]
    order: dict[str, list[Any]]  # every level of each dimension, chosen or not
    _loaded: dict[int, dict[Pair, ReplicateFits]] = field(default_factory=dict)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.results.outline.labels, self.results.outline.variants)

    @cached_property
    def looks(self) -> dict[str, Look]:
        outline = self.results.outline
        looks = method_looks(
            outline.methods, {name: outline.table_of("methods", name) for name in outline.methods}
        )
        colors = outline.study.get("colors", {})
        return {
            name: look._replace(color=colors.get(name, colors.get(outline.variants[name].family, look.color)))
            for name, look in looks.items()
        }

    @cached_property
    def dims(self) -> dict[str, list[Any]]:
        """The levels that are left, in the study's order."""
        present = {dim: {cell.at.get(dim) for cell in self.cells} for dim in self.order}
        return {dim: [level for level in self.order[dim] if level in present[dim]] for dim in self.order}

    def varying(self, *besides: str | None) -> list[str]:
        return [dim for dim, levels in self.dims.items() if len(levels) > 1 and dim not in besides]

    def held(self, *besides: str | None) -> dict[str, Any]:
        """The factors that the study varies and this view does not."""
        return {
            dim: levels[0]
            for dim, levels in self.dims.items()
            if len(levels) == 1 < len(self.order[dim]) and dim not in (METHOD, *besides)
        }

    def dim(self, name: str) -> str:
        if name not in self.dims:
            raise InputError(unknown("factor", name, self.dims))
        return name

    def where(self, at: At) -> Self:
        """The cells at a level, or at any of a list of levels, of each factor in `at`, and in that order."""
        cells, order = self.cells, dict(self.order)
        for dim, wanted in wanted_levels(self.order, at).items():
            cells = [cell for cell in cells if dim not in cell.at or cell.at[dim] in wanted]
            order[dim] = list(dict.fromkeys([*wanted, *order[dim]]))
        if not cells:
            raise InputError(f"the design has no scenario at {dict(at or {})}")
        return replace(self, cells=cells, order=order)

    def groups(
        self, dims: Sequence[str], cells: Iterable[SelectedCell] | None = None
    ) -> dict[tuple, list[SelectedCell]]:
        """The cells by their levels on `dims`, in order, the first of `dims` changing slowest."""
        found: dict[tuple, list[SelectedCell]] = {}
        for cell in self.cells if cells is None else cells:
            found.setdefault(tuple(cell.at[dim] for dim in dims), []).append(cell)
        places = sorted(
            found, key=lambda key: [self.order[d].index(v) for d, v in zip(dims, key, strict=True)]
        )
        return {key: found[key] for key in places}

    def by_influence(self, dims: Sequence[str]) -> list[str]:
        """First the dimension whose main effects, method by method, explain most of the variation."""
        finite = [cell for cell in self.cells if np.isfinite(cell.value)]

        def explained(dim: str) -> float:
            total = 0.0
            for cells in self.groups([METHOD], finite).values():
                mean = values(cells).mean()
                levels = self.groups([dim], (cell for cell in cells if dim in cell.at)).values()
                total += sum(len(level) * (values(level).mean() - mean) ** 2 for level in levels)
            return total

        return sorted(dims, key=explained, reverse=True)

    def text(self, dims: Sequence[str], levels: Sequence[Any], separator: str = ", ") -> str:
        return separator.join(
            self.labels.name(level) if dim in (METHOD, ESTIMAND) else self.labels.levels({dim: level})
            for dim, level in zip(dims, levels, strict=True)
        )

    def replicates(self, cell: SelectedCell) -> ReplicateFits:
        if cell.scenario not in self._loaded:
            found = self.results.replicates(cell.scenario)
            self._loaded[cell.scenario] = {pair: found[pair] for pair in found if pair[0] in self._estimands}
        return self._loaded[cell.scenario][cell.estimand, cell.method]

    @cached_property
    def _estimands(self) -> list[str]:
        names = self.order.get(ESTIMAND, [self.estimand])
        return [one for name in names for one in members("estimand", name, self.results.outline)]


def select(
    results: "Results",
    measure: str,
    estimand: Estimands,
    methods: Methods,
    at: At,
    along: str | None = None,
) -> Selection:
    """Several estimands become a dimension. So does a varied setting or the decile that is `along`."""
    names = list(dict.fromkeys(as_list(estimand)))
    if not names:
        raise InputError(f"estimand is empty. Allowed: {', '.join(results.outline.estimands)}.")
    if len(names) == 1:
        return _select_one(results, measure, names[0], methods, along).where(at)
    views = [_select_one(results, measure, name, methods, along, is_strict=False) for name in names]
    if len({frozenset(view.order) for view in views}) > 1:  # as when one has several times, and one has not
        names = [one for name in names for one in members("estimand", name, results.outline)]
        views = [_select_one(results, measure, name, methods, along, is_strict=False) for name in names]
    cells = [cell._replace(at=cell.at | {ESTIMAND: view.estimand}) for view in views for cell in view.cells]
    order: dict[str, list[Any]] = {ESTIMAND: names}
    for view in views:
        order |= {
            dim: list(dict.fromkeys([*order.get(dim, ()), *found])) for dim, found in view.order.items()
        }
    wanted = chosen_methods(results.outline, methods)
    order[METHOD].sort(key=lambda name: wanted.index(name) if name in wanted else len(wanted))
    return Selection(results, names[0], measure, cells, order).where(at)


def _select_one(
    results: "Results",
    measure: str,
    estimand: str | None,
    methods: Methods,
    along: str | None,
    is_strict: bool = True,
) -> Selection:
    """Unless it `is_strict`, some of the methods need not report the estimand."""
    outline, table = results.outline, results.summaries.measures
    factors = {name: list(levels) for name, levels in outline.factors.items()}
    parts: dict[str, dict[str, Any]] = {measure: {}}
    if along == DECILE and DECILE not in factors:
        parts = {f"{measure}_decile_{decile}": {DECILE: decile} for decile in range(1, 11)}
    rows = table[table["measure"].isin(list(parts))]
    if rows.empty and measure not in set(table["measure"]):
        raise InputError(unknown("measure", measure, table["measure"].unique()))
    if rows.empty:
        raise InputError(f"the results have no {measure} by risk decile: no measure {measure}_decile_1")
    names = chosen_methods(outline, methods)
    if estimand is None:
        estimand = _first_estimand(rows[rows["method"].isin(names)], rows, results.outline.variants)
    family = members("estimand", estimand, outline)
    others, rows = rows["estimand"].unique(), rows[rows["estimand"].isin(family)]
    if rows.empty:
        raise InputError(f"the estimand {estimand!r} has no {measure}. These have: {', '.join(others)}.")
    reporting = list(rows["method"].unique())
    absent = [name for name in names if name not in reporting]
    if methods is not None and absent and (is_strict or absent == names):
        raise InputError(f"{absent[0]!r} does not report {estimand!r}. These do: {', '.join(reporting)}.")

    of_estimand = {
        name: {} if name == estimand else _settings(outline.variants[name], factors) for name in family
    }
    taken = [*factors, *of_estimand[family[0]]]
    of_method = {
        name: _along_setting(name, outline.variants, along, taken) for name in names if name in reporting
    }
    cells = [
        SelectedCell(
            outline.scenarios[i].levels | of_estimand[e] | of_method[m] | parts[part], i, e, m, *numbers
        )
        for i, e, m, part, *numbers in rows[rows["method"].isin(names)].itertuples(index=False, name=None)
    ]
    for extra in (*of_estimand.values(), *parts.values(), *of_method.values()):
        for dim, level in extra.items():
            if level not in factors.setdefault(dim, []):
                factors[dim].append(level)
    return Selection(results, estimand, measure, cells, factors)


def select_fits(results: "Results", of: str, estimand: Estimands, methods: Methods, at: At) -> Selection:
    """For a figure of single replicates. `of` is `estimate`, `se`, `p` or a prediction metric."""
    allowed = {"estimate": ["estimate"], "se": ["estimate"], "p": ["test", "estimate"]}
    if of not in allowed:
        if of not in results.metrics:
            raise InputError(unknown("quantity", of, [*allowed, *results.metrics]))
        return select(results, of, estimand, methods, at)
    sorts, table = results.outline.estimands, results.summaries.measures
    rows = table[table["estimand"].map(sorts).isin(allowed[of])]
    if estimand is None and len(rows):
        names = chosen_methods(results.outline, methods)
        estimand = _first_estimand(rows[rows["method"].isin(names)], rows, results.outline.variants)
    for name in as_list(estimand):
        if name is None or sorts[members("estimand", name, results.outline)[0]] not in allowed[of]:
            subject = "the study" if name is None else f"the estimand {name!r}"
            raise InputError(
                f"{subject} has no {of!r} by replicate: a test has only 'p', a prediction metrics"
            )
    return select(results, "failure_rate", estimand, methods, at)  # the measure that every fit has


def wanted_levels(factors: Mapping[str, list[Any]], at: At) -> dict[str, list[Any]]:
    """The levels that `at` names, as the study has them."""
    if not isinstance(at, Mapping | None):
        raise InputError(f"at: found {at!r}; allowed: levels by factor, such as {{'size': 200}}")
    wanted = {}
    for name, given in (at or {}).items():
        if name not in factors:
            raise InputError(unknown("factor", name, factors))
        levels = factors[name]
        options = [{name: level} for level in levels]
        wanted[name] = [levels[find_scenario({name: levels}, options, {name: one})] for one in as_list(given)]
    return wanted


def chosen_methods(outline: Outline, methods: Methods) -> list[str]:
    known = outline.methods
    if methods is None:
        return known
    if not as_list(methods):
        raise InputError(f"methods is empty. Allowed: {', '.join(known)}.")
    return list(dict.fromkeys(one for name in as_list(methods) for one in members("method", name, outline)))


def members(what: Literal["estimand", "method"], name: str, outline: Outline) -> list[str]:
    """The name itself, or those that it was expanded into."""
    known = list(outline.estimands) if what == "estimand" else outline.methods
    families = {one: outline.variants[one].family for one in known}
    found = [name] if name in known else [one for one in known if families[one] == name]
    if not found:
        raise InputError(unknown(what, name, dict.fromkeys([*families.values(), *known])))
    return found


def values(cells: Iterable[SelectedCell], name: str = "value") -> np.ndarray:
    """A field of the cells, with NaN for what cannot be drawn."""
    return finite_or_nan(np.array([getattr(cell, name) for cell in cells], float))


def finite_or_nan(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(numbers), numbers, np.nan)


def is_numeric(levels: Iterable[Any]) -> bool:
    return not any(isinstance(level, bool | str | None) for level in levels)


def _first_estimand(wanted: Any, rows: Any, variants: Variants) -> str:
    """The first that has values; where methods are chosen, the first that has them for most of those."""
    counts = wanted.dropna(subset="value").groupby("estimand", sort=False)["method"].nunique()
    every = wanted.groupby("estimand", sort=False)["method"].nunique()
    narrowed = wanted["method"].nunique() < rows["method"].nunique()
    found = counts if len(counts) else every
    name = rows["estimand"].iloc[0] if found.empty else found.idxmax() if narrowed else found.index[0]
    base = variants[name].family
    return name if base in set(rows["estimand"]) else base


def _settings(variant: Variant, taken: Iterable[str]) -> dict[str, Any]:
    """The settings in a name, as dimensions. One that a factor's name hides is called `[key]`."""
    return {f"[{key}]" if key in taken else key: _level(text) for key, text in variant.settings}


def _along_setting(name: str, variants: Variants, along: str | None, taken: list[str]) -> dict[str, Any]:
    """`forest[leaf=5]` along `leaf` is the method `forest` at the level 5."""
    settings = _settings(variants[name], taken)
    if along not in settings:
        return {METHOD: name}
    key = next(key for key, _ in variants[name].settings if along in (key, f"[{key}]"))
    rest = variants[name].without(key)
    variants.setdefault(str(rest), rest)  # for its label
    return {str(along): settings[str(along)], METHOD: str(rest)}


def _level(text: str) -> Any:
    try:
        number = float(text)
    except ValueError:
        return text
    return text if not np.isfinite(number) else int(number) if number.is_integer() else number
