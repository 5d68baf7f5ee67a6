"""Times the metrics against comprisk, riskRegression, survival and geepack."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import HORIZON, SIZES, Cohort, cohort, np, python_peer, r_peer, seconds
from summaries import Ratios, show_growth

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


PEER_KEYS = {
    "AUC and Brier score with SEs": "scores",
    "Harrell's C with SE": "concordance",
    "Calibration slope with SE": "slope",
}


def works(data: Cohort) -> dict[str, Callable[[], Any]]:
    y, risk = ss.outcome(data["time"], data["event"]), data["risk"]
    curves, other = np.outer(risk, TIMES / HORIZON), np.sqrt(risk)
    score = partial(ss.score, risk, y, HORIZON, 1)
    over_time = partial(ss.score, curves, y, HORIZON, 1, times=TIMES, threshold=0.2)
    return {
        "AUC and Brier score with SEs": partial(score, ["auc", "brier"]),
        "Harrell's C with SE": partial(score, "harrell_c"),
        "Uno's C with SE": partial(score, "uno_c"),
        "Integrated Brier score with SE": partial(over_time, "integrated_brier"),
        "Calibration slope with SE": partial(score, "calibration_slope"),
        "ICI, by spline": partial(score, "ici"),
        "ICI, by loess": partial(score, "ici", smoother="loess"),
        "R²D": partial(score, "r2_d"),
        "All 16 metrics with SEs": over_time,
        "Two models compared": lambda: ss.compare(risk, other, y, HORIZON),
        "Calibration groups": lambda: ss.metrics.calibration_groups(risk, y, HORIZON),
        "ROC curve": lambda: ss.metrics.roc_curve(risk, y, HORIZON),
        "Decision curve, 99 thresholds": lambda: ss.metrics.decision_curve(risk, y, HORIZON),
    }


def main() -> None:
    warnings.filterwarnings("ignore", "not estimable")
    ratios = Ratios("Metrics")
    for n in SIZES:
        for tied in (False, True):
            data = cohort(n, tied=tied)
            peers = {"comprisk, no SEs": python_peer(PYTHON, data), "R": r_peer(R, data)}
            for name, work in works(data).items():
                key = PEER_KEYS.get(name)
                rivals = {peer: times[key] for peer, times in peers.items() if key in times}
                ratios.add(name, n, tied, seconds(work, 0.15), rivals)
    ratios.show()
    show_growth("Metrics", works)


if __name__ == "__main__":
    main()
