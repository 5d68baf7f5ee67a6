"""The matrix of a formula, which codes new rows as it did those that it learnt from."""

import pickle
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from itertools import combinations
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.survival.checks import require_finite
from simstudy.survival.sample import Columns
from simstudy.survival.terms.arithmetic import Form, form_of
from simstudy.survival.terms.bases import Learnt
from simstudy.survival.terms.blocks import ColumnBlock
from simstudy.survival.terms.compiling import Compiler, is_category, learns
from simstudy.survival.terms.expanding import Product, product_text, products_of
from simstudy.survival.terms.syntax import Node

Coding = dict[Node, bool]
"""For each category in a product, whether it has a column for every level rather than contrasts."""

_MOST_CATEGORIES = 8  # in one product


class ModelMatrix:
    """Calling it gives the formula's columns for rows that are laid out as `columns` says.

    Knots, centres and undeclared levels are learnt from the rows `X`. There is no intercept. `names` label
    the columns (`stage[II]`, `age:sex[M]`), and `terms` maps each product to its positions among them.
    """

    def __init__(self, formula: str, columns: Columns, X: np.ndarray | None = None) -> None:
        self.formula, self.columns = formula, columns
        self.blocks: list[ColumnBlock] = []
        self.terms: dict[str, list[int]] = {}
        self.names: tuple[str, ...] = ()
        self.learnt: Learnt = {}
        with mistakes_in(formula), np.errstate(all="ignore"):
            for text, factors, coding in _layout(formula, columns):
                self.blocks.append(
                    block := _fixed(factors, coding, columns)
                    or _built(factors, coding, Compiler(columns, X, self.learnt))
                )
                self.terms.setdefault(text, []).extend(range(len(self.names), len(self.names + block.names)))
                self.names += block.names
        self.forms = tuple(form for block in self.blocks for form in block.forms)
        self._read = sorted(set().union(*(block.columns for block in self.blocks)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """A missing value, a new level or a term that is not finite raises `InputError` that names it."""
        if not np.isfinite(X).all():
            require_finite(X[:, self._read], [self.columns.names[j] for j in self._read])
        matrix = self.unchecked(X)
        require_finite(matrix, self.names)
        return matrix

    def unchecked(self, X: np.ndarray) -> np.ndarray:
        """With NaN or infinity where a term has no value."""
        with np.errstate(all="ignore"):
            blocks = [X[:, :0], *(block.evaluate(X) for block in self.blocks)]
        return np.ascontiguousarray(np.concatenate(blocks, axis=1))

    def __getstate__(self) -> dict[str, Any]:
        """The blocks are closures, which the standard pickle cannot hold."""
        import cloudpickle

        return vars(self) | {"blocks": cloudpickle.dumps(self.blocks)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, blocks=pickle.loads(state["blocks"]))

    def involving(self, covariate: str) -> list[int]:
        """The positions of the columns that depend on a covariate."""
        own = self.columns.positions(covariate)
        reads = [block.columns for block in self.blocks for _ in block.names]
        return [j for j, columns in enumerate(reads) if not columns.isdisjoint(own)]


@lru_cache(maxsize=1024)
def fixed_matrix(formula: str, columns: Columns) -> ModelMatrix | None:
    """The matrix of a formula that learns nothing from a sample."""
    with mistakes_in(formula):
        fixed = all(_fixed(factors, coding, columns) for _, factors, coding in _layout(formula, columns))
    return ModelMatrix(formula, columns) if fixed else None


@lru_cache(maxsize=1024)
def fixed_coefficients(formula: str, columns: Columns) -> dict[Form, str]:
    """The names of the coefficients that mean the same in every sample, as a spline's do not."""
    with mistakes_in(formula):
        blocks = [_fixed(factors, coding, columns) for _, factors, coding in _layout(formula, columns)]
    return {
        form: name for block in blocks if block for form, name in zip(block.forms, block.names, strict=True)
    }


@lru_cache(maxsize=1024)
def variables_of(formula: str, columns: Columns) -> tuple[str, ...]:
    """The covariates that a formula reads, in their own order. Raises `InputError` if it needs another."""
    needed = names_in(formula, columns.spellings)
    for name in needed:
        if name not in columns.spellings:
            raise InputError(f"formula {formula!r}: {unknown('column', name, columns.covariates)}")
    return tuple(name for name in columns.covariates if {name, *columns.of(name)} & set(needed))


def names_in(formula: str, known: tuple[str, ...] = ()) -> tuple[str, ...]:
    with mistakes_in(formula):
        products = products_of(formula, known)
    return tuple(dict.fromkeys(name for product in products for factor in product for name in factor.names))


@contextmanager
def mistakes_in(formula: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"formula {formula!r}: {error}") from None


@lru_cache(maxsize=1024)
def _layout(formula: str, columns: Columns) -> list[tuple[str, Product, tuple[tuple[Node, bool], ...]]]:
    """Each product with the coding of its categories, such that no column repeats what earlier ones span."""
    spanned: set[tuple[Hashable, frozenset[Node]]] = {(_identity((), columns), frozenset())}  # the constant
    layout = []
    for product in products_of(formula, columns.spellings):
        for node in product:
            Compiler(columns).check(node)
        categories = list(dict.fromkeys(node for node in product if is_category(node, columns)))
        if len(categories) > _MOST_CATEGORIES:
            raise InputError(f"{product_text(product)} crosses more than {_MOST_CATEGORIES} categories")
        numeric = _identity(tuple(node for node in product if node not in categories), columns)
        subsets = [subset for size in range(len(categories) + 1) for subset in combinations(categories, size)]
        new = [subset for subset in subsets if (numeric, frozenset(subset)) not in spanned]
        spanned.update((numeric, frozenset(subset)) for subset in new)
        for coding in _merged([dict.fromkeys(subset, False) for subset in new]):
            factors = tuple(
                node
                for place, node in enumerate(product)
                if node not in categories or (node in coding and node not in product[:place])
            )
            layout.append((product_text(product), factors, tuple(coding.items())))
    return layout


def _identity(numeric: Product, columns: Columns) -> Hashable:
    """The same for `age^2`, `I(age**2)` and `age:age`."""
    forms: list[Form] = []
    for node in numeric:
        fixed = () if learns(node, columns) else Compiler(columns).block(node).forms
        forms.append(fixed[0] if len(fixed) == 1 else ("written", node.text))
    return form_of(np.multiply, forms)


def _merged(codings: list[Coding]) -> list[Coding]:
    """`age` and `age:contrasts of stage` together are `age` times every level of `stage`."""
    for shorter, longer in combinations(codings, 2):
        if len(longer) == len(shorter) + 1 and shorter.items() <= longer.items():
            [extra] = longer.keys() - shorter.keys()
            if not longer[extra]:
                rest = [coding for coding in codings if coding is not shorter]
                return _merged([coding | {extra: True} if coding is longer else coding for coding in rest])
    return codings


@lru_cache(maxsize=4096)
def _fixed(factors: Product, coding: tuple[tuple[Node, bool], ...], columns: Columns) -> ColumnBlock | None:
    return (
        None if any(learns(node, columns) for node in factors) else _built(factors, coding, Compiler(columns))
    )


def _built(factors: Product, coding: tuple[tuple[Node, bool], ...], compiler: Compiler) -> ColumnBlock:
    every_level = dict(coding)

    def block(node: Node) -> ColumnBlock:
        if node not in every_level:
            return compiler.block(node)
        category = compiler.category(node)
        return category.every_level() if every_level[node] else category.contrasts()

    return reduce(ColumnBlock.times, map(block, factors))
