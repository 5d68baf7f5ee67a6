"""Times bootstrap validation against the same resampling with mets, survival and riskRegression."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from harness import HORIZON, Cohort, cohort, heading, r_peer, show

import simstudy as ss
from simstudy.cohorts.models import LABELS, Regression
from simstudy.cohorts.patients import Patients
from simstudy.cohorts.resampling import Engine, Refitting, Work
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.store import Store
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


def resampling(data: Cohort, models: dict[str, Regression], metrics: Sequence[str]) -> float:
    """On one worker, from an empty store: starting the worker and storing every prediction are included."""
    names = tuple(f"x{j}" for j in range(data["X"].shape[1]))
    patients = Patients(data["time"], data["event"], data["X"], names, 1, HORIZON)
    work = Work("patients", patients, Refitting(metrics=tuple(metrics), threshold=0.2), models, RESAMPLES)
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
    two = {"cox": Regression(name="cox"), "fine_gray": Regression(name="fine_gray")}
    three = {name: Regression(name=name, net=name == "cox") for name in LABELS}
    resampling(cohort(200), three, ss.metrics.METRICS)  # compiles
    heading(f"{RESAMPLES} bootstrap resamples, n = 4,000, 10 terms")
    peer = {"mets, survival, riskRegression": RESAMPLES * r_peer(R, data)["resample"]}
    show("Cox and Fine-Gray, AUC and Brier score, one core", resampling(data, two, ["auc", "brier"]), peer)
    show("Three models, both views, all 16 metrics, one core", resampling(data, three, ss.metrics.METRICS))
    show("All of `validate` with its report, all cores", command(data))
