"""The forest against comprisk's, in time and accuracy, and what a study adds to a scikit-learn forest."""

import tempfile
from time import perf_counter

from harness import HORIZON, SIZES, cohort, heading, np, python_peer, seconds, show

# isort: split
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import simstudy as ss
from simstudy.survival.weights import ipcw_weights

COMPRISK = """
    from comprisk import CompetingRiskForest
    forest = CompetingRiskForest(n_estimators=100, min_samples_leaf=15, n_jobs=1, random_state=0)
    out["fit"] = seconds(lambda: forest.fit(X, time, event))
    out["predict"] = seconds(lambda: forest.predict_cif(new, horizon))
    out["curves"] = seconds(lambda: forest.predict_cif(new, grid))
    out["risk"] = forest.predict_cif(new, horizon)[:, 0, 0].tolist()
"""


def forests(n: int, tied: bool) -> None:
    data, grid = cohort(2 * n, tied=tied), np.linspace(0.1, HORIZON, 50)
    train, new = {name: values[:n] for name, values in data.items()}, data["X"][n:]
    y = ss.outcome(data["time"], data["event"])
    peer = python_peer(COMPRISK, train | {"new": new, "grid": grid, "horizon": np.array([HORIZON])})
    forest, label = ss.Forest(random_state=0), f"n = {n}{', tied' * tied}"
    work = {
        "fit": lambda: forest.fit(train["X"], y[:n]),
        "predict": lambda: forest.predict_risk(new, HORIZON),
        "curves": lambda: forest.predict_risk(new, grid),
    }
    for name, call in work.items():
        show(f"Forest, {name}, {label}", seconds(call), {"comprisk": peer[name]})
    ours, theirs = (
        ss.score(risk, y[n:], HORIZON, metrics=["brier", "auc"])["value"]
        for risk in (forest.predict_risk(new, HORIZON)[:, 0], np.array(peer["risk"]))
    )
    for metric in ours.index:
        print(f"| Forest, test {metric}, {label} | {ours[metric]:.4f} | comprisk, {theirs[metric]:.4f} | |")


def others(n: int) -> None:
    data = cohort(n)
    X, y = data["X"], ss.outcome(data["time"], data["event"])
    models = {
        "Tree": ss.Tree(),
        "Forest": ss.Forest(),
        "Pseudo-value GEE": ss.PseudoValue(HORIZON),
        "Logistic IPCW": ss.IPCW(LogisticRegression(), HORIZON),
        "Logistic IPCW, Cox weights": ss.IPCW(LogisticRegression(), HORIZON, censoring="cox"),
    }
    for name, model in models.items():
        show(f"{name}, fit, n = {n}", seconds(lambda model=model: model.fit(X, y)))


def runner_overhead(replicates: int = 60) -> None:
    """A replicate through `ss.run`, start-up aside, against the bare fit and prediction on such data."""
    params = {"min_samples_leaf": 20}
    data = ss.mechanisms.Mechanism(
        n=1000,
        horizon=HORIZON,
        covariates={f"x{j}": {"kind": "normal"} for j in range(5)},
        causes=[{"name": "failure", "risk": 0.3, "effects": {"x0": 0.7}}, {"name": "death", "risk": 0.2}],
        censoring={"kind": "exponential", "share": 0.3},
    )

    def run(count: int) -> float:
        study = ss.Study(
            aim="Time the runner",
            seed=1,
            replicates=count,
            data=data,
            estimands={"prediction": {"kind": "prediction", "test_n": 2000}},
            methods={"forest": ss.methods.IPCW(classifier=RandomForestClassifier, params=params)},
        )
        with tempfile.TemporaryDirectory() as folder:
            start = perf_counter()
            ss.run(study, out=folder, workers=1, report=False, progress=False)
            return perf_counter() - start

    population, rng, bare = data.population(data.prepare()), np.random.default_rng(), 0.0
    for _ in range(replicates):
        sample, new = population.draw(rng), population.draw(rng, 2000).X
        weights = ipcw_weights(sample.outcome, HORIZON)
        rows = weights > 0
        X, cases, start = sample.X[rows], sample.event[rows] == 1, perf_counter()
        RandomForestClassifier(**params).fit(X, cases, weights[rows]).predict_proba(new)
        bare += perf_counter() - start
    run(2)
    ours = run(replicates + 10) - run(10)
    show(
        "A study's replicate of a scikit-learn forest",
        ours / replicates,
        {"the bare forest": bare / replicates},
    )
    print(f"| What the runner adds | {ours / bare - 1:.1%} | | |")


if __name__ == "__main__":
    heading("Learners")
    for tied in (False, True):
        forests(5000, tied)
    for n in SIZES:
        others(n)
    runner_overhead()
