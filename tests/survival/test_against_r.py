"""Expected values are R's, from tests/reference/estimators.R."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from simstudy import Exponential, Weibull

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/estimators.json").read_text("utf-8"))
close = partial(np.testing.assert_allclose, rtol=1e-6, atol=1e-8)


class Cohort:
    def __init__(self, name):
        self.r = REFERENCE[name]
        self.table = pd.DataFrame(self.r["data"])
        self.X, self.y = self.table[["age", "dsa"]], ss.outcome(self.table.time, self.table.event)
        self.times = self.r["times"]


@pytest.fixture(params=["untied", "tied"])
def d(request):
    return Cohort(request.param)


@pytest.mark.parametrize("name", ["kaplan_meier", "aalen_johansen"])
def test_incidence(d, name):
    curve = getattr(ss, name)(d.y)
    for field, expected in d.r[name].items():
        close(curve.at_risk(d.times) if field == "at_risk" else getattr(curve.at(d.times), field), expected)
    assert curve.at(5).value == curve.at(d.times).value[1]


def test_time_lost(d):
    lost = ss.aalen_johansen(d.y).time_lost(5)
    close([lost.value, lost.se], [d.r["time_lost"]["value"], d.r["time_lost"]["se"]])


def test_pseudo_values(d):
    close(ss.pseudo_values(d.y, 5)[:20], d.r["pseudo_values"])


@pytest.mark.parametrize("group", ["dsa", "site"])
@pytest.mark.parametrize("name", ["gray", "logrank"])
def test_group_tests(d, name, group):
    test = getattr(ss, f"{name}_test")(d.y, d.table[group])
    close([test.statistic, test.p_value, test.df], d.r[name][group])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox(d, ties):
    model, r = ss.Cox(ties=ties).fit(d.X, d.y), d.r[ties]
    close(model.coef_, r["coef"])
    close(model.covariance_, r["covariance"])
    close(model.baseline(d.times), r["baseline"])
    close(model.predict_risk(d.X[:3], d.times), r["risk"])
    close([[model.fit_.risk_at(x, time).se for time in d.times] for x in d.X.to_numpy()[:3]], r["risk_se"])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_residuals(d, ties):
    model, r = ss.Cox(ties=ties).fit(d.X, d.y), d.r[ties]
    close(model.dfbeta()[:10], r["dfbeta"])
    close(np.sort(model.schoenfeld().age), r["schoenfeld"], atol=1e-7)
    close(np.sort(model.schoenfeld(scaled=True).age), r["scaled"], atol=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_tests_of_a_model_with_a_category(d, ties):
    model = ss.Cox(ties=ties).fit(d.table[["age", "site"]].astype({"site": "category"}), d.y)
    close(model.fit_.wald_test([1, 2]).statistic, d.r[ties]["site_wald"])
    for transform, expected in d.r[ties]["zph"].items():
        table = model.test_proportionality(transform)
        assert list(table.index) == ["age", "site", "overall"]
        close(table[["statistic", "df", "p_value"]], expected)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cause_specific_cox(d, ties):
    model = ss.CauseSpecificCox(ties=ties).fit(d.X, d.y)
    close(model.predict_risk(d.X[:3], d.times), d.r["cause_specific"][ties])
    se = [[model.fit_.risk_at(x, time).se for time in d.times] for x in d.X.to_numpy()[:3]]
    close(se, d.r["cause_specific_se"][ties])
    close(model.summary().loc[1, "coef"], d.r[ties]["coef"])


@pytest.mark.parametrize("name", ["fine_gray", "fine_gray_by_site"])
def test_fine_gray(d, name):
    model = ss.FineGray().fit(d.X, d.y, censoring_groups=d.table.site if "site" in name else None)
    close(model.coef_, d.r[name]["coef"])
    close(model.predict_risk(d.X[:3], d.times), d.r[name]["risk"])
    close(model.schoenfeld().groupby("time").sum(), d.r[name]["schoenfeld"], atol=1e-7)


def test_fine_gray_sandwich(d):
    model = ss.FineGray().fit(d.X, d.y)
    close(model.covariance_, d.r["fine_gray"]["covariance"])
    close(model.dfbeta().T @ model.dfbeta(), d.r["fine_gray"]["covariance"])


def test_fine_gray_sandwich_with_censoring_groups():
    d = Cohort("untied")
    cut = ss.outcome(d.table.time.clip(upper=8), d.table.event * (d.table.time <= 8))
    model = ss.FineGray().fit(d.X, cut, censoring_groups=d.table.site)
    close(model.covariance_, d.r["fine_gray_by_site"]["mets_covariance"])


def test_fine_gray_proportionality():
    d = Cohort("untied")
    table = ss.FineGray().fit(d.X, d.y).test_proportionality("identity")
    close(table[["statistic", "df", "p_value"]], d.r["fine_gray"]["zph"])


def test_fine_gray_risk_se():
    d = Cohort("untied")
    fit = ss.FineGray().fit(d.X, d.y).fit_
    close(
        [[fit.risk_at(x, time).se for time in d.times] for x in d.X.to_numpy()[:3]],
        d.r["fine_gray"]["risk_se"],
    )


@pytest.mark.parametrize("kind", [Exponential, Weibull])
def test_parametric(d, kind):
    model, r = kind().fit(d.X, d.y), d.r[kind.__name__.lower()]
    close(model.coef_, r["coef"])
    close(model.covariance_, r["covariance"])
    risk = model.fit_.risk_at(d.X.to_numpy()[0], 5)
    close(
        [model.shape_, model.scale_, risk.value, risk.se], [r["shape"], r["scale"], r["risk"], r["risk_se"]]
    )
