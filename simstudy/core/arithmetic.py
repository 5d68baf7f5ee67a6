"""Arithmetic on numbers and factors in a study file, such as "log(2)" and "-$effect / 2"."""

import ast
import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from simstudy.core.errors import InputError, unknown

_FUNCTIONS: dict[str, Callable[..., float]] = {
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "logit": lambda p: math.log(p / (1 - p)),
    "expit": lambda x: 1 / (1 + math.exp(-x)),
    "abs": abs,
    "min": min,
    "max": max,
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
}
_CONSTANTS = {"pi": math.pi, "inf": math.inf}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,  # in floating point, so that no power takes long
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_REFERENCE = re.compile(r"\$(\w+(?:\.\w+)*)")
_LONGEST = 500


class Expression(NamedTuple):
    """`references` are its factors, such as `size` or `setting.p`.

    In the `tree`, `_0` stands for the first.
    """

    text: str
    tree: ast.expr
    references: tuple[str, ...]

    def value(self, factor: Callable[[str], Any] | None = None) -> float:
        """`factor` gives the value of a reference."""
        names = dict(_CONSTANTS)
        for position, reference in enumerate(self.references):
            found = calculated(factor(reference)) if factor else None
            if isinstance(found, bool) or not isinstance(found, int | float):
                raise InputError(f"{self.text!r} needs a number for ${reference}; found {found!r}")
            names[f"_{position}"] = found
        try:
            return self._of(self.tree, names)
        except InputError:
            raise
        except (ArithmeticError, ValueError, TypeError) as error:
            raise InputError(f"{self.text!r} has no value: {error}") from None

    def _of(self, node: Any, names: dict[str, float]) -> float:
        if isinstance(node, ast.Constant):
            return node.value  # type: ignore[return-value]
        if isinstance(node, ast.Name):
            return names[node.id]
        if isinstance(node, ast.Call):
            if (name := ast.unparse(node.func)) not in _FUNCTIONS:
                raise InputError(f"{self.text!r}: {unknown('function', name, _FUNCTIONS)}")
            return _FUNCTIONS[name](*(self._of(argument, names) for argument in node.args))
        return _OPERATORS[type(node.op)](*(self._of(operand, names) for operand in _operands(node)))


@lru_cache(maxsize=4096)
def expression(text: str) -> Expression | None:
    """None for any other text, such as a label, a formula or a bare reference to a factor."""
    references = tuple(dict.fromkeys(_REFERENCE.findall(text)))
    if len(text) > _LONGEST or _REFERENCE.fullmatch(text):
        return None
    source = _REFERENCE.sub(lambda found: f" _{references.index(found[1])}", text)
    try:
        tree = ast.parse(source.replace("^", "**").replace("−", "-").strip(), mode="eval").body
    except SyntaxError, ValueError:
        return None
    names = {*_CONSTANTS, *(f"_{position}" for position in range(len(references)))}
    return Expression(text, tree, references) if _is_arithmetic(tree, names) else None


def calculated(value: Any) -> Any:
    """The number that text without factors stands for. Anything else stays as it is."""
    found = expression(value) if isinstance(value, str) else None
    return value if found is None or found.references else found.value()


def _is_arithmetic(node: ast.expr, names: set[str]) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    if isinstance(node, ast.Name):
        return node.id in names
    if isinstance(node, ast.Call):
        is_plain = isinstance(node.func, ast.Name) and bool(node.args) and not node.keywords
        return is_plain and all(_is_arithmetic(argument, names) for argument in node.args)
    is_operation = isinstance(node, ast.BinOp | ast.UnaryOp) and type(node.op) in _OPERATORS
    return is_operation and all(_is_arithmetic(operand, names) for operand in _operands(node))


def _operands(node: Any) -> list[ast.expr]:
    return [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
