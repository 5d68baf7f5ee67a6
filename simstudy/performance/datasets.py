"""Results as xarray Datasets."""

import json
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy import _compat
from simstudy.core.outline import Level, Outline
from simstudy.performance.notes import Notes
from simstudy.performance.replicates import Pair
from simstudy.performance.summaries import ESTIMATE_FIELDS, STATUSES, Summaries

ReadScenario = Callable[[int], Mapping[Pair, Mapping[str, np.ndarray]]]  # by position, its fits' fields


def performance_dataset(outline: Outline, summaries: Summaries) -> xr.Dataset:
    measures, counts, usage = summaries.measures, summaries.counts, summaries.usage
    on_pair = Notes(outline, usage).on_pair
    counts = counts.assign(note=list(map(on_pair, usage)))
    names = sorted(measures["measure"].unique(), key=lambda name: name == "failure_rate")
    coords = _coords(outline) | {"measure": names, "status": STATUSES}
    cells = _cells(outline.factors, [scenario.levels for scenario in outline.scenarios])

    def spread(table: pd.DataFrame, dims: list[str], column: Any, fill: Any, *last: str) -> tuple[Any, ...]:
        shape = [len(coords[dim]) for dim in (*dims, *last)]
        values = np.full([prod(map(len, outline.factors.values())), *shape], fill)
        positions = [pd.Index(coords[dim]).get_indexer(table[dim]) for dim in dims]
        values[cells[table["_scenario"].to_numpy(int)], *positions] = table[column].to_numpy()
        return [*outline.factors, *dims, *last], values.reshape([*map(len, outline.factors.values()), *shape])

    truths = pd.DataFrame(
        [
            (index, name, truth.error, truth.note)
            for index, scenario in enumerate(outline.scenarios)
            for name, truth in scenario.truths.items()
        ],
        columns=["_scenario", "estimand", "error", "note"],
    )
    by_measure = ["estimand", "method", "measure"]
    # A truth that varies by replicate may vary by method too.
    varies = (measures.groupby(["_scenario", "estimand"])["truth"].nunique() > 1).any()
    variables = {
        "value": spread(measures, by_measure, "value", np.nan),
        "mcse": spread(measures, by_measure, "mcse", np.nan),
        "n_used": spread(measures, by_measure, "n_used", 0),
        "fits": spread(counts, ["estimand", "method"], STATUSES, 0, "status"),
        "truth": spread(measures, ["estimand", "method"] if varies else ["estimand"], "truth", np.nan),
        "truth_error": spread(truths, ["estimand"], "error", np.nan),
        "truth_note": spread(truths, ["estimand"], "note", np.array("", object)),
        "value_note": spread(counts, ["estimand", "method"], "note", np.array("", object)),
    }
    attrs = {"study": json.dumps(outline.study), "versions": json.dumps(outline.versions)}
    return xr.Dataset(variables, coords, attrs)


def facts_dataset(
    factors: Mapping[str, list[Level]],
    levels: Sequence[Mapping[str, Level]],
    facts: Sequence[Mapping[str, float]],
) -> xr.Dataset:
    """One variable for each fact of the scenarios, over the grid."""
    table = pd.DataFrame(facts, _cells(factors, levels)).reindex(range(prod(map(len, factors.values()))))
    shape = [len(found) for found in factors.values()]
    return xr.Dataset(
        {name: (list(factors), table[name].to_numpy().reshape(shape)) for name in table}, factors
    )


def estimates_dataset(outline: Outline, metrics: Sequence[str], read: ReadScenario) -> xr.Dataset:
    longest = max(outline.scenarios, key=lambda scenario: scenario.replicates)
    same = all(scenario.replicate_labels == longest.replicate_labels for scenario in outline.scenarios)
    numbers = longest.replicate_labels if same and longest.replicate_labels else np.arange(longest.replicates)
    coords = _coords(outline) | {"replicate": numbers}
    shape = tuple(map(len, coords.values()))
    meanings = " ".join(label.replace(" ", "_") for label in STATUSES)
    attrs = {"status": {"flag_values": list(range(len(STATUSES))), "flag_meanings": meanings}}

    def lazy(name: str) -> tuple[Any, ...]:
        values = _compat.lazily_indexed(_Field(outline, read, name, shape))
        return list(coords), values, attrs.get(name)

    return xr.Dataset({name: lazy(name) for name in (*ESTIMATE_FIELDS, "status", *metrics)}, coords)


class _Field(xr.backends.BackendArray):
    """A variable of the estimates, which reads only the scenarios that are indexed."""

    def __init__(self, outline: Outline, read: ReadScenario, name: str, shape: tuple[int, ...]) -> None:
        self._outline, self._read_scenario, self._name, self.shape = outline, read, name, shape
        self.dtype = np.dtype(np.int8 if name == "status" else np.float64)

    def __getitem__(self, key: Any) -> Any:
        return _compat.outer_indexed(key, self.shape, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        outline = self._outline
        cells = _cells(outline.factors, [scenario.levels for scenario in outline.scenarios])
        scenario_at = {cell: index for index, cell in enumerate(cells)}
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        axes = [np.atleast_1d(positions) for positions in picked]
        wanted = np.arange(prod(self.shape[:-3])).reshape(self.shape[:-3])[np.ix_(*axes[:-3])].ravel()
        fill = -1 if self._name == "status" else np.nan
        values = np.full((len(wanted), *map(len, axes[-3:])), fill, self.dtype)
        for row, index in enumerate(map(scenario_at.get, wanted)):
            if index is not None:
                whole = np.full(self.shape[-3:], fill, self.dtype)
                for (estimand, method), found in self._read_scenario(index).items():
                    place = list(outline.estimands).index(estimand), outline.methods.index(method)
                    whole[place][: len(found[self._name])] = found[self._name]
                values[row] = whole[np.ix_(*axes[-3:])]
        return values.reshape([len(positions) for positions in picked if np.ndim(positions)])


def _coords(outline: Outline) -> dict[str, Any]:
    return {**outline.factors, "estimand": list(outline.estimands), "method": outline.methods}


def _cells(factors: Mapping[str, list[Level]], scenarios: Sequence[Mapping[str, Level]]) -> np.ndarray:
    """Each scenario's position in the flattened grid."""
    cells = np.zeros(len(scenarios), int)
    for name, levels in factors.items():
        position = {level: place for place, level in enumerate(levels)}
        cells = cells * len(levels) + [position[scenario[name]] for scenario in scenarios]
    return cells
