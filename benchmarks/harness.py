"""What the benchmark scripts share: data, a timer, the peers' environments and the printed table.

Peers run in environments of their own, which `make peers` creates in benchmarks/.peers.
"""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")
os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import numpy as np  # noqa: E402  (BLAS reads its thread count on import)

HERE = Path(__file__).parent
PEERS = HERE / ".peers"
SIZES = (200, 4000, 100_000)
HORIZON = 5.0

Cohort = dict[str, np.ndarray]


def cohort(n: int, p: int = 10, tied: bool = False, seed: int | None = None) -> Cohort:
    """`time`, `event` (two causes), `X`, a 0/1 `group` and a predicted `risk`. New data on each call."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    index = X @ rng.normal(scale=0.8 / np.sqrt(p), size=(p, 2))
    latent = np.column_stack([rng.exponential(12, n), rng.exponential(10, (n, 2)) * np.exp(-index)])
    latent[:, 0] = np.minimum(latent[:, 0], 8)
    time = latent.min(axis=1)
    return {
        "time": np.ceil(time * 12) / 12 if tied else time,
        "event": latent.argmin(axis=1),
        "X": X,
        "group": (X[:, 0] > 0).astype(np.int64),
        "risk": -np.expm1(-0.35 * np.exp(index[:, 0])),
    }


def seconds(work: Callable[[], Any], budget: float = 0.3) -> float:
    """The median time of a call, after one call to warm up. A slow call is timed once."""
    work()
    times: list[float] = []
    while sum(times) < budget:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return float(np.median(times))


def python_peer(script: str, data: Cohort) -> dict[str, float]:
    """Runs `script` among the Python peers, with the arrays of `data`, `np` and `seconds` in scope.

    The script fills the dict `out` with numbers by name.
    """
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/data.npz", **data)
        head = f"from harness import *\nglobals().update(np.load('{folder}/data.npz'))\nout = {{}}\n"
        program = f"{head}{textwrap.dedent(script)}\nprint()\nprint(json.dumps(out))"
        return _last_line([PEERS / "python/bin/python", "-c", program])


def r_peer(script: str, data: Cohort, program: Path = PEERS / "r/bin/Rscript") -> dict[str, float]:
    """As `python_peer` in R, with the data frame `d` (covariates x1, ...), the matrix `X` and `seconds`."""
    columns = {name: values for name, values in data.items() if name != "X"}
    columns |= {f"x{j + 1}": column for j, column in enumerate(data["X"].T)}
    with tempfile.TemporaryDirectory() as folder:
        table = np.column_stack(list(columns.values()))
        np.savetxt(f"{folder}/data.csv", table, delimiter=",", header=",".join(columns), comments="")
        Path(folder, "peer.R").write_text(
            f"""
            d <- read.csv("{folder}/data.csv"); X <- as.matrix(d[grep("^x[0-9]", names(d))]); out <- list()
            seconds <- function(work, budget = 0.3) {{
              work(); times <- c()
              while (sum(times) < budget) {{
                start <- Sys.time(); work(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
              }}
              median(times)
            }}
            {script}
            cat("\\n", jsonlite::toJSON(out, auto_unbox = TRUE, digits = NA), "\\n")
        """,
            "utf-8",
        )
        return _last_line([program, f"{folder}/peer.R"])


def _last_line(command: list[Any]) -> dict[str, float]:
    if not command[0].exists():
        sys.exit(f"{command[0]} is missing: run `make peers`")
    path = f"{command[0].parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=HERE, capture_output=True, text=True, env=os.environ | {"PATH": path})
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.strip().splitlines()[-1])


def show(work: str, ours: float, peers: dict[str, float] | None = None) -> None:
    """Prints a row of a Markdown table: our time, the fastest peer's, and the ratio."""
    peer = " | "
    if peers:
        name = min(peers, key=peers.__getitem__)
        peer = f"{name}, {_duration(peers[name])} | {peers[name] / ours:.1f}×"
    print(f"| {work} | {_duration(ours)} | {peer} |", flush=True)


def heading(title: str) -> None:
    print(f"\n| {title} | simstudy | Fastest peer | Ratio |\n|---|---|---|---|", flush=True)


def _duration(time: float) -> str:
    return f"{time:.3g} s" if time >= 1 else f"{time * 1000:.3g} ms"
