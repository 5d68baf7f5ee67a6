"""Tables as people save them, and their columns as numbers, labels or dates.

The index of a table that `read_table` gives is the row number that the user sees in the file. Messages
name rows by index label, so the column functions also serve a user's own DataFrame.
"""

from simstudy.reading.categories import labels, numbers_or_labels, same_label
from simstudy.reading.codes import value_labels
from simstudy.reading.columns import column_of, find_column, find_name, folded, has_column, numbers, rows_text
from simstudy.reading.dates import DateOrder, dates
from simstudy.reading.files import Data, as_table, read_table

__all__ = [
    "Data",
    "DateOrder",
    "as_table",
    "column_of",
    "dates",
    "find_column",
    "find_name",
    "folded",
    "has_column",
    "labels",
    "numbers",
    "numbers_or_labels",
    "read_table",
    "rows_text",
    "same_label",
    "value_labels",
]
