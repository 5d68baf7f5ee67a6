"""Outcomes as registries hold them. Each form must give the plain table's times and events."""

import numpy as np
import pandas as pd
import pytest

import simstudy as ss

CODES = {"alive": 0, "relapse": 1, "death": 2, "transplant": 3}


def assert_plain(found, table, codes=CODES):
    assert found.event.tolist() == table.status.map(codes).tolist()
    np.testing.assert_allclose(found.time, table.days)


def test_several_censoring_codes(table, columns):
    moved = table.assign(status=table.status.mask((table.status == "alive") & (table.year > 2010), "moved"))
    assert_plain(ss.read_outcome(moved, **columns | {"censored": ["alive", "moved"]}), table)
    with pytest.raises(ss.InputError, match="unknown `censored` value 'movd'"):
        ss.read_outcome(moved, **columns | {"censored": ["alive", "movd"]})


def test_pooled_causes(table, columns):
    found = ss.read_outcome(table, **columns | {"cause": ["relapse", "death"]})
    assert_plain(found, table, CODES | {"death": 1, "transplant": 2})
    assert set(found.cause) == {"censored", "relapse or death", "transplant"}
    assert_plain(ss.read_outcome(table, **columns, pool_competing=True), table, CODES | {"transplant": 2})


def test_a_blank_for_the_living_is_never_dropped_by_accident(quick, table):
    blank = table.assign(status=table.status.mask(table.status == "alive"))
    options = {"time": "days", "event": "status", "cause": "relapse"}
    assert_plain(ss.read_outcome(blank, **options, blank_is_censored=True), table)
    for asked in ({"drop_missing": True}, {"drop_missing_outcomes": True}):
        with pytest.raises(ss.InputError, match="blank_is_censored=True"):
            quick(blank, censored=0, **asked)
    table.loc[0, "status"] = None
    with pytest.raises(ss.InputError, match="'alive', which would count as an event"):
        ss.read_outcome(table, **options, blank_is_censored=True)


def test_missing_outcomes_are_dropped_only_by_their_own_option(quick, table, columns):
    table.loc[3, "status"], table.loc[5, "days"] = None, np.nan
    with pytest.raises(
        ss.InputError, match=r"(?s)'status': row 3\n.*'days': row 5\n.*drop_missing_outcomes=True"
    ):
        quick(table, drop_missing=True)
    with pytest.warns(match="2 of 400 rows were dropped"):
        assert_plain(ss.read_outcome(table, **columns, drop_missing_outcomes=True), table.drop([3, 5]))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "datetime", "serial"])
def test_start_and_end_dates(table, columns, form):
    start = pd.to_datetime(table.year.astype(str) + "-03-04")
    end = start + pd.to_timedelta(table.days, "D")
    if form == "serial":
        start, end = ((day - pd.Timestamp("1899-12-30")).dt.days for day in (start, end))
    elif form != "datetime":
        start, end = start.dt.strftime(form), end.dt.strftime(form)
    living = table.status == "alive"
    dated = table.assign(entry=start, died=end.mask(living), seen=end.where(living, start))
    options = columns | {"time": None, "start": "entry", "end": ["died", "seen"]}
    assert_plain(ss.read_outcome(dated, **options, unit="days"), table)
    np.testing.assert_allclose(ss.read_outcome(dated, **options, unit="years").time, table.days / 365.25)
    with pytest.raises(ss.InputError, match="need a `unit`"):
        ss.read_outcome(dated, **options)
    with pytest.raises(ss.InputError, match="'entry' is before column 'died'"):
        ss.read_outcome(dated, **options | {"start": "died", "end": "entry"}, unit="days")


def test_calendar_years_are_not_taken_for_days(table, columns):
    with pytest.raises(ss.InputError, match="'year' has '20.*not a date"):
        ss.read_outcome(table, **columns | {"time": None}, start="year", end="year", unit="days")


def test_one_indicator_and_time_for_each_event():
    rows = [
        ("yes", 2, 1, 5, 2, 1),  # relapse, then death
        ("no", 4, 1, 4, 4, 2),
        ("no", None, 1, 3, 3, 2),  # no time for what never came
        ("no", 6, 0, 6, 6, 0),
        ("yes", 7, 1, 7, 7, 1),  # both at once
        ("no", 1, 1, 8, 1, 0),  # a relapse after time 1 would have been missed
    ]
    table = pd.DataFrame(rows, columns=["relapse", "t1", "death", "t2", "first", "code"])
    options = {"event": ["relapse", "death"], "time": ["t1", "t2"]}
    with pytest.warns(UserWarning) as said:
        found = ss.read_outcome(table, **options)
    assert (found.time.tolist(), found.event.tolist()) == (table["first"].tolist(), table.code.tolist())
    assert ["at once" in str(said[0].message), "censored at that end" in str(said[1].message)] == [True, True]
    assert ss.read_outcome(table[:4], **options, cause="death").event.tolist() == [2, 1, 1, 0]
    for change, cause in [
        ({"death": table.death + 1}, "'death' should say whether"),
        ({"t1": 0}, "is 0 where"),
    ]:
        with pytest.raises(ss.InputError, match=cause):
            ss.read_outcome(table.assign(**change), **options)


def test_genotypes_and_mixed_codes_are_categories(quick, table):
    table["gene"] = np.resize(["AA", "Aa", "aa"], len(table))
    table["tnm"] = np.resize(["1", "2", "3", "3", "4a"], len(table))
    table["site"] = np.resize(["1", "2", "2", "X"], len(table))
    names = quick(table, formula="gene + tnm + C(site)").fitted["cox"].names
    assert names == ("gene[Aa]", "gene[aa]", "tnm[2]", "tnm[3]", "tnm[4a]", "C(site)[2]", "C(site)[X]")
    with pytest.raises(ss.InputError, match=r"'X'.*write C\(site\)"):
        quick(table, formula="site")
    with pytest.raises(ss.InputError, match="unknown level 'aa'"):
        quick(table.query("gene != 'aa'"), formula="gene", external=table.query("gene == 'aa'"))


def test_a_labelled_code_is_a_category_unless_the_formula_computes_on_it(quick, table, tmp_path):
    table["grade"] = 1 + table.year % 3
    labels = {"grade": {1: "low", 2: "mid", 3: "high"}}
    table.drop(columns="tumour size").to_stata(tmp_path / "c.dta", value_labels=labels)
    assert quick(tmp_path / "c.dta", formula="grade").fitted["cox"].names == ("grade[mid]", "grade[high]")
    found = quick(tmp_path / "c.dta", formula="I(grade)", subgroups="grade >= 3")
    assert found.fitted["cox"].coef == pytest.approx(quick(table, formula="grade").fitted["cox"].coef)
    assert set(found.rows("performance", sample="grade ≥ 3").n) == {(table.grade == 3).sum()}
