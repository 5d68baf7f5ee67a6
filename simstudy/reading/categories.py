"""A column as categories, and which spellings stand for the same one."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError
from simstudy.core.precision import as_typed
from simstudy.reading import cells
from simstudy.reading.columns import column_of, folded, normalised, numbers, rows_text

_MISSING_LABELS = ("na", "nan", "n/a", "#n/a", "<na>", ".")
_GENOTYPE = re.compile(r"(([a-z])[/| ]?\2 ?)+")  # AA, Aa, aa, AaBb
_SHORT_ANSWERS = ({"no"}, {"y", "n"}, {"m", "f"}, {"m", "w"}, {"i", "ii"}, {"ii", "iii"}, {"iii", "iv"})
_MIXED_CODE = r"(?i)^\d+([a-e]\d?)?$"  # 3, 4a, 4b
_MOST_MIXED_CODES = 20
_LONGEST_CODE = 7  # characters, of one in which case may carry meaning


def labels(table: pd.DataFrame, column: Hashable, keep_na: bool = False) -> pd.Categorical:
    """A column as categories. Spellings of one label take the commonest of them.

    Numbers stay numbers and are sorted, a Categorical keeps its order, and other text is in order of first
    appearance. An empty cell is missing. So are NA and ".", unless `keep_na`: NA may be Nelson-Aalen.
    """
    values = column_of(table, column)
    stated = isinstance(values.dtype, pd.CategoricalDtype)
    codes, found = pd.factorize(values, sort=stated or pd.api.types.is_numeric_dtype(values))
    found = as_typed(np.asarray(found))
    if found.dtype.kind == "f" and (found == np.round(found)).all() and (np.abs(found) < 2**53).all():
        found = found.astype(np.int64)  # a missing value had turned them into floats
    if found.dtype.kind in "biuf":
        return pd.Categorical.from_codes(codes, found)

    def quoted(place: int) -> str:
        return f"{found[place]!r} in {rows_text(table.index[codes == place], 3)}"

    texts = {
        place: text
        for place, text in enumerate(map(normalised, found))
        if text and (keep_na or text.casefold() not in _MISSING_LABELS)
    }
    keys, doubtful = _keys(texts)
    if doubtful and not stated:
        raise InputError(
            f"column {values.name!r} has {' and '.join(map(quoted, doubtful))}, which differ only in "
            "case and may or may not be the same. Make them the same, or more distinct."
        )
    spellings: dict[str, Counter[str]] = {}
    counts = np.bincount(codes + 1, minlength=len(found) + 1)[1:]
    for place, key in keys.items():
        spellings.setdefault(key, Counter())[cells.tidy(str(found[place]))] += counts[place]
    if any(map(str.isdigit, spellings)) and all(re.fullmatch(r"\d+([, ]\d{3})*", key) for key in spellings):
        numbers(table, column)  # refuses 1,500 beside 200
    for place, key in keys.items():
        if (bare := key.rstrip(".,;")) != key and bare in spellings:
            both = f"{quoted(place)} and {next(iter(spellings[bare]))!r}"
            raise InputError(f"column {values.name!r} has both {both}. Make them the same, or more distinct.")
    position = {key: number for number, key in enumerate(spellings)}
    merged = np.array([position[keys[place]] if place in keys else -1 for place in range(len(found))] + [-1])
    names = [spelt.most_common(1)[0][0] for spelt in spellings.values()]
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


def same_label(label: object, known: Iterable[Any]) -> Any:
    """The one of `known` that `label` is a spelling of, or None."""
    spelt = {normalised(other): other for other in known}
    text, others = normalised(label), set(map(folded, spelt))
    alike = [other for other in spelt if other.casefold() == text.casefold()]
    if text not in spelt and len(alike) == 1 and _case_means([text, *alike], others) == "nothing":
        text = alike[0]
    return spelt.get(text)


def _keys(texts: dict[int, str]) -> tuple[dict[int, str], list[int]]:
    """By place a key that spellings of one label share; and the places of a doubtful set, kept apart."""
    alike: dict[str, list[int]] = {}
    for place, text in texts.items():
        alike.setdefault(text.casefold(), []).append(place)
    keys, doubtful = dict(texts), []
    for key, places in alike.items():
        meaning = _case_means({texts[place] for place in places}, alike)
        if meaning == "nothing":
            keys |= dict.fromkeys(places, key)
        elif meaning == "unknown":
            doubtful = places
    return keys, doubtful


def _case_means(
    spellings: Collection[str], column: Collection[str]
) -> Literal["nothing", "alleles", "unknown"]:
    """For texts that differ only in case, in a column with these folded labels."""
    key = next(iter(spellings)).casefold()
    if len(spellings) == 1 or any(
        key in pair and all(one in column for one in pair) for pair in _SHORT_ANSWERS
    ):
        return "nothing"
    if _GENOTYPE.fullmatch(key):
        return "alleles"
    words = [word for text in spellings for word in re.findall(r"[^\W\d_]+", text)]
    # Typists and programs write Death, DEATH and death. Only a code is written cDE.
    typed = all(word in (word.lower(), word.upper(), word.capitalize()) for word in words)
    is_word = len(key) > 2 or any(map(str.isdigit, key))
    return "nothing" if typed and is_word or len(key) > _LONGEST_CODE else "unknown"


def numbers_or_labels(table: pd.DataFrame, column: Hashable, advice: str = "") -> np.ndarray | pd.Categorical:
    """For a covariate of unknown sort. A column of mostly numbers is numbers, so that a typo is reported."""
    values = column_of(table, column)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return labels(table, column)
    if not pd.api.types.is_numeric_dtype(values):
        texts = cells.without_missing(cells.as_texts(values)).drop_null()
        numeric, distinct = cells.matches(texts, cells.NUMBER), texts.unique()
        mixed = len(distinct) <= _MOST_MIXED_CODES and cells.matches(distinct, _MIXED_CODE).all()
        if 2 * numeric.sum() <= len(texts) or mixed and not numeric.all():
            return labels(table, column)
    return numbers(table, column, advice)
