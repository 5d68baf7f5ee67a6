"""What differs between batch systems: how each lists jobs, and what its states mean."""

import getpass
import re
import subprocess
from dataclasses import dataclass
from typing import Literal, NamedTuple

State = Literal["queued", "running", "ended", "stuck"]


class Listed(NamedTuple):
    state: State
    words: str  # the batch system's own


@dataclass(frozen=True)
class BatchSystem:
    """The patterns match a whole state, but `stuck` any part of a job's line. Any other state is queued."""

    cluster: str  # dask-jobqueue's class
    listing: tuple[str, ...]
    state_column: int
    running: str
    ended: str
    stuck: str = "(?!)"  # accepted, but it can never start

    def jobs(self) -> dict[str, Listed]:
        """The user's jobs by number. Raises `OSError` if the batch system does not answer."""
        command = [part.format(user=getpass.getuser()) for part in self.listing]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20)
        except subprocess.TimeoutExpired as error:
            raise OSError(str(error)) from None
        if done.returncode:
            raise OSError(f"{command[0]}: {done.stderr.strip()}")
        return self.parsed(done.stdout)

    def parsed(self, listing: str) -> dict[str, Listed]:
        rows = [row for row in map(str.split, listing.splitlines()) if len(row) > self.state_column]
        return {row[0].partition(".")[0]: Listed(self._state(row), " ".join(row)) for row in rows}

    def _state(self, row: list[str]) -> State:
        if re.fullmatch(self.ended, row[self.state_column]):
            return "ended"
        if re.fullmatch(self.running, row[self.state_column]):
            return "running"
        return "stuck" if re.search(self.stuck, " ".join(row)) else "queued"


BATCH_SYSTEMS = {
    "slurm": BatchSystem(
        "SLURMCluster",
        ("squeue", "--noheader", "--user={user}", "--states=all", "--format=%i %T %r"),
        state_column=1,
        running="RUNNING|COMPLETING",
        ended="COMPLETED|CANCELLED|FAILED|TIMEOUT|PREEMPTED|NODE_FAIL|BOOT_FAIL|OUT_OF_MEMORY|DEADLINE",
        stuck="Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid|PerJob|launch failed",
    ),
    "pbs": BatchSystem("PBSCluster", ("qstat",), state_column=4, running="R|E", ended="C|F|X"),
    "sge": BatchSystem(
        "SGECluster", ("qstat",), state_column=4, running="R?[rt]", ended="z", stuck=r" Eh?R?qw "
    ),
    "lsf": BatchSystem(
        "LSFCluster",
        ("bjobs", "-a", "-noheader", "-o", "jobid stat exit_reason"),
        state_column=1,
        running="RUN",
        ended="DONE|EXIT",
    ),
}
