"""`validate` with `impute`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import simstudy as ss
from simstudy.cohorts import imputed, validation
from simstudy.cohorts.tasks import Refitting, WholeCohort
from simstudy.core.protocols import Replicate
from simstudy.core.seeds import Streams

FORMULA = "age + stage + log(tumour size)"


@pytest.fixture
def gaps(table):
    rng = np.random.default_rng(1)
    absent = {name: rng.random(len(table)) < 0.25 for name in ("stage", "tumour size")}
    return table.assign(**{name: table[name].mask(rows) for name, rows in absent.items()})


@pytest.mark.slow
def test_ratios_are_pooled_and_predictions_averaged(gaps, table, quick, tmp_path):
    models = {"ipcw": ss.IPCW(LogisticRegression(), horizon=1500)}
    result = quick(
        gaps, formula=FORMULA, impute=4, models=models, report=True, external=gaps.assign(age=np.nan)
    )
    fits = result.fitted["cox"]
    assert len(result.cohort) == len(gaps) and len(fits) == 4 and not result.nomograms
    expected = ss.pool(
        [fit.coef for fit in fits], [fit.se for fit in fits], (gaps.status == "relapse").sum() - 4
    )
    found = result.rows("ratios", cause="relapse", model="cox")
    np.testing.assert_allclose(
        found[["coef", "se", "p_value"]].T, [expected.value, expected.se, expected.p_value]
    )
    whole = quick(table, formula=FORMULA, out=tmp_path / "whole").rows("ratios", cause="relapse", model="cox")
    assert (np.abs(found.coef - whole.coef) < 2 * whole.se).all() and (found.se > whole.se)[1:].all()

    known = gaps.dropna()
    X = np.column_stack([known.age, known.stage == "II", known.stage == "III", np.log(known["tumour size"])])
    risks = result.evaluation_sets[0].predictions["cox"].risk
    np.testing.assert_allclose(
        risks[known.index], np.mean([fit.predict_risk(X, [1500])[:, 0] for fit in fits], axis=0)
    )
    assert f"{len(gaps) - len(known)} of 400 rows have values that are imputed" in result.notes[0]
    assert (
        result.rows("description", variable="stage", level="(missing)")["count"].iloc[0]
        == gaps.stage.isna().sum()
    )
    test = result.rows("group_tests", by="stage", cause="relapse", test="logrank").iloc[0]
    rows = gaps.dropna(subset="stage")
    assert test.statistic == pytest.approx(
        ss.logrank_test(ss.outcome(rows.days, rows.status == "relapse"), rows.stage).statistic
    )


def test_a_prediction_does_not_know_its_patients_outcome(make, quick):
    """Imputed with the outcome, a strong covariate would seem to discriminate among those who lack it."""
    table = make(4000)
    marker = np.random.default_rng(1).normal(size=4000) + 2 * (table.status == "relapse")
    table = table.assign(marker=marker.where(table.index % 2 == 0), part=table.index % 2)
    result = quick(table, formula="marker", impute=5, subgroups="part", metrics=["auc"])
    lacking, having = (
        result.rows("performance", sample=f"part = {k}", model="fine_gray").iloc[0] for k in (1, 0)
    )
    assert abs(lacking.value - 0.5) < 3 * lacking.se and having.value > 0.8


def test_each_resample_is_imputed_again_and_once_for_all_models(gaps, quick, monkeypatch):
    seen, candidates = [], []
    original = validation.judge
    monkeypatch.setattr(validation, "judge", lambda *given: candidates.append(given[0]) or original(*given))
    quick(gaps, impute=2)
    (analysis,), imputations = candidates, imputed.Imputations
    monkeypatch.setattr(imputed, "Imputations", lambda *given: seen.append(given[0].X) or imputations(*given))
    population = WholeCohort.of("patients", analysis.development.subjects).population({})
    task = Refitting(metrics=("auc",))
    for number in range(2):
        replicate = Replicate(number, population.subjects.sample, population, Streams(1, ""))
        resample = task.resample(replicate)
        for fitted in analysis.models.by_name.values():
            task.record(fitted.candidate, replicate, resample)
        assert (
            len(seen) == number + 1
            and np.isnan(seen[-1]).sum() == np.isnan(resample.drawn.sample.X).sum() > 0
        )


@pytest.mark.slow
def test_neither_the_order_of_the_rows_nor_the_workers_change_a_number(gaps, quick, tmp_path):
    options = {"formula": FORMULA, "impute": 2, "bootstrap": 20, "folds": 3, "split": 0.3}
    one = quick(gaps, workers=1, **options)
    other = quick(gaps.sample(frac=1, random_state=1), workers=2, out=tmp_path / "other", **options)
    assert set(one.tables["refits"].status) == {"ok"}
    for name in ("ratios", "proportionality", "performance", "optimism"):
        pd.testing.assert_frame_equal(one.tables[name], other.tables[name], rtol=1e-4)


def test_with_nothing_missing_the_metrics_are_as_without(table, quick, tmp_path):
    plain, imputing = (quick(table, impute=count, out=tmp_path / str(count)) for count in (0, 2))
    pd.testing.assert_frame_equal(plain.tables["performance"], imputing.tables["performance"])


def test_rows_that_lack_a_group_are_dropped_only_if_asked(gaps, quick):
    with pytest.raises(ss.InputError, match="nothing but a covariate is imputed"):
        quick(gaps, formula=FORMULA, impute=2, subgroups="stage")
    assert (
        len(quick(gaps, formula=FORMULA, impute=2, subgroups="stage", drop_missing=True).cohort)
        == gaps.stage.count()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "impute=5"),
        ({"impute": True}, "the number of imputations"),
        ({"impute": 2.5}, "the number of imputations"),
        ({"impute": 2, "cluster": "year"}, "which imputation cannot use"),
        ({"impute": 2, "formula": "log(tumour size - 1.5)"}, r"row \d+"),
    ],
)
def test_mistakes_are_named(gaps, quick, options, message):
    with pytest.raises(ss.InputError, match=message):
        quick(gaps, **options)
