"""Value labels, as Stata, SPSS and R's haven keep them beside a column of numbers."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simstudy.reading import cells

_LABELS = "value_labels"  # in a table's `attrs`: by column, pairs of a code and its label


def attach_labels(table: pd.DataFrame, column: str, labels: Mapping[Any, Any]) -> None:
    """A column in which every value has a label is a code, and becomes categorical. Others stay numbers."""
    values = table[column]
    if not pd.api.types.is_numeric_dtype(values):
        return
    texts = {
        float(code): cells.tidy(str(label)) for code, label in labels.items() if not isinstance(code, str)
    }
    present = np.unique(values.dropna().to_numpy(np.float64)).tolist()
    spelt = {code: cells.as_number(texts.get(code)) for code in present}
    if all(number == code for code, number in spelt.items()):
        return
    shared = Counter(texts.values())
    texts = {code: f"{text} ({code:g})" if shared[text] > 1 else text for code, text in texts.items() if text}
    if set(present) <= texts.keys():
        table[column] = pd.Categorical(values.astype(np.float64), present).rename_categories(texts)
    # A factor of R with the levels 0, 1, 2 is saved with the codes 1, 2, 3, which then mean nothing.
    if all(number in (None, code) for code, number in spelt.items()):
        table.attrs.setdefault(_LABELS, {})[column] = [
            [code, texts[code]] for code in present if code in texts
        ]


def value_labels(values: pd.Series) -> dict[float, str]:
    """By code. None are left once a user has given the column other labels."""
    labels = dict(values.attrs.get(_LABELS, {}).get(values.name, ()))
    if pd.api.types.is_numeric_dtype(values) or not labels:
        return labels
    return labels if set(values.dropna().unique()) <= set(labels.values()) else {}
