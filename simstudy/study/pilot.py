"""A few replicates before the real ones: to stop a broken method early, and to size a study."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from simstudy.core.errors import RunStopped
from simstudy.core.fits import Status
from simstudy.engine.job import Block, Cell
from simstudy.engine.pool import Pool
from simstudy.engine.series import SampleSeries
from simstudy.study.plan import Plan

_FIRST_REPLICATES = 20
_MOST_SCENARIOS = 10
_BROKEN = [Status.ERROR, Status.NOT_REPORTED]


def spread(indexes: list[int], most: int = _MOST_SCENARIOS) -> list[int]:
    """Some of `indexes`, with both ends. The others are drawn, as even steps can miss a factor's level."""
    inner = np.random.default_rng(0).permutation(indexes[1:-1])[: most - 2]
    return sorted({indexes[0], indexes[-1], *map(int, inner)})


def blocks(
    pool: Pool, work: Iterable[tuple[SampleSeries, Iterable[Cell], int]], budget: float
) -> Iterator[tuple[SampleSeries, Block]]:
    """Runs the first replicates of some cells, and stores nothing."""
    requests = (
        series.request(cells=tuple(cells), stop=count, budget=budget) for series, cells, count in work
    )
    for replies in pool.stream(lambda: next(requests, None)):
        yield from ((request.about, block) for request, block in replies)


def try_methods(plan: Plan, pool: Pool, names: Iterable[str]) -> None:
    """Stops the run if one of these methods gives nothing but exceptions, in every scenario tried.

    Its failures stay out of the store, so that a run after a fix outside the study starts clean.
    """
    unproven = {name: [i for i, keys in enumerate(plan.keys) if name in keys.methods] for name in names}
    traces: dict[str, str] = {}
    culprits = {name: f"Method {name}" for name in unproven}

    def attempt(index: int, methods: list[str], count: int) -> None:
        keys = plan.keys[index]
        cells = {pair: cell for pair, cell in keys.cells.items() if pair[1] in methods}
        count = min(count, plan.outline.scenarios[index].replicates)
        work = [(plan.series[keys.data], set(cells.values()), count)] if cells else []
        for _, block in blocks(pool, work, float("inf")):
            for (_, name), cell in cells.items():
                fits = block.fits[cell]
                if not np.isin(fits.status, _BROKEN).all():
                    unproven.pop(name, None)
                elif 0 in block.undrawn:
                    traces[name], culprits[name] = block.tracebacks[cell[1]], "Drawing the data"
                elif trace := block.tracebacks.get(cell[1]):
                    traces[name] = trace
                else:
                    traces.setdefault(name, fits.messages[0])

    attempt(0, list(unproven), 1)
    for name, scenarios in list(unproven.items()):
        for count, index in product((1, _FIRST_REPLICATES), spread(scenarios)):
            attempt(index, [name], count)
            if name not in unproven:
                break
        else:
            raise RunStopped(
                f"{culprits[name]} failed on all of its first replicates, so the run "
                f"stopped.\n\n{traces[name]}"
            )
