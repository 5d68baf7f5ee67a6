import struct

import numpy as np
import pandas as pd
import pytest

from simstudy import InputError
from simstudy.reading import find_column, labels, numbers, numbers_or_labels, read_table

CLEAN = "id,arm,dose\n1,Cox,0.25\n2,Fine Gray,-1.5\n3,Cox,NA\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name)

    return read


def assert_clean(table):
    assert numbers(table, "id").tolist() == [1, 2, 3]
    assert labels(table, "arm").tolist() == ["Cox", "Fine Gray", "Cox"]
    np.testing.assert_array_equal(numbers(table, "dose"), [0.25, -1.5, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        "Results\n\n" + CLEAN,
        "Results,,\n,,\n" + CLEAN,
        CLEAN.replace("id,arm,dose", "ID, Arm ,DOSE"),
        CLEAN.replace("3,Cox", "3,cox\xa0").replace("Fine Gray", "Fine  Gray"),
        CLEAN.replace("3,Cox", "3,Ｃｏｘ\u200b"),
        CLEAN.replace("NA", "."),
        CLEAN.replace("NA", ".a"),
        CLEAN.replace("NA", ""),
        CLEAN.replace("-1.5", "−1.5"),
        CLEAN.replace("0.25", "2.5E-01"),
        '"","id","arm","dose"\n"1",1,"Cox",0.25\n"2",2,"Fine Gray",-1.5\n"3",3,"Cox",NA\n',
    ],
)
def test_saved_forms_read_as_the_clean_file(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(("suffix", "first_row"), [("xlsx", 2), ("parquet", 1), ("dta", 1)])
def test_other_file_types(tmp_path, suffix, first_row):
    frame = pd.DataFrame({"id": [1, 2, 3], "arm": ["Cox", "Fine Gray", "Cox"], "dose": [0.25, -1.5, np.nan]})
    path = tmp_path / f"table.{suffix}"
    if suffix == "dta":
        frame.to_stata(path, write_index=False)
    else:
        getattr(frame, "to_excel" if suffix == "xlsx" else "to_parquet")(path, index=False)
    table = read_table(path)
    assert_clean(table)
    assert table.index[0] == first_row


def test_zero_in_a_sas_transport_file_is_zero(read):
    def header(name, digits="0" * 30):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits}  "

    stamp = "01JAN20:00:00:00"
    cards = [
        header("LIBRARY"),
        f"{'SAS     SAS     SASLIB  9.4     Linux':64}{stamp}",
        stamp,
        header("MEMBER", "000000000000000001600000000140"),
        header("DSCRPTR"),
        f"{'SAS     T       SASDATA 9.4     Linux':64}{stamp}",
        stamp,
        header("NAMESTR", "000000000100000000000000000000"),
    ]
    variable = struct.pack(">hhhh8s", 1, 0, 8, 1, b"EVENT   ").ljust(140, b"\0").ljust(160)
    values = bytes.fromhex("0000000000000000" "4110000000000000" "4120000000000000")  # fmt: skip
    file = "".join(card.ljust(80) for card in cards).encode() + variable + header("OBS").encode()
    assert numbers(read(file + values.ljust(80), "table.xpt"), "event").tolist() == [0, 1, 2]


def test_floats_are_read_exactly(read):
    rng = np.random.default_rng(1)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    text = "i,x\n" + "".join(f"0,{value!r}\n" for value in values.tolist())
    for form in (text, text.replace(",", ";").replace(".", ",")):
        np.testing.assert_array_equal(numbers(read(form), "x"), values)


def test_text_in_a_number_column_is_named_by_the_row_that_the_user_sees(read):
    table = read('Title\n\nid;note;dose\n1;"two\nlines";0,5\n\n \n2;;<0,1\n')
    assert table.index.tolist() == [4, 7]
    with pytest.raises(InputError, match="'dose'.* row 7: '<0,1'"):
        numbers(table, "dose")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('id,x\n1,"1,234"\n2,5\n', "row 2: '1,234'.*decimals or thousands"),
        ("id;x\n1;1,234\n2;5\n", "row 2: '1,234'.*decimals or thousands"),
        ("id;x\n1;5\n2;1.234\n", "'x', row 3.*'1.234' may mark decimals or thousands"),
        ("y;x\n0,5;1.234\n2;5\n", "'1.234' may mark decimals or thousands"),
        ("id;x\n1;0,5\n2;1.23,5\n", "decimals or thousands"),
        ('y,x\n0.5,"1,2"\n', "'1,2'.*decimals or thousands"),
        ('y,x\n"0,5",1.500\n', "'1.500' may mark decimals or thousands"),
        ("x,y,x \n1,2,3\n", "2 columns are named 'x'"),
        ("id,x\n1,2\n\n2,0,5\n3,4\n", "row 4 has 3 cells where the header has 2"),
        ('"id"\t"x"\n"1"\t1\t2\n"2"\t2\t3\n', "row.names = FALSE"),
        ('"id" "x"\n1 2\n', "spaces separate the cells"),
        ("id,y,x\n1,2,3\n2,4\n3,4,5\n", "row 3 has 2 cells"),
        ('x,note\n1,"open\n2,b\n3,c\n', "row 2: a double quote is not closed"),
        ("1,2\n3,4\n", "should name the columns"),
        ("id,x\n", "no rows"),
        ("\n\n", "empty"),
    ],
)
def test_doubtful_files_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        numbers(read(text), "x")


@pytest.mark.parametrize(
    "text", ["y;x\n0,5;1,234\n", "y;x\n0.5;1.234\n", "y,x\n1,1.234\n", "y\tx\n1\t1.234\n"]
)
def test_the_rest_of_the_file_settles_the_decimal_mark(read, text):
    assert numbers(read(text), "x").tolist() == [1.234]


@pytest.mark.parametrize(
    "text",
    [
        'y,x\n1,"1,234.5"\n',
        "y;x\n1;1.234,5\n",
        "y;x\n1;1\xa0234,5\n",
        "y,x\n1,1'234.5\n",
        "y,x\n1,１２３４．５\n",
    ],
)
def test_digits_that_can_mean_only_one_number(read, text):
    assert numbers(read(text), "x").tolist() == [1234.5]


def test_unreadable_files(tmp_path, read):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="unknown file type '.ods'"):
        read("x", "table.ods")
    with pytest.raises(InputError, match="cannot be read"):
        read(CLEAN, "table.parquet")
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name in ("old", "new"):
            pd.DataFrame({"x": [1]}).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="old.*new.*`sheet`"):
        read_table(tmp_path / "two.xlsx")


def test_columns_are_found_despite_case_but_never_guessed():
    table = pd.DataFrame({" Theta ": [1], "t": [2], "T": [3], "ab": [4], "AB": [5]})
    assert [find_column(table, name) for name in ("theta", "t", "T")] == [" Theta ", "t", "T"]
    with pytest.raises(InputError, match="Did you mean ' Theta '"):
        find_column(table, "thetta")
    with pytest.raises(InputError, match="could be any of"):
        find_column(table, "Ab")


def test_labels_that_look_missing(read):
    table = read("i,m\n1,None\n2,NA\n3,\n4,null\n")
    assert labels(table, "m").codes.tolist() == [0, -1, -1, 1]
    assert labels(table, "m", keep_na=True).categories.tolist() == ["None", "NA", "null"]


def test_a_users_own_frame():
    frame = pd.DataFrame(
        {
            "typo": ["1", 2.5, "3o"],
            "nullable": pd.array([1, None, 3], "Int64"),
            "single": np.array([0.1, 0.3, 0.1], np.float32),
            "stage": pd.Categorical(["II", "I", "ii"], ["ii", "II", "I"]),
        },
        index=["a", "b", "c"],
    )
    with pytest.raises(InputError, match="'typo'.*row c: '3o'"):
        numbers_or_labels(frame, "typo")
    np.testing.assert_array_equal(numbers(frame, "nullable"), [1, np.nan, 3])
    assert labels(frame, "single").tolist() == [0.1, 0.3, 0.1]
    assert numbers_or_labels(frame, "stage").codes.tolist() == [0, 1, 0]


def test_grouped_digits_are_not_taken_for_labels(read):
    with pytest.raises(InputError, match="row 3: '1,500'"):
        labels(read('i,n\n1,200\n2,"1,500"\n'), "n")
    assert labels(read('i,n\n1,"100,200"\n2,"150,150"\n'), "n").tolist() == ["100,200", "150,150"]
