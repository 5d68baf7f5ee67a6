"""The headline study, through the commands and through Python."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from lifelines import CoxPHFitter, KaplanMeierFitter

import simstudy as ss

NAME = "when_competing_risks_matter"
OUT = f"outputs/{NAME}"
AT = {"size": 200, "competing": 0.5, "censored": 0.25}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("headline")


@pytest.fixture(scope="module")
def command(folder):
    def call(*arguments, expected=0):
        program = [sys.executable, "-m", "simstudy", *map(str, arguments)]
        done = subprocess.run(program, cwd=folder, capture_output=True, text=True)
        assert done.returncode == expected and "Traceback" not in done.stderr, done.stderr
        return done.stderr if expected else done.stdout

    call("new")
    call.printed = call("run", f"{NAME}.toml", "--replicates", 200, "--workers", 2)
    return call


@pytest.fixture(scope="module")
def results(folder, command):
    return ss.open_results(folder / OUT)


def test_run_prints_and_writes_the_results(folder, command, results):
    assert "coverage" in command.printed and "Failures:" in command.printed
    table = pd.read_csv(folder / OUT / "performance.csv", float_precision="round_trip")
    assert list(table) == [
        *AT,
        "estimand",
        "method",
        "measure",
        "value",
        "mcse",
        "n_used",
        "truth",
        "value_note",
    ]
    assert np.array_equal(table.value, results.table().value, equal_nan=True)
    xr.testing.assert_equal(xr.load_dataset(folder / OUT / "performance.nc"), results.performance)
    assert (folder / OUT / "report.html").exists() and list((folder / OUT / "figures").glob("*bias*"))


def test_the_answer_is_what_theory_says(results):
    found = results.performance.sel(estimand="risk", measure="bias", size=1000)
    gap = ss.large_sample(results)["km_gap[failure]"].sel(size=1000)
    for method, bias in (("aj", 0), ("km", gap)):
        one = found.sel({"method": method})
        assert (abs(one.value - bias) < 4 * one.mcse).all()
    for scenario in results.outline.scenarios:
        achieved, target = (rates["censoring_share"] for rates in (scenario.achieved, scenario.facts))
        assert achieved == pytest.approx(target, abs=4 * 0.5 / 200)


def test_one_worker_and_a_smaller_study_in_python_give_identical_numbers(tmp_path, results):
    m = ss.mechanisms
    study = ss.Study(
        seed=2027,
        replicates=200,
        data=m.Mechanism(
            n=200,
            horizon=7,
            correlation=0.3,
            covariates={"age": m.Normal(), "dsa": m.Bernoulli(p=0.2)},
            causes=[
                {"name": "failure", "shape": 1.2, "net_risk": 0.2, "effects": {"age": 0.3, "dsa": 0.7}},
                {"name": "death", "shape": 1, "risk": 0.5, "effects": {"age": 0.8, "dsa": 0.4}},
            ],
            censoring={"kind": "exponential", "share": 0.25},
        ),
        estimands={"hr": ss.estimands.LogHazardRatio(covariate="dsa")},
        methods={"fine_gray": ss.methods.FineGray()},
    )
    alone = ss.run(study, tmp_path, workers=1, report=False).estimates
    shared = results.estimates.sel(AT, drop=True).sel({"estimand": ["hr"], "method": ["fine_gray"]})
    xr.testing.assert_equal(alone.compute(), shared.compute()[list(alone)])
    assert ss.large_sample(study, workers=1).truth.item() == 0.7


def test_replay_gives_the_data_behind_the_stored_fits(folder, command, results):
    printed = command(
        "replay", OUT, "--at", "size=200,competing=.5,censored=0.25", "--replicate", 17, "--data", "17.csv"
    )
    assert "All agree with the stored fits" in printed
    data = pd.read_csv(folder / "17.csv")
    assert list(data) == ["time", "event", "age", "dsa"]
    stored = results.estimates.estimate.sel(AT | {"replicate": 17})
    data["event"] = data.event == 1
    risk = 1 - KaplanMeierFitter().fit(data.time, data.event).predict(7.0)
    assert stored.loc["risk", "km"].item() == pytest.approx(risk)
    cox = CoxPHFitter().fit(data, "time", "event", fit_options={"precision": 1e-12, "r_precision": 0})
    assert stored.loc["hr", "cox"].item() == pytest.approx(cox.params_["dsa"], abs=1e-6)


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("dta", pd.read_stata)]
)
def test_export_has_one_row_a_fit(folder, results, suffix, read):
    results.export(folder / f"fits.{suffix}")
    table = read(folder / f"fits.{suffix}")
    fields = ["estimate", "se", "lci", "uci", "p", "true", "status"]
    metrics = list(table)[-5:]
    assert set(metrics) == {"bias", "rmse", "mae", "expected_auc", "expected_brier"}
    pairs = 2 + 2 + 3  # for the risk, the hazard ratio and the prediction
    assert set(table.method) == {"km", "aj", "cox", "fine_gray", "ipcw"}
    assert list(table) == ["replicate", *AT, "estimand", "method", *fields, *metrics]
    assert len(table) == 20 * pairs * 200
    rows = table.query("size == 200 and competing == 0.5 and censored == 0.25 and method == 'aj'")
    assert rows.replicate.tolist() == list(range(200))
    coverage = results.performance.value.sel(AT | {"estimand": "risk", "method": "aj", "measure": "coverage"})
    assert ((rows.lci <= rows["true"]) & (rows["true"] <= rows.uci)).mean() == coverage


def test_check_shows_scales_truths_and_needs(folder, command):
    printed = command("check", f"{NAME}.toml", "--protocol", "protocol.html", "--table", "scenarios.csv")
    assert all(
        text in printed for text in ("20 scenarios", "km_gap", "replicates needed", "Time for the study")
    )
    table = pd.read_csv(folder / "scenarios.csv")
    assert np.allclose(table["risk[death]"], table.competing, atol=1e-6)
    assert "Aalen" in (folder / "protocol.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "when_competing_risk_matter.toml"), f"Did you mean '{NAME}.toml'"),
        (("new", "ttest"), "Did you mean 't_test'"),
        (("replay", OUT, "--at", "size=200"), "give a level for competing"),
        (("replay", OUT, "--at", "size=200,competing=0,censored=0", "--replicate", 200), "allowed: 0 to 199"),
        (("export", OUT, "fits.xls"), "Allowed: .csv"),
        (("report", "."), "holds no results"),
    ],
)
def test_mistakes_exit_2_with_a_message(command, arguments, message):
    assert message in command(*arguments, expected=2)


def test_the_t_test_template_brings_its_code_and_keeps_its_size(folder, command):
    command("new", "t_test")
    command("run", "t_test.toml", "--replicates", 1000, "--no-report")
    found = ss.open_results(folder / "outputs/t_test").performance.sel(
        estimand="no_difference", shift=0, spread=1
    )
    assert found.truth_note == "size"
    assert (abs(found.value.sel(measure="rejection") - 0.05) < 4 * (0.05 * 0.95 / 1000) ** 0.5).all()


def test_replay_shows_a_traceback_and_notices_an_edit(project):
    project.run()
    project.edit("sample.mean()", "sample.maen()", "plain.py")
    replayed = ss.replay(project.out, {"shift": 1}, 3)
    assert "sample.maen()" in replayed.tracebacks["mean"] and "differ" in replayed.notes[0]


def test_labels_stay_text_in_a_spreadsheet(project):
    project.edit("shift = [0.0, 1.0]", 'shift = { "=1+1" = 0.0, "-1" = -1.0 }')
    project.run()
    assert set(pd.read_csv(project.out / "performance.csv")["shift"]) == {"'=1+1", "-1"}
    assert ss.open_results(project.out).outline.factors == {"shift": ["=1+1", "-1"]}
