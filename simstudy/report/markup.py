"""Users' text in Markdown and plain text. It stays text, but for formulas in `math:` labels."""

import re
import textwrap
import unicodedata

from simstudy.core.outline import Outline
from simstudy.report.plots.labels import MATH, Labels

# Private-use characters mark a formula, so that it can be found again inside a longer text.
MARKED_FORMULA = re.compile("\ue000(.*?)\ue001")
_GREEK = {
    name: unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")
    for case, names in (
        ("SMALL", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma"),
        ("SMALL", "tau upsilon phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"),
    )
    for name in names.split()
}
SYMBOLS = _GREEK | {"leq": "≤", "geq": "≥", "neq": "≠", "infty": "∞", "approx": "≈", "times": "×"}


def table_labels(outline: Outline) -> Labels:
    """Labels whose text is to go through `plain_text`, `latex_text` or `markdown_text`."""

    def marked(text: str) -> str:
        if not text.startswith(MATH):
            return text
        return re.sub(r"\$(.+?)\$", "\ue000\\1\ue001", text.removeprefix(MATH))

    return Labels(outline.labels, outline.variants, marked)


def plain_text(text: object) -> str:
    """A formula becomes the nearest plain text: `\\beta_1` gives `β_1`."""

    def spelt(formula: re.Match[str]) -> str:
        named = re.sub(r"\\(?:math\w+|text)(?=\{)|\\([a-zA-Z]+)", _symbol, formula[1])
        return re.sub(r"[{}]", "", named)

    return MARKED_FORMULA.sub(spelt, str(text))


def markdown_text(text: str) -> str:
    """An underscore inside a word means nothing there, and stays as it is."""
    marks = r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, r"\\\g<0>", " ".join(plain_text(text).split()))


def wrapped(text: str, width: int) -> list[str]:
    """Lines of about `width` characters. Text with a formula is never broken."""
    if not text.strip() or MARKED_FORMULA.search(text):
        return [text]
    return textwrap.wrap(text, width, break_long_words=False)


def in_sentence(label: str) -> str:
    """Lower case, unless it starts with an abbreviation or a person's name."""
    first = label.partition(" ")[0]
    common = first[1:].islower() and "'" not in first and first != "Brier"
    return label[:1].lower() + label[1:] if common else label


def quoted(label: str) -> str:
    """Within a sentence, a label that is written as a heading stands in quotation marks."""
    return f"“{label}”" if label[:1].isupper() and label[1:2].islower() else label


def file_stem(name: str, taken: set[str]) -> str:
    """Safe as a file name, and distinct even where case does not count. It is added to `taken`."""
    stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:60].strip("-") or "estimand"
    while stem in taken:
        stem += "_"
    taken.add(stem)
    return stem


def _symbol(command: re.Match[str]) -> str:
    return SYMBOLS.get(command[1], command[1]) if command[1] else ""
