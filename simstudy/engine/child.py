"""The process that runs a worker's blocks, so that a crash or a hang takes nothing else with it."""

import os
import pickle
import queue
import socket
import sys
import threading
import traceback
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from simstudy.core.errors import InputError, RunStopped
from simstudy.core.files import SCRATCH_VARIABLE
from simstudy.core.protocols import Part
from simstudy.core.spec import mistakes_at
from simstudy.core.usercode.importing import relocate
from simstudy.core.usercode.reads import ReadWatcher
from simstudy.engine.block import BlockRunner
from simstudy.engine.heartbeat import Heartbeat, Numba
from simstudy.engine.job import Block, Job, Prepared, RunContext, Step, WorkOrder
from simstudy.engine.keys import readers_in, version_of

_IDLE_SECONDS = 600  # its driver may have been killed


class _Worker:
    def __init__(self, scratch: Path, run_context: RunContext) -> None:
        self._heartbeat = Heartbeat(str(scratch / "heartbeat"))
        self._watcher = ReadWatcher(_enter(run_context, scratch / "study"))
        _check_versions(run_context.versions)
        self._watches_numba = False
        self._open = lru_cache(maxsize=2)(self._load)
        sys.addaudithook(self._watcher.audit)
        sys.addaudithook(self._note_imports)

    def carry_out(self, order: WorkOrder) -> Block | Prepared:
        try:
            job, population, readers = self._open(order.job)
            reply = (
                self._block(job, population, readers, order) if order.cells else _prepared(job, population)
            )
        finally:
            self._heartbeat.rest()
            self._watcher.running(())
        reply.reads = self._watcher.reads()
        return reply

    def _load(self, pickled: bytes) -> tuple[Job, Any, list[set[str]]]:
        job: Job = pickle.loads(pickled)
        parts: list[Part] = [*job.methods.values(), job.source]
        readers = [readers_in(part) for part in parts]
        self._watcher.running(readers[-1])
        if job.prepared is None:
            job.prepared = job.source.prepare()
        return job, job.source.population(job.prepared), readers

    def _block(self, job: Job, population: Any, readers: list[set[str]], order: WorkOrder) -> Block:
        wanted = {method for _, method in order.cells}
        for position, (key, method) in enumerate(job.methods.items()):
            if key in wanted:
                self._watcher.running(readers[position])
                method.load_for(job.source)
        self._watch_numba()

        def mark(step: Step) -> None:
            self._watcher.running(readers[step.method])
            self._heartbeat.begin(step)

        block = BlockRunner(job, population, order, mark).run()
        if order.twice:
            block.again = (
                BlockRunner(job, population, replace(order, stop=block.stop, least_stop=block.stop), mark)
                .run()
                .fits
            )
        return block

    def _note_imports(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import":
            self._heartbeat.imports = len(sys.modules)
            self._watch_numba()

    def _watch_numba(self) -> None:
        """Compiling must not count against a fit's timeout."""
        events = sys.modules.get("numba.core.event")
        if self._watches_numba or not hasattr(events, "trigger_event"):
            return
        self._watches_numba = True
        for kind, state in (("numba:compiler_lock", Numba.LOADING), ("numba:compile", Numba.COMPILING)):
            events.register(kind, _listener(events, self._heartbeat, state))  # type: ignore[union-attr]


def _listener(events: Any, heartbeat: Heartbeat, state: Numba) -> Any:
    outer: list[Numba] = []

    class Listener(events.Listener):
        def on_start(self, event: Any) -> None:
            outer.append(heartbeat.numba)
            heartbeat.numba = max(state, heartbeat.numba)

        def on_end(self, event: Any) -> None:
            heartbeat.numba = outer.pop()

    return Listener()


def _prepared(job: Job, population: Any) -> Prepared:
    truths = {}
    for key, posed in job.posed_estimands.items():
        with mistakes_at(f"estimands.{posed.name}"):
            truths[key] = posed.truth(population)
    return Prepared(job.prepared or {}, {k: float(v) for k, v in population.facts().items()}, truths)


def _check_versions(versions: dict[str, str]) -> None:
    for name, wanted in versions.items():
        if (found := version_of(name)) != wanted:
            raise RunStopped(
                f"The worker on {socket.gethostname()} is refused: it has {name} {found}, and this run has "
                f"{wanted}. Install the same versions everywhere, and restart Python if they just changed."
            )


def _enter(run_context: RunContext, copy: Path) -> Path:
    """Moves to the study's folder or, if its files are not on this machine, to a copy of them."""
    folder, files = Path(run_context.folder), run_context.files
    present = all((folder / name).is_file() and (folder / name).read_bytes() == files[name] for name in files)
    if not (present and folder.is_dir()):
        copy.mkdir()
        for name, contents in files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(contents)
        relocate(folder, copy)
        folder = copy
    os.chdir(folder)
    return Path.cwd()


def _receive(pipe: BinaryIO, orders: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            orders.put(pickle.load(pipe))
    finally:
        os._exit(0)  # the supervisor has gone


def main(scratch: str) -> None:
    if sys.platform == "win32":  # a crash must end the process, and not wait in a dialog
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_NOGPFAULTERRORBOX)
    os.environ[SCRATCH_VARIABLE] = scratch
    # The user's code may print or read, so the pipes move off the standard streams.
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if os.name == "posix":  # a fork that kept the pipe open would hide this process's death
        os.register_at_fork(after_in_child=lambda: os.dup2(0, replies.fileno()))
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(pipe, orders), daemon=True).start()
    worker = None
    while True:
        try:
            run_context, order = orders.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            os._exit(0)
        reply: Any
        try:
            worker = worker or _Worker(Path(scratch), run_context)
            reply = worker.carry_out(order)
        except (InputError, RunStopped) as error:
            reply = error
        except BaseException:
            reply = RunStopped(f"A worker could not set up the study:\n{traceback.format_exc()}")
        sys.stdout.flush()
        pickle.dump(reply, replies)
        replies.flush()
