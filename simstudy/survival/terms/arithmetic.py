"""A term: one number for each subject, computed from the columns of the covariate matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

Form = tuple[Any, ...]
"""What a term computes. It is the same however the term is spelled."""

COMPARISONS = (np.greater, np.greater_equal, np.less, np.less_equal, np.equal, np.not_equal)


@dataclass(frozen=True)
class Term:
    """A function of the covariate matrix. It is smooth except where one of its `kinks` changes sign."""

    evaluate: Callable[[np.ndarray], Any]
    form: Form
    columns: frozenset[int] = frozenset()
    kinks: tuple["Term", ...] = ()
    is_linear: bool = True  # as (age - 50) / 10 is


def column(position: int) -> Term:
    return Term(lambda X: X[:, position], ("column", position), frozenset([position]))


def number(value: float) -> Term:
    return Term(lambda X: float(value), ("number", float(value)))


def apply(function: np.ufunc, *arguments: Term) -> Term:
    if function is np.positive:
        return arguments[0]
    kinks = tuple(kink for argument in arguments for kink in argument.kinks)
    if function in (np.abs, np.sign):
        kinks += arguments
    elif function in (np.minimum, np.maximum, *COMPARISONS):
        kinks += (apply(np.subtract, *arguments),)
    return Term(
        lambda X: np.asarray(function(*(argument.evaluate(X) for argument in arguments)), float),
        form_of(function, [argument.form for argument in arguments]),
        frozenset().union(*(argument.columns for argument in arguments)),
        kinks,
        all(argument.is_linear for argument in arguments) and _keeps_linear(function, arguments),
    )


def fold(function: np.ufunc, terms: list[Term]) -> Term:
    """Such as the sum or the product of them all."""
    return reduce(lambda first, second: apply(function, first, second), terms)


def form_of(function: np.ufunc, forms: list[Form]) -> Form:
    """Sums and products forget their order, and a square or a cube is a product."""
    if function is np.power and forms[1] in (("number", 2.0), ("number", 3.0)):
        return form_of(np.multiply, [forms[0]] * int(forms[1][1]))
    name = function.__name__
    if function in (np.add, np.multiply):
        forms = sorted(
            (part for form in forms for part in (form[1:] if form[0] == name else [form])), key=repr
        )
        if len(forms) == 1:
            return forms[0]
    return (name, *forms)


def _keeps_linear(function: np.ufunc, arguments: tuple[Term, ...]) -> bool:
    varies = [bool(argument.columns) for argument in arguments]
    return (
        function in (np.add, np.subtract, np.negative)
        or not any(varies)
        or (function is np.multiply and not all(varies))
        or (function is np.divide and not varies[1])
    )
