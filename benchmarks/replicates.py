"""What a replicate of a study costs, for paths beyond the reference study. Each is on that study's data."""

import tempfile
import tomllib
from time import perf_counter
from typing import Any

from harness import HERE, heading, np, seconds, show

import simstudy as ss

DATA = tomllib.loads((HERE / "reference_study.toml").read_text("utf-8"))["data"]
HAZARD_RATIO = {"kind": "log_hazard_ratio", "covariate": "x1"}
PREDICTION = {"kind": "prediction"}
PATHS = {
    "Cox": (HAZARD_RATIO, {"kind": "cox"}),
    "Cox with a `formula` for the same model": (
        HAZARD_RATIO,
        {"kind": "cox", "formula": "x1 + x2 + x3 + x4 + x5"},
    ),
    "Cox with a spline": (HAZARD_RATIO, {"kind": "cox", "formula": "x1 + ns(x2, df=3) + x3 * x4 + x5"}),
    "Lasso by cross-validation": ({"kind": "selection", "of": "hazard"}, {"kind": "cox", "alpha": "cv"}),
    "Prediction by Fine-Gray": (PREDICTION, {"kind": "fine_gray"}),
    "Prediction by cause-specific Cox": (PREDICTION, {"kind": "cause_specific_cox"}),
    "Prediction by binomial regression": (PREDICTION, {"kind": "binomial_regression"}),
    "Prediction by boosting": (PREDICTION, {"kind": "boosting"}),
    "Prediction by a forest": (PREDICTION, {"kind": "forest"}),
}

X = DATA["covariates"]
TREATED = {"covariates": X | {"a": {"kind": "bernoulli", "p": 0.4, "effects": {"x1": 0.6}}}}
GAPS = {"covariates": X | {"x1": {"kind": "normal", "missing": 0.3}}}
EFFECT = {"kind": "risk_difference", "arm": "a", "contrast": "att"}
FINE_GRAY = {"kind": "fine_gray"}
PATHS |= {  # with what they change in the data
    "Fine-Gray with delayed entry": (HAZARD_RATIO, FINE_GRAY, {"entry": {"kind": "uniform", "maximum": 2}}),
    "Fine-Gray with clusters": (HAZARD_RATIO, FINE_GRAY, {"clusters": {"size": 10, "frailty": 0.5}}),
    "Fine-Gray with strata": (HAZARD_RATIO, FINE_GRAY | {"strata": "a"}, TREATED),
    "Fine-Gray with Cox censoring weights": (HAZARD_RATIO, FINE_GRAY | {"censoring": "cox"}),
    "IPTW": (EFFECT, {"kind": "aalen_johansen", "propensity": True}, TREATED),
    "Matching": (EFFECT, {"kind": "aalen_johansen", "propensity": True, "matching": True}, TREATED),
    "G-formula": (EFFECT, {"kind": "g_formula"}, TREATED),
    "AIPW": (EFFECT, {"kind": "aipw"}, TREATED),
    "Cox on 5 chained imputations": (HAZARD_RATIO, {"kind": "cox", "missing": "chained"}, GAPS),
    "Cox on 5 compatible imputations": (HAZARD_RATIO, {"kind": "cox", "missing": "compatible"}, GAPS),
    "Cox in a trial that stops": (
        HAZARD_RATIO | {"truth": 0.5},
        {"kind": "cox"},
        {"accrual": 2, "stop_at_events": 30},
    ),
    "Lasso by BIC among 1,005 covariates": (
        {"kind": "selection", "of": "hazard"},
        {"kind": "cox", "alpha": "bic"},
        {"covariates": X | {"gene": {"kind": "normal", "count": 1000, "correlation": {"ar1": 0.5}}}},
    ),
}


def two_groups(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.normal(size=(2, n // 2))


def t_test(sample: np.ndarray, rng: np.random.Generator) -> dict[str, ss.Estimate]:
    (first, second), size = sample.mean(axis=1), sample.shape[1]
    return {
        "difference": ss.Estimate(
            first - second, np.sqrt(sample.var(axis=1, ddof=1).sum() / size), df=2 * size - 2
        )
    }


def survival_study(path: str, n: int) -> dict[str, Any]:
    estimand, method, *changes = PATHS[path]
    return {
        "data": dict(DATA, n=n, **dict(*changes)),
        "estimands": {"it": estimand},
        "methods": {"it": method},
    }


def t_test_study(n: int) -> dict[str, Any]:
    return {
        "data": {"kind": "python", "function": two_groups, "params": {"n": n}},
        "estimands": {"difference": {"kind": "known", "value": 0}},
        "methods": {"t": {"kind": "python", "function": t_test}},
    }


def per_replicate(tables: dict[str, Any]) -> float:
    """Through `ss.run` on one worker. Start-up drops out of the difference between two runs."""

    def run(replicates: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            study, start = ss.Study(seed=1, replicates=replicates, **tables), perf_counter()
            ss.run(study, folder, workers=1, report=False, progress=False).table()
            return perf_counter() - start

    start_up, count = min(run(2), run(2)), 100
    while (spent := run(count + 2) - start_up) < 3:
        count = int(count * min(4.5 / max(spent, 0.01), 30))
    return spent / count


def bare_t_test(n: int) -> float:
    def loop() -> list[Any]:
        return [t_test(two_groups(rng := np.random.default_rng([1, k]), n), rng) for k in range(1000)]

    return seconds(loop, 2) / 1000


if __name__ == "__main__":
    print("| A replicate on one worker | n = 200 | n = 1,000 |\n|---|--:|--:|")
    for path in PATHS:
        times = (per_replicate(survival_study(path, n)) for n in (200, 1000))
        print(f"| {path} | {' | '.join(f'{1000 * time:.3g} ms' for time in times)} |", flush=True)
    heading("Your own code")
    show("A t-test of 1,000", per_replicate(t_test_study(1000)), {"a bare seeded loop": bare_t_test(1000)})
