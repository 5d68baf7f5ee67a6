"""Times bootstrap validation against the same resampling with mets, survival and riskRegression."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from harness import HORIZON, Cohort, cohort, heading, r_peer, show

import simstudy as ss
from simstudy.cohorts.candidates import Candidate
from simstudy.cohorts.resampling import Engine, Work
from simstudy.cohorts.tasks import Refitting, WholeCohort
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.store import Store
from simstudy.evaluation.subjects import Subjects
from simstudy.report.progress import Progress

RESAMPLES = 500

# One resample: refit Cox and Fine-Gray, and score both on it and on the cohort, without standard errors.
R = f"""
suppressMessages({{library(riskRegression); library(survival); library(prodlim); library(mets)}})
data.table::setDTthreads(1)
terms <- colnames(X)
out$resample <- seconds(function() {{
  rows <- sample(nrow(d), replace = TRUE); b <- d[rows, ]
  cox <- coxph(reformulate(terms, "Surv(time, event == 1)"), b, x = TRUE)
  fg <- cifregFG(reformulate(terms, "Event(time, event)"), b, cause = 1)
  risks <- list(
    drop(riskRegression::predictRisk(cox, d, {HORIZON})),
    drop(predict(fg, d, times = {HORIZON}, se = FALSE)$cif)
  )
  score <- function(risks, d) Score(
    risks, Hist(time, event) ~ 1, d, times = {HORIZON}, cause = 1, null.model = FALSE, se.fit = FALSE,
    contrasts = FALSE
  )
  list(score(lapply(risks, `[`, rows), b), score(risks, d))
}}, budget = 8)
"""


def resampling(data: Cohort, models: dict[str, Candidate], metrics: Sequence[str]) -> float:
    """On one worker, from an empty store: starting the worker and storing every prediction are included."""
    names = tuple(f"x{j}" for j in range(data["X"].shape[1]))
    sample = ss.Sample(ss.Outcome(data["time"], data["event"]), data["X"], ss.Columns(names), HORIZON)
    source = WholeCohort.of("patients", Subjects(sample, 1, HORIZON, threshold=0.2))
    work = Work(source, Refitting(metrics=tuple(metrics)), models, RESAMPLES)
    start = perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Store.writing(Path(folder)) as store,
        Engine(store, 1, WhereToRun(1), Progress(False)) as engine,
    ):
        assert not any(fits.status.any() for fits in engine.run("", [work])[0].values())
    return perf_counter() - start


def command(data: Cohort) -> float:
    import pandas as pd

    table = pd.DataFrame(data["X"]).add_prefix("x")
    options = {"time": "time", "event": "event", "formula": " + ".join(table), "horizon": HORIZON}
    start = perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        ss.validate(
            table.assign(time=data["time"], event=data["event"]), **options, out=folder, progress=False
        )
    return perf_counter() - start


if __name__ == "__main__":
    data = cohort(4000, seed=1)
    two = {"cox": Candidate(method=ss.methods.Cox()), "fine_gray": Candidate(method=ss.methods.FineGray())}
    three = two | {
        "cox": Candidate(method=ss.methods.Cox(), net=True, proportional=True),
        "cause_specific_cox": Candidate(method=ss.methods.CauseSpecificCox()),
    }
    resampling(cohort(200), three, ss.metrics.METRICS)  # compiles
    heading(f"{RESAMPLES} bootstrap resamples, n = 4,000, 10 terms")
    peer = {"mets, survival, riskRegression": RESAMPLES * r_peer(R, data)["resample"]}
    show("Cox and Fine-Gray, AUC and Brier score, one core", resampling(data, two, ["auc", "brier"]), peer)
    show("Three models, both views, all 16 metrics, one core", resampling(data, three, ss.metrics.METRICS))
    show("All of `validate` with its report, all cores", command(data))
