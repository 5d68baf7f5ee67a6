"""Keeps a Dask cluster supplied with orders, and hands back the replies."""

import pickle
import queue
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Any, Protocol, Self

import simstudy
from simstudy.core.errors import InputError, RunStopped
from simstudy.core.signals import ending_cleanly
from simstudy.engine.batch_jobs import BatchJobs
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.job import RunContext, WorkOrder
from simstudy.engine.keys import version_of
from simstudy.engine.supervisor import CHILDREN

_MOST_LOSSES = 25  # each is several dead workers, by Dask's own count


@dataclass
class Request:
    order: WorkOrder
    timeouts: list[float | None]
    about: Any  # the caller's own
    place: str  # for error messages
    losses: int = 0


class Display(Protocol):
    def waiting(self, for_what: str) -> None: ...

    def jobs(self, queued: int, running: int) -> None: ...


class Pool:
    """Connects on first use, so that a run with nothing to do starts no cluster."""

    def __init__(self, where: WhereToRun, run_context: RunContext, display: Display) -> None:
        self._where, self._run_context, self._display = where, run_context, display
        self._stack = ExitStack()
        self._client: Any = None
        self._jobs: BatchJobs | None = None
        self._pending: dict[Any, Request] = {}
        self._numbers = count()
        self._threads, self._counted = 0, -1.0
        self._enter, self._leave = _remote_functions(simstudy.__version__, version_of("python"))

    def __enter__(self) -> Self:
        self._stack.enter_context(ending_cleanly())
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            CHILDREN.end(self._run_context.run)
            if self._client is not None and self._client.status == "running":
                with suppress(OSError):
                    self._client.cancel(list(self._pending))
                    if not self._where.local_workers:
                        self._client.run(self._leave, self._run_context.run, on_error="ignore")

    def start(self) -> None:
        if self._client is None:
            CHILDREN.start(self._run_context.run, self._where.local_workers)
            self._client, self._jobs = self._stack.enter_context(self._where.connect())

    @property
    def threads(self) -> int:
        """How many orders can run at once now."""
        if self._client is not None and monotonic() > self._counted + 2:
            self._threads = self._where.local_workers or sum(self._client.nthreads().values())
            self._counted = monotonic()
        return self._threads or self._where.local_workers

    def stream(self, take: Callable[[], Request | None]) -> Iterator[list[tuple[Request, Any]]]:
        """Yields the replies that have come. Ends when none is awaited and `take` has no more."""
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            while True:
                while len(self._pending) < 2 * max(self.threads, 1) and (request := take()):
                    self._submit(request, done)
                if not self._pending:
                    return
                if replies := self._collect(done):
                    yield replies
                if self._jobs:
                    self._jobs.check(has_worked=bool(replies))
                    self._display.jobs(self._jobs.states["queued"], self._jobs.states["running"])
        except OSError as error:
            raise RunStopped(f"The cluster was lost ({error}). The same command goes on from here.") from None

    def _submit(self, request: Request, done: queue.SimpleQueue[Any]) -> None:
        self.start()
        message = pickle.dumps((self._run_context, request.order, request.timeouts))
        key = f"simstudy-{self._run_context.run}-{next(self._numbers)}"
        future = self._client.submit(self._enter, message, key=key)
        self._pending[future] = request
        future.add_done_callback(done.put)

    def _collect(self, done: queue.SimpleQueue[Any]) -> list[tuple[Request, Any]]:
        try:
            futures = [done.get(timeout=0.5)]
        except queue.Empty:
            if self._client.status != "running":
                raise OSError("the scheduler has gone") from None
            self._display.waiting(
                "workers" if not self.threads else "compiler" if CHILDREN.compiling() else ""
            )
            return []
        while not done.empty():
            futures.append(done.get())
        for future in [future for future in futures if future.status in ("error", "cancelled")]:
            futures.remove(future)
            self._retry(future, done)
        replies = []
        for future, answer in zip(futures, self._client.gather(futures), strict=True):
            request = self._pending.pop(future)
            reply = RunStopped(answer) if isinstance(answer, str) else pickle.loads(answer)
            if isinstance(reply, InputError) and request.place:
                raise InputError(f"{reply}\n(in the scenario {request.place})")
            if isinstance(reply, Exception):
                raise reply
            replies.append((request, reply))
        return replies

    def _retry(self, future: Any, done: queue.SimpleQueue[Any]) -> None:
        """Fits cannot kill a Dask worker, so a task that lost its workers is not to blame."""
        from distributed import KilledWorker

        request = self._pending.pop(future)
        request.losses += 1
        if future.status == "cancelled":
            if self._client.status != "running" or request.losses > _MOST_LOSSES:
                raise OSError("its tasks were cancelled")
        elif not isinstance(error := future.exception(), KilledWorker) or request.losses > _MOST_LOSSES:
            raise RunStopped(f"A worker failed: {error!r}. The same command goes on from here.")
        self._submit(request, done)


def _remote_functions(version: str, python: str) -> tuple[Callable[[bytes], Any], Callable[[str], None]]:
    """Nested, so that they travel by value: a worker without simstudy can then say so instead of dying."""

    def enter(message: bytes) -> bytes | str:
        import pickle
        import socket

        try:
            import simstudy

            found = simstudy.__version__
        except ImportError:
            found = "not installed"
        if found != version:
            return (
                f"The worker on {socket.gethostname()} is refused: its simstudy is {found}, and this run has "
                f"{version} on Python {python}. Install the same versions everywhere."
            )
        from simstudy.engine.supervisor import supervise

        return pickle.dumps(supervise(*pickle.loads(message)))

    def leave(run: str) -> None:
        from simstudy.engine.supervisor import CHILDREN

        CHILDREN.end(run)

    return enter, leave
