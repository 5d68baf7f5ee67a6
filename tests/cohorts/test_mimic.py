import tomllib

import numpy as np
import pandas as pd
import pytest

import simstudy as ss

pytestmark = pytest.mark.slow

TRUTH = {
    "n": 30_000,
    "horizon": 5,
    "correlation": 0.4,
    "covariates": {
        "age": {"kind": "normal", "mean": 60, "sd": 10},
        "creat": {"kind": "lognormal", "sdlog": 0.5},
        "dsa": {"kind": "bernoulli", "p": 0.3},
    },
    "causes": [
        {"name": "a", "shape": 1.5, "risk": 0.3, "effects": {"log(creat)": 0.8, "dsa": 0.5}},
        {"name": "b", "shape": 0.7, "risk": 0.3, "effects": {"age": 0.04}},
    ],
    "censoring": {"kind": "weibull", "shape": 2, "by_horizon": 0.4},
}


def test_it_recovers_a_known_mechanism_and_sweeps_around_it(tmp_path):
    sample = ss.mechanisms.Mechanism(**TRUTH).population().draw(np.random.default_rng(0))
    out = tmp_path / "study.toml"
    made = ss.mimic(
        sample.to_frame(), time="time", event="event", formula="age + log(creat) + dsa", horizon=5, out=out
    )
    data = tomllib.loads(out.read_text("utf-8"))["data"]
    for name, truth in TRUTH["covariates"].items():
        for key, value in truth.items():
            assert data["covariates"][name][key] == (
                value if key == "kind" else pytest.approx(value, rel=0.03)
            )
    np.testing.assert_allclose(data["correlation"], 0.4 + 0.6 * np.eye(3), atol=0.025)
    for found, truth in zip(data["causes"], TRUTH["causes"], strict=True):
        assert [found["shape"], found["risk"]] == pytest.approx([truth["shape"], truth["risk"]], rel=0.04)
        assert {key: found["effects"][key] for key in truth["effects"]} == pytest.approx(
            truth["effects"], rel=0.15
        )
    assert [data["censoring"]["shape"], data["censoring"]["by_horizon"]] == pytest.approx([2, 0.4], rel=0.04)
    assert made.fit.largest_gap.max() < 0.01

    study = ss.load_study(out)
    own, more = (study.population(competing=level, censoring=1.0).facts() for level in (1.0, 2.0))
    assert more["net_risk[cause 1]"] == pytest.approx(own["net_risk[cause 1]"])
    assert more["risk[cause 2]"] > own["risk[cause 2]"] + 0.1


@pytest.mark.parametrize(
    ("formula", "resample"),
    [("bs(age, df=4) + stage * log(tumour size) + year", False), ("age:stage + C(late)", True), ("1", False)],
)
def test_awkward_cohorts_give_studies_that_run(table, columns, tmp_path, formula, resample):
    table["late"] = (table.year - 2000) // 7
    made = ss.mimic(
        table, **columns, formula=formula, horizon=1500, out=tmp_path / "s.toml", resample_covariates=resample
    )
    assert made.fit.largest_gap.max() < 0.05
    assert (tmp_path / "s-covariates.csv").exists() == resample
    if resample:
        assert set(pd.read_csv(tmp_path / "s-covariates.csv")) == {"age", "stage", "late"}
    study = ss.load_study(made.files[0])
    sample = study.population(competing=1.0, censoring=1.0).draw(np.random.default_rng(0), n=20_000)
    risk = ss.aalen_johansen(ss.outcome(sample.time, sample.event)).at(1500)
    assert abs(risk.value - made.fit.risk[0]) < 4 * risk.se


def test_one_cause_and_no_censoring_are_swept_from_zero(table, columns, tmp_path):
    columns["censored"] = None
    made = ss.mimic(table.assign(status="relapse"), **columns, formula="age", out=tmp_path / "s.toml")
    results = ss.run(made.files[0], tmp_path / "out", replicates=2, workers=1, report=False, progress=False)
    truths = results.table().query("estimand == 'risk'").groupby("competing").truth.first()
    assert truths[0] == pytest.approx(made.fit.risk[0], abs=1e-4)
    assert truths.is_monotonic_decreasing and results.failures().empty


def test_an_edited_study_is_kept(table, columns, tmp_path):
    out = tmp_path / "s.toml"
    out.write_text("mine")
    with pytest.raises(ss.InputError, match="force=True"):
        ss.mimic(table, **columns, out=out)
    assert out.read_text("utf-8") == "mine" and not (tmp_path / "s-fit.png").exists()


def test_rare_categories_and_causes_are_pooled_and_never_named(table, columns, tmp_path):
    relapsed = table.index[table.status == "relapse"]
    table.loc[relapsed[:6], "stage"] = ["secret1"] * 3 + ["secret2"] * 3
    table["site"] = np.resize(["arm", "leg", "leg"], len(table))
    table.loc[relapsed[6], ["site", "status"]] = "secret3", "secret4"
    table["twin"] = (table.index < 2).astype(int)
    made = ss.mimic(
        table, **columns, formula="age * twin + stage + site", horizon=4000, out=tmp_path / "s.toml"
    )
    text = made.files[0].read_text("utf-8")
    data = tomllib.loads(text)["data"]
    assert "secret" not in text and list(data["covariates"]) == ["age", "stage", "site"]
    assert data["covariates"]["stage"]["levels"] == ["I", "II", "III", "other"]
    assert data["covariates"]["stage"]["p"][-1] == 6 / 400
    assert data["covariates"]["site"]["levels"] == ["leg", "arm or other"]
    assert [cause["name"] for cause in data["causes"]] == ["relapse", "death", "transplant or other"]
    assert "so some simulated fits of cause-specific Cox" in text


def awkward(shape, n, rng):
    """A burst of events and then a plateau, or a bathtub."""
    age = rng.normal(size=n)

    def mixed(share, early, late):
        return np.where(rng.random(n) < share, early, late)

    if shape == "burst":
        event = mixed(0.45, rng.gamma(2, 1.5, n) * np.exp(-0.2 * age), rng.exponential(600, n))
        competing = mixed(0.4, rng.gamma(3, 3, n), rng.exponential(300, n))
    else:
        event = mixed(0.15, rng.exponential(0.4, n), 40 * rng.weibull(5, n))
        competing = mixed(0.1, rng.exponential(1, n), 35 * rng.weibull(4, n) * np.exp(-0.3 * age))
    latent = np.column_stack([rng.uniform(20, 90, n), event, competing])
    return pd.DataFrame({"time": latent.min(axis=1), "event": latent.argmin(axis=1), "age": age})


@pytest.mark.parametrize("shape", ["burst", "bathtub"])
@pytest.mark.parametrize(("n", "every"), [(200, 0), (5000, 0), (2000, 6)])
def test_the_cohorts_scenario_gives_the_cohorts_answer(tmp_path, shape, n, every):
    cohort = awkward(shape, n, np.random.default_rng(n))
    if every:
        cohort["time"] = every * np.ceil(cohort.time / every)
    ss.mimic(cohort, time="time", event="event", formula="age", horizon=36, out=tmp_path / "s.toml")
    population = ss.load_study(tmp_path / "s.toml").population(competing=1.0, censoring=1.0)
    sample, times = population.draw(np.random.default_rng(0), n=400_000), np.arange(1, 7) * 6.0
    real, drawn = ss.outcome(cohort.time, cohort.event), ss.outcome(sample.time, sample.event)
    own, mimicked = (
        ss.kaplan_meier(y).at(36).value - ss.aalen_johansen(y).at(36).value for y in (real, drawn)
    )
    assert mimicked == pytest.approx(own, rel=0.1)
    assert population.facts()["km_gap[cause 1]"] == pytest.approx(mimicked, rel=0.02)
    for cause, curve in enumerate(population.curves(times).values(), 1):
        band = ss.aalen_johansen(real, cause).at(times)
        assert (band.lower <= curve.incidence).all() and (curve.incidence <= band.upper).all()
    assert (sample.event == 0)[sample.time < 36].mean() == pytest.approx(
        (cohort.event == 0)[cohort.time < 36].mean(), abs=0.03
    )


def test_the_report_sets_the_cohort_beside_its_scenario(table, columns, tmp_path):
    made = ss.mimic(table, **columns, horizon=1500, out=tmp_path / "s.toml")
    ss.run(made.files[0], tmp_path / "out", replicates=2, workers=1, progress=False)
    y = ss.outcome(table.days, table.status.map({"alive": 0, "relapse": 1}).fillna(2))
    beside = pd.read_csv(tmp_path / "out/tables/cohort.csv", index_col=0)
    assert beside.Cohort["Limit of 1 − KM for relapse"] == pytest.approx(
        ss.kaplan_meier(y).at(1500).value, abs=5e-4
    )
    np.testing.assert_allclose(beside.Scenario, beside.Cohort, rtol=0.1)
    assert "1 (cohort)" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_covariate_keeps_its_tails(tmp_path):
    rng = np.random.default_rng(3)
    cohort = awkward("burst", 1500, rng)
    cohort["age"] = np.where(
        rng.random(1500) < 0.9, rng.uniform(35, 75, 1500), rng.uniform(24, 90, 1500)
    ).round()
    ss.mimic(cohort, time="time", event="event", formula="age", horizon=36, out=tmp_path / "s.toml")
    drawn = ss.load_study(tmp_path / "s.toml").population(competing=1.0, censoring=1.0).draw(rng, n=100_000)
    shares = [0.005, 0.02, 0.25, 0.5, 0.75, 0.98, 0.995]
    np.testing.assert_allclose(np.quantile(drawn.to_frame().age, shares), cohort.age.quantile(shares), atol=3)


def test_a_number_that_few_patients_share_is_not_listed(table, columns, tmp_path):
    table["grafts"] = 1.0 + np.arange(len(table)) % 3
    table.loc[table.index[0], "grafts"] = 17.0
    made = ss.mimic(table, **columns, formula="age + grafts", horizon=4000, out=tmp_path / "s.toml")
    listed = tomllib.loads(made.files[0].read_text("utf-8"))["data"]["covariates"]["grafts"]
    assert listed["values"] == pytest.approx([1, 2, table.grafts[table.grafts > 2].mean()], abs=1e-3)
