"""The reference study per replicate, beside a bare Python loop and SimDesign; and the cost of starting."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from harness import HERE, cohort, heading, python_peer, r_peer, show

import simstudy as ss

REFERENCE = HERE / "reference_study.toml"
SIMSTUDY = str(Path(sys.executable).with_name("simstudy"))

# The peers get the solved scales for nothing, and store nothing.
PYTHON_LOOP = """
    import comprisk, pycmprsk, survival
    rng = np.random.default_rng()
    def replicate():
        X = rng.standard_normal(({n}, 5))
        first = rng.standard_exponential({n}) * np.exp(-X @ [0.5, -0.3, 0.2, 0.1, 0])
        first = {failure} * first ** (1 / 1.2)
        second = {death} * rng.standard_exponential({n}) * np.exp(-X @ [0.3, 0.3, 0, -0.2, 0.1])
        latent = np.array([np.minimum(rng.exponential({censoring}, {n}), 5), first, second])
        time, event = latent.min(axis=0), latent.argmin(axis=0)
        case = (event == 1).astype(int)
        pycmprsk.cuminc(time, case), pycmprsk.cuminc(time, event)
        survival.regression.coxph_fit(time, case, X)
        comprisk.FineGrayRegression(robust_se=True).fit(X, time=time, event=event)
    out["Python loop"] = seconds(replicate, 3)
"""
SIMDESIGN = """
    suppressMessages({{library(SimDesign); library(survival); library(cmprsk)}})
    generate <- function(condition, fixed_objects) {{
      X <- matrix(rnorm(5 * {n}), {n})
      first <- {failure} * (rexp({n}) * exp(-X %*% c(0.5, -0.3, 0.2, 0.1, 0)))^(1 / 1.2)
      second <- {death} * rexp({n}) * exp(-X %*% c(0.3, 0.3, 0, -0.2, 0.1))
      latent <- cbind(pmin({censoring} * rexp({n}), 5), first, second)
      list(X = X, time = pmin(latent[, 1], first, second), event = max.col(-latent, "first") - 1)
    }}
    analyse <- function(condition, dat, fixed_objects) with(dat, {{
      km <- summary(survfit(Surv(time, event == 1) ~ 1), times = 5)
      aj <- timepoints(cuminc(time, event), 4.99)
      cox <- coxph(Surv(time, event == 1) ~ X); fg <- crr(time, event, X)
      c(km = 1 - km$surv, aj = aj$est[1], cox = coef(cox)[[1]], fg = fg$coef[[1]])
    }})
    setwd(tempdir())
    out$SimDesign <- system.time(runSimulation(
      createDesign(n = {n}), 40, generate, analyse,
      function(condition, results, fixed_objects) colMeans(results),
      verbose = FALSE, save = FALSE))[["elapsed"]] / 40
"""


def command(*arguments: object, **environment: str) -> float:
    """The wall time of a command in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        start = perf_counter()
        subprocess.run(
            list(map(str, arguments)),
            cwd=folder,
            env=os.environ | environment,
            check=True,
            capture_output=True,
        )
        return perf_counter() - start


def run(study: Path, replicates: int, *options: object, **environment: str) -> float:
    return command(SIMSTUDY, "run", study, "--replicates", replicates, "--no-report", *options, **environment)


def per_replicate(n: int, replicates: int) -> None:
    """Start-up drops out of the difference between a long run and a short one."""
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text(REFERENCE.read_text("utf-8").replace("n = 1000", f"n = {n}"), "utf-8")
        facts = ss.load_study(study).population().facts()

        def by_command(count: int) -> float:
            return run(study, count, "--workers", 1)

        def by_python(count: int) -> float:
            start = perf_counter()
            ss.run(
                study, tempfile.mkdtemp(dir=folder), replicates=count, workers=1, report=False, progress=False
            )
            return perf_counter() - start

        scales = {name: facts[f"scale[{name}]"] for name in ("failure", "death")}
        settings = {"n": n, "censoring": facts["censoring_scale"], **scales}
        peers = python_peer(PYTHON_LOOP.format(**settings), cohort(1))
        for name, timed in (("`simstudy run`", by_command), ("`ss.run`", by_python)):
            ours = median((timed(replicates + 2) - timed(2)) / replicates for _ in range(3))
            show(f"n = {n:,}, {name}", ours, peers)
        if n == 1000:
            show(f"n = {n:,}, `ss.run`", ours, r_peer(SIMDESIGN.format(**settings), cohort(1)))


def start_up() -> None:
    heading("Starting")
    imports = median(command(sys.executable, "-c", "import distributed, xarray, numba") for _ in range(5))
    baseline = {"importing distributed, xarray and numba": imports}
    show("`simstudy --help`", median(command(SIMSTUDY, "--help") for _ in range(5)), baseline)
    show("10 replicates, no report", median(run(REFERENCE, 10) for _ in range(5)), baseline)
    with tempfile.TemporaryDirectory() as empty:
        show("The same, first after an install", run(REFERENCE, 10, NUMBA_CACHE_DIR=empty))
    with tempfile.TemporaryDirectory() as out:
        run(REFERENCE, 20_000, "--out", out)
        show("20,000 replicates again, all reused", run(REFERENCE, 20_000, "--out", out))
        show("`simstudy export` of them", command(SIMSTUDY, "export", out, "fits.csv"))
        show("`simstudy report` of them", command(SIMSTUDY, "report", out))
    show("`simstudy check`", command(SIMSTUDY, "check", REFERENCE))


def main() -> None:
    run(REFERENCE, 2)
    heading("The reference study, per replicate on one worker")
    for n, replicates in ((200, 15_000), (1000, 8000), (4000, 2500), (100_000, 60)):
        per_replicate(n, replicates)
    start_up()


if __name__ == "__main__":
    main()
