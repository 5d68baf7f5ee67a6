"""Summarising a million estimates, and making plots, tables and reports for 1 to 1,000 scenarios."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from harness import cohort, heading, r_peer, seconds, show

# isort: split
import numpy as np
import pandas as pd

import simstudy as ss
from simstudy.writing import write_table

OPTIONS = {"se": "se", "truth": 0.0, "by": ["size", "shape"]}
PLOTS = ("measure", "nested_loop", "heat_map", "lollipop", "zip_plot", "distribution")

# Seven of the measures with their MCSEs, written by hand and with no checks of the input.
R = """
library(data.table); setDTthreads(1)
out$data.table <- seconds(function() fread("PATH")[!is.na(estimate), {
  s <- sd(estimate); mse <- mean(estimate^2); v <- mean(se^2); model <- sqrt(v); z <- qnorm(0.975)
  shares <- c(mean(abs(estimate) <= z * se), mean(abs(estimate - mean(estimate)) <= z * se))
  list(
    value = c(mean(estimate), s, mse, model, model / s - 1, shares),
    mcse = c(
      s / sqrt(.N), s / sqrt(2 * .N - 2), sd(estimate^2) / sqrt(.N), sqrt(var(se^2) / (4 * .N * v)),
      model / s * sqrt(var(se^2) / (4 * .N * v^2) + 1 / (2 * .N - 2)), sqrt(shares * (1 - shares) / .N)
    )
  )
}, by = .(size, shape, method)])
"""


def estimates(sizes: int, shapes: int, replicates: int) -> pd.DataFrame:
    """Four methods, in shuffled rows, of which one in a hundred has failed."""
    rng = np.random.default_rng()
    design = {
        "size": 100 * np.arange(1, sizes + 1),
        "shape": np.arange(1, shapes + 1) / 4,
        "method": ["Cox", "Fine-Gray", "Weibull", "Exponential"],
        "replicate": range(replicates),
    }
    frame = pd.MultiIndex.from_product(design.values(), names=design).to_frame(index=False).sample(frac=1)
    frame["se"] = rng.uniform(0.9, 1.1, len(frame)) / np.sqrt(frame["size"])
    frame["estimate"] = np.where(rng.random(len(frame)) < 0.01, np.nan, rng.normal(0, frame["se"]))
    return frame


def measures(data: Path) -> pd.DataFrame:
    return ss.summarize(data, **OPTIONS).table()


def drawn(kind: str, results: Any, path: Path) -> None:
    ss.plots.save(getattr(ss.plots, kind)(results), path)


def tabulated(kind: str, results: Any) -> str:
    return getattr(ss.tables, kind)(results).to_latex()


def main(folder: Path) -> None:
    heading("A million estimates")
    million, text, parquet = estimates(10, 5, 5000), folder / "estimates.csv", folder / "estimates.parquet"
    write_table(million, text)
    write_table(million, parquet)
    pandas = {"pandas.read_csv, exact": seconds(partial(pd.read_csv, text, float_precision="round_trip"))}
    show("Read .csv", seconds(partial(ss.read_table, text)), pandas)
    by_hand = r_peer(R.replace("PATH", str(text)), cohort(2))["data.table"]
    show("Read and summarise .csv", seconds(partial(measures, text)), {"data.table, 7 measures": by_hand})
    show("Read and summarise .parquet", seconds(partial(measures, parquet)))

    heading("20 scenarios, 4 methods and 1,000 replicates")
    results = ss.summarize(estimates(5, 4, 1000), **OPTIONS)
    for kind in PLOTS:
        show(f"`plots.{kind}`, as PNG", seconds(partial(drawn, kind, results, folder / "figure.png")))
    for kind in ("performance", "differences"):
        show(f"`tables.{kind}`, as LaTeX", seconds(partial(tabulated, kind, results)))

    heading("Reports with their measures, 4 methods and 250 replicates")
    for sizes, shapes in ((1, 1), (5, 4), (40, 25)):
        results, path = ss.summarize(estimates(sizes, shapes, 250), **OPTIONS), folder / "report.html"
        start = perf_counter()
        ss.write_report(results, path, force=True)
        show(f"{sizes * shapes:,} scenarios ({path.stat().st_size / 1e6:.1f} MB)", perf_counter() - start)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "too many panels")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
