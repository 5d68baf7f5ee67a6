"""Keeps a number of batch jobs queued or running until the work is done."""

import asyncio
import re
import shlex
import subprocess
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any, Self

from simstudy.core.errors import InputError, RunStopped
from simstudy.engine.batch_systems import BATCH_SYSTEMS, Listed

_SOONEST, _LATEST = 2.0, 30.0  # seconds between looks at the queue, which lengthen as a run goes on
_PATIENCE = 600.0  # seconds for which the batch system may give no answer
_LAST_LINES = 15
_GONE = Listed("ended", "")


class BatchJobs:
    """`new_job` makes one of dask-jobqueue's jobs from a name. A thread watches them, and `check` reports."""

    def __init__(self, system: str, wanted: int, new_job: Callable[[str], Any]) -> None:
        self._system, self._wanted, self._new_job = system, wanted, new_job
        self._jobs: dict[str, Any] = {}  # by number
        self._names = (f"simstudy-{number}" for number in count())
        self._in_vain = 0  # jobs that ended, or were refused, since any work was finished
        self._failure: Exception | None = None
        self._closing, self._keeper = threading.Event(), threading.Thread(target=self._keep, daemon=True)
        self._answered = self._started = monotonic()
        self.states: Counter[str] = Counter()

    def __enter__(self) -> Self:
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._keeper.join()
        self._cancel(list(self._jobs))

    def check(self, has_worked: bool) -> None:
        """Raises if the jobs cannot be kept up."""
        if has_worked:
            self._in_vain, self._answered = 0, monotonic()
        if self._failure:
            raise self._failure

    def _keep(self) -> None:
        try:
            self._submit_missing(is_first=True)
            while not self._closing.wait(min(_SOONEST + (monotonic() - self._started) / 30, _LATEST)):
                self._drop_ended()
                self._submit_missing()
        except Exception as error:
            self._failure = error

    def _submit_missing(self, is_first: bool = False) -> None:
        while len(self._jobs) < self._wanted and not self._closing.is_set():
            job = self._new_job(next(self._names))
            try:
                asyncio.run(job.start())
            except (OSError, RuntimeError, ValueError) as error:
                words = str(error).rpartition("stderr:")[2].strip() or error
                refusal = f"{self._system} did not take the job: {words}"
                if is_first:
                    raise InputError(refusal) from None
                self._note_loss(refusal)  # a busy system may refuse now and then
                return
            self._jobs[job.job_id] = job
            self.states = self.states + Counter(queued=1)

    def _drop_ended(self) -> None:
        try:
            listed = BATCH_SYSTEMS[self._system].jobs()
        except OSError as error:
            if monotonic() > self._answered + _PATIENCE:
                raise RunStopped(f"{self._system} does not say what became of the jobs: {error}") from None
            return
        self._answered = monotonic()
        found = {number: listed.get(number, _GONE) for number in self._jobs}
        self.states = Counter(state for state, _ in found.values())
        ended = {number: self._jobs[number] for number in found if found[number].state in ("ended", "stuck")}
        self._cancel(list(ended))  # in case one is only missing from the list
        for number, job in ended.items():
            state, words = found[number]
            what = "can never start" if state == "stuck" else "ended"
            self._note_loss(
                f"The last one, {number}, {what}. {self._system} says: "
                f"{words or 'nothing'}{_last_output(job)}"
            )

    def _note_loss(self, words: str) -> None:
        """All may reach their walltime together, and each then gets a second chance."""
        self._in_vain += 1
        if self._in_vain > 2 * self._wanted:
            raise RunStopped(
                f"{self._in_vain} batch jobs in a row finished no work. Mend their settings in "
                "jobqueue.yaml; the walltime must outlast a replicate. The same command then goes "
                f"on.\n{words}"
            )

    def _cancel(self, numbers: list[str]) -> None:
        if jobs := [self._jobs.pop(number) for number in numbers]:
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(
                    [*shlex.split(jobs[0].cancel_command), *numbers], capture_output=True, timeout=60
                )


def _last_output(job: Any) -> str:
    """Every system names a job's output by its number, as in slurm-12.out or dask-worker.e12."""
    name = re.compile(rf".*(-{job.job_id}\.(out|err)|\.[oe]{job.job_id})|{job.job_id}\..*\.(OU|ER)")
    files = sorted(
        path for path in Path(job.log_directory or ".").glob(f"*{job.job_id}*") if name.fullmatch(path.name)
    )
    endings = ((path, path.read_text("utf-8", "replace").splitlines()[-_LAST_LINES:]) for path in files)
    return "".join(f"\n{path} ends:\n  " + "\n  ".join(lines) for path, lines in endings if lines)
