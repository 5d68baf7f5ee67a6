"""Multiple imputation beside R's mice and smcfcs, from a table to its completed copies.

conda-forge has no smcfcs, so it comes from the R on the PATH, as in Debian's r-cran-smcfcs.
"""

import shutil
from pathlib import Path
from typing import Any

from harness import Cohort, cohort, heading, np, r_peer, seconds, show

import simstudy as ss

SIZES = (200, 4000, 20_000)
COMPATIBLE_SIZES = (200, 1000, 4000)

PREPARE = """
    d[is.na(d)] <- NA  # or factor() would make a level of NaN
    suppressMessages(library(survival)); d$x3 <- factor(d$x3); d <- d[c("time", "event", colnames(X))]
    once <- function(work) system.time(capture.output(work()))[["elapsed"]]
    methods <- function(continuous) ifelse(colSums(is.na(d)) == 0, "", sapply(d, function(column)
      if (!is.factor(column)) continuous else if (nlevels(column) == 2) "logreg" else "polyreg"))
    if (length(unique(d$x2)) == 4) d$x2 <- factor(d$x2)  # three levels, and NA
"""
MICE = """
    suppressMessages(library(mice))
    for (k in 1:2) {
      d[[paste0("is", k)]] <- 1 * (d$event == k)
      d[[paste0("hazard", k)]] <- nelsonaalen(data.frame(t = d$time, s = 1 * (d$event == k)), t, s)
    }
    d <- d[-(1:2)]
    for (name in c("norm", "pmm")) out[[name]] <- seconds(function()
      complete(mice(d, method = methods(name), printFlag = FALSE), "all"))
"""
SMCFCS = """
    library(smcfcs)
    terms <- paste(c(colnames(X), "%s"), collapse = " + ")
    out$smcfcs <- once(function() suppressWarnings(smcfcs(d, "compet",
      paste0("Surv(time, event == ", 1:2, ") ~ ", terms), methods("norm"), m = 2))) / 2
"""


def with_gaps(n: int, p: int, shares: tuple[float, ...]) -> Cohort:
    """The third covariate is binary, and the first few lack these shares of their values."""
    data, rng = cohort(n, p), np.random.default_rng()
    X = data["X"]
    X[:, 2] = X[:, 2] > 0
    X[:, : len(shares)][rng.random((n, len(shares))) < shares] = np.nan
    return {"time": data["time"], "event": data["event"], "X": X}


def ours(data: Cohort, method: Any, **options: Any) -> float:
    import pandas as pd

    table = pd.DataFrame(data["X"]).rename(columns=lambda j: f"x{j + 1}")
    if table.x2.nunique() == 3:
        table["x2"] = table.x2.astype("category")
    return seconds(lambda: ss.impute(table, ss.outcome(data["time"], data["event"]), method, **options), 1)


def main() -> None:
    heading("Chained: 5 imputations of 5 cycles; 3 of 10 covariates lack 30%")
    for n in SIZES:
        data = with_gaps(n, 10, (0.3, 0.3, 0.3))
        peer = r_peer(PREPARE + MICE, data)
        show(f"Linear, n = {n:,}", ours(data, "chained"), {"mice": peer["norm"]})
        show(f"Mean matching, n = {n:,}", ours(data, "chained", pmm=True), {"mice": peer["pmm"]})
        data["X"][:, 1] = np.clip(data["X"][:, 1].round(), -1, 1) + 0.0
        peer = r_peer(PREPARE + MICE, data)
        show(f"Linear, with one of three levels, n = {n:,}", ours(data, "chained"), {"mice": peer["norm"]})

    heading("Compatible with two Cox models: each imputation of 10 cycles; 3 covariates")
    cases = {
        "One lacks 50%": ((0.5,), "x1"),
        "The same, with its square": ((0.5,), "I(x1^2)"),
        "Each lacks 30%": ((0.3, 0.3, 0.3), "x1"),
    }
    for label, (shares, term) in cases.items():
        for n in COMPATIBLE_SIZES:
            data = with_gaps(n, 3, shares)
            peer = r_peer(PREPARE + SMCFCS % term, data, Path(shutil.which("Rscript") or "Rscript"))
            formula = None if term == "x1" else f"x1 + {term}"
            show(f"{label}, n = {n:,}", ours(data, "compatible", formula=formula) / 5, peer)


if __name__ == "__main__":
    main()
