"""A Dask cluster on a batch system: its scheduler here, its keys on a shared disk, and its jobs."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simstudy import _compat
from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.engine.batch_jobs import BatchJobs
from simstudy.engine.batch_systems import BATCH_SYSTEMS

LOOPBACK = "127.0.0.1:0"
_CONFIGURATION = "~/.config/dask/jobqueue.yaml"


def setting(system: str, name: str, default: Any = None) -> Any:
    import dask

    return dask.config.get(f"jobqueue.{system}.{name}", None) or default


@contextmanager
def batch_cluster(system: str, count: int) -> Iterator[tuple[Any, BatchJobs]]:
    try:
        import cryptography  # noqa: F401
        import dask_jobqueue
    except ImportError as error:
        raise InputError(
            f'{option("cluster")} needs {error.name}. In simstudy\'s folder: pip install ".[cluster]"'
        ) from None
    _check_settings(system)
    _compat.keep_tls_errors_apart()
    with _keys(setting(system, "shared-temp-directory", ".")) as (security, key_arguments):
        scheduler = {"dashboard_address": LOOPBACK, "dashboard": False} | setting(
            system, "scheduler-options", {}
        )
        try:
            cluster = getattr(dask_jobqueue, BATCH_SYSTEMS[system].cluster)(
                security=security, protocol="tls://", scheduler_options=scheduler
            )
        except ValueError as error:
            raise InputError(f"jobqueue.{system} in {_CONFIGURATION}: {error}") from None
        # dask-jobqueue quotes nothing in a job's script.
        arguments = ["--no-dashboard", "--dashboard-address", LOOPBACK, *map(shlex.quote, key_arguments)]
        options = {
            "python": setting(system, "python", shlex.quote(sys.executable)),
            "protocol": "tls://",
            "worker_extra_args": arguments + setting(system, "worker-extra-args", []),
        }

        def new_job(name: str) -> Any:
            return cluster.job_cls(cluster.scheduler_address, name=name, **options)

        with cluster, BatchJobs(system, count, new_job) as jobs:
            yield cluster, jobs


def _check_settings(system: str) -> None:
    if not (setting(system, "cores") and setting(system, "memory")):
        raise InputError(f"set jobqueue.{system}.cores and .memory in {_CONFIGURATION}")
    directives = " ".join(
        [*setting(system, "job-extra-directives", []), setting(system, "resource-spec", "")]
    )
    if system == "sge" and setting(system, "cores") > 1 and "-pe " not in directives:
        raise InputError(
            "SGE is not told a job's cores or memory, so all its workers would share one slot. Under "
            f"jobqueue.sge in {_CONFIGURATION}, ask in your site's words, such as "
            f'job-extra-directives: ["-pe smp {setting(system, "cores")}"] and resource-spec: h_vmem=2G'
        )


@contextmanager
def _keys(shared: str) -> Iterator[tuple[Any, list[str]]]:
    """New ones, in a folder that only the user can read, and the arguments that lead a worker to them."""
    from distributed import Security

    security, parent = Security.temporary(), Path(os.path.expandvars(shared)).expanduser().absolute()
    with tempfile.TemporaryDirectory(
        prefix=".simstudy-keys-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        arguments = []
        for name, flag in (("ca_file", "ca-file"), ("worker_cert", "cert"), ("worker_key", "key")):
            (path := Path(folder, name)).write_text(getattr(security, f"tls_{name}"), "ascii")
            setattr(security, f"tls_{name}", str(path))
            arguments += [f"--tls-{flag}", str(path)]
        yield security, arguments
