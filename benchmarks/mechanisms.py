"""Solving a scenario with its truths, drawing a sample against fitting it, and true risks."""

import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from harness import SIZES, heading, np, seconds, show

import simstudy as ss
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.sample import Sample

Mechanism = ss.mechanisms.Mechanism
rng = np.random.default_rng()


def several(count: int, kind: str, /, **keys: Any) -> dict[str, Any]:
    return {f"{kind}{i}": {"kind": kind, **keys} for i in range(count)}


def mechanism(covariates: dict[str, Any], size: float = 0.5, failure: Any = None, **data: Any) -> Mechanism:
    """Each covariate but noise acts on both causes, with a log hazard ratio of up to `size`."""
    acting = {key: entry for key, entry in covariates.items() if entry["kind"] != "noise"}
    names = [name for key, entry in acting.items() for name in entry.get("columns", [key])]
    effects = size * rng.uniform(0.6, 1, (2, len(names)))
    effects[1, ::2] *= -1
    first, second = (dict(zip(names, row, strict=True)) for row in effects)
    causes = [
        {"name": "failure", "shape": 1.2, "risk": 0.15, "effects": first} | (failure or {}),
        {"name": "death", "risk": 0.4, "effects": second},
    ]
    return Mechanism(
        n=1000,
        horizon=7,
        covariates=covariates,
        correlation=0.3,
        causes=causes,
        censoring={"share": 0.3},
        **data,
    )


def resampled(count: int) -> Mechanism:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        np.savetxt(file, rng.normal(size=(count, 3)), delimiter=",", header="a,b,c", comments="")
        return mechanism({"rows": {"kind": "resampled", "file": file, "columns": ["a", "b", "c"]}})


def fit_both(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    outcome, names = sample.outcome, sample.names
    X = sample.X if sample.complete_X is None else sample.complete_X
    return CoxFit(outcome, X, 1, "efron", names).se, FineGrayFit(outcome, X, 1, None, names).se


THREE = several(3, "normal")
FORMULA = {"normal0^2": 0.2, "normal1:normal2": 0.3, "max(normal0, 0)^3": 0.05}
KINDS = {
    "2 normal, 1 binary": mechanism(several(2, "normal") | several(1, "bernoulli")),
    "3 uniform, strong effects": mechanism(several(3, "uniform", low=-2, high=2), size=1),
    "3 log-normal, strong effects": mechanism(several(3, "lognormal", sdlog=0.5), size=1),
    "formula": mechanism(THREE, failure={"effects": FORMULA}),
    "later effects": mechanism(THREE, failure={"later": [{"after": 2, "effects": {"normal0": 0}}]}),
    "frailty": mechanism(THREE, frailty=1),
    "Fine and Gray's": mechanism(THREE, failure={"kind": "fine_gray", "p": 0.3}),
    "visits, missing values": mechanism(several(3, "normal", missing=0.1), reporting={"between": 0.1}),
    "10,000 resampled rows": resampled(10_000),
    "50 noise variables": mechanism(THREE | several(1, "noise", count=50)),
    "20 normal": mechanism(several(20, "normal"), size=0.15),
    "10 normal, 10 binary": mechanism(several(10, "normal") | several(10, "bernoulli", p=0.3), size=0.2),
    "20 uniform": mechanism(several(20, "uniform")),
}

mechanism(several(8, "uniform")).prepare()  # imports what Sobol points need
print("\n| Mechanism | Scales and truths | Error of a risk | Drawing ÷ fitting, n = ", end="")
print(" | ".join(f"{n:,}" for n in SIZES) + " |\n" + "|---" * (3 + len(SIZES)) + "|")
for name, source in KINDS.items():
    start = perf_counter()
    population = source.population()
    population.facts()
    error = population.truths.risk("risk", 1, 3.0).error
    cells = [name, f"{perf_counter() - start:.2g} s", f"{error:.0e}"]
    for n in SIZES:
        draw = partial(population.draw, rng, n)
        sample = draw()
        fittable = np.sum(sample.event == 1) > 2 * len(sample.names)
        cells.append(
            f"{seconds(draw, 0.05) / seconds(partial(fit_both, sample), 0.05):.2f}" if fittable else ""
        )
    print(f"| {' | '.join(cells)} |", flush=True)

heading("Per replicate, 5 normal covariates")
population = mechanism(several(5, "normal"), size=0.35).population()
show("Draw 1,000 subjects", seconds(partial(population.draw, rng)))
show("Fit Cox and Fine-Gray to them", seconds(partial(fit_both, population.draw(rng))))
X = population.draw(rng, 2000).X
for times in ([7.0], np.linspace(0, 7, 100)):
    show(f"True risks of 2,000 at {len(times)} time(s)", seconds(partial(population.true_risk, X, 1, times)))
