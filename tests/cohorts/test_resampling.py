"""The engine's results against plain loops over the public models."""

import os
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy as ss
from simstudy.adapters.estimators import capabilities_of
from simstudy.cohorts import tables
from simstudy.cohorts.ordering import standard_order
from simstudy.cohorts.performance import noisy_corrections
from simstudy.core.seeds import Streams, identity

pytestmark = pytest.mark.slow

METRICS = ["auc", "brier", "ici"]


def resamples(sample, count):
    streams, n = Streams(1, identity({"patients": "patients"})), len(sample)
    return [standard_order(sample)[streams.rng("data", b).integers(n, size=n)] for b in range(count)]


def scored(risk, y, **options):
    return ss.score(risk, y, 1500, metrics=METRICS, **options).value.to_numpy()


def curve(risk, y, competing):
    observed = ss.metrics.Observed.of(y["time"].copy(), y["event"].copy(), 1500, 1, competing)
    return ss.metrics.Scores(observed, risk).smoothed


def test_resampling_equals_plain_loops_and_is_reused(quick, table, capsys):
    options = {"bootstrap": 20, "folds": 3, "metrics": METRICS, "workers": 1}
    result = quick(table, **options)
    sample, y = result.evaluation_sets[0].subjects.sample, result.cohort.y
    X, draws = sample.X, resamples(sample, 20)
    for name, model, view, competing in [
        ("cox", ss.Cox(), "net", "censor"),
        ("cause_specific_cox", ss.CauseSpecificCox(), "real", "account"),
    ]:
        risk = model.fit(X, y).predict_risk(X, [1500])[:, 0]
        again = np.array([model.fit(X[rows], y[rows]).predict_risk(X, [1500])[:, 0] for rows in draws])
        gaps = [
            scored(p[rows], y[rows], competing=competing) - scored(p, y, competing=competing)
            for p, rows in zip(again, draws, strict=True)
        ]
        corrected = scored(risk, y, competing=competing) - np.mean(gaps, axis=0)
        np.testing.assert_allclose(result.rows("optimism", model=name, view=view).value, corrected, atol=1e-9)
        by_row = result.rows("predictions", model=name)
        np.testing.assert_allclose(by_row.averaged, again.mean(axis=0))
        np.testing.assert_allclose(by_row.mape, np.abs(again - risk).mean(axis=0))

        ici = result.rows("performance", sample="apparent", model=name, view=view, metric="ici")
        spread = [scored(risk[rows], y[rows], competing=competing)[2] for rows in draws]
        np.testing.assert_allclose(ici.se, np.std(spread, ddof=1))
        whole = curve(risk, y, competing)
        moved = [np.abs(curve(risk[rows], y[rows], competing) - whole[rows]).mean() for rows in draws]
        np.testing.assert_allclose(ici.upper - ici.value, np.quantile(moved, 0.95))

        fold, held = result.partitions["cross-validated"].fold, np.empty(len(y))
        for k in range(3):
            held[fold == k] = model.fit(X[fold != k], y[fold != k]).predict_risk(X[fold == k], [1500])[:, 0]
        found = result.rows("performance", sample="cross-validated", model=name, view=view)
        np.testing.assert_allclose(found.value, scored(held, y, competing=competing))

    second = quick(table, **options, progress=True)
    assert "Computed 0 resamples" in capsys.readouterr().out
    pd.testing.assert_frame_equal(second.tables["optimism"], result.tables["optimism"])

    table.loc[0, "age"] += 1
    quick(table, **options, progress=True)
    assert "reused 0" in capsys.readouterr().out


def test_row_order_and_workers_change_no_number(quick, table, tmp_path):
    options = {"bootstrap": 5, "folds": 2, "split": 0.3, "metrics": "auc"}
    one = quick(table, **options, workers=1)
    two = quick(table.sample(frac=1, random_state=0), **options, workers=2, out=tmp_path / "other")
    for name in ("optimism", "performance"):
        pd.testing.assert_frame_equal(one.tables[name], two.tables[name], rtol=1e-9)
    assert set(one.rows("performance", sample="split").n) == {120}


class BestSingle:
    """Selects the one column that ranks best, which among noise is pure optimism."""

    def fit(self, X, y):
        self.name = max(X, key=lambda name: ss.score(X[name], y, 1500, metrics="auc").value.item())
        return self

    def predict_ranking(self, X):
        return X[self.name].to_numpy()


def test_selection_is_repeated_in_each_resample(quick, table):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), 12))).add_prefix("x")
    models = {"best": BestSingle(), "forest": ss.Forest(n_estimators=5)}
    options = {"bootstrap": 12, "metrics": ["auc", "brier"], "workers": 1}
    result = quick(table.join(noise), formula=" + ".join(noise), models=models, **options)
    best = result.rows("optimism", model="best").squeeze()
    # A fixed column would have an optimism of 0 on average, with this Monte Carlo error.
    assert best.optimism > 3 * best.optimism_mcse > 0
    assert best.resamples == 12
    assert result.rows("optimism", model="forest", metric="auc").optimism.item() > 0.05


@pytest.mark.parametrize("lost", [0, 2])
def test_a_level_that_vanishes_is_left_out_with_a_warning(lost):
    rng = np.random.default_rng(0)
    level = rng.choice([k for k in range(3) if k != lost], 200)
    X = np.column_stack([rng.normal(size=200), level == 1, level == 2])
    outcome = ss.Outcome(rng.exponential(size=200), rng.integers(3, size=200))
    sample = ss.Sample(outcome, X, ss.Columns(("x", "b", "c")), 1.0)

    def fitted(lenient):
        posed = ss.PosedEstimand("risk", ss.PredictionQuestion(1, 1.0, lenient))
        return ss.methods.FineGray().fit(sample, None).answer(posed)

    with pytest.warns(UserWarning, match="fitted without c"):
        predictor = fitted(lenient=True)
    expected = ss.FineGray().fit(X[:, :2], sample.y).predict_risk(X[:, :2], 1)
    np.testing.assert_allclose(predictor.model.predict_risk(predictor.inputs(sample), 1), expected)
    with pytest.raises(ss.NotEstimable):
        fitted(lenient=False)


def test_each_model_is_given_the_view_that_it_claims():
    from lifelines import CoxPHFitter

    logistic = LogisticRegression()
    net = [
        ss.Weibull(),
        CoxPHFitter(),
        ss.IPCW(logistic, 1, competing="censor"),
        ss.Forest(competing="censor"),
    ]
    net.append(GridSearchCV(make_pipeline(StandardScaler(), ss.Cox()), {"cox__ties": ["efron"]}))
    assert all(capabilities_of(ss.adapt(model)).net for model in net)
    real = [ss.FineGray(), ss.CauseSpecificCox(), ss.IPCW(logistic, 1), ss.Forest()]
    assert not any(capabilities_of(ss.adapt(model)).net for model in real)


def test_a_correction_that_one_resample_dominates_is_pointed_out():
    keys = {"model": ["cox", "fine_gray"], "view": "real", "metric": "calibration_slope"}
    apparent = pd.DataFrame(keys | {"sample": "apparent", "se": 0.35})
    corrections = pd.DataFrame(keys | {"value": [0.3, 2.2], "optimism_mcse": [1.76, 0.09]})
    assert noisy_corrections(corrections, apparent) == {"calibration_slope": ["cox"]}


def test_one_model_has_one_calibration_however_it_is_wrapped(quick, table):
    models = {"same": ss.Cox(), "piped": make_pipeline(StandardScaler(), ss.Cox())}
    models["tree"] = ss.Tree(competing="censor", min_samples_leaf=60)
    result = quick(table, models=models, metrics=["calibration_slope"])
    net = result.rows("performance", view="net").set_index("model")
    assert net.value[["same", "piped"]].tolist() == pytest.approx([net.value["cox"]] * 2)
    assert net.variant.to_dict() == dict.fromkeys(["cox", "same", "piped"], "Poisson") | {
        "tree": "pseudo-values"
    }
    assert "† from Poisson regression" in tables.performance(result, result.evaluation_sets[0]).to_markdown()


def test_every_interval_holds_its_estimate_and_a_calibrated_models_distance_may_be_0(quick, table):
    result = quick(table, bootstrap=60, folds=3, workers=1)
    for name in ("performance", "optimism"):
        rows = result.tables[name].dropna(subset="lower")
        assert ((rows.lower <= rows.value) & (rows.value <= rows.upper)).all()
    # A regression is calibrated in the patients that it was fitted to.
    assert (result.rows("performance", sample="apparent", model="fine_gray", metric="ici").lower == 0).all()


def test_a_second_dataframe_does_not_replace_the_firsts_folder(quick, table, make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = [(table, "age"), (make(seed=1), "age"), (table, "stage"), (table, "age")]
    folders = [quick(data, formula=formula, metrics="auc", out=None).folder.name for data, formula in calls]
    assert folders == ["cohort-validation", "cohort-validation-2", "cohort-validation-3", "cohort-validation"]


def test_a_models_stale_resamples_are_computed_again(quick, table, monkeypatch):
    class Moved:
        def fit(self, X, y):
            return self

        def predict_risk(self, X, times):
            return np.full((len(X), len(times)), float(os.environ["RISK"]))

    for risk in (0.2, 0.3):
        monkeypatch.setenv("RISK", str(risk))
        result = quick(table, models={"moved": Moved()}, bootstrap=4, metrics="brier", workers=1)
        assert (result.refits["moved"] == risk).all()


def test_a_studys_method_is_judged_as_its_estimator_is(quick, table):
    models = {"method": ss.methods.Cox(ties="breslow"), "estimator": ss.Cox(ties="breslow")}
    result = quick(
        table, models=models, bootstrap=3, folds=2, metrics=["brier", "calibration_slope"], workers=1
    )
    for name in ("performance", "optimism"):
        ours, theirs = (result.rows(name, model=model).value.to_numpy() for model in models)
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, equal_nan=False)
    with pytest.raises(ss.InputError, match="model km: kaplan_meier gives no predictions"):
        quick(table, models={"km": ss.methods.KaplanMeier()})


def test_a_method_with_a_fit_of_its_own_is_refitted_by_it(quick, table):
    class OnAge(ss.methods.Cox):
        def fit(self, sample, rng):
            return ss.methods.Cox(covariates=["age"]).fit(sample, rng)

    models = {"own": OnAge(), "stated": ss.methods.Cox(covariates=["age"])}
    result = quick(table, models=models, bootstrap=3, metrics="auc", workers=1)
    np.testing.assert_array_equal(result.refits["own"], result.refits["stated"])


def test_the_users_global_generators_are_left_as_they_were(quick, table):
    before = random.getstate()
    quick(table, models={"tree": ss.Tree()}, metrics="auc")
    assert random.getstate() == before


def test_a_metric_of_the_users_is_corrected_and_gets_an_interval(quick, table):
    class Squares(ss.Metric):
        label, needs, limits = "My Brier score", "curves", (0, 1)

        def compute(self, scores):
            return np.mean(scores.observed.weights * (scores.curves[:, -1] - scores.observed.cases) ** 2)

    result = quick(table, metrics=["brier", Squares], bootstrap=20, workers=1, report=True)
    for name, keys in {"performance": {"sample": "apparent"}, "optimism": {}}.items():
        own, ours = (result.rows(name, **keys, metric=metric) for metric in ("Squares", "brier"))
        np.testing.assert_allclose(own.value, ours.value, equal_nan=False)
    assert set(result.rows("performance", metric="Squares").interval) == {"bootstrap"}
    assert "My Brier score" in (result.folder / "report.html").read_text("utf-8")
