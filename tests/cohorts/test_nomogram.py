"""Points are read from the tables as a clinician would, and must lead back to the model's risk."""

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from simstudy.survival.formula import Design


def read_risk(result, model, patient):
    total = 0.0
    for (variable, given), axis in result.rows("nomogram_points", model=model).groupby(["variable", "given"]):
        if given and given != f"stage = {patient.stage}":
            continue
        if variable == "stage":
            total += axis.points[axis.value == patient.stage].item()
        else:
            total += np.interp(patient[variable], axis.value.astype(float), axis.points)
    risks = result.rows("nomogram_risks", model=model)
    return np.interp(total, risks.total_points, risks.risk)


@pytest.mark.parametrize(
    ("formula", "tolerance"),
    [
        ("age + stage + year", 1e-4),
        ("age * stage + year", 1e-4),
        ("bs(age, df=4) + log(`tumour size`) + C(year >= 2010)", None),
        ("bs(age, df=4) + log(`tumour size`) + stage", 0.01),  # read along straight lines between ticks
    ],
)
def test_points_lead_back_to_the_risk(quick, table, formula, tolerance):
    result = quick(table, formula=formula, metrics="auc")
    X = Design(formula, table).matrix
    y = ss.outcome(table.days, table.status.map({"alive": 0, "relapse": 1}).fillna(2))
    for name, model in {"cox": ss.Cox(), "fine_gray": ss.FineGray()}.items():
        expected, nomogram = model.fit(X, y).predict_risk(X, [1500])[:, 0], result.nomograms[name]
        np.testing.assert_allclose(nomogram.risk(nomogram.total(table)), expected, rtol=1e-9)
        points = result.rows("nomogram_points", model=name).points
        assert points.min() >= 0 and 95 < points.max() <= 100 + 1e-9
        if tolerance:
            read = [read_risk(result, name, patient) for _, patient in table.head(25).iterrows()]
            np.testing.assert_allclose(read, expected[:25], atol=tolerance)


def test_the_figure_puts_each_tick_where_the_table_says(quick, table):
    from simstudy.cohorts.figures.nomograms import nomogram

    result = quick(table, metrics="auc")
    ax = nomogram(result, "fine_gray")[2].axes[0]
    ticks = pd.DataFrame([(round(t.get_position()[1]), t.get_text(), t.get_position()[0]) for t in ax.texts])
    age, stage, totals, risks = (ticks[ticks[0] == row].set_index(1)[2].sort_values() for row in range(1, 5))
    place = np.interp(age["60"] + stage["III"], totals.index.astype(float), totals)
    index = np.interp(place, risks, np.log(-np.log1p(-risks.index.astype(float))))
    expected = result.fitted["fine_gray"].predict_risk([[60, 0, 1]], [1500]).item()
    assert 1 - np.exp(-np.exp(index)) == pytest.approx(expected, rel=1e-6)
