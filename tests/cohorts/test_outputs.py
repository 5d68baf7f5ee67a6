import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import simstudy as ss
from simstudy.cli import app
from simstudy.cli.mimic import mimic
from simstudy.cli.validate import validate
from simstudy.core.round_numbers import round_times

pytestmark = pytest.mark.slow

HOSTILE = "<b>$x_$</b>"


@pytest.fixture
def command():
    app = typer.Typer()
    app.command()(validate)
    app.command()(mimic)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def test_the_commands_write_a_report_and_a_study(command, table, tmp_path):
    table.loc[0, "age"] = None
    table.replace({"III": HOSTILE, "death": "=1+1"}).to_csv(tmp_path / "c.csv", index=False)
    shared = [
        tmp_path / "c.csv",
        "--time",
        "days",
        "--event",
        "status",
        "--cause",
        "relapse",
        "--censored",
        "alive",
    ]
    shared += ["--formula", "age + stage", "--horizon", 1500, "--drop-missing"]
    out = tmp_path / "out"
    said = command("validate", *shared, "--bootstrap", 3, "--folds", 0, "--workers", 1, "--out", out)
    assert "corrected" in said and "1 of 400 rows were dropped" in said
    page = (out / "report.html").read_text("utf-8")
    assert "1 of 400 rows were dropped" in page
    assert HOSTILE not in page and "&lt;b&gt;$x_$" in page
    assert (
        page.count("<img")
        == len(list(out.glob("figures/*.png")))
        == len(list(out.glob("figures/*.pdf")))
        == 8
    )
    assert (out / "patient-level/report.html").read_text("utf-8").count("<img") == 14
    assert "'=1+1" in set(pd.read_csv(out / "ratios.csv").cause)

    command("mimic", *shared, "--out", tmp_path / "study.toml")
    assert HOSTILE in ss.load_study(tmp_path / "study.toml").data["covariates"]["stage"]["levels"]


def test_each_horizon_gets_a_subfolder(command, table, tmp_path):
    table.to_csv(tmp_path / "c.csv", index=False)
    words = (
        "--time days --event status --cause relapse --cause death --censored alive --formula age --folds 0"
    )
    more = "--bootstrap 0 --no-report --horizon 600 --horizon 1500 --out"
    said = command("validate", tmp_path / "c.csv", *words.split(), *more.split(), tmp_path)
    y = ss.outcome(table.days, table.status.map({"alive": 0, "transplant": 2}).fillna(1))
    for horizon in (600, 1500):
        risk = ss.aalen_johansen(y).at(horizon).value
        assert pd.read_csv(tmp_path / f"horizon-{horizon}/incidence.csv").aj.iloc[-1] == pytest.approx(risk)
        assert f"risk of relapse or death is {risk:.1%}" in said


def test_tables_keep_full_precision(quick, table):
    result = quick(table)
    written = pd.read_csv(result.folder / "ratios.csv", float_precision="round_trip")
    assert written.coef.tolist() == result.tables["ratios"].coef.tolist()


def test_files_of_others_are_kept_and_stale_ones_set_aside(quick, table):
    folder = quick(table).folder
    quick(table, formula="age")
    assert not (folder / "group_tests.csv").exists() and (folder / "outdated/group_tests.csv").exists()
    (folder / "ratios.csv").write_text("mine")
    with pytest.raises(ss.InputError, match="ratios.csv is in the way"):
        quick(table)
    assert (folder / "ratios.csv").read_text("utf-8") == "mine"


@pytest.mark.parametrize(("horizon", "step"), [(5, 1), (120, 24), (330, 50), (365, 100), (1826, 500)])
def test_times_are_round_and_end_at_the_horizon(horizon, step):
    assert round_times(horizon)[[1, -1]].tolist() == [step, horizon]


def test_a_message_names_an_option_as_its_caller_writes_it(quick, table, tmp_path):
    with pytest.raises(ss.InputError, match="Choose `horizon` above 0"):
        quick(table, horizon=1e9)
    table.to_csv(file := tmp_path / "cohort.csv")
    words = "--time days --event status --cause relapse --censored alive --formula age --horizon 1e9"
    with pytest.raises(ss.InputError, match="Choose --horizon above 0"):
        CliRunner().invoke(app, ["validate", str(file), *words.split()], catch_exceptions=False)
