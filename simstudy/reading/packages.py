"""Files of SAS, SPSS and Stata."""

from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.reading import cells
from simstudy.reading.codes import attach_labels
from simstudy.reading.columns import numbered
from simstudy.reading.wanted import Wanted


def read_stata(path: Path, wanted: Wanted) -> pd.DataFrame:
    """pandas reads the values four times as fast, but does not tell which labels are whose."""
    import pyreadstat

    about = pyreadstat.read_dta(path, metadataonly=True)[1]
    table = pd.read_stata(path, convert_categoricals=False, columns=_used(about, wanted))
    return _labelled(table, about)


def read_spss(path: Path, wanted: Wanted) -> pd.DataFrame:
    return _read("read_sav", path, wanted)


def read_sas(path: Path, wanted: Wanted) -> pd.DataFrame:
    return _read("read_sas7bdat", path, wanted)


def read_transport(path: Path, wanted: Wanted) -> pd.DataFrame:
    """The format states no encoding. Latin-1 hands over each byte as it is."""
    table = _read("read_xport", path, wanted, encoding="latin1")
    for name, values in table.items():
        if pd.api.types.infer_dtype(values) == "string":
            texts = {text: cells.decoded(text.encode("latin1")) for text in values.dropna().unique()}
            table[name] = values.map(texts)
    return table


def _read(reader: str, path: Path, wanted: Wanted, **options: Any) -> pd.DataFrame:
    import pyreadstat

    read = getattr(pyreadstat, reader)
    about = read(path, metadataonly=True, **options)[1]
    return _labelled(read(path, usecols=_used(about, wanted), **options)[0], about)


def _used(about: Any, wanted: Wanted) -> list[str] | None:
    """Other columns are skipped, as their text may be in no encoding and their dates out of range."""
    return [name for name in about.column_names if wanted.mentions(name)] or None


def _labelled(table: pd.DataFrame, about: Any) -> pd.DataFrame:
    for name, labels in about.variable_value_labels.items():
        if name in table:
            attach_labels(table, name, labels)
    return numbered(table.reindex(columns=about.column_names))
