"""Strata, ignored fields and treatment effects, as a study and as a user's own table meet them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import simstudy as ss
from simstudy.core.protocols import PosedEstimand, Replicate
from simstudy.core.seeds import Streams
from simstudy.evaluation.predictions import Predictions
from simstudy.evaluation.subjects import Subjects
from tests.mechanisms.build import NORMAL, binary, goal, mechanism

COVARIATES = {
    "x": NORMAL,
    "site": {"kind": "categorical", "levels": ["a", "b", "c"]},
    "arm": binary(0.4) | {"effects": {"x": 0.7}},
}
EFFECTS = {"effects": {"x": 0.5, "arm": -0.4, "site[b]": 0.5}}
PLAIN = mechanism(COVARIATES, EFFECTS, n=600, censoring={"share": 0.2})
REGISTRY = mechanism(
    COVARIATES, EFFECTS, n=600, entry={"maximum": 12, "at_start": 0.4}, follow_up=10, clusters={"size": 20}
)


def drawn(source):
    return source.population().draw(np.random.default_rng(2))


def answer(method, sample, posed):
    return method.fit(sample, None).answer(posed)


@pytest.fixture
def table():
    return drawn(PLAIN).to_frame()


def effect(table, method="aipw", X=None, **options):
    X = table[["x", "site", "arm"]] if X is None else X
    return ss.treatment_effect(
        X, ss.outcome(table.time, table.event), "arm", options.pop("times", [3, 6]), method, **options
    )


@pytest.mark.parametrize(
    "options", [{}, {"formula": "x + arm + site"}, {"truncate": True}, {"ignore": ["cluster"]}]
)
def test_a_stratified_method_is_the_estimator_with_those_strata(options):
    sample, method = drawn(REGISTRY), ss.methods.Cox(strata="site", **options)
    frame = sample.to_frame()
    if "truncate" in options:
        frame = frame[frame.entry < 7].assign(
            time=lambda d: d.time.clip(upper=7), event=frame.event * (frame.time <= 7)
        )
    y = ss.outcome(
        frame.time, frame.event, frame.entry, None, frame.site, None if "ignore" in options else frame.cluster
    )
    model = ss.Cox().fit(frame[["x", "arm"]], y)
    found = answer(method, sample, goal(REGISTRY, "log_hazard_ratio", covariate="arm"))
    assert (found.value, found.se) == pytest.approx((model.coef_[1], model.se_[1]))
    at = goal(REGISTRY, "net_risk", at={"x": 1, "site": "b", "arm": 0})
    assert answer(method, sample, at).value == pytest.approx(model.predict_risk([[1, 0]], 7, "b").item())
    predictor = answer(method, sample, PosedEstimand("it", ss.PredictionQuestion(1, 7)))
    risks = Subjects(sample.take(frame.index.to_numpy()), 1, 7).predictions(predictor).risk
    np.testing.assert_allclose(risks, model.predict_risk(frame[["x", "arm"]], 7, frame.site)[:, 0])
    assert not method.reports(goal(REGISTRY, "log_hazard_ratio", covariate="site[b]"))


def test_clusters_can_be_the_strata():
    sample, method = drawn(REGISTRY), ss.methods.Logrank(strata="cluster", ignore=["cluster"])
    y = replace(sample.outcome, strata=sample.outcome.cluster, cluster=None).to_array()
    found = answer(method, sample, goal(REGISTRY, "test", of="hazard", covariate="arm"))
    assert found.p_value == pytest.approx(ss.logrank_test(y, sample.X[:, -1]).p_value)


def test_arms_that_share_clusters_are_not_taken_as_independent():
    """Each subject stands in both arms of one cluster, so the difference has no variance."""
    one = drawn(PLAIN)
    twice = one.take(np.repeat(np.arange(600), 2))
    twice.X[:, -1] = np.arange(1200) % 2
    twice = replace(twice, outcome=replace(twice.outcome, cluster=np.arange(1200) // 2))
    found = answer(
        ss.methods.AalenJohansen(), twice, goal(PLAIN, "risk_difference", arm="arm", contrast="observed")
    )
    assert (found.value, found.se) == pytest.approx((0, 0), abs=1e-9)


def test_test_samples_are_of_the_population_before_truncation():
    posed, streams = goal(REGISTRY, "prediction", test_n=50), Streams(1, "")
    replicate = Replicate(0, drawn(REGISTRY), REGISTRY.population(), streams)
    assert posed.new_subjects(replicate).subjects.sample.outcome.fields == ("cluster",)
    assert posed.record(replicate.fit(ss.methods.FineGray()), posed.target(replicate))["rmse"] < 0.2


@pytest.mark.parametrize(
    ("method", "kind", "contrast", "note"),
    [
        (ss.methods.AalenJohansen(), "risk_difference", "ate", "as observed"),
        (ss.methods.AalenJohansen(propensity=True), "risk_difference", "ate", None),
        (ss.methods.AalenJohansen(matching=True), "risk_difference", "ate", "among the matched"),
        (ss.methods.AalenJohansen(matching=True), "risk_difference", "att", None),
        (ss.methods.KaplanMeier(propensity=True), "risk_difference", "att", "net risk"),
        (ss.methods.AIPW(), "risk_difference", "att", None),
        (ss.methods.Cox(), "log_hazard_ratio", "ate", "as observed"),
        (ss.methods.Cox(propensity="x"), "log_hazard_ratio", "ate", None),
        (ss.methods.Cox(formula="arm + x + site"), "log_hazard_ratio", "ate", "another coefficient"),
    ],
)
def test_a_method_that_aims_at_another_contrast_says_so(method, kind, contrast, note):
    posed = goal(
        PLAIN, kind, contrast=contrast, **{"arm" if kind == "risk_difference" else "covariate": "arm"}
    )
    departure = posed.departure(method.aim(posed), PLAIN)
    assert method.reports(posed) and (departure is None if note is None else note in departure.note)


@pytest.mark.parametrize(
    "method",
    [ss.methods.AalenJohansen(propensity=True), ss.methods.GFormula(), ss.methods.Cox(matching=True)],
)
def test_a_method_for_effects_answers_nothing_else(method):
    assert not method.reports(goal(PLAIN, "risk_difference", arm="arm", contrast="observed"))
    assert not method.reports(goal(PLAIN, "cumulative_incidence"))
    assert not method.reports(goal(PLAIN, "log_hazard_ratio", covariate="x"))


@pytest.mark.parametrize(
    ("method", "source", "message"),
    [
        (ss.methods.AIPW(), REGISTRY, "has entry"),
        (ss.methods.Cox(matching=True, ignore=["entry"]), REGISTRY, "has cluster, which matching"),
        (ss.methods.Cox(data="censoring_complete"), REGISTRY, "without delayed entry"),
        (ss.methods.Cox(strata="x"), PLAIN, "strata: found 'x'"),
        (ss.methods.Cox(strata="cluster"), PLAIN, "unknown covariate 'cluster'"),
        (ss.methods.Forest(strata="site"), PLAIN, "has strata"),
        (ss.methods.Cox(propensity="x + z"), PLAIN, "propensity: .*unknown column 'z'"),
    ],
)
def test_mistakes_show_before_a_run(method, source, message):
    with pytest.raises(ss.InputError, match=message):
        method.check(source)


def test_without_confounders_or_censoring_all_give_the_arms_shares(table):
    table = table.assign(time=np.where(table.event == 0, 7, table.time))
    shares = ((table.event == 1) & (table.time <= 6)).groupby(table.arm).mean().tolist()
    for method in ("aipw", "iptw"):
        found = effect(table, method, table[["arm"]], times=6).value
        assert found.tolist() == pytest.approx([*shares, shares[1] - shares[0], shares[1] / shares[0]])


def test_with_tied_times_and_no_confounder_aipw_is_aalen_johansen(table):
    """Both arms hold the same subjects, so every model of the arms is saturated."""
    table = table.assign(time=np.ceil(table.time))
    twice = pd.concat([table.assign(arm=0), table.assign(arm=1)], ignore_index=True)
    expected = ss.aalen_johansen(ss.outcome(table.time, table.event)).at([3, 6]).value
    assert effect(twice, X=twice[["arm"]]).value["treated"].tolist() == pytest.approx(expected)


def test_time_lost_is_the_area_under_the_risk(table):
    steps = np.unique([0, *table.time[table.time < 1]])
    for method in ("g_formula", "aipw", "iptw", "matching"):
        with pytest.warns(RuntimeWarning, match="the ratio at 0"):
            risks = effect(table, method, times=steps).value["treated"]
        lost = effect(table, method, times=1, on="time_lost").value["treated", 1]
        assert lost == pytest.approx(risks @ np.diff([*steps, 1]))


@pytest.mark.parametrize("method", ["aipw", "g_formula", "iptw", "matching"])
def test_neither_the_order_of_rows_nor_the_coding_of_the_arm_matters(table, method):
    table = table.assign(x=table.x.round())  # so that many have equal propensities
    other = table.sort_values("time").assign(arm=lambda d: d.arm.map({0: "control", 1: "drug"}))
    pd.testing.assert_frame_equal(effect(table, method), effect(other, method), atol=1e-8)


@pytest.mark.parametrize("method", ["aipw", "iptw", "matching"])
def test_a_failure_of_positivity_is_not_clipped(table, method):
    for arm in (table.arm * (table.site != "c"), 1.0 * (table.x > 0)):
        with pytest.raises(ss.NotEstimable, match="positivity fails"):
            effect(table.assign(arm=arm), method, **({"formula": "x"} if method == "aipw" else {}))


def test_an_extreme_propensity_fails_only_where_it_is_needed(table):
    table.loc[table.index[table.arm == 0][0], "x"] = -40
    with pytest.raises(ss.NotEstimable, match="positivity fails: 1 of 600"):
        effect(table, "iptw")
    assert np.isfinite(effect(table, "iptw", contrast="att").se).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "iptww"}, "Did you mean 'iptw'"),
        ({"method": "matching", "contrast": "ate"}, "contrast: for matching"),
        ({"method": "iptw", "formula": "arm + x"}, "iptw has no use for formula"),
        ({"method": "g_formula", "formula": "x"}, "the model lacks arm"),
        ({"propensity": "x + arm"}, "which is the arm"),
        ({"censoring_covariates": ["x"]}, "cox"),
        ({"on": "hazard"}, "unknown value 'hazard'"),
        ({"times": [3, 3]}, "times must differ"),
    ],
)
def test_wrong_options_are_named(table, options, message):
    with pytest.raises(ss.InputError, match=message):
        effect(table, **options)


def test_wrong_data_are_named(table):
    with pytest.raises(ss.InputError, match="must hold 0 and 1"):
        effect(table.assign(arm=table.arm + 1))
    with pytest.raises(ss.InputError, match="missing or infinite values in x"):
        effect(table.assign(x=table.x.mask(table.index == 3)))
    with pytest.raises(ss.NotEstimable, match="nobody is in arm 1"):
        effect(table.assign(arm=0))
    short = (table.arm == 1) & (table.time > 4)
    for method in ("aipw", "iptw"):
        with pytest.raises(ss.NotEstimable, match="in arm 1, time 6 is past follow-up"):
            effect(table.assign(time=table.time.mask(short, 4), event=table.event * ~short), method)


def test_a_risk_set_that_empties_before_others_enter_is_reported():
    y = ss.outcome([1, 5, 6, 7], [2, 1, 0, 1], entry=[0, 2, 2, 2])
    assert ss.aalen_johansen(y).at(0.5).value == 0 and ss.kaplan_meier(y).at(5).value == pytest.approx(1 / 3)
    for estimate in (lambda: ss.aalen_johansen(y).at(5), lambda: ss.FineGray().fit([[0], [1], [0], [1]], y)):
        with pytest.raises(ss.NotEstimable, match="at time 1 all who had entered"):
            estimate()


def test_one_cluster_gives_no_standard_error(table):
    y = ss.outcome(table.time, table.event, cluster=np.zeros(600))
    with pytest.warns(RuntimeWarning, match="single cluster"):
        assert np.isnan([ss.aalen_johansen(y).at(5).se, *ss.Cox().fit(table[["x"]], y).se_]).all()


def test_a_stratified_curve_is_the_mean_of_its_strata(table):
    curve = ss.aalen_johansen(ss.outcome(table.time, table.event, strata=table.site))
    each = {
        site: ss.aalen_johansen(ss.outcome(rows.time, rows.event)).at(5)
        for site, rows in table.groupby("site", observed=True)
    }
    assert {site: own.at(5) for site, own in curve.strata.items()} == each
    assert curve.at(5).value == pytest.approx(np.mean([each[site].value for site in table.site]))


@pytest.mark.parametrize("model", [ss.Cox(), ss.FineGray(), ss.CauseSpecificCox(), ss.Weibull()], ids=repr)
def test_a_stratified_model_needs_strata_and_survives_scoring_and_pickling(table, model):
    X, y = (
        table[["x", "arm"]],
        ss.outcome(table.time, table.event, strata=table.site, cluster=table.index // 5),
    )
    kept = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert np.array_equal(kept.predict_risk(X, 5, table.site), model.predict_risk(X, 5, table.site))
    assert np.array_equal(kept.se_, model.se_)
    for strata, message in [(None, "say the subjects' strata"), ("d", "unknown stratum 'd'")]:
        with pytest.raises(ss.InputError, match=message):
            model.predict_risk(X, 5, strata)
    assert cross_val_score(model, X, y, scoring=ss.scorer("auc", 5), cv=3, error_score="raise").mean() > 0.55


def test_metrics_allow_for_entry_that_depends_on_the_covariates_or_refuse():
    rng, n = np.random.default_rng(0), 40_000
    x = rng.normal(size=n)
    time, entry = (
        rng.exponential(10 * np.exp(-0.6 * x)),
        8 * rng.random(n) ** np.exp(-0.7 * x) * (rng.random(n) < 0.9),
    )
    seen, risk = entry < time, -np.expm1(-0.5 * np.exp(0.6 * x))
    y = ss.outcome(time[seen], np.ones(seen.sum()), entry[seen])
    with pytest.warns(RuntimeWarning, match="entry depends on the predictions"):
        assert ss.score(risk[seen], y, 5).value.isna().all()
    subjects = Subjects(
        ss.Sample(ss.Outcome.of(y), x[seen, None], ss.Columns(("x",)), 5), 1, 5
    ).allowing_for_entry()
    for metric in ("calibration_slope", "oe_ratio"):
        found = subjects.scores(Predictions(risk[seen])).estimate(metric)
        assert abs(found.value - 1) < 3 * found.se < 0.1
