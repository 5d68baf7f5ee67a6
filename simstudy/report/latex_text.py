"""Users' text as LaTeX that pdflatex compiles, with no package."""

import unicodedata
from functools import cache

from simstudy.report.markup import MARKED_FORMULA, SYMBOLS

_MATH = {char: name for name, char in SYMBOLS.items()} | {
    "⩾": "geq", "⩽": "leq", "≧": "geq", "≦": "leq", "∼": "sim", "≃": "simeq", "≡": "equiv",
    "≪": "ll", "≫": "gg", "∑": "sum", "√": "surd",
    "±": "pm", "∓": "mp", "·": "cdot", "⋅": "cdot", "÷": "div", "∝": "propto", "∈": "in",
    "∂": "partial", "∫": "int", "→": "rightarrow", "←": "leftarrow", "↑": "uparrow", "↓": "downarrow",
    "′": "prime", "µ": "mu", "ϵ": "epsilon", "ϕ": "phi", "ς": "varsigma", "∆": "Delta", "ℓ": "ell",
}  # fmt: skip
_SPELT = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # these would be options of the preceding \\
    | {char: f"${char}$" for char in "<>|"}
    | {char: f"$\\{name}$" for char, name in _MATH.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "–": "--", "—": "---", "\xa0": "~", "\u2009": r"\,", "\u202f": r"\,", "†": r"\dag{}"}
)
_KNOWN = "‘’“”…•‰€™‡"  # beyond Latin letters
_IN_T1_ALONE = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų„‚‹›"
_NOT_IN_ANY_FONT = "ĦħĸĿŀŉŦŧſ"


def latex_text(text: str) -> str:
    parts = MARKED_FORMULA.split(unicodedata.normalize("NFC", text))
    return "".join(
        f"${part}$" if place % 2 else "".join(map(_spelt, part)) for place, part in enumerate(parts)
    )


@cache
def _spelt(char: str) -> str:
    form, _, codes = unicodedata.decomposition(char).partition(" ")
    if char in _SPELT:
        return _SPELT[char]
    if form in ("<sub>", "<super>") and char not in _KNOWN:
        base = latex_text("".join(chr(int(code, 16)) for code in codes.split()))
        return f"\\text{form[1:-1]}script{{{base}}}"
    if char.isspace() or unicodedata.category(char) in ("Cc", "Cf"):
        return " " * char.isspace()
    if char in _IN_T1_ALONE:
        return f"{{\\fontencoding{{T1}}\\selectfont {char}}}"
    if char in _KNOWN or char < "\u0180" and char not in _NOT_IN_ANY_FONT:
        return char
    # XeLaTeX and LuaLaTeX set it, given a font that has it. pdflatex would stop, and shows its number.
    return f"{{\\ifdefined\\Umathchar {char}\\else[U+{ord(char):04X}]\\fi}}"
