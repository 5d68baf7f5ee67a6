"""Users' text in LaTeX, Markdown and plain text. It stays text, but for formulas in `math:` labels."""

import re
import textwrap
import unicodedata

from simstudy.core.outline import Outline
from simstudy.report.plots.labels import MATH, Labels

# Private-use characters mark a formula, so that it can be found again inside a longer text.
_FORMULA = re.compile("\ue000(.*?)\ue001")
_GREEK = {
    name: unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")
    for case, names in (
        ("SMALL", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma"),
        ("SMALL", "tau upsilon phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"),
    )
    for name in names.split()
}
_SYMBOLS = _GREEK | {"leq": "≤", "geq": "≥", "neq": "≠", "infty": "∞", "approx": "≈", "times": "×"}
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # these would be options of the preceding \\
    | {char: f"${char}$" for char in "<>|"}
    | {char: f"$\\{name}$" for name, char in _SYMBOLS.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "–": "--", "²": "$^2$", "\n": " ", "\r": " "}
)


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

    return _FORMULA.sub(spelt, str(text))


def latex_text(text: str) -> str:
    parts = _FORMULA.split(text)
    return "".join(f"${part}$" if place % 2 else part.translate(_LATEX) for place, part in enumerate(parts))


def markdown_text(text: str) -> str:
    """An underscore inside a word means nothing there, and stays as it is."""
    marks = r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, r"\\\g<0>", " ".join(plain_text(text).split()))


def wrapped(text: str, width: int) -> list[str]:
    """Lines of about `width` characters. Text with a formula is never broken."""
    if not text.strip() or _FORMULA.search(text):
        return [text]
    return textwrap.wrap(text, width, break_long_words=False)


def in_sentence(label: str) -> str:
    """Lower case, unless it starts with an abbreviation or a person's name."""
    first = label.partition(" ")[0]
    common = first[1:].islower() and "'" not in first and first != "Brier"
    return label[:1].lower() + label[1:] if common else label


def file_stem(name: str, taken: set[str]) -> str:
    """Safe as a file name, and distinct even where case does not count. It is added to `taken`."""
    stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:60].strip("-") or "estimand"
    while stem in taken:
        stem += "_"
    taken.add(stem)
    return stem


def _symbol(command: re.Match[str]) -> str:
    return _SYMBOLS.get(command[1], command[1]) if command[1] else ""
