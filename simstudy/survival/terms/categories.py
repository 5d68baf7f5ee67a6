"""A category in a formula: a categorical covariate, or the distinct values of a term, as in `C(grade)`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival.sample import Columns
from simstudy.survival.terms.arithmetic import Term, apply, column, fold, number
from simstudy.survival.terms.blocks import ColumnBlock
from simstudy.survival.terms.syntax import Node, is_contrast, literal

CATEGORY_FUNCTIONS = ("C", "factor", "as.factor", "relevel")
_OTHER_CONTRASTS = ("contr.sum", "contr.helmert", "contr.poly", "contr.diff", "contr.SAS")
_MOST_LEVELS = 200


@dataclass(frozen=True)
class Category:
    """`indicators` are by label. `check` refuses rows that are in none of them."""

    name: str
    indicators: dict[str, Term]
    first: str  # the usual reference
    chosen: str | None = None  # another
    contrast: str | None = None  # default: each level against the reference
    check: Callable[[np.ndarray], None] = lambda X: None

    def every_level(self) -> ColumnBlock:
        return self._block(list(self.indicators))

    def contrasts(self) -> ColumnBlock:
        labels, reference = list(self.indicators), self.chosen or self.first
        if len(labels) < 2:
            raise NotEstimable(f"{self.name} has only the level {labels[0]}")
        if self.contrast is None:
            block = self._block([label for label in labels if label != reference])
        else:
            block = self._by_formulaic(self.contrast.removeprefix("contr."))
        if self.contrast is None and reference == self.first:
            return block
        # Its coefficients are not those of the usual indicators.
        return replace(block, forms=tuple((self.contrast, reference, form) for form in block.forms))

    def _block(self, labels: list[str]) -> ColumnBlock:
        block = ColumnBlock.of({f"{self.name}[{label}]": self.indicators[label] for label in labels})

        def evaluate(X: np.ndarray) -> np.ndarray:
            self.check(X)
            return block.evaluate(X)

        return replace(block, evaluate=evaluate)

    def _by_formulaic(self, name: str) -> ColumnBlock:
        from formulaic.transforms.contrasts import ContrastsRegistry

        levels = self.every_level()
        coding = getattr(ContrastsRegistry, name)().get_coding_matrix(list(self.indicators))
        weights = coding.to_numpy(float)
        return replace(
            levels,
            names=tuple(f"{self.name}[{label}]" for label in coding.columns),
            forms=levels.forms[1:],
            evaluate=lambda X: levels.evaluate(X) @ weights,
        )


def label_of(level: Any) -> str:
    return f"{level:.12g}" if isinstance(level, float) else str(level)


def declared_category(name: str, columns: Columns) -> Category:
    """A categorical covariate, whose first level is where all its columns are 0."""
    first, *others = columns.levels[name]
    indicators = list(map(column, columns.positions(name)))
    none = apply(np.subtract, number(1), fold(np.add, indicators)) if others else number(1)
    return Category(name, {first: none} | dict(zip(others, indicators, strict=True)), first)


def category_of_values(node: Node, term: Term, values: np.ndarray) -> Category:
    levels = np.unique(values).tolist()
    if len(levels) > _MOST_LEVELS:
        raise InputError(f"{node.text} has {len(levels):,} values; allowed: up to {_MOST_LEVELS} categories")
    indicators = {label_of(level): apply(np.equal, term, number(level)) for level in levels}
    if levels == [0, 1]:
        indicators["1"] = term
    inner = node.parts[0]
    subject = f"column {inner.value!r}" if inner.kind == "name" else node.text

    def check(X: np.ndarray) -> None:
        found = term.evaluate(X)
        if (new := ~np.isin(found, levels)).any():
            raise InputError(f"{subject}: {unknown('level', _typed(found[new][0]), indicators)}")

    return Category(node.text, indicators, label_of(levels[0]), check=check)


def with_settings(category: Category, call: Node) -> Category:
    """Applies what follows the first argument of `C(...)` or `relevel(...)`."""
    category = replace(category, name=call.text)
    settings = [*(("", part) for part in call.parts[1:]), *call.options]
    for name, node in sorted(settings, key=lambda setting: setting[0] != "levels"):
        if name == "levels":
            order = list(map(label_of, np.ravel(np.array(literal(node), object))))
            if sorted(order) != sorted(category.indicators):
                raise InputError(f"{call.text}: levels must list each of {', '.join(category.indicators)}")
            indicators = {label: category.indicators[label] for label in order}
            category = replace(category, indicators=indicators, chosen=order[0])
        elif node.value in _OTHER_CONTRASTS and not node.parts and not node.options:
            category = replace(category, contrast=node.value)
        elif name == "ref" or call.value == "relevel":
            category = _against(category, node)
        elif node.value in ("contr.treatment", "Treatment"):
            for reference in (*node.parts, *(value for _, value in node.options)):
                category = _against(category, reference)
        else:
            allowed = ["levels = [...]", "ref = ...", "contr.treatment(...)", *_OTHER_CONTRASTS]
            found = node.text if is_contrast(str(node.value)) else name or node.text
            raise InputError(f"{call.text}: {unknown('setting', found, allowed)}")
    return category


def _against(category: Category, reference: Node) -> Category:
    label = label_of(literal(reference))
    if label not in category.indicators:
        raise InputError(f"{category.name}: {unknown('level', label, category.indicators)}")
    return replace(category, chosen=label)


def _typed(value: float) -> float:
    return int(value) if float(value).is_integer() else float(value)
