"""Gives each piece of a term its meaning, the same in `effects` and in formulas."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival.checks import require_finite
from simstudy.survival.sample import Columns
from simstudy.survival.terms.arithmetic import Term, apply, column, fold, number
from simstudy.survival.terms.bases import BASES, Learnt, basis_block, is_stated
from simstudy.survival.terms.blocks import ColumnBlock
from simstudy.survival.terms.categories import (
    CATEGORY_FUNCTIONS,
    Category,
    category_of_values,
    declared_category,
    label_of,
    with_settings,
)
from simstudy.survival.terms.syntax import COMPARISON, Node, read

_FUNCTIONS: dict[str, np.ufunc] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "exp2", "expm1")},
    **{name: getattr(np, name) for name in ("sqrt", "abs", "sin", "cos", "tanh", "minimum", "maximum")},
    **dict.fromkeys(("min", "pmin"), np.minimum),
    **dict.fromkeys(("max", "pmax"), np.maximum),
}
_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    ":": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%": np.mod,
    "//": np.floor_divide,
    "&": np.logical_and,
    "|": np.logical_or,
    ">": np.greater,
    ">=": np.greater_equal,
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_PREFIXES: dict[str, np.ufunc] = {"+": np.positive, "-": np.negative, "!": np.logical_not}
RESCALINGS = ("center", "scale", "standardize")
_NO_SUCH_TERM = "The models here have no such term."
_ADVICE = {
    **dict.fromkeys(("rcs", "pspline", "s"), "Write ns(x, df=4) for a natural spline."),
    **dict.fromkeys(("strata", "cluster", "frailty", "offset", "tt"), _NO_SUCH_TERM),
}


@lru_cache(maxsize=4096)
def parse_term(text: str, columns: Columns) -> Term:
    """One term, such as a key of `effects`, as a function of the matrix that has these columns."""
    if text in columns.names:
        return column(columns.names.index(text))
    try:
        term = Compiler(columns).term(read(text, columns.spellings, one_term=True))
    except (InputError, NotEstimable) as error:
        raise InputError(str(error) if text.isidentifier() else f"the term {text!r}: {error}") from None
    if not term.columns:
        raise InputError(f"the term {text!r} holds no covariate")
    return term


def is_category(node: Node, columns: Columns) -> bool:
    if node.kind == "name":
        return node.value in columns.levels
    return node.kind == "call" and node.value in CATEGORY_FUNCTIONS


def learns(node: Node, columns: Columns) -> bool:
    """Whether it takes knots, a mean or its levels from the rows of a fit."""

    def itself(call: Node) -> bool:
        if call.value in CATEGORY_FUNCTIONS and call.parts:
            inner = call.parts[0]
            return not (is_category(inner, columns) or inner.kind == "name" and inner.value in columns.values)
        return call.value in RESCALINGS or (call.value in BASES and not is_stated(call))

    return any(itself(part) for part in node.walk() if part.kind == "call")


@dataclass(frozen=True)
class Compiler:
    """`X` holds the rows to learn from, if there are any."""

    columns: Columns
    X: np.ndarray | None = None
    learnt: Learnt = field(default_factory=dict)

    def block(self, node: Node) -> ColumnBlock:
        """The columns of anything but a category."""
        if node.kind == "call" and node.value in BASES:
            stated = is_stated(node)
            inner = self.term(node.parts[0])
            return basis_block(node, inner, None if stated else self._values(inner, node), self.learnt)
        return ColumnBlock.of({node.text: self.term(node)})

    def check(self, node: Node) -> None:
        """Finds the mistakes that show without a sample, by taking what it would learn as settled."""
        settled = _settled(node, self.columns)
        if is_category(settled, self.columns):
            self.category(settled)
        else:
            self.block(settled)

    def category(self, node: Node) -> Category:
        if node.kind == "name":
            return declared_category(node.value, self.columns)
        if not node.parts:
            raise InputError(f"{node.text} needs a covariate")
        inner = node.parts[0]
        if is_category(inner, self.columns):
            return with_settings(self.category(inner), node)
        term = self.term(inner)
        declared = self.columns.values.get(inner.value) if inner.kind == "name" else None
        values = self._values(term, node) if declared is None else np.array(declared)
        return with_settings(category_of_values(node, term, values), node)

    def term(self, node: Node) -> Term:
        if is_category(node, self.columns):
            example = list(self.category(node).indicators)[:2][-1]
            raise InputError(f"{node.text} is categorical; name one level, as in {node.text}[{example}]")
        match node.kind:
            case "number":
                return number(node.value)
            case "name" if node.value in self.columns.names:
                return column(self.columns.names.index(node.value))
            case "name":
                raise InputError(unknown("column", node.value, self.columns.spellings))
            case "group":
                return self.term(node.parts[0])
            case "level":
                return self._level(node.parts[0], node.value)
            case "prefix":
                return apply(_PREFIXES[node.value], self.term(node.parts[0]))
            case "infix":
                return self._infix(node)
            case "call":
                return self._call(node)
        raise InputError(f"found {node.text}; allowed there: a column, a number, or arithmetic on them")

    def _level(self, whole: Node, label: str) -> Term:
        if not is_category(whole, self.columns):
            return self.block(whole).term(f"{whole.text}[{label}]")
        indicators = self.category(whole).indicators
        if label not in indicators:
            raise InputError(unknown(f"level of {whole.text}", label, indicators))
        return indicators[label]

    def _infix(self, node: Node) -> Term:
        first, second = node.parts[:2]
        if node.joins_by(COMPARISON) and len(node.parts) > 2:
            raise InputError(f"{node.text}: compare two things at a time, as in (a < x) & (x < b)")
        if node.joins_by(("==", "!=")) and is_category(first, self.columns) and not second.names:
            level = self._level(first, label_of(second.value))
            return level if node.operators == ("==",) else apply(np.subtract, number(1), level)
        term = self.term(first)
        for operator, part in zip(node.operators, node.parts[1:], strict=True):
            term = apply(_OPERATORS[operator], term, self.term(part))
        return term

    def _call(self, node: Node) -> Term:
        name = node.value.removeprefix("np.")
        if name in BASES:
            raise InputError(f"{node.text} has several columns; name one, as in {node.text}[1]")
        function = _FUNCTIONS.get(name, vars(np).get(name) if node.value.startswith("np.") else None)
        if isinstance(function, np.ufunc) and function.nout == 1 and function.signature is None:
            return apply(function, *self._arguments(node, function.nin))
        if name in ("ifelse", "where"):
            return _choice(*self._arguments(node, 3))
        if name == "clip":
            value, low, high = self._arguments(node, 3)
            return apply(np.minimum, apply(np.maximum, value, low), high)
        if name in RESCALINGS:
            return self._rescaled(node, *self._arguments(node, 1))
        if name in _ADVICE:
            raise InputError(f"{name}() is R's. {_ADVICE[name]}")
        known = [*_FUNCTIONS, "ifelse", "clip", *RESCALINGS, *BASES, *CATEGORY_FUNCTIONS]
        raise InputError(unknown("function", node.value, known))

    def _arguments(self, call: Node, count: int) -> list[Term]:
        if len(call.parts) != count or call.options:
            wanted = "one argument" if count == 1 else f"{count} arguments"
            raise InputError(f"{call.text}: {call.value} takes {wanted}, without names")
        return list(map(self.term, call.parts))

    def _rescaled(self, call: Node, term: Term) -> Term:
        values = self._values(term, call)
        centred = apply(np.subtract, term, number(values.mean()))
        learnt = self.learnt[call.text] = {"mean": [float(values.mean())]}
        if call.value == "center":
            return centred
        learnt["sd"] = [float(values.std(ddof=int(call.value == "scale")))]
        return apply(np.divide, centred, number(learnt["sd"][0]))

    def _values(self, term: Term, call: Node) -> np.ndarray:
        if self.X is None:
            raise InputError(
                f"{call.text} depends on a sample. State its numbers, as in (age - 60) / 10, grade == 2 or "
                "ns(age, knots = [50, 70], Boundary.knots = [30, 90])[1]."
            )
        values = np.broadcast_to(term.evaluate(self.X), len(self.X))
        require_finite(values[:, None], [call.parts[0].text])
        return np.array(values)


def _settled(node: Node, columns: Columns) -> Node:
    """The same tree, with the first argument of each function that learns in place of its call."""
    if not learns(node, columns):
        return node
    if node.kind == "level" or node.kind == "call" and node.value in (*BASES, *CATEGORY_FUNCTIONS):
        return _settled(node.parts[0], columns)
    parts = tuple(_settled(part, columns) for part in node.parts)
    return replace(node, value="I" if node.value in RESCALINGS else node.value, parts=parts)


def _choice(condition: Term, then: Term, otherwise: Term) -> Term:
    parts = fold(np.hypot, [condition, then, otherwise])  # for the columns and kinks of all three
    return Term(
        lambda X: np.where(condition.evaluate(X), then.evaluate(X), otherwise.evaluate(X)),
        ("choice", condition.form, then.form, otherwise.form),
        parts.columns,
        parts.kinks,
        is_linear=False,
    )
