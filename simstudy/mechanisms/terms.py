"""The keys of `effects`: columns, and arithmetic on them. Nothing in them is ever run as Python."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, unknown

Formula = Callable[[np.ndarray], Any]

_FUNCTIONS: dict[str, np.ufunc] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh", "minimum", "maximum")},
    "min": np.minimum,
    "max": np.maximum,
}
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_COMPARISONS = (np.greater, np.greater_equal, np.less, np.less_equal, np.equal, np.not_equal)


@dataclass(frozen=True)
class Term:
    """A function of the covariate matrix. It is smooth except where one of its `kinks` changes sign."""

    evaluate: Formula
    form: tuple[Any, ...]  # the same however it is spelled
    columns: frozenset[int] = frozenset()
    kinks: tuple["Term", ...] = ()
    is_linear: bool = True  # as (age - 50) / 10 is


@lru_cache(maxsize=4096)
def parse_term(text: str, names: tuple[str, ...]) -> Term:
    """`names` are the columns of the matrix."""
    if text in names:
        return _column(names.index(text))
    # Names need not be Python's, so each gives way to a placeholder first.
    places = {name: f" _{position} " for position, name in enumerate(names)}
    places |= {f"`{name}`": place for name, place in places.items()}
    pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    source = (
        re.sub(rf"(?<![\w.])(?:{pattern})(?![\w\[(])", lambda name: places[name[0]], text) if names else text
    )
    if level := re.search(r"\w+\[.*?\]", source):
        raise InputError(unknown("column", level[0], names) + " The first level of a category has none.")
    try:
        product = "*".join(f"({factor})" for factor in source.replace("^", "**").split(":"))
        term = _build(ast.parse(product, mode="eval").body, names)
    except SyntaxError:
        raise InputError(
            f"cannot read the term {text!r}; allowed: the columns {', '.join(names) or '(none)'}, numbers, "
            f"+ - * / ^ : and comparisons, and the functions {', '.join(_FUNCTIONS)}"
        ) from None
    if not term.columns:
        raise InputError(f"the term {text!r} holds no covariate")
    return term


def _column(position: int) -> Term:
    return Term(lambda X: X[:, position], ("column", position), frozenset([position]))


def _build(node: ast.expr, names: tuple[str, ...]) -> Term:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Term(lambda X: float(number), ("number", float(number)))
        case ast.Name(id=name):
            if re.fullmatch(r"_\d+", name) and int(name[1:]) < len(names):
                return _column(int(name[1:]))
            raise InputError(unknown("column", name, names))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return _apply(_OPERATORS[type(op)], _build(left, names), _build(right, names))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _apply(_OPERATORS[type(sign)], _build(operand, names))
        case ast.Call(ast.Name(id=name) | ast.Attribute(ast.Name(id="np"), name), arguments, []):
            if name not in _FUNCTIONS:
                raise InputError(unknown("function", name, _FUNCTIONS))
            if len(arguments) == _FUNCTIONS[name].nin:
                return _apply(_FUNCTIONS[name], *(_build(argument, names) for argument in arguments))
    raise SyntaxError


def _apply(function: np.ufunc, *arguments: Term) -> Term:
    if function is np.positive:
        return arguments[0]
    kinks = tuple(kink for argument in arguments for kink in argument.kinks)
    if function is np.abs:
        kinks += arguments
    elif function in (np.minimum, np.maximum, *_COMPARISONS):
        kinks += (_apply(np.subtract, *arguments),)
    return Term(
        lambda X: np.asarray(function(*(argument.evaluate(X) for argument in arguments)), float),
        _form(function, [argument.form for argument in arguments]),
        frozenset().union(*(argument.columns for argument in arguments)),
        kinks,
        all(argument.is_linear for argument in arguments) and _keeps_linear(function, arguments),
    )


def _form(function: np.ufunc, forms: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    name = function.__name__
    if function in (np.add, np.multiply):
        forms = sorted(
            (part for form in forms for part in (form[1:] if form[0] == name else [form])), key=repr
        )
    return (name, *forms)


def _keeps_linear(function: np.ufunc, arguments: tuple[Term, ...]) -> bool:
    varies = [bool(argument.columns) for argument in arguments]
    return (
        function in (np.add, np.subtract, np.negative)
        or not any(varies)
        or (function is np.multiply and not all(varies))
        or (function is np.divide and not varies[1])
    )
