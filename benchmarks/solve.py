"""The size of a trial, by `solve`, by a grid and by SimDesign's SimSolve; and how well intervals cover."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import NormalDist
from time import perf_counter

from harness import cohort, np, r_peer

import simstudy as ss

SEEDS = 200
TRIAL = """
seed = {seed}
replicates = 1
factors.size = [100, 300]
estimands.same = {{ kind = "test", of = "incidence", covariate = "treated" }}
methods.gray = {{ kind = "gray_test" }}

[data]
n = "$size"
horizon = 3
accrual = 3
follow_up = 5
censoring = {{ scale = 20 }}
covariates = {{ treated = {{ kind = "arm" }} }}
causes = [
    {{ name = "relapse", risk = 0.3, given = {{ treated = 0 }}, effects = {{ treated = "log(0.65)" }} }},
    {{ name = "death", risk = 0.2, given = {{ treated = 0 }} }},
]
"""
# It is given a bracket that holds the answer, and stops at the same precision, which it states for the power.
SIM_SOLVE = """
    suppressMessages(library(SimDesign)); calls <- 0
    generate <- function(condition, fixed_objects) {
      n <- condition$N; calls <<- calls + 1; arm <- rep_len(0:1, n); total <- log(2) / 3
      lost <- pmin(rexp(n, 1 / 20), runif(n, 2, 5))
      relapse <- rexp(n, 0.6 * total * 0.65^arm); death <- rexp(n, 0.4 * total)
      time <- pmin(lost, relapse, death)
      list(time = time, event = (time == relapse) + 2 * (time == death), arm = arm)
    }
    analyse <- function(condition, dat, fixed_objects)
      c(p = cmprsk::cuminc(dat$time, dat$event, dat$arm)$Tests[1, "pv"])
    summarise <- function(condition, results, fixed_objects) EDR(results, alpha = 0.05)
    out$seconds <- system.time(found <- SimSolve(
      createDesign(N = NA), c(100, 1500), 0.8, generate, analyse, summarise, save = FALSE, verbose = FALSE,
      predCI.tol = 0.0155, maxiter = 500))[["elapsed"]]
    out$level <- found$N; out$replicates <- calls
"""


def solved(folder: Path, seed: int, **options: object) -> ss.Solution:
    (folder / "trial.toml").write_text(TRIAL.format(seed=seed), "utf-8")
    quiet = {"out": folder / str(seed), "report": False, "progress": False}
    return ss.solve(folder / "trial.toml", "size", "rejection", 0.8, **quiet, **options)


def timed_command(folder: Path, seed: int, workers: int) -> float:
    (folder / "trial.toml").write_text(TRIAL.format(seed=seed), "utf-8")
    options = f"--for size --measure rejection --target 0.8 --out {seed} --workers {workers}".split()
    start = perf_counter()
    subprocess.run(
        [sys.executable, "-m", "simstudy", "solve", "trial.toml", *options],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return perf_counter() - start


def grid_replicates() -> float:
    """Ten levels, with interpolation between two, whose variance is on average 2/3 of one level's."""
    normal = NormalDist()
    slope = normal.pdf(normal.inv_cdf(0.8)) * (normal.inv_cdf(0.975) + normal.inv_cdf(0.8)) / 2
    return 10 * 2 / 3 * 0.8 * 0.2 * (normal.inv_cdf(0.975) / slope / np.log(1.02)) ** 2


def main() -> None:
    import pandas as pd

    first = int(np.random.default_rng().integers(10**6))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed_command(folder, first, 2)  # which compiles
        ours = {
            workers: np.median([timed_command(folder, first + 10 * workers + k, workers) for k in range(5)])
            for workers in (1, 2)
        }
        peers = [r_peer(SIM_SOLVE, cohort(10)) for _ in range(3)]
        peer = {key: np.median([one[key] for one in peers]) for key in peers[0]}
        print("\n| The trial's size | Time | Replicates |\n|---|---|---|")
        print(f"| SimSolve, one core | {peer['seconds']:.3g} s | {peer['replicates']:,.0f} |")
        for workers, time in ours.items():
            print(
                f"| `simstudy solve`, {workers} workers | {time:.3g} s, {peer['seconds'] / time:.1f}× | |",
                flush=True,
            )
        exact = solved(folder, first + 99, precision=0.003, max_replicates=10**6).table().iloc[0]
        rows = pd.concat(solved(folder, first + 100 + k).table() for k in range(SEEDS))
    covered = ((rows.lower <= exact.level) & (exact.level <= rows.upper)).mean()
    print(f"\nA long search gives {exact.level} ({exact.lower} to {exact.upper}).")
    print(
        f"Over {SEEDS} seeds the mean is {rows.level.mean():.1f}, and {covered:.1%} of intervals hold that."
    )
    used, grid = rows.replicates.mean(), grid_replicates()
    print(f"A search takes {used:,.0f} replicates, and a grid {grid:,.0f}: {grid / used:.1f} times as many.")


if __name__ == "__main__":
    main()
