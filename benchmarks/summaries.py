"""Tables over several sizes: times beside the fastest peers, and growth up to a million rows."""

import tracemalloc
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from harness import Cohort, _duration, cohort, seconds

Works = Callable[[Cohort], dict[str, Callable[[], Any]]]


class Ratios:
    """A row for each work. A cell has our time, and how many times as long the fastest peer takes."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.cells: dict[str, dict[str, str]] = {}
        self.fastest: dict[str, set[str]] = {}

    def add(self, work: str, n: int, tied: bool, ours: float, peers: dict[str, float]) -> None:
        cell, fastest = _duration(ours), self.fastest.setdefault(work, set())
        if peers:
            name = min(peers, key=peers.__getitem__)
            fastest.add(name)
            cell += f", {peers[name] / ours:.1f}×"
        self.cells.setdefault(work, {})[f"{n:,}{' tied' * tied}"] = cell

    def show(self) -> None:
        header = [self.title, *next(iter(self.cells.values())), "Fastest peers"]
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for work, cells in self.cells.items():
            print(f"| {work} | {' | '.join(cells.values())} | {'; '.join(sorted(self.fastest[work]))} |")


def show_growth(title: str, works: Works) -> None:
    """From 100,000 rows to a million, where n log n is 12-fold.

    Each size has a new process, so that neither finds memory which the other has made ready.
    """
    small, large = (_in_new_process(works, n) for n in (100_000, 1_000_000))
    print(f"\n| {title}, a million rows | Time | Growth | Peak memory | Growth |\n|---|---|---|---|---|")
    for name, (time, peak) in large.items():
        slower, larger = time / small[name][0], peak / small[name][1]
        print(f"| {name} | {_duration(time)} | {slower:.1f}× | {peak / 1e6:.0f} MB | {larger:.1f}× |")


def _in_new_process(works: Works, n: int) -> dict[str, tuple[float, int]]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_costs, works, n).result()


def _costs(works: Works, n: int) -> dict[str, tuple[float, int]]:
    warnings.filterwarnings("ignore", "not estimable")
    costs = {}
    for name, work in works(cohort(n)).items():
        time = seconds(work)
        tracemalloc.start()  # it sees numpy's arrays and numba's
        work()
        costs[name] = time, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return costs
