"""A file's table, whatever program saved it."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from simstudy.core.errors import InputError
from simstudy.reading.columns import numbered
from simstudy.reading.packages import read_sas, read_spss, read_stata, read_transport
from simstudy.reading.r_files import read_r
from simstudy.reading.text import read_text
from simstudy.reading.wanted import Wanted
from simstudy.reading.workbooks import read_workbook

type Data = str | Path | pd.DataFrame

_OF_ONE_TABLE: dict[str, Callable[[Path, Wanted], pd.DataFrame]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), lambda path, _: read_text(path)),
    ".parquet": lambda path, _: numbered(pd.read_parquet(path)),
    ".dta": read_stata,
    **dict.fromkeys((".sav", ".zsav"), read_spss),
    ".sas7bdat": read_sas,
    ".xpt": read_transport,
}
_OF_SEVERAL = {".xlsx": read_workbook, **dict.fromkeys((".rds", ".rda", ".rdata"), read_r)}
_READERS = _OF_ONE_TABLE | _OF_SEVERAL


def read_table(path: str | Path, sheet: str | None = None) -> pd.DataFrame:
    """Reads a file of text, Excel, Parquet, R, SAS, SPSS or Stata, as every command does.

    Parameters
    ----------
    path : str or Path
        Its suffix gives the type.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file, where there are several.

    Returns
    -------
    pandas.DataFrame
        Indexed by the row numbers that the file's own program shows. Columns that hold only numbers are
        numbers, and those in which every value has a value label are categorical.
    """
    return as_table(Path(path), sheet)


def as_table(data: Data, sheet: str | None = None, using: Iterable[object] = ()) -> pd.DataFrame:
    """A user's DataFrame as it is, or the table in a file.

    `using` holds every column name, formula and condition that the caller will apply. They choose among a
    file's tables, and columns that they do not mention may come back empty.
    """
    if isinstance(data, pd.DataFrame):
        if sheet is not None:
            raise InputError(f"the sheet {sheet!r} was asked for, but the table is a DataFrame")
        return data
    path, suffix = Path(data), Path(data).suffix.lower()
    try:
        if suffix not in _READERS:
            raise InputError(f"unknown file type {path.suffix!r}; allowed: {', '.join(_READERS)}")
        if sheet is not None and suffix not in _OF_SEVERAL:
            raise InputError(f"the sheet {sheet!r} was asked for, but a {suffix} file has no sheets")
        path.open("rb").close()  # so that a missing file gets the system's own words
        table = _READERS[suffix](path, Wanted(tuple(using), sheet))
        if table.empty:
            raise InputError("the file has no rows of data")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # each library has its own exceptions for a damaged file
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise InputError(f"{path} cannot be read: {reason}") from None
    table.index.name = "row"
    return table
