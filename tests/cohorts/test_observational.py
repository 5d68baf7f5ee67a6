"""Delayed entry, weights, strata and clusters in `read_outcome`, `validate` and `mimic`."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from tests.mechanisms.build import NORMAL, binary, mechanism

FIELDS = {"entry": "since", "weights": "w", "strata": "region", "cluster": "family"}


@pytest.fixture
def table(make):
    table, rng = make(600).query("days > 0"), np.random.default_rng(1)
    n = len(table)
    return table.assign(
        since=(table.days * rng.random(n) * (rng.random(n) < 0.3)).round().clip(upper=table.days - 1),
        w=rng.uniform(0.5, 2, n).round(2),
        region=rng.choice(["North", "South"], n),
        family=[f"F{k}" for k in rng.integers(60, size=n)],
    ).assign(centre=lambda d: d.family.str[-1].astype(int) % 3)


def outcome_of(table, *fields):
    event = table.status.map({"alive": 0, "relapse": 1, "death": 2, "transplant": 3})
    return ss.outcome(table.days, event, **{name: table[FIELDS[name]] for name in fields})


def test_validate_gives_what_the_estimators_give(table, quick):
    result = quick(table, formula="age", report=True, groups="stage", **FIELDS)
    y, pooled = outcome_of(table, *FIELDS), outcome_of(table, "entry", "weights", "cluster")
    curve, last = ss.aalen_johansen(pooled).at(1500), result.tables["incidence"].iloc[-1]
    assert (last.aj, last.aj_se) == pytest.approx((curve.value, curve.se))
    assert last.at_risk == ((table.since < 1500) & (table.days >= 1500)).sum()
    model = ss.FineGray().fit(table[["age"]], y)
    ratio = result.rows("ratios", cause="relapse", model="fine_gray").iloc[0]
    assert (ratio.coef, ratio.se) == pytest.approx((model.coef_[0], model.se_[0]))
    expected = ss.score(
        model.predict_risk(table[["age"]], 1500, table.region), pooled, 1500, threshold=result.threshold
    )
    found = result.rows("performance", model="fine_gray").set_index("metric")
    np.testing.assert_allclose(found[["value", "se"]], expected[["value", "se"]], rtol=1e-6)
    test = result.rows("group_tests", cause="relapse", test="logrank").iloc[0]
    assert test.statistic == pytest.approx(ss.logrank_test(y, table.stage).statistic)
    assert "Harrell's C" in " ".join(result.notes) and (result.folder / "report.html").exists()


@pytest.mark.slow
def test_resampling_follows_clusters_and_each_centre_is_left_out(table, quick, tmp_path):
    options = {
        "formula": "age",
        "cluster": "family",
        "leave_out": "centre",
        "folds": 4,
        "bootstrap": 20,
        "workers": 1,
    }
    result = quick(table, models={"tree": ss.Tree(max_depth=1)}, metrics=["auc", "ici"], **options)
    assert (
        pd.Series(result.partitions["cross-validated"].fold).groupby(table.family.to_numpy()).nunique().max()
        == 1
    )
    for centre, rows in table.groupby("centre"):
        others = table.drop(rows.index)
        risk = ss.FineGray().fit(others[["age"]], outcome_of(others)).predict_risk(rows[["age"]], 1500)
        expected = ss.score(risk, outcome_of(rows, "cluster"), 1500, metrics="auc").iloc[0]
        found = result.rows("left_out", sample=str(centre), model="fine_gray", metric="auc").iloc[0]
        assert (found.value, found.se) == pytest.approx((expected.value, expected.se))
    shuffled = quick(
        table.sample(frac=1, random_state=0), metrics=["auc", "ici"], out=tmp_path / "other", **options
    )
    pd.testing.assert_frame_equal(
        shuffled.rows("optimism", model="cox"), result.rows("optimism", model="cox")
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"since": lambda d: d.days + (d.index == 5)},
            {"entry": "since"},
            "after the event or censoring in row 5",
        ),
        (
            {"since": lambda d: d.since.mask(d.index == 5, d.days)},
            {"entry": "since"},
            "row 5, so they were never",
        ),
        ({"since": lambda d: d.since.mask(d.index == 5)}, {"entry": "since"}, "column 'since': row 5"),
        ({"w": lambda d: d.w.mask(d.index == 5, -1)}, {"weights": "w"}, "negative value -1 in row 5"),
        ({"w": 0}, {"weights": "w"}, "0 in every row"),
        ({"family": lambda d: d.family.mask(d.index == 5)}, {"cluster": "family"}, "column 'family': row 5"),
        ({"family": "one"}, {"cluster": "family"}, "has one value"),
        ({}, {"cluster": "centre", "folds": 5}, "3 clusters cannot fill 5 folds"),
        ({}, {"cluster": "centre", "strata": "centre", "folds": 3}, "each stratum lies within one cluster"),
        ({}, {"strata": "stage"}, "the formula reads 'stage'"),
        ({}, {"strata": "centre", "leave_out": "centre"}, "holds a whole stratum"),
        ({}, {"cluster": "family", "leave_out": "region"}, "divides some clusters"),
        ({}, {"entry": "since", "metrics": "uno_c"}, "has entry, which the metric uno_c"),
    ],
)
def test_mistakes_are_named(table, quick, change, options, message):
    with pytest.raises(ss.InputError, match=message):
        quick(table.assign(**change), **options)


def test_a_date_of_entry_counts_from_the_start_and_spellings_are_one_label(tmp_path):
    path = tmp_path / "cohort.csv"
    path.write_text(
        "born;joined;seen;status;site;w\n"
        "2000-01-01;2000-01-11;2000-01-31;1;Leeds;1,5\n"
        "2000-01-01;1999-06-01;2000-01-21;0; leeds ;2\n"
        "2000-01-01;2000-01-05;2000-01-05;1;York;1\n"
    )
    options = {"start": "born", "end": "seen", "entry": "joined", "unit": "days", "event": "status"}
    with pytest.warns(UserWarning, match="1 of 3 rows were dropped, as they end at their entry"):
        found = ss.read_outcome(path, cluster="site", weights="w", drop_missing_outcomes=True, **options)
    assert found[["time", "entry", "weights"]].to_numpy().tolist() == [[30, 10, 1.5], [20, 0, 2]]
    assert found.cluster.nunique() == 1


def mimicked(frame, tmp_path, **options):
    ss.mimic(
        frame, time="time", event="event", formula="x + g", horizon=7, out=tmp_path / "study.toml", **options
    )
    return tomllib.loads((tmp_path / "study.toml").read_text("utf-8"))


def population(**data):
    covariates = {"x": NORMAL, "g": binary(0.4) | {"by_cluster": "clusters" in data}}
    source = mechanism(
        covariates, {"effects": {"x": 0.7}}, {"effects": {"x": 0.5, "g": 0.5}}, n=20_000, **data
    )
    return source.population().draw(np.random.default_rng(0)).to_frame()


@pytest.mark.slow
def test_mimic_recovers_delayed_entry_and_the_population_before_it(tmp_path):
    frame = population(entry={"maximum": 6, "at_start": 0.2}, censoring={"share": 0.2})
    data = mimicked(frame, tmp_path, entry="entry")["data"]
    assert frame.x.mean() < -0.1 and data["covariates"]["x"]["mean"] == pytest.approx(0, abs=0.03)
    assert data["entry"] == {
        "kind": "uniform",
        "maximum": pytest.approx(6, abs=0.15),
        "at_start": pytest.approx(0.2, abs=0.015),
    }
    assert data["causes"][0]["risk"] == pytest.approx(0.2, abs=0.012)


@pytest.mark.slow
def test_mimic_recovers_a_frailty_and_the_effects_given_it(tmp_path):
    data = mimicked(population(clusters={"size": 8, "frailty": 0.6}), tmp_path, cluster="cluster")["data"]
    assert data["clusters"] == {"size": 8, "frailty": pytest.approx(0.6, abs=0.08)}
    assert data["covariates"]["g"]["by_cluster"] and "by_cluster" not in data["covariates"]["x"]
    assert data["causes"][0]["effects"]["x"] == pytest.approx(0.7, abs=0.06)


@pytest.mark.slow
def test_mimic_undoes_weighted_sampling_and_keeps_strata(tmp_path):
    frame = population().assign(
        w=lambda d: np.where((d.event == 1) | (d.x > 1), 1, 4), site=np.arange(20_000) % 3
    )
    study = mimicked(frame[frame.index % frame.w == 0], tmp_path, weights="w", strata="site")
    assert study["data"]["causes"][0]["risk"] == pytest.approx(0.2, abs=0.012)
    x = study["data"]["covariates"]["x"]
    assert (x["mean"], x["sd"]) == pytest.approx((0, 1), abs=0.04)
    assert study["methods"]["cox"]["strata"] == "site"
