"""Formulas: from a table to a matrix that remembers its encoding. Importing this imports formulaic."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import basis_spline, stateful_transform

from simstudy.core.errors import InputError, unknown
from simstudy.survival.categories import Levels, as_categories, levels_of, require_present
from simstudy.survival.covariates import require_finite

_MODULES = ("np", "contr")  # what a formula may name besides columns and functions
_QUOTED = re.compile(r"""`([^`]+)`|\bQ\(["']([^"']+)["']\)""")


@stateful_transform
def _spline(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
    """New rows often lie just beyond the range of the fit, which by default formulaic refuses."""
    return basis_spline(x, *args, _state=_state, **{"extrapolation": "extend"} | options)


_CONTEXT = {"bs": _spline}


class Design:
    """The right-hand side of a formula, with the levels, knots and centres that it learnt from `table`.

    `matrix` is that table's own; `design(other)` encodes new rows alike. There is no intercept, and each
    category's first level is the reference. No row is ever dropped: a missing value, a new level or a
    transform that is not finite raises `InputError` naming the column.

    `names` label the matrix's columns (`stage[II]`, `age:sex[M]`), `variables` are the table's columns that
    the formula reads, `terms` maps each term to its columns in the matrix, `reads` to its variables, and
    `levels` holds the levels of each categorical variable: those that occur, unless they are given.
    """

    def __init__(self, formula: str, table: pd.DataFrame, levels: Levels | None = None) -> None:
        self.formula = formula
        self.variables = variables_of(formula, list(table.columns))
        found = levels_of(table[list(self.variables)])
        self.levels: Levels = {name: (levels or found).get(name, found[name]) for name in found}
        with _mistakes_in(formula):
            built = _parse(formula).get_model_matrix(
                self._inputs(table), na_action="ignore", context=_CONTEXT
            )
        self._spec = spec = built.model_spec
        self.names = tuple(str(name).replace("[T.", "[") for name in spec.column_names[1:])
        terms = [(term, columns) for term, columns in spec.term_indices.items() if term != "1"]
        self.terms = {str(term): [j - 1 for j in columns] for term, columns in terms}
        self.reads = {
            str(term): tuple(filter(_names_in(term).__contains__, self.variables)) for term, _ in terms
        }
        # C(x) makes categories of numbers, and formulaic's complaint about a new one names no column.
        self._coded = {
            name: list(state["categories"])
            for factor, (_, state) in spec.encoder_state.items()
            for name in self.variables
            if "categories" in state and factor.replace("`", "").startswith((f"C({name})", f"C({name},"))
        }
        self.matrix = self._finite(built)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        inputs = self._inputs(table)
        for name, levels in self._coded.items():
            as_categories(inputs[name], levels)
        with _mistakes_in(self.formula):
            built = self._spec.get_model_matrix(inputs, context=_CONTEXT)
        return self._finite(built)

    def _inputs(self, table: pd.DataFrame) -> pd.DataFrame:
        variables_of(self.formula, list(table.columns))
        inputs = table[list(self.variables)].reset_index(drop=True)
        for name in self.variables:
            require_present(inputs[name])
            inputs[name] = as_categories(inputs[name], self.levels.get(name))
        return inputs

    def _finite(self, built: Any) -> np.ndarray:
        matrix = np.ascontiguousarray(np.asarray(built, np.float64)[:, 1:])
        require_finite(matrix, self.names)
        return matrix


def variables_of(formula: str, available: list[str]) -> tuple[str, ...]:
    """Those of the `available` columns that a formula reads. Raises `InputError` if it needs another."""
    needed = set().union(*terms_of(formula).values())
    for name in sorted(needed.difference(available, _MODULES)):
        raise InputError(f"formula {formula!r}: {unknown('column', name, available)}")
    return tuple(name for name in available if name in needed)


@lru_cache
def terms_of(formula: str) -> dict[str, frozenset[str]]:
    """The names that each term reads."""
    with _mistakes_in(formula):
        return {str(term): _names_in(term) for term in _parse(formula)}


def _names_in(term: Any) -> frozenset[str]:
    """formulaic's own `required_variables` misses those inside splines and other stateful transforms."""
    names = set()
    for factor in term.factors:
        if factor.eval_method.value == "lookup":
            names.add(factor.expr)
        elif factor.eval_method.value == "python":
            names.update(a or b for a, b in _QUOTED.findall(factor.expr))
            nodes = list(ast.walk(ast.parse(_QUOTED.sub("(0)", factor.expr))))
            called = [node.func for node in nodes if isinstance(node, ast.Call)]
            names.update(node.id for node in nodes if isinstance(node, ast.Name) and node not in called)
    return frozenset(names)


@lru_cache
def _parse(formula: str) -> SimpleFormula:
    """The intercept stays until the matrix is built, so that every category loses its first level."""
    parsed = Formula(formula)
    if not isinstance(parsed, SimpleFormula) or "1" not in list(parsed):
        raise InputError(
            f"formula {formula!r}: give only the right-hand side, such as 'age + sex', without '- 1' or '0 +'"
        )
    return parsed


@contextmanager
def _mistakes_in(formula: str) -> Iterator[None]:
    try:
        # What is not finite is reported later, by column.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="error", category=DataMismatchWarning):
            yield
    except InputError:
        raise
    except (DataMismatchWarning, FormulaicError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"formula {formula!r}: {str(error).splitlines()[0]}") from None
