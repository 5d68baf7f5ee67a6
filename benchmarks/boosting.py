"""Boosting against hazardous' SurvivalBoost: the time of a fit, and the distance to the true risks."""

from collections.abc import Callable
from functools import partial

from harness import HORIZON, Cohort, np, python_peer, seconds

import simstudy as ss

TEST_SUBJECTS = 2000
SURVIVAL_BOOST = """
    from hazardous import SurvivalBoost
    model, start = SurvivalBoost(show_progressbar=False), perf_counter()
    model.fit(X, {"event": event, "duration": time})
    out["fit"], start = perf_counter() - start, perf_counter()
    risks = model.predict_cumulative_incidence(new, times)[:, 1:]
    out["predict"], out["risks"] = perf_counter() - start, risks.tolist()
"""
NORMALS = {"x": {"kind": "normal", "count": 8}, "b": {"kind": "bernoulli", "count": 2}}
OURS = {
    "Linear effects": [
        {"risk": 0.3, "shape": 1.2, "effects": {"x1": 0.6, "x2": -0.4, "x3": 0.3, "x4": 0.2, "b1": 0.5}},
        {"risk": 0.3, "effects": {"x1": 0.4, "x5": 0.5, "b2": -0.5}},
    ],
    "Curves and products": [
        {"risk": 0.3, "effects": {"x1^2": 0.3, "x2:b1": 0.9, "abs(x3)": -0.7}},
        {"risk": 0.3, "shape": 1.5, "effects": {"x1:x2": 0.4, "b1:b2": 1.0}},
    ],
    "Effects that reverse": [
        {"risk": 0.35, "effects": {"x1": 0.8, "b1": 1}, "later": [{"after": 1.5, "effects": {"b1": -1}}]},
        {"risk": 0.25, "effects": {"x1": 0.5}, "later": [{"after": 2.5, "effects": {"x1": -0.5}}]},
    ],
    "A rare event": [
        {"risk": 0.04, "effects": {"x1": 0.6, "b1": 0.7}},
        {"risk": 0.4, "effects": {"x1": 0.6}},
    ],
}


def ours(design: str, n: int, rng: np.random.Generator) -> Cohort:
    """A cohort, `new` subjects, and their `truth` by (subject, cause, time) at `times`."""
    causes = [{"name": name, **cause} for name, cause in zip(("one", "two"), OURS[design], strict=True)]
    data = ss.mechanisms.Mechanism(
        n=n, horizon=HORIZON, covariates=NORMALS, causes=causes, censoring={"share": 0.25}
    )
    population, times = data.population(data.prepare()), np.linspace(0.1, 1, 10) * HORIZON
    sample, new = population.draw(rng), population.draw(rng, TEST_SUBJECTS).X
    truth = np.stack([population.true_risk(new, cause, times) for cause in (1, 2)], axis=1)
    return {
        "X": sample.X,
        "time": sample.time,
        "event": sample.event,
        "new": new,
        "times": times,
        "truth": truth,
    }


def theirs(n: int, rng: np.random.Generator) -> Cohort:
    """As `ours`. Each of three causes is Weibull, and the covariates are the subject's shapes and scales."""
    size = (n + TEST_SUBJECTS, 3)
    shape, scale = rng.uniform([0.4, 1, 1.2], [0.9, 1, 3], size), rng.uniform([1, 1, 1.5], [20, 10, 5], size)
    latent = (scale * rng.weibull(shape))[:n]
    latent = np.column_stack([rng.exponential(1.5 * latent.min(axis=1).mean(), n), latent])
    X, times = np.hstack([shape, scale]), np.linspace(0.3, 3, 10)
    edges = 3 * np.linspace(0, 1, 1001)[:, None, None] ** 3  # dense where a hazard is infinite
    hazards = (edges / scale[n:]) ** shape[n:]
    steps = np.diff(hazards, axis=0)
    risks = (-np.diff(np.exp(-hazards.sum(axis=2)), axis=0) / steps.sum(axis=2))[..., None] * steps
    times = edges[edges.ravel().searchsorted(times - 1e-9), 0, 0]
    truth = risks.cumsum(axis=0)[edges.ravel().searchsorted(times) - 1].transpose(1, 2, 0)
    cohort = {"X": X[:n], "time": latent.min(axis=1), "event": latent.argmin(axis=1)}
    return cohort | {"new": X[n:], "times": times, "truth": truth}


DESIGNS: dict[str, Callable[[int, np.random.Generator], Cohort]] = {
    "hazardous' synthetic data": theirs,
    **{design: partial(ours, design) for design in OURS},
}


def compare(design: str, n: int) -> None:
    data, model = DESIGNS[design](n, np.random.default_rng()), ss.Boosting()
    y, peer = ss.outcome(data["time"], data["event"]), python_peer(SURVIVAL_BOOST, data)
    fit = seconds(lambda: model.fit(data["X"], y), 1)
    predict = seconds(lambda: model.predict_risks(data["new"], data["times"]))
    errors = (
        np.sqrt(np.mean((risks - data["truth"]) ** 2))
        for risks in (model.predict_risks(data["new"], data["times"]), np.array(peer["risks"]))
    )
    cells = (
        f"{fit * 1000:.0f} ms, {peer['fit'] / fit:.0f}×",
        f"{predict * 1000:.1f} ms, {peer['predict'] / predict:.0f}×",
        *(f"{error:.3f}" for error in errors),
    )
    print(f"| {design}, n = {n:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Boosting | Fit | Predict | Our error | SurvivalBoost's |\n|---|---|---|---|---|")
    for design in DESIGNS:
        for n in (500, 4000):
            compare(design, n)
