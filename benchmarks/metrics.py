"""Times the metrics against comprisk, riskRegression, survival and geepack."""

import warnings

from harness import HORIZON, SIZES, Cohort, cohort, heading, np, python_peer, r_peer, seconds, show

import simstudy as ss

TIMES = np.linspace(0, HORIZON, 21)

PYTHON = """
import comprisk
at = np.array([HORIZON])
out["scores"] = seconds(lambda: comprisk.score_cr({"m": risk[:, None]}, time, event, at, n_jobs=1))
out["concordance"] = seconds(lambda: comprisk.concordance_index_cr(event, time, risk))
"""

R = f"""
suppressMessages({{library(riskRegression); library(survival); library(prodlim); library(geepack)}})
data.table::setDTthreads(1)
far <- ifelse(d$event == 2, 1000, d$time)
out$concordance <- seconds(function() concordancefit(Surv(far, d$event == 1), d$risk, ymax = {HORIZON}))
if (nrow(d) <= 4000) {{  # beyond that, these take minutes or gigabytes
  out$scores <- seconds(function() Score(
    list(d$risk), Hist(time, event) ~ 1, d, times = {HORIZON}, cause = 1, null.model = FALSE
  ))
  d$l <- log(-log(1 - pmin(d$risk, 0.9999))); d$id <- seq_len(nrow(d))
  out$slope <- seconds(function() {{
    d$pseudo <- drop(jackknife(prodlim(Hist(time, event) ~ 1, d), times = {HORIZON}, cause = 1))
    geese(pseudo ~ offset(l) + l, data = d, id = id, scale.fix = TRUE, mean.link = "cloglog")
  }})
}}
"""


def measure(data: Cohort, with_peers: bool = True) -> None:
    y, risk = ss.outcome(data["time"], data["event"]), data["risk"]
    curves, other = np.outer(risk, TIMES / HORIZON), np.sqrt(risk)
    peers = {"comprisk, no SEs": python_peer(PYTHON, data), "R": r_peer(R, data)} if with_peers else {}

    for work, key, metrics in [
        ("AUC and Brier score with SEs", "scores", ["auc", "brier"]),
        ("Harrell's C with SE", "concordance", ["harrell_c"]),
        ("Calibration slope with SE", "slope", ["calibration_slope"]),
    ]:
        ours = seconds(lambda metrics=metrics: ss.score(risk, y, HORIZON, metrics=metrics))
        show(work, ours, {name: times[key] for name, times in peers.items() if key in times})

    def points() -> np.ndarray:
        observed = ss.metrics.Observed.of(data["time"], data["event"], HORIZON)
        return ss.metrics.Scores(observed, risk, curves, TIMES, threshold=0.2).values(ss.metrics.METRICS)

    for work, call in {
        "All 16 metrics with SEs": lambda: ss.score(curves, y, HORIZON, times=TIMES, threshold=0.2),
        "All 16 metrics without, on arrays": points,
        "Two models compared": lambda: ss.compare(risk, other, y, HORIZON),
        "Calibration groups": lambda: ss.metrics.calibration_groups(risk, y, HORIZON),
        "Loess calibration curve": lambda: ss.metrics.calibration_curve(risk, y, HORIZON, smoother="loess"),
        "ROC curve": lambda: ss.metrics.roc_curve(risk, y, HORIZON),
        "Decision curve, 99 thresholds": lambda: ss.metrics.decision_curve(risk, y, HORIZON),
    }.items():
        show(work, seconds(call))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "not estimable")
    for n in SIZES:
        for tied in (False, True):
            heading(f"Metrics, n = {n:,}, {'tied' if tied else 'untied'}")
            measure(cohort(n, tied=tied))
    heading("Metrics, n = 1,000,000, untied")
    measure(cohort(1_000_000, p=2), with_peers=False)
