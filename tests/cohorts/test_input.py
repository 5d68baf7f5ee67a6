import numpy as np
import pandas as pd
import pytest

import simstudy as ss


def same(a, b, *names):
    for name in names or ("incidence", "ratios", "performance"):
        pd.testing.assert_frame_equal(*(r.tables[name].select_dtypes("number") for r in (a, b)), rtol=1e-7)


def test_events_as_words_or_any_numbers_agree(quick, table):
    words = quick(table)
    for alive, relapse, death, transplant in [(0, 1, 2, 3), (0, 4, 2, 7), (9, 0, 1, 2), (-1, 2.5, 3, 4)]:
        codes = {"alive": alive, "relapse": relapse, "death": death, "transplant": transplant}
        same(words, quick(table.assign(status=table.status.map(codes)), cause=str(relapse), censored=alive))


def test_a_file_with_stray_case_and_shuffled_rows_agrees(quick, table, tmp_path):
    messy = table.sample(frac=1, random_state=1).rename(columns={"age": " AGE", "tumour size": "Tumour Size"})
    messy.loc[:50, "status"] = messy.loc[:50, "status"].str.upper()
    messy.to_csv(tmp_path / "c.csv", sep=";", decimal=",", index=False)
    formula = "age + stage + log(tumour size)"
    same(quick(table, formula=formula), quick(tmp_path / "c.csv", formula=formula))


def test_the_censoring_value_is_never_guessed(quick, table):
    with pytest.raises(ss.InputError, match="unknown `censored` value 0.*alive"):
        quick(table, censored=0)
    coded = table.assign(status=np.where(table.status == "alive", 2, 1))
    result = quick(coded, cause=1, censored=0)
    assert len(result.cohort.causes) == 2
    assert "every row counts as an event" in result.notes[0]
    assert len(quick(table, censored="").cohort.causes) == 4


def test_missing_values_are_named_and_dropped_only_on_request(quick, table, tmp_path):
    table.loc[[3, 5], "age"], table.loc[9, "year"] = np.nan, np.nan
    table.to_csv(tmp_path / "c.csv", index=False)
    with pytest.raises(ss.InputError, match=r"(?s)'age': rows 5, 7.*drop_missing=True"):
        quick(tmp_path / "c.csv")
    result = quick(tmp_path / "c.csv", drop_missing=True)
    assert result.rows("description", variable="Rows dropped as incomplete")["count"].item() == 2
    same(result, quick(table.drop([3, 5])))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"days": -2}, {}, "'days' has the negative value -2 in row 7"),
        ({"age": np.inf}, {}, "'age' has the value inf in row 7"),
        ({"age": 0}, {"formula": "log(age)"}, r"log\(age\).*in row 7"),
        ({"days": 50_000}, {"horizon": 60_000}, "past follow-up.*'days' is 50000, in row 7"),
        ({}, {"horizon": 0}, "leaves no time"),
        ({}, {"cause": "relaps"}, "Did you mean 'relapse'"),
        ({}, {"cause": "alive"}, "are both"),
        ({}, {"formula": "aeg"}, "Did you mean 'age'"),
        ({}, {"formula": "age + days"}, "the outcome"),
        ({}, {"formula": "1"}, "no covariate"),
        ({}, {"subgroups": "age"}, "Cut it in two"),
        ({}, {"split": "year > 2050"}, "divide the patients in two"),
        ({}, {"split": 1.5}, "split: found"),
        ({}, {"folds": 1}, "folds: found"),
        ({}, {"risks": "age"}, "risks from 0 to 1"),
        ({}, {"external_horizon": 5}, "1 external horizons for 0"),
        ({}, {"models": {"cox": "simstudy.Cox"}}, "has this name"),
        ({}, {"bootstrap": 10**10}, "GB of memory"),
    ],
)
def test_mistakes_name_their_cause_and_write_nothing(quick, table, tmp_path, change, options, message):
    for column, value in change.items():
        table.loc[7, column] = value
    with pytest.raises(ss.InputError, match=message):
        quick(table, **options)
    assert not (tmp_path / "out").exists()


def test_collinearity_and_separation_name_the_term(quick, table):
    with pytest.raises(ss.NotEstimable, match="age, months"):
        quick(table.assign(months=12 * table.age), formula="age + months")
    with pytest.raises(ss.NotConverged, match="for sign.*out of the formula"):
        quick(table.assign(sign=(table.status == "relapse") * (9e4 - table.days)), formula="sign")


@pytest.mark.parametrize("level", ["0", "IV"])
def test_a_level_without_events_is_named_even_as_the_reference(quick, table, level):
    table.loc[table.index[table.status == "alive"][:5], "stage"] = level
    with pytest.raises(ss.NotConverged, match=rf"has relapse .* stage = {level} \(5 patients\).*merge"):
        quick(table)


def test_an_external_cohort_is_coded_as_the_first(quick, table, make):
    other = make(seed=1).query("stage != 'I' and status != 'death'")
    result = quick(
        table, external={"north": other.assign(stage=other.stage.str.lower())}, external_horizon=900
    )
    codes = {"alive": 0, "relapse": 1, "death": 2, "transplant": 3}
    y, new = (ss.outcome(part.days, part.status.map(codes)) for part in (table, other))
    risk = ss.FineGray().fit(table[["age", "stage"]], y).predict_risk(other, [900])
    expected = ss.score(risk, new, 900, metrics=["auc", "brier", "calibration_slope"])
    found = result.rows("performance", cohort="north", model="fine_gray").set_index("metric")
    np.testing.assert_allclose(found.loc[expected.index, ["value", "se"]], expected[["value", "se"]])
    with pytest.raises(ss.InputError, match="external: column 'stage', rows .*'V'"):
        quick(table, external=other.assign(stage="V"))
    with pytest.raises(ss.InputError, match="unknown event 'died'"):
        quick(table, external=other.replace("transplant", "died"))
    with pytest.raises(ss.InputError, match="external: the horizon 1500 is past follow-up"):
        quick(table, external=other.query("days < 1000"))


def test_with_one_cause_there_is_one_view(quick, table):
    result = quick(table.assign(status=table.status == "relapse"), cause=1, censored=0)
    assert set(result.tables["performance"]["view"]) == {"real"}
    np.testing.assert_allclose(result.tables["incidence"].km, result.tables["incidence"].aj)


def test_a_rare_competing_cause_is_pooled_and_said_so(quick, table):
    table.loc[table.index[(table.status == "death") & (table.stage == "I")][:2], "status"] = "accident"
    result = quick(table)
    assert "cause_specific_cox" in result.fitted
    assert any("takes the competing causes as one" in note for note in result.notes)
    assert any("No ratios are given for accident" in note for note in result.notes)


def test_subgroups_and_comparators(quick, table):
    table["known"] = 1 - np.exp(-table["tumour size"] / 10)
    result = quick(table, subgroups="age > 60", scores="tumour size", risks="known")
    old = table.query("age > 60")
    y = ss.outcome(old.days, old.status.map({"alive": 0, "relapse": 1}).fillna(2))
    rows = result.rows("performance", sample="age > 60", view="real").set_index(["model", "metric"]).value
    expected = ss.score(old.known, y, 1500, metrics=["auc", "brier"]).value
    np.testing.assert_allclose(rows["known"][["auc", "brier"]], expected)
    assert rows["tumour size", "auc"] == pytest.approx(expected["auc"])
    assert "brier" not in rows["tumour size"]


def test_numbers_as_categories_keep_their_spelling(quick, table):
    result = quick(table.assign(grade=table.year % 3), formula="C(grade)")
    assert result.fitted["cox"].names == ("C(grade)[1]", "C(grade)[2]")


def test_a_temporal_split_by_date_equals_that_by_year(quick, table):
    table["seen on"] = table.year.astype(str) + "-06-01"
    by_date, by_year = (
        quick(table, split=text, workers=1) for text in ("seen on >= 2012-01-01", "year > 2011")
    )
    same(by_date, by_year)
    assert set(by_date.rows("performance", sample="split").n) == {(table.year > 2011).sum()}


def test_a_column_may_be_named_like_a_word_of_pythons(quick, table, make):
    names = {"tumour size": "lambda", "stage": "class", "year": "in year"}
    found = quick(
        table.rename(columns=names),
        formula="log(lambda) + `class` + in year",
        external=make(seed=1).rename(columns=names),
    )
    same(found, quick(table, formula="log(tumour size) + stage + year", external=make(seed=1)))


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("rcs(age, 3)", r"ns\(x"),
        ("age + strata(stage)", "no such"),
        (".", "List"),
    ],
)
def test_terms_from_r_are_answered_with_what_to_write(quick, table, formula, advice):
    with pytest.raises(ss.InputError, match=advice):
        quick(table, formula=formula)
