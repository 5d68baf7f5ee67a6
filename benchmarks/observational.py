"""Delayed entry, weights, strata, clusters and treatment effects, with SEs, beside the peers."""

import tracemalloc
from collections.abc import Callable
from typing import Any

from harness import HORIZON, Cohort, cohort, np, python_peer, r_peer, seconds

import simstudy as ss

SIZES = (200, 1000, 4000)
LARGE = 50_000

# Keys are "work/peer". R's bands, IPW and AIPW sit out n = 4,000, as the last needs gigabytes there.
R_PEERS = f"""
    for (name in c("survival", "riskRegression", "prodlim", "mets", "MatchIt"))
      suppressMessages(library(name, character.only = TRUE))
    d$id <- seq_len(nrow(d)); d$state <- factor(d$event); d$arm <- factor(d$a); n <- nrow(d)
    terms <- paste(colnames(X), collapse = " + "); model <- function(text) as.formula(sub("X", terms, text))
    once <- function(work) if (n > 200) system.time(work())[["elapsed"]] else seconds(work)
    out[["Kaplan-Meier: entry, weights, clusters/survfit"]] <- seconds(function()
      survfit(Surv(entry, time, event == 1) ~ 1, d, weights = weights, cluster = cluster))
    out[["Aalen-Johansen: entry, weights, clusters/survfit"]] <- seconds(function()
      survfit(Surv(entry, time, state) ~ 1, d, weights = weights, id = id, cluster = cluster))
    out[["Log-rank test: strata/survdiff"]] <- seconds(function()
      survdiff(Surv(time, event == 1) ~ a + strata(strata), d))
    out[["Cox: all four/coxph"]] <- seconds(function() coxph(
      model("Surv(entry, time, event == 1) ~ X + strata(strata)"), d, weights = weights, cluster = cluster))
    out[["Fine-Gray: entry/finegray and coxph"]] <- once(function() {{
      rows <- finegray(model("Surv(entry, time, state) ~ X + id"), d, etype = "1", id = id)
      coxph(model("Surv(fgstart, fgstop, fgstatus) ~ X"), rows, fgwt, cluster = id, ties = "breslow")
    }})
    out[["Fine-Gray: weights, strata, clusters/cifregFG"]] <- seconds(function() cifregFG(
      model("Event(time, event) ~ X + strata(strata) + cluster(cluster)"), d, cause = 1, weights = d$weights))
    out[["Binomial regression/binreg"]] <- seconds(function()
      binreg(model("Event(time, event) ~ X"), d, cause = 1, time = {HORIZON}, type = "I"))
    effect <- function(..., times = {HORIZON}) ate(data = d, times = times, cause = 1, verbose = FALSE, ...,
      event = CSC(model("Hist(time, event) ~ arm + X"), d, ties = "breslow"))
    out[["G-formula/ate"]] <- seconds(function() effect(treatment = "arm"))
    if (n <= 1000) out[["G-formula with a band/ate"]] <- once(function()
      effect(treatment = "arm", times = {HORIZON} * 1:5 / 5, band = TRUE))
    if (n <= 1000) out[["IPW/ate"]] <- once(function() ate(c("time", "event"), data = d,
      times = {HORIZON}, cause = 1, verbose = FALSE, treatment = glm(model("arm ~ X"), binomial, d),
      censor = coxph(model("Surv(time, event == 0) ~ arm + X"), d, ties = "breslow", x = TRUE)))
    if (n <= 1000) out[["AIPW/ate"]] <- once(function() effect(
      treatment = glm(model("arm ~ X"), binomial, d), estimator = "AIPTW",
      censor = coxph(model("Surv(time, event == 0) ~ arm + X"), d, ties = "breslow", x = TRUE)))
    out[["IPTW/glm and survfit"]] <- seconds(function() {{
      d$chance <- fitted(glm(model("a ~ X"), binomial, d))
      survfit(Surv(time, state) ~ a, d, weights = ifelse(a == 1, 1 / chance, 1 / (1 - chance)))
    }})
    out[["Matching/matchit alone"]] <- seconds(function()
      matchit(model("a ~ X"), d, link = "linear.logit", caliper = 0.2))
"""
PYTHON_PEERS = """
    from survival import coxph, survdiff, survfit
    columns = {f"x{j}": column for j, column in enumerate(X.T)}
    d = dict(entry=entry, time=time, case=1 * (event == 1), strata=strata, a=a) | columns
    fields = dict(weights=weights, cluster=cluster)
    out["Kaplan-Meier: entry, weights, clusters/survival (Rust)"] = seconds(
        lambda: survfit("Surv(entry, time, case) ~ 1", d, **fields))
    out["Log-rank test: strata/survival (Rust)"] = seconds(
        lambda: survdiff("Surv(time, case) ~ a + strata(strata)", d))
    out["Cox: all four/survival (Rust)"] = seconds(
        lambda: coxph(f"Surv(entry, time, case) ~ {' + '.join(columns)} + strata(strata)", d, **fields))
"""


def registry(n: int) -> Cohort:
    """Half enter late. There are three strata, clusters of about 20, and a confounded arm `a`."""
    rng, data = np.random.default_rng(), cohort(n)
    return data | {
        "entry": data["time"] * rng.random(n) * (rng.random(n) < 0.5),
        "weights": rng.uniform(0.5, 2, n),
        "strata": rng.integers(3, size=n),
        "cluster": rng.integers(n // 20, size=n),
        "a": 1 * (rng.logistic(size=n) < 0.6 * data["X"][:, 0] - 0.7),
    }


def works(data: Cohort) -> dict[str, Callable[[], Any]]:
    """Each starts from arrays or a DataFrame. Curves have their SEs at every time, as the peers' do."""
    import pandas as pd

    X = data["X"]
    table = pd.DataFrame(X).add_prefix("x").assign(a=data["a"])

    def y(*fields: str) -> Any:
        return ss.outcome(data["time"], data["event"], **{name: data[name] for name in fields})

    def effect(method: str, times: Any = HORIZON, **options: Any) -> Callable[[], Any]:
        return lambda: ss.treatment_effect(table, y(), "a", times, method, **options)

    return {
        "Kaplan-Meier: entry, weights, clusters": lambda: ss.kaplan_meier(
            y("entry", "weights", "cluster")
        ).curve(),
        "Aalen-Johansen: entry, weights, clusters": lambda: ss.aalen_johansen(
            y("entry", "weights", "cluster")
        ).curve(),
        "Log-rank test: strata": lambda: ss.logrank_test(y("strata"), data["a"]),
        "Cox: all four": lambda: ss.Cox().fit(X, y("entry", "weights", "strata", "cluster")).se_,
        "Fine-Gray: entry": lambda: ss.FineGray().fit(X, y("entry")).se_,
        "Fine-Gray: weights, strata, clusters": lambda: (
            ss.FineGray().fit(X, y("weights", "strata", "cluster")).se_
        ),
        "Binomial regression": lambda: ss.BinomialRegression(HORIZON).fit(X, y()).se_,
        "G-formula": effect("g_formula"),
        "G-formula with a band": effect("g_formula", HORIZON * np.arange(1, 6) / 5, band=True),
        "IPW": effect("ipw", censoring="cox"),
        "AIPW": effect("aipw", censoring="cox"),
        "IPTW": effect("iptw"),
        "Matching": effect("matching"),
    }


def peak_bytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    rows: dict[tuple[str, str], list[str]] = {}
    for n in SIZES:
        data = registry(n)
        peers = r_peer(R_PEERS, data) | python_peer(PYTHON_PEERS, data)
        ours = {name: seconds(work) for name, work in works(data).items()}
        for key, time in peers.items():
            name, peer = key.split("/")
            rows.setdefault((name, peer), []).append(f"{1000 * ours[name]:.3g} ms, {time / ours[name]:,.1f}×")
    print(
        f"\n| 10 covariates, with SEs | Peer | {' | '.join(f'{n:,}' for n in SIZES)} |\n|---|---|---|---|---|"
    )
    for name, peer in sorted(rows, key=lambda row: list(ours).index(row[0])):
        cells = [*rows[name, peer], f"{1000 * ours[name]:.3g} ms"][: len(SIZES)]
        print(f"| {name} | {peer} | {' | '.join(cells)} |")
    print(f"\n| Growth | Bytes a row at n = {SIZES[-1]:,} | At {LARGE:,} | Seconds at {LARGE:,} |")
    print("|---|--:|--:|--:|")
    small, large = works(registry(SIZES[-1])), works(registry(LARGE))
    del large["G-formula with a band"]  # it grows as the g-formula does
    for name, work in large.items():
        sizes = f"{peak_bytes(small[name]) / SIZES[-1]:.0f} | {peak_bytes(work) / LARGE:.0f}"
        print(f"| {name} | {sizes} | {seconds(work):.3g} |", flush=True)


if __name__ == "__main__":
    main()
