"""Files of other programs, and the values in them."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import simstudy as ss
from simstudy import reading

FROM_R = Path(__file__).parents[1] / "reference"  # written by files.R
STATUS = {0: "alive", 1: "relapse", 2: "death"}


def days(*dates):
    return [np.nan if day is None else (date.fromisoformat(day) - date(1970, 1, 1)).days for day in dates]


@pytest.mark.parametrize(("name", "using"), [("patients.rds", []), ("patients.rda", ["years + stage"])])
def test_r_files_keep_every_sort_of_column(name, using):
    table = reading.as_table(FROM_R / name, using=using)
    expected = {
        "years": [0.5, np.nan, 2.25, 3],
        "nodes": [0, 3, np.nan, 1],
        "smoker": [1, np.nan, 0, 1],
        "wait": [1, 2, 3, 4],
        "scaled": [0, 0.5, 1, 1.5],
        "status": [0, 1, np.nan, 2],
    }
    for column, values in expected.items():
        np.testing.assert_array_equal(reading.numbers(table, column), values)
    assert table.index.tolist() == [1, 2, 3, 4]
    assert table.town.tolist() == ["Zürich", None, "Lyon", "Lyon"]
    assert reading.labels(table, "stage").codes.tolist() == [1, 2, -1, 0]
    assert table.status.dropna().tolist() == ["alive", "relapse", "death"]
    entry, seen = reading.dates(table, ["entry", "seen"])
    np.testing.assert_array_equal(entry, days("2015-12-31", None, "1969-07-20", "2020-02-29"))
    np.testing.assert_array_equal(np.floor(seen), days("2016-01-01", None, "1970-01-01", "2020-03-01"))
    for column, cause in {"outcome": "a matrix", "visits": "a list", "twice": "2 columns are named"}.items():
        with pytest.raises(ss.InputError, match=cause):
            reading.numbers(table, column)


def test_one_of_several_data_frames_is_named():
    with pytest.raises(ss.InputError, match="'codebook' and 'patients' could each be meant"):
        ss.read_table(FROM_R / "patients.rda")
    assert ss.read_table(FROM_R / "patients.rda", sheet="codebook").name.tolist() == ["id", "years"]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_keeps_its_last_row_its_zeros_and_its_accents(tmp_path, version):
    frame = pd.DataFrame({"X": [0.0, 1.5, 2.0], "TOWN": ["Zürich", "Lyon", ""], "WHY": ["a" * 20, "", ""]})
    pyreadstat.write_xport(frame, path := tmp_path / "t.xpt", file_format_version=version)
    for encoding in ("utf-8", "cp1252"):
        path.write_bytes(path.read_bytes().replace("Zürich".encode(), "Zürich".encode(encoding).ljust(7)))
        table = ss.read_table(path)
        assert table.X.tolist() == [0, 1.5, 2] and table.TOWN[1] == "Zürich"


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    def write(frame, labels):
        path = tmp_path / f"t.{request.param}"
        getattr(pyreadstat, f"write_{request.param}")(frame, path, variable_value_labels=labels)
        return ss.read_table(path)

    return write


def test_a_labelled_number_is_a_number_and_a_labelled_code_is_both(labelled):
    frame = pd.DataFrame({"nodes": [0.0, 4, 12], "status": [2.0, 0, 1], "count": [1.0, 2, 3]})
    table = labelled(
        frame, {"nodes": {0: "none", 99: "unknown"}, "status": STATUS, "count": {1: "1", 2: "2", 3: "3"}}
    )
    assert reading.numbers_or_labels(table, "nodes").tolist() == [0, 4, 12]
    assert reading.numbers_or_labels(table, "count").tolist() == [1, 2, 3]
    assert reading.numbers_or_labels(table, "status").tolist() == ["death", "alive", "relapse"]
    assert reading.numbers(table, "status").tolist() == [2, 0, 1]
    for cause, censored in [(1, 0), ("Relapse", "alive"), ("1", "alive")]:
        found = ss.read_outcome(table, time="nodes", event="status", cause=cause, censored=censored)
        assert found.event.tolist() == [2, 0, 1] and found.cause.tolist() == ["death", "censored", "relapse"]


def test_labels_that_are_numbers_outrank_their_codes(labelled):
    """As a factor of R is saved."""
    table = labelled(
        pd.DataFrame({"t": [1.0, 2, 3], "status": [1.0, 2, 3]}), {"status": {1: "0", 2: "1", 3: "2"}}
    )
    assert ss.read_outcome(table, time="t", event="status").event.tolist() == [0, 1, 2]


def test_missing_codes_of_spss_are_missing(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 99]}), tmp_path / "t.sav", missing_ranges={"x": [99]})
    np.testing.assert_array_equal(reading.numbers(ss.read_table(tmp_path / "t.sav"), "x"), [1, np.nan])


def test_single_precision_compares_as_typed(tmp_path):
    frame = pd.DataFrame({"t": np.array([0.1, 0.3, 0.7], np.float32), "event": [1, 1, 0]})
    frame.to_stata(tmp_path / "t.dta")
    for table in (frame, frame.astype({"t": "Float32"}), ss.read_table(tmp_path / "t.dta")):
        assert reading.numbers(table, "t").tolist() == [0.1, 0.3, 0.7]
    assert ss.kaplan_meier(ss.outcome(frame.t, frame.event)).at(0.3).value == pytest.approx(2 / 3)


def test_a_workbook_gives_the_sheet_that_has_the_columns(tmp_path):
    path, options = tmp_path / "t.xlsx", {"time": "Follow up", "event": "status"}
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"name": ["Follow up", "status"], "status": ["ok", "ok"]}).to_excel(
            book, sheet_name="Codes"
        )
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame({"Follow up": [1, 2], "status": [1, 0]}).to_excel(book, sheet_name="Data", startrow=2)
    assert ss.read_outcome(path, **options).time.to_dict() == {4: 1, 5: 2}
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"Follow up": [7], "status": [1]}).to_excel(book, sheet_name="Later")
    with pytest.raises(ss.InputError, match="'Data' and 'Later' could each be meant.*`sheet`"):
        ss.read_outcome(path, **options)
    with pytest.warns(match="every row counts"):
        assert ss.read_outcome(path, sheet="later", **options).time.tolist() == [7]
    with pytest.raises(ss.InputError, match="has no sheets"):
        ss.read_table(tmp_path / "t.csv", sheet="Data")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
def test_text_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes("Größe;Ort\r\n1,5;Zürich – Süd\r\n".encode(encoding))
    assert ss.read_table(tmp_path / "t.csv").to_dict("list") == {"Größe": [1.5], "Ort": ["Zürich – Süd"]}


def test_nothing_in_an_unused_column_blocks_a_file(tmp_path):
    (tmp_path / "t.csv").write_bytes(b'x;note;note;cost;g\n0,5;\x81\0;5" high;1.234;AB\n2;;<1;7;ab\n')
    assert reading.numbers(ss.read_table(tmp_path / "t.csv"), "x").tolist() == [0.5, 2]


def test_text_far_down_a_number_column_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "0.25,0.5\n" * 500 + "<0.1, NA\n", "utf-8")
    table = ss.read_table(tmp_path / "t.csv")
    assert np.isnan(reading.numbers(table, "y")).sum() == 1
    with pytest.raises(ss.InputError, match="row 502: '<0.1'"):
        reading.numbers(table, "x")


@pytest.mark.parametrize(
    ("values", "count"),
    [
        ("AA Aa aa", 3),
        ("A/A A/a a/a", 3),
        ("AABB Aabb aabb AaBb", 4),
        ("Male male MALE Female", 2),
        ("M m F f", 2),
        ("No no NO Yes yes", 2),
        ("I II ii III", 3),
        ("T1 t1 4a 4A", 2),
    ],
)
def test_case_is_ignored_only_where_it_cannot_matter(values, count):
    assert len(reading.labels(pd.DataFrame({"x": values.split()}), "x").categories) == count


@pytest.mark.parametrize("values", ["A a", "CDe cde cDE", "CcDee ccdee"])
def test_case_that_may_matter_is_asked_about_unless_the_categories_are_stated(values):
    table = pd.DataFrame({"x": values.split()})
    with pytest.raises(ss.InputError, match="'x' has .* differ only in case"):
        reading.labels(table, "x")
    assert reading.labels(table.astype("category"), "x").tolist() == values.split()


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%d-%b-%Y", "%B %d, %Y",
     "%d %B %Y", "%Y-%m-%dT%H:%M:%SZ", "%d%b%Y:%H:%M:%S", "%m/%d/%Y %I:%M %p"],
)  # fmt: skip
def test_dates_in_the_usual_spellings(spelling):
    known = ["2015-02-01", "2016-02-29", "1969-12-31"]
    texts = [date.fromisoformat(day).strftime(spelling).upper() for day in known]
    (found,) = reading.dates(pd.DataFrame({"x": [*texts, "NA", None]}), ["x"])
    np.testing.assert_array_equal(found, days(*known, None, None))


def test_the_order_of_day_and_month_is_never_guessed():
    table = pd.DataFrame(
        {"a": ["01/02/2015"], "dmy": ["13/02/2015"], "mdy": ["02/13/2015"], "short": ["13/02/15"]}
    )
    assert reading.dates(table, ["a", "dmy"])[0] == days("2015-02-01")
    assert (
        reading.dates(table, ["a", "mdy"])[0] == reading.dates(table, ["a"], "mdy")[0] == days("2015-01-02")
    )
    for columns, cause in {
        "a": "'a' has '01/02/2015'.*date_order=",
        "dmy mdy": "day first, but",
        "short": "four digits",
    }.items():
        with pytest.raises(ss.InputError, match=cause):
            reading.dates(table, columns.split())
