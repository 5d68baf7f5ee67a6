"""Solving a scenario with its truths, drawing a sample, and true risks."""

from functools import partial
from time import perf_counter

from harness import heading, np, seconds, show

import simstudy as ss
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.sample import Sample


def mechanism(normals: int, binaries: int) -> ss.mechanisms.Mechanism:
    covariates = {f"x{i}": {"kind": "normal"} for i in range(normals)}
    covariates |= {f"b{i}": {"kind": "bernoulli", "p": 0.3} for i in range(binaries)}
    effects = np.random.default_rng().normal(scale=0.8 / np.sqrt(len(covariates)), size=(2, len(covariates)))
    causes = [
        {"name": name, "shape": shape, "risk": risk, "effects": dict(zip(covariates, row, strict=True))}
        for name, shape, risk, row in zip(("failure", "death"), (1.2, 1), (0.15, 0.4), effects, strict=True)
    ]
    return ss.mechanisms.Mechanism(
        n=1000, horizon=7, covariates=covariates, correlation=0.3, causes=causes, censoring={"share": 0.3}
    )


def fit_both(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    sets = sample.take(np.arange(len(sample))).sets
    return CoxFit(sets, sample.X, 1, "efron", sample.names).se, FineGrayFit(
        sets, sample.X, 1, None, sample.names
    ).se


heading("Scales, truths and facts")
for normals, binaries in ((1, 1), (2, 1), (5, 0), (20, 0), (10, 10), (0, 20)):
    source, start = mechanism(normals, binaries), perf_counter()
    population = source.population()
    population.facts()
    population.truths.risk("risk", 1, 3.0)
    show(f"{normals} normal and {binaries} binary covariates", perf_counter() - start)

heading("Per replicate, 5 normal covariates")
population, rng = mechanism(5, 0).population(), np.random.default_rng()
show("Draw 1,000 subjects", seconds(partial(population.draw, rng)))
show("Fit Cox and Fine-Gray to them", seconds(partial(fit_both, population.draw(rng))))
X = population.draw(rng, 2000).X
for times in ([7.0], np.linspace(0, 7, 100)):
    show(f"True risks of 2,000 at {len(times)} time(s)", seconds(partial(population.true_risk, X, 1, times)))
