"""What shows single patients stays where it is said to be."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from sklearn.linear_model import LogisticRegression

import simstudy as ss
from simstudy.engine.store import Store

pytestmark = pytest.mark.slow

PRIVATE = {
    "predictions",
    "schoenfeld",
    "influential",
    "nomogram_points",
    "roc",
    "calibration_curves",
    "baseline_steps",
}


def test_single_patients_values_are_in_one_subfolder(quick, table):
    table.loc[0, "age"] = 104.3125
    folder = quick(table, report=True).folder
    inside = folder / "patient-level"
    assert {path.stem for path in inside.glob("*.csv")} == PRIVATE and (inside / "store.sqlite").is_file()
    assert "single patients" in (inside / "README.txt").read_text("utf-8")
    texts = {
        path: path.read_text("utf-8") for path in folder.rglob("*.*") if path.suffix in (".csv", ".html")
    }
    assert {path.relative_to(folder).parts[0] for path, text in texts.items() if "104.3" in text} == {
        inside.name
    }
    assert not [
        path for path in folder.glob("figures/*") if "nomogram" in path.name or "schoenfeld" in path.name
    ]
    quick(table, formula="age")
    assert (inside / "outdated/report.html").is_file() and not list(folder.glob("outdated/patient-level"))


def test_a_folder_of_the_first_format_keeps_its_resamples_and_is_sorted(quick, table, capsys):

    folder = quick(table, bootstrap=3, workers=1).folder
    with Store.writing(folder, inside="patient-level") as store:
        names = [name.removeprefix("patient-level/") for name in store.note("outputs")[1]]
        for name in PRIVATE:
            store.add_note("output", f"{name}.csv", *store.notes("output", f"patient-level/{name}.csv"))
        store.add_note("outputs", "", ["old", names])
        store.commit()
    for path in (folder / "patient-level").iterdir():
        path.rename(folder / path.name)
    quick(table, bootstrap=3, workers=1, progress=True)
    assert "Computed 0 resamples and reused 3" in "".join(capsys.readouterr())
    assert (
        not PRIVATE & {path.stem for path in folder.glob("*.csv")} and not (folder / "store.sqlite").exists()
    )


def holds(pickled, X, scaled):
    """Whether most patients' values are there, as given or standardised, to the first 9 digits."""
    found = np.concatenate([np.frombuffer(pickled[k : k + (len(pickled) - k) // 8 * 8]) for k in range(8)])
    with np.errstate(all="ignore"):
        return any(np.isin(x.round(9), found.round(9)).mean() > 0.2 for x in (X, scaled))


@pytest.mark.parametrize(
    "model",
    [
        ss.Cox(),
        ss.FineGray(),
        ss.CauseSpecificCox(),
        ss.Weibull(),
        ss.Forest(n_estimators=3),
        ss.Boosting(),
        ss.FineGray(alpha="cv"),
        ss.PseudoValue(horizon=900),
        ss.IPCW(LogisticRegression(), horizon=900),
        ss.adapt(CoxPHFitter(), formula="ns(x, df=2) + z"),
    ],
)
def test_a_pickle_predicts_alike_and_holds_no_covariates(model, table):
    X = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (len(table), 2)), columns=["x", "z"])
    y = ss.outcome(table.days + 1, table.status.map({"alive": 0, "relapse": 1}).fillna(2))
    model, z = copy.deepcopy(model).fit(X, y), X.z.to_numpy()
    assert not holds(pickled := pickle.dumps(model), z, (z - z.mean()) / z.std())
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    np.testing.assert_array_equal(loaded.predict_risk(X, [900]), model.predict_risk(X, [900]))
    if hasattr(model, "summary"):
        pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_diagnostics_need_the_patients_and_say_so(table):
    z = np.random.default_rng(0).normal(50, 5, len(table))
    model = ss.FineGray().fit(z[:, None], ss.outcome(table.days, table.status == "relapse"))
    with pytest.raises(ss.InputError, match="keeping_patients"):
        pickle.loads(pickle.dumps(model)).dfbeta()
    with ss.keeping_patients():
        whole = pickle.dumps(model)
    assert holds(whole, z, (z - z.mean()) / z.std())
    for same in (pickle.loads(whole), copy.deepcopy(model)):
        pd.testing.assert_frame_equal(same.dfbeta(), model.dfbeta())
