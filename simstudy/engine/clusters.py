"""The Dask client for a run: this computer, a running scheduler, or a batch system."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from simstudy import _compat
from simstudy.core.arguments import option
from simstudy.core.errors import InputError, unknown
from simstudy.engine.batch import LOOPBACK, batch_cluster
from simstudy.engine.batch_jobs import BatchJobs
from simstudy.engine.batch_systems import BATCH_SYSTEMS

# Scheduler and workers always listen for HTTP. They get loopback only, and nothing to serve.
_NO_PAGES: dict[str, Any] = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}


@dataclass(frozen=True)
class WhereToRun:
    """At most one of `client`, `scheduler` and `cluster`; without any, `workers` on this computer."""

    workers: int | None = None
    client: Any = None
    scheduler: str | None = None
    cluster: str | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        given = [
            name for name in ("workers", "client", "scheduler", "cluster") if getattr(self, name) is not None
        ]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} exclude each other; give one")
        if (self.cluster is None) != (self.jobs is None):
            raise InputError(
                f"cluster and jobs go together, as in {option('cluster', 'slurm')} with {option('jobs', 10)}"
            )
        if self.cluster is not None and self.cluster not in BATCH_SYSTEMS:
            raise InputError(unknown("cluster", self.cluster, BATCH_SYSTEMS))
        for name in ("workers", "jobs"):
            if (count := getattr(self, name)) is not None and not (isinstance(count, int) and count >= 1):
                raise InputError(f"{name}: found {count!r}; allowed: a whole number from 1")

    @property
    def local_workers(self) -> int:
        if self.client is not None or self.scheduler or self.cluster:
            return 0
        from dask.system import CPU_COUNT

        return self.workers or CPU_COUNT

    @contextmanager
    def connect(self) -> Iterator[tuple[Any, BatchJobs | None]]:
        """The client, and on a batch system its jobs."""
        import dask
        from distributed import Client
        from distributed.utils import silence_logging_cmgr

        with ExitStack() as stack:
            if self.client is not None:
                yield self.client, None
                return
            if self.cluster and self.jobs:
                stack.enter_context(dask.config.set(_NO_PAGES))
                target, jobs = stack.enter_context(batch_cluster(self.cluster, self.jobs))
            else:
                target, jobs = self.scheduler or stack.enter_context(self._local()), None
            # We report a lost scheduler ourselves.
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
            try:
                client = Client(target, set_as_default=False, direct_to_workers=bool(self.cluster))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {self.scheduler}: {error}") from None
            yield stack.enter_context(client), jobs

    @contextmanager
    def _local(self) -> Iterator[Any]:
        """Threads in this process, which talk without sockets. The fits run in their child processes."""
        import dask
        from distributed import LocalCluster

        _compat.keep_dask_on_loopback()
        with (
            dask.config.set(_NO_PAGES | {"distributed.worker.profile.enabled": False}),
            LocalCluster(
                n_workers=1,
                threads_per_worker=self.local_workers,
                processes=False,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                dashboard_address=LOOPBACK,
                worker_dashboard_address=LOOPBACK,
                scheduler_kwargs={"dashboard": False},
                worker_class=_worker_without_dashboard(),
            ) as cluster,
        ):
            yield cluster


def _worker_without_dashboard() -> type:
    """LocalCluster turns the dashboard on whenever its address is given, and importing it takes a second."""
    from distributed import Worker

    class PlainWorker(Worker):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options["dashboard"] = False
            super().__init__(*arguments, **options)

    return PlainWorker
