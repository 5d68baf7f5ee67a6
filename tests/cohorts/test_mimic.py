import tomllib

import numpy as np
import pandas as pd
import pytest

import simstudy as ss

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
    data = tomllib.loads(out.read_text())["data"]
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
    assert more["net_risk[event 1]"] == pytest.approx(own["net_risk[event 1]"])
    assert more["risk[event 2]"] > own["risk[event 2]"] + 0.1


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
    with pytest.raises(ss.InputError, match="--force"):
        ss.mimic(table, **columns, out=out)
    assert out.read_text() == "mine" and not (tmp_path / "s-fit.png").exists()


def test_it_says_which_values_stand_for_few_patients_and_which_fits_will_fail(table, columns, tmp_path):
    table.loc[table.index[table.status == "relapse"][:4], "stage"] = "IV"
    made = ss.mimic(table, **columns, formula="age + stage", horizon=4000, out=tmp_path / "s.toml")
    text = made.files[0].read_text()
    assert "values of stage that stand for under 5 patients" in text
    assert "few events of death, transplant, so some simulated fits of cause-specific Cox" in text
    assert "Few events have" not in text


def test_a_number_that_few_patients_share_is_not_listed(table, columns, tmp_path):
    table["grafts"] = 1.0 + np.arange(len(table)) % 3
    table.loc[table.index[0], "grafts"] = 17.0
    made = ss.mimic(table, **columns, formula="age + grafts", horizon=4000, out=tmp_path / "s.toml")
    listed = tomllib.loads(made.files[0].read_text())["data"]["covariates"]["grafts"]
    assert listed["values"] == pytest.approx([1, 2, table.grafts[table.grafts > 2].mean()], abs=1e-3)
