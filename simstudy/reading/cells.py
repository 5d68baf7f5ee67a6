"""Columns of text cells, and the numbers that they hold."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# How R, Stata, SAS, Python and spreadsheets write a missing number.
MISSING = (
    ["", "."]
    + [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    + ["#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"]  # as in the workbook that they came from
    + [form for word in ("NA", "NaN", "N/A", "#N/A", "<NA>", "NULL") for form in (word, word.lower())]
)
GROUPING = "[ '’\xa0\u202f]"
# What is meant as a number, whether or not it can be read as one.
NUMBER = rf"(?i)^[+\-−]?((\d([\d.,]|{GROUPING}\d\d\d)*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)$"


def decoded(contents: bytes) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or the code page of Windows in Western languages."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(contents, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def as_number(text: Any) -> float | None:
    try:
        return float(text)
    except TypeError, ValueError:
        return None


def tidy(text: str) -> str:
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())


def as_texts(values: pd.Series) -> pa.Array:
    texts = pa.array(values.astype(str).to_numpy(object), pa.string(), mask=values.isna().to_numpy())
    return pc.utf8_trim_whitespace(texts)


def without_missing(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(texts, pa.array(MISSING)), None, texts)


def matches(texts: pa.Array, pattern: str, missing: bool = False) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).fill_null(missing).to_numpy(zero_copy_only=False)


def with_plain_digits(texts: pa.Array) -> pa.Array:
    """Without what groups the digits, where it can mean nothing else: 1 500, 1,234.5 and 1.234.567."""
    start = texts[:100].drop_null()
    if not matches(start, r"^[-+−－.,]?[0-9０-９]").all():
        return texts
    if _any_has(texts, "[０-９]") and matches(texts, r"^[-－.．0-9０-９]+$", missing=True).all():
        texts = pc.utf8_normalize(texts, "NFKC")
    if not _any_has(texts, rf"\d({GROUPING}|[.,]\d\d\d[.,])\d"):
        return texts
    for group, mark in ((GROUPING, "[.,]"), (",", r"\."), (r"\.", ",")):
        if matches(texts, rf"^[-+−]?(\d{{1,3}}({group}\d\d\d)+|\d+)({mark}\d+)?$", missing=True).all():
            return pc.replace_substring_regex(texts, group, "")
    return texts


def _any_has(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _cast(texts: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    try:
        texts[:100].cast(kind)  # a cast that fails is slow, so most fail here
        return texts.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parsed(texts: pa.Array) -> np.ndarray | None:
    """Integers, floats or booleans, exactly; None if any text is something else."""
    floats = _cast(texts, pa.float64())
    if floats is None and pc.any(pc.starts_with(texts, "−")).as_py():
        floats = _cast(pc.replace_substring(texts, "−", "-"), pa.float64())
    exact = _cast(texts, pa.bool_() if floats is None else pa.int64())
    return floats if exact is None else exact.astype(np.float64) if texts.null_count else exact
