"""A number says what it is, wherever it is printed."""

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from simstudy.cli.printing import print_check
from simstudy.report.plots import default_figures
from simstudy.report.terminal import print_headline

COVARIATES = {"x": {"kind": "bernoulli"}, "z": {"kind": "normal"}}
CAUSES = [{"name": "failure", "risk": 0.3, "effects": {"z": 0.8}}, {"name": "death", "risk": 0.3}]
DATA = {"n": 150, "horizon": 5, "covariates": COVARIATES, "correlation": 0.6, "causes": CAUSES}
HR = {"kind": "log_hazard_ratio", "covariate": "z"}


def study(estimands, methods, data=DATA, **more):
    return ss.Study(seed=1, replicates=40, data=data, estimands=estimands, methods=methods, **more)


def patchy(sample, rng):
    if sample.X[0, 0]:
        raise ss.NotConverged("no")
    return {"b": ss.Estimate(0.5 + rng.normal(), se=1)}


def test_every_output_has_the_same_notes(tmp_path, capsys):
    methods = {"cox": {"kind": "cox"}, "fg": {"kind": "fine_gray"}, "mine": patchy}
    performance = {"failures": "fallback", "fallback": {"mine": "fg"}}
    made = study({"b": HR | {"kind": "log_subhazard_ratio"}}, methods, performance=performance)
    results = ss.run(made, tmp_path, workers=1, report=False, progress=False)
    failed = int((results.estimates.status.sel({"method": "mine"}) > 0).sum())
    print_headline(results)
    table = ss.tables.performance(results)
    outputs = {
        "printout": capsys.readouterr().out,
        "performance.csv": " ".join(pd.read_csv(tmp_path / "performance.csv").value_note.unique()),
        "dataset": " ".join(results.performance.value_note.values.ravel()),
        "caption": next(default_figures(results))[1],
        "notes": " ".join(results.notes("b", "bias")),
        **{form: getattr(table, form)() for form in ("to_latex", "to_markdown", "to_html", "to_csv")},
    }
    before_a_run = [
        "on the log scale",
        "is a least-false value",
        "cox aims at the cause-specific hazard ratio",
    ]
    for name, text in outputs.items():
        for phrase in [
            *before_a_run,
            f"mine failed in {failed} of 40 fits, which are replaced by those of fg",
        ]:
            assert phrase in " ".join(text.split()), name
    checked = ss.check(made, workers=1, progress=False)
    print_check(checked, 1)
    for text in (capsys.readouterr().out, checked.scenarios().value_note[0]):
        assert all(phrase in text for phrase in before_a_run)


TEST = {"kind": "test", "of": "hazard", "covariate": "x"}
SQUARE = DATA | {"causes": [CAUSES[0] | {"effects": {"z": 0.8, "z^2": 0.2}}, CAUSES[1]]}
ALONE = DATA | {"causes": CAUSES[:1]}
FRAIL = DATA | {"frailty": 1, "follow_up": 9, "censoring": {"share": 0.2}}
ATE = {"kind": "risk_difference", "arm": "x", "contrast": "ate"}


@pytest.mark.parametrize(
    ("data", "estimand", "method", "aim"),
    [
        (DATA, {"kind": "cumulative_incidence"}, {"kind": "kaplan_meier"}, "the net risk"),
        (ALONE, {"kind": "cumulative_incidence"}, {"kind": "kaplan_meier"}, None),
        (DATA, {"kind": "net_risk"}, {"kind": "aalen_johansen"}, "the cumulative incidence"),
        (DATA, {"kind": "prediction"}, {"kind": "weibull"}, "the net risk"),
        (DATA, {"kind": "prediction"}, {"kind": "forest", "competing": "censor"}, "the net risk"),
        (DATA, {"kind": "prediction"}, {"kind": "model", "model": "lifelines.CoxPHFitter"}, "the net risk"),
        (DATA, {"kind": "prediction"}, {"kind": "cause_specific_cox"}, None),
        (DATA, ATE, {"kind": "aalen_johansen"}, "as observed, though they differ in z"),
        (DATA, ATE | {"contrast": "observed"}, {"kind": "aalen_johansen"}, None),
        (DATA, HR, {"kind": "fine_gray"}, "the subdistribution hazard ratio"),
        (ALONE, HR, {"kind": "fine_gray"}, None),
        (DATA, HR, {"kind": "pseudo_value"}, "incidence at the horizon"),
        (DATA, HR, {"kind": "cox", "covariates": ["z"]}, None),
        (DATA, HR | {"covariate": "x"}, {"kind": "cox", "covariates": ["x"]}, "linear in x"),
        (DATA, HR | {"covariate": "x", "adjust": []}, {"kind": "cox", "formula": "x + z"}, "the terms x + z"),
        (SQUARE, HR, {"kind": "cox"}, "linear in all covariates"),
        (SQUARE, HR, {"kind": "cox", "formula": "z + I(z^2)"}, None),
        (SQUARE, HR | {"formula": "x + z"}, {"kind": "cox", "covariates": ["z", "x"]}, None),
        (FRAIL, HR, {"kind": "cox"}, None),
        (FRAIL, HR, {"kind": "cox", "truncate": True}, "ends at the horizon"),
        (FRAIL, HR, {"kind": "cox", "data": "uncensored"}, "without censoring"),
        (DATA, TEST, {"kind": "cox", "covariates": ["x", "z"]}, "adjusted for z), which is true"),
        (DATA, TEST, {"kind": "gray_test"}, "of the incidence"),
        (DATA, TEST, {"kind": "logrank"}, None),
    ],
)
def test_a_method_that_aims_at_something_else(data, estimand, method, aim):
    aims = study({"e": estimand}, {"m": method}, data).compile().scenarios[0].aims()
    assert aims == {} if aim is None else aim in aims["e"]["m"].note


def test_a_valid_adjusted_test_is_not_called_a_power(tmp_path):
    made = study({"t": TEST}, {"adjusted": {"kind": "cox", "covariates": ["x", "z"]}})
    results = ss.run(made, tmp_path, workers=1, report=False, progress=False)
    for text in (ss.tables.performance(results).to_markdown(), next(default_figures(results))[1]):
        assert "power" not in text.lower() and "its rate is a size" in text


def estimates(**columns):
    return pd.DataFrame({"replicate": range(len(next(iter(columns.values()))))} | columns)


def test_fits_that_are_left_out_are_counted():
    first, second = (
        estimates(estimate=[1, np.nan, 3, 4], se=[1, 1, np.nan, 1]),
        estimates(estimate=[1, 2, 3, 4]),
    )
    table = pd.concat([first.assign(method="a"), second.assign(method="b", se=1)])
    results = ss.summarize(table, se="se", truth=2)
    assert results.notes(measure="coverage") == [
        "a failed in 1 of 4 fits, which are left out.",
        "a lacks what coverage needs in 1 of 3 fits, which are left out of it.",
    ]


def test_an_interval_on_another_scale_than_its_estimate_is_pointed_out():
    table = estimates(estimate=[0.1, 0.2], lo=[0.9, 1.0], hi=[1.3, 1.5])
    notes = ss.summarize(table, lower="lo", upper="hi", truth=0).notes(measure="coverage")
    assert notes == ["estimate gave an interval that does not hold its estimate in 2 of 2 fits."]


def rejection(results):
    return results.table().query("measure == 'rejection'").iloc[0]


def test_a_ratio_is_tested_against_1(tmp_path):
    def wide(sample, rng):
        return dict.fromkeys(["ratio", "stated"], ss.Estimate(1.1, lower=0.5, upper=1.7)) | {
            "log": ss.Estimate(0.1, se=0.3)
        }

    ratio = {"kind": "risk_ratio", "arm": "x", "contrast": "ate"}
    known = {"kind": "known", "value": 1, "scale": "ratio"}
    made = study({"ratio": ratio | {"scale": "ratio"}, "log": ratio, "stated": known}, {"wide": wide})
    results = ss.run(made, tmp_path, workers=1, report=False, progress=False)
    assert results.table().query("measure == 'rejection'").value.tolist() == [0, 0, 0]


def test_ratios_made_elsewhere():
    ratios = np.array([0.8, 1.1, 1.3, 2.5])
    table = estimates(hr=ratios, lo=(ratios / 2).round(2), hi=ratios * 2, se=0.4)
    limits = {"estimate": "hr", "lower": "lo", "upper": "hi"}
    assert rejection(ss.summarize(table, **limits)).value == 0.25
    assert "excludes 1" in rejection(ss.summarize(table, **limits)).value_note
    assert rejection(ss.summarize(table, **limits, null=3)).value == 0.75
    assert rejection(ss.summarize(table, estimate="hr", se="se")).value == 1
    assert rejection(ss.summarize(table, estimate="hr", se="se", null=1)).value == 0.25
    with pytest.raises(ss.InputError, match="not both"):
        ss.summarize(table.assign(p=0.5), **limits, p="p", null=1)


def test_default_mcses_hold_for_skewed_estimates():
    rng, n = np.random.default_rng(1), 1000
    first = rng.lognormal(0, 0.6, (200, n))
    keys = {"copy": np.arange(200).repeat(n), "replicate": np.tile(np.arange(n), 200), "se": 0.8}
    second = first * rng.lognormal(0, 0.2, first.shape)
    table = pd.concat(
        pd.DataFrame(keys | {"method": name, "estimate": values.ravel()})
        for name, values in (("a", first), ("b", second))
    )

    def spread_over_mcse(**options):
        rows = (
            ss.summarize(table, se="se", by="copy", **options)
            .table()
            .query("method == 'b'")
            .groupby("measure")
        )
        ratios = rows.value.std() / rows.mcse.apply(lambda mcse: np.sqrt(np.mean(mcse**2)))
        return ratios[["empirical_se", "relative_se_error", "relative_precision"]]

    assert spread_over_mcse().between(0.8, 1.2).all()
    assert (spread_over_mcse(mcse="formula") > 1.5).all()
