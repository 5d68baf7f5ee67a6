"""Excel workbooks."""

from pathlib import Path

import numpy as np
import pandas as pd

from simstudy.reading import cells
from simstudy.reading.sheets import HEAD, TextColumn, check_header, header_position, table_of
from simstudy.reading.wanted import Wanted


def read_workbook(path: Path, wanted: Wanted) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="openpyxl") as book:

        def read(name: str, rows: int | None = None) -> pd.DataFrame:
            return book.parse(name, header=None, dtype=object, na_filter=False, nrows=rows)

        heads = {
            name: read(name, HEAD).fillna("").astype(str).to_numpy().tolist() for name in book.sheet_names
        }
        tops = {name: header_position(head) for name, head in heads.items()}
        headers = {name: heads[name][top] for name, top in tops.items() if top is not None}
        name = wanted.choose(headers, "sheet")
        header_row = (tops[name] or 0) + 1
        body = read(name).iloc[header_row:]
    header = headers[name] + [""] * (body.shape[1] - len(headers[name]))
    check_header(header, header_row)
    columns = [
        TextColumn.of(cells.as_texts(values).fill_null("").dictionary_encode()) for _, values in body.items()
    ]
    return table_of(header, columns, header_row + 1 + np.arange(len(body)), ",")
