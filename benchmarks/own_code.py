"""The cost of a call into R, of a generator's table, and of weights from a Cox model of censoring."""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

from harness import HORIZON, PEERS, SIZES, Cohort, cohort, heading, np, r_peer, seconds, show

import simstudy as ss

R_CODE = "idle <- function(sample) list(it = list(value = 1, se = 1))"
# The survival package has no such weights, so they are worked out here. That takes quadratic time.
R_PEERS = f"""
    suppressMessages(library(survival))
    censoring <- function() {{
      model <- coxph(Surv(time, event == 0) ~ X, d)
      steps <- basehaz(model)
      list(relative = exp(model$linear.predictors), H = stepfun(steps$time, c(0, steps$hazard), right = TRUE))
    }}
    if (nrow(d) <= 4000) out[["Fine-Gray/R coxph on weighted rows"]] <- seconds(function() {{
      G <- censoring(); rows <- finegray(Surv(time, factor(event)) ~ ., cbind(d, id = seq_len(nrow(d))))
      w <- exp(-G$relative[rows$id] * pmax(G$H(rows$fgstop) - G$H(d$time[rows$id]), 0))
      coxph(Surv(fgstart, fgstop, fgstatus) ~ X[rows$id, ], rows, weights = w, cluster = id)
    }})
    out[["Pseudo-value regression/R weighted glm"]] <- seconds(function() {{
      G <- censoring()
      w <- exp(G$relative * G$H(pmin(d$time, {HORIZON}))) * (d$event > 0 | d$time > {HORIZON})
      glm((d$event == 1 & d$time <= {HORIZON}) ~ X, quasibinomial("cloglog"), weights = w)
    }})
"""


def calls(data: Cohort) -> None:
    names = tuple(f"x{j}" for j in range(data["X"].shape[1]))
    columns = {"time": data["time"], "event": data["event"]} | dict(zip(names, data["X"].T, strict=True))
    source = ss.mechanisms.SurvivalGenerator(
        function=lambda rng, n: columns, n=len(data["time"]), horizon=HORIZON, causes=["a", "b"]
    )
    population, rng = source.population({}), np.random.default_rng()
    sample, method = population.draw(rng), ss.methods.R(function="idle.R:idle")
    show(f"n = {len(sample):,}, a method in R that does nothing", seconds(lambda: method.fit(sample, rng)))
    show(f"n = {len(sample):,}, checking a generator's table", seconds(lambda: population.draw(rng)))


def weighted_fits(data: Cohort) -> None:
    peers = r_peer(R_PEERS, data)
    models = {
        "Fine-Gray": ss.FineGray(censoring="cox"),
        "Pseudo-value regression": ss.PseudoValue(HORIZON, censoring="cox"),
    }
    for name, model in models.items():
        ours = seconds(lambda model=model: model.fit(data["X"], ss.outcome(data["time"], data["event"])).se_)
        rivals = {key.split("/")[1]: time for key, time in peers.items() if key.startswith(f"{name}/")}
        show(f"n = {len(data['time']):,}, {name}", ours, rivals)


def main() -> None:
    os.environ["PATH"] = f"{PEERS / 'r/bin'}{os.pathsep}{os.environ['PATH']}"
    heading("5 covariates")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("idle.R").write_text(R_CODE, "utf-8")
        for n in (1000, 100_000):
            calls(cohort(n, p=5))
    heading("Cox censoring weights, 10 covariates, with SEs")
    for n in SIZES:
        weighted_fits(cohort(n))


if __name__ == "__main__":
    main()
