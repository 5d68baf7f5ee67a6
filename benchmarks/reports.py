"""Reading and summarising a million estimates, and writing reports for 1 to 1,000 scenarios."""

import tempfile
from functools import partial
from pathlib import Path

from harness import heading, seconds, show

# isort: split
import numpy as np
import pandas as pd

import simstudy as ss
from simstudy.writing import write_table

OPTIONS = {"se": "se", "truth": 0.0, "by": ["size", "shape"]}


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


def main(folder: Path) -> None:
    heading("A million estimates")
    million = estimates(10, 5, 5000)
    for path in (folder / "estimates.csv", folder / "estimates.parquet"):
        write_table(million, path)
        peer = partial(pd.read_csv, path, float_precision="round_trip")
        peers = {"pandas.read_csv, exact": seconds(peer)} if path.suffix == ".csv" else None
        show(f"Read {path.suffix}", seconds(partial(ss.read_table, path)), peers)
        show(f"Read and summarise {path.suffix}", seconds(partial(measures, path)))

    heading("Reports, 4 methods and 250 replicates")
    for sizes, shapes in ((1, 1), (5, 4), (40, 25)):
        results, path = ss.summarize(estimates(sizes, shapes, 250), **OPTIONS), folder / "report.html"
        time = seconds(partial(ss.write_report, results, path, force=True))
        show(f"{sizes * shapes:,} scenarios ({path.stat().st_size / 1e6:.1f} MB)", time)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
