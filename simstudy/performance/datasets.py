"""Results as xarray Datasets."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.core.outline import Level, Outline
from simstudy.performance.results import ESTIMATE_FIELDS, STATUSES, Results


def performance_dataset(results: Results) -> xr.Dataset:
    outline = results.outline
    measures, counts, _ = results.summaries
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


def estimates_dataset(results: Results) -> xr.Dataset:
    import dask.array as da

    outline = results.outline
    longest = max(outline.scenarios, key=lambda scenario: scenario.replicates)
    same = all(scenario.replicate_labels == longest.replicate_labels for scenario in outline.scenarios)
    numbers = longest.replicate_labels if same and longest.replicate_labels else np.arange(longest.replicates)
    coords = _coords(outline) | {"replicate": numbers}
    grid = [len(levels) for levels in outline.factors.values()]
    shape = (len(outline.estimands), len(outline.methods), longest.replicates)
    cells = _cells(outline.factors, [scenario.levels for scenario in outline.scenarios])
    scenario_at = {cell: index for index, cell in enumerate(cells)}

    @lru_cache(maxsize=2)
    def fields(index: int) -> Any:
        return results.fields(index, results.fits(index))

    def block(name: str, block_id: tuple[int, ...]) -> np.ndarray:
        values = np.full(shape, -1, np.int8) if name == "status" else np.full(shape, np.nan)
        index = scenario_at.get(np.ravel_multi_index((0, *block_id[: len(grid)]), (1, *grid)))
        for (estimand, method), found in ({} if index is None else fields(index)).items():
            position = list(outline.estimands).index(estimand), outline.methods.index(method)
            values[position][: len(found[name])] = found[name]
        return values.reshape((1,) * len(grid) + shape)

    def lazy(name: str) -> Any:
        chunks = [(1,) * size for size in grid] + [(size,) for size in shape]
        meta = np.empty((0,) * len(chunks), np.int8 if name == "status" else float)
        values = da.map_blocks(block, name, chunks=chunks, meta=meta, name=f"{name}-{uuid4().hex}")
        codes = {"flag_values": list(range(len(STATUSES))), "flag_meanings": " ".join(_words(STATUSES))}
        return list(coords), values, codes if name == "status" else {}

    return xr.Dataset({name: lazy(name) for name in (*ESTIMATE_FIELDS, "status", *results.metrics)}, coords)


def _words(labels: list[str]) -> list[str]:
    return [label.replace(" ", "_") for label in labels]


def _coords(outline: Outline) -> dict[str, Any]:
    return {**outline.factors, "estimand": list(outline.estimands), "method": outline.methods}


def _cells(factors: Mapping[str, list[Level]], scenarios: Sequence[Mapping[str, Level]]) -> np.ndarray:
    """Each scenario's position in the flattened grid."""
    cells = np.zeros(len(scenarios), int)
    for name, levels in factors.items():
        position = {level: place for place, level in enumerate(levels)}
        cells = cells * len(levels) + [position[scenario[name]] for scenario in scenarios]
    return cells
