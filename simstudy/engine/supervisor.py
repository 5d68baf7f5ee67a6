"""Runs orders in child processes. A fit that kills its child or overruns is recorded, and left out."""

import atexit
import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

from simstudy.core.errors import RunStopped
from simstudy.core.fits import Status
from simstudy.core.signals import how_it_ended
from simstudy.engine import heartbeat
from simstudy.engine.job import RunContext, Step, WorkOrder
from simstudy.engine.process_tree import ProcessTree

_THREAD_LIMITS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREAD_LIMITS} | {
    "PYTHONHASHSEED": "0",
    # glibc would give memory back after each fit and fault it in again, a third of a large fit's time.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}
_START = """
import json, sys
sys.path[:] = json.loads(sys.argv[1])
from simstudy.engine.child import main
main(sys.argv[2])
"""


class _Lost(Exception):
    def __init__(self, step: Step | None, status: Status, message: str) -> None:
        self.step, self.status, self.message = step, status, message


class _Child:
    def __init__(self, run: str) -> None:
        self.run = run
        self.busy = self.used = self.is_extra = False
        self._scratch = tempfile.TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True)
        page = Path(self._scratch.name, "heartbeat")
        page.write_bytes(bytes(heartbeat.SIZE))
        self.heartbeat = heartbeat.Heartbeat(str(page))
        paths = json.dumps([os.path.abspath(path) for path in sys.path])
        self._tree = ProcessTree(
            [sys.executable, "-c", _START, paths, self._scratch.name],
            self._scratch.name,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT,
        )
        self.process = self._tree.process
        self._overrun: _Lost | None = None

    def call(self, run_context: RunContext, order: WorkOrder, timeouts: list[float | None]) -> Any:
        """`timeouts` are by method, with the one for data and targets last."""
        assert self.process.stdin and self.process.stdout
        finished = threading.Event()
        watchdog = threading.Thread(target=self._watch, args=(timeouts, finished), daemon=True)
        watchdog.start()
        try:
            pickle.dump((run_context, order), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            how = how_it_ended(self.process.wait())
            self.kill()
            raise self._overrun or _Lost(self.heartbeat.step, Status.CRASHED, f"the process {how}") from None
        finally:
            finished.set()
            watchdog.join()

    def _watch(self, timeouts: list[float | None], finished: threading.Event) -> None:
        seen, since = None, monotonic()
        while any(timeouts) and not finished.wait(0.02):
            step = self.heartbeat.step
            # Imports and compilation restart the clock, as only a process's first fit pays for them.
            if step is None or (step, self.heartbeat.imports) != seen or self.heartbeat.numba:
                seen, since = (step, self.heartbeat.imports), monotonic()
            elif (limit := timeouts[step.method]) and monotonic() - since > limit:
                self._overrun = _Lost(step, Status.TIMED_OUT, f"no result within {limit:g} s")
                self.kill()
                return

    def kill(self) -> None:
        """With any program that the user's code started."""
        self._tree.kill()

    def close(self) -> None:
        self.kill()
        self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with suppress(OSError):
                pipe.close()
        self.heartbeat.close()  # Windows does not delete a mapped file
        self._scratch.cleanup()


class _Children:
    """The children of this process. Each serves one run, so none holds code or data from an earlier one."""

    def __init__(self) -> None:
        self._all: list[_Child] = []
        self._ended: set[str] = set()
        self._lock = threading.Lock()

    def start(self, run: str, count: int) -> None:
        """Lets children start while the caller does something else."""
        with self._lock:
            self._all += [_Child(run) for _ in range(count)]

    def take(self, run: str, fresh: bool) -> _Child:
        """A `fresh` child has run nothing yet."""
        with self._lock:
            if run in self._ended:
                raise RunStopped("the run has ended")
            self._close([child for child in self._all if not child.busy and child.process.poll() is not None])
            idle = [child for child in self._all if child.run == run and not child.busy]
            child = next((child for child in idle if not (fresh and child.used)), None)
            if child is None:
                self._all.append(child := _Child(run))
                child.is_extra = bool(idle)
            child.busy = child.used = True
            return child

    def release(self, child: _Child) -> None:
        with self._lock:
            child.busy = False
            if child.is_extra or child.run in self._ended or child.process.poll() is not None:
                self._close([child])

    def end(self, run: str | None = None) -> None:
        with self._lock:
            ending = [child for child in self._all if run in (None, child.run)]
            self._ended.update([run] if run else [child.run for child in ending])
            for child in ending:
                child.kill()
            self._close([child for child in ending if not child.busy])

    def compiling(self) -> bool:
        with self._lock:
            return any(child.heartbeat.numba == heartbeat.Numba.COMPILING for child in self._all)

    def _close(self, children: list[_Child]) -> None:
        for child in children:
            self._all.remove(child)
            child.close()


CHILDREN = _Children()
atexit.register(CHILDREN.end)


def supervise(run_context: RunContext, order: WorkOrder, timeouts: list[float | None]) -> Any:
    """The child's reply, which may be an exception. A block that meets a crash ends with that replicate."""
    crashes: Counter[Step | None] = Counter()
    while True:
        child = CHILDREN.take(run_context.run, order.fresh)
        try:
            return child.call(run_context, order, timeouts)
        except _Lost as lost:
            crashes[lost.step] += 1
            # One death may have come from outside, as when a batch job ends, so a crash must repeat to count.
            confirmed = lost.status == Status.TIMED_OUT or crashes[lost.step] > 1
            if lost.step is not None:
                left_out = order.lost | ({lost.step: (lost.status, lost.message)} if confirmed else {})
                order = replace(order, stop=lost.step.replicate + 1, budget=float("inf"), lost=left_out)
            elif confirmed:
                return RunStopped(f"A worker could not set up the study: {lost.message}.")
        finally:
            CHILDREN.release(child)
