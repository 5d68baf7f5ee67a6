"""Refuses a study whose samples cannot fit where it is to run."""

from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.memory import memory_limit
from simstudy.engine.batch import setting
from simstudy.engine.clusters import WhereToRun
from simstudy.study.compiled import Compiled

_MOST_BYTES_ON_A_CLUSTER = 2**40


def check_memory(compiled: Compiled, where: WhereToRun) -> None:
    needed = max(scenario.source.sample_bytes() for scenario in compiled.scenarios)
    workers, available, advice = 1, _MOST_BYTES_ON_A_CLUSTER, "Make n smaller."
    if where.local_workers:
        workers, available = where.local_workers, memory_limit(where.local_workers)
        if needed <= memory_limit():
            advice = f"Use {option('workers', available // max(needed, 1))}."
    elif where.cluster and (memory := setting(where.cluster, "memory")):
        from dask.utils import parse_bytes

        workers, available = setting(where.cluster, "cores", 1), parse_bytes(memory)
        advice = f"Give a job more memory or fewer cores, under jobqueue.{where.cluster}."
    if needed * workers > available:
        raise InputError(
            f"data: one sample needs about {needed / 2**30:,.1f} GB of memory on each worker, and the limit "
            f"is {available / 2**30:,.1f} GB{f' for all {workers}' * (workers > 1)}. {advice}"
        )
