"""Turns what is missing from the store into blocks of a useful size, and stores them as they finish."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from math import ceil

from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.job import Block, Cell
from simstudy.engine.pool import Pool, Request
from simstudy.engine.series import Gap, SampleSeries, gaps
from simstudy.engine.store import Store

BLOCK_SECONDS = 2.0  # long beside the driver's few milliseconds a block, and little to lose
_SHORTEST_SECONDS = 0.05
_LARGEST_BLOCK = 20_000


def prepare(
    everything: Sequence[SampleSeries], pool: Pool, store: Store | None, inputs: FileVersions
) -> Iterator[SampleSeries]:
    """Solves each series and computes its truths on the workers, unless the store has them."""
    waiting = []
    for series in everything:
        if store and series.recall(store):
            yield series
        else:
            waiting.append(series)
    requests = (series.request() for series in waiting)
    for replies in pool.stream(lambda: next(requests, None)):
        for request, reply in replies:
            series = request.about
            # Through JSON, so that a fresh run sees exactly what a resumed one does.
            series.take(json.loads(json.dumps(reply.prepared)), reply.facts)
            series.truths = reply.truths
            inputs.add(reply.reads)
            if store:
                series.remember(store)
            yield series
        if store:
            store.commit()


class Sweep:
    """`extend` is called when a series has all that it wants; it may raise `wanted`, and says if it did."""

    def __init__(
        self, store: Store, inputs: FileVersions, extend: Callable[[SampleSeries], bool], retry: bool
    ) -> None:
        self._store, self._inputs, self._extend = store, inputs, extend
        self._retry_up_to = store.last_row() if retry else 0
        self._queue: deque[tuple[SampleSeries, Gap]] = deque()
        self._unfinished: Counter[SampleSeries] = Counter()  # replicates, queued or running
        self._cost: dict[tuple[SampleSeries, tuple[Cell, ...]], float] = {}  # seconds a replicate
        self._usual_cost = 0.0
        self.done = self.total = self._queued = 0  # replicates

    def add(self, series: SampleSeries, within: range | None = None) -> list[Gap]:
        """Queues what the series lacks, of all replicates or of those `within` a range."""
        while True:
            rows = self._store.rows(series.key, series.wanted, series.timeouts)
            missing = gaps(series.wanted, rows, self._retry_up_to)
            if missing or not self._extend(series):
                break
        if within is not None:
            cut = (
                Gap(max(gap.start, within.start), min(gap.stop, within.stop), gap.cells) for gap in missing
            )
            missing = [gap for gap in cut if gap.start < gap.stop]
        count = sum(gap.stop - gap.start for gap in missing)
        self._queue.extend((series, gap) for gap in missing)
        self._unfinished[series] += count
        self._queued += count
        self.total += count
        return missing

    def run(self, pool: Pool) -> Iterator[None]:
        """Yields whenever blocks have been stored."""
        for replies in pool.stream(lambda: self._take(pool.threads)):
            for request, block in replies:
                self._inputs.add(block.reads)
                self._store.add_fits(request.about.key, block.start, block.fits, request.about.timeouts)
            self._store.commit()
            for request, block in replies:
                self._account(request, block)
            yield

    def _take(self, threads: int) -> Request | None:
        if not self._queue:
            return None
        series, gap = self._queue.popleft()
        stop = min(gap.stop, gap.start + self._size(self._cost.get((series, gap.cells)), max(threads, 1)))
        if stop < gap.stop:
            self._queue.appendleft((series, gap._replace(start=stop)))
        self._queued -= stop - gap.start
        return series.request(cells=gap.cells, start=gap.start, stop=stop, budget=1.5 * BLOCK_SECONDS)

    def _size(self, cost: float | None, threads: int) -> int:
        """A guess that is too large only ends at its budget. Blocks shrink at the end, so none straggles."""
        cost = cost or self._usual_cost
        if not cost:
            return 10
        share = max(self._queued / (2 * threads), _SHORTEST_SECONDS / cost)
        return ceil(min(BLOCK_SECONDS / cost, share, _LARGEST_BLOCK))

    def _account(self, request: Request, block: Block) -> None:
        series, order, count = request.about, request.order, block.stop - block.start
        self._usual_cost = self._cost[series, order.cells] = sum(block.seconds.values()) / count
        if block.stop < order.stop:
            self._queue.appendleft((series, Gap(block.stop, order.stop, order.cells)))
            self._queued += order.stop - block.stop
        self.done += count
        self._unfinished[series] -= count
        if not self._unfinished[series] and self._extend(series):
            self.add(series)
