"""The Dask client for a run: this computer, a running scheduler, or a batch system."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from simstudy import _compat
from simstudy.core.arguments import option
from simstudy.core.errors import InputError, unknown

BATCH_SYSTEMS = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster", "lsf": "LSFCluster"}
_LOOPBACK = "127.0.0.1:0"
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
    def connect(self) -> Iterator[Any]:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr

        with ExitStack() as stack:
            if self.client is not None:
                yield self.client
                return
            start = self._batch if self.cluster else self._local
            target = self.scheduler or stack.enter_context(start())
            stack.enter_context(
                silence_logging_cmgr(logging.CRITICAL)
            )  # we report a lost scheduler ourselves
            try:
                client = Client(target, set_as_default=False, direct_to_workers=bool(self.cluster))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {self.scheduler}: {error}") from None
            yield stack.enter_context(client)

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
                dashboard_address=_LOOPBACK,
                worker_dashboard_address=_LOOPBACK,
                scheduler_kwargs={"dashboard": False},
                worker_class=_worker_without_dashboard(),
            ) as cluster,
        ):
            yield cluster

    @contextmanager
    def _batch(self) -> Iterator[Any]:
        try:
            import cryptography  # noqa: F401
            import dask_jobqueue
        except ImportError as error:
            raise InputError(
                f'{option("cluster")} needs {error.name}: install simstudy with the extra "cluster"'
            ) from None
        import dask
        from distributed import Security

        _compat.keep_tls_errors_apart()

        def setting(name: str, default: Any) -> Any:
            return dask.config.get(f"jobqueue.{self.cluster}.{name}", None) or default

        with dask.config.set(_NO_PAGES):
            try:
                cluster = getattr(dask_jobqueue, BATCH_SYSTEMS[str(self.cluster)])(
                    security=Security.temporary(),
                    protocol="tls://",
                    shared_temp_directory=setting("shared-temp-directory", os.getcwd()),  # for the keys
                    scheduler_options={"dashboard_address": _LOOPBACK, "dashboard": False}
                    | setting("scheduler-options", {}),
                    worker_extra_args=["--no-dashboard", "--dashboard-address", _LOOPBACK]
                    + setting("worker-extra-args", []),
                )
            except ValueError as error:
                raise InputError(
                    f"set jobqueue.{self.cluster}.cores and .memory in ~/.config/dask/jobqueue.yaml. "
                    f"dask-jobqueue says: {error}"
                ) from None
            with cluster:
                cluster.scale(jobs=self.jobs)
                try:
                    _compat.submit_jobs_now(cluster)
                except (OSError, RuntimeError) as error:
                    raise InputError(f"{self.cluster} did not take the job: {error}") from None
                yield cluster


def _worker_without_dashboard() -> type:
    """LocalCluster turns the dashboard on whenever its address is given, and importing it takes a second."""
    from distributed import Worker

    class PlainWorker(Worker):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options["dashboard"] = False
            super().__init__(*arguments, **options)

    return PlainWorker
