"""A formula as a list of products: `+` separates them, `:` multiplies and `a * b` is `a + b + a:b`.

All else is arithmetic, as in `effects`. Where R would read a formula otherwise, and both readings make
sense, it is refused.
"""

from functools import lru_cache
from itertools import combinations

from simstudy.core.errors import InputError
from simstudy.survival.terms.syntax import COMPARISON, POWER, PRODUCT, RIGHT_SIDE, SUM, Node, read

Product = tuple[Node, ...]

_MOST_PRODUCTS = 5000


@lru_cache(maxsize=1024)
def products_of(formula: str, known: tuple[str, ...] = ()) -> tuple[Product, ...]:
    """Main effects come first, then the products of two factors, and so on."""
    text = formula.strip().removeprefix("~").strip()
    if text.startswith(".") and not text[1:2].isdigit() and not text.startswith(known):
        raise InputError("'.' is R's. List the covariates, as in 'age + sex'.")
    return tuple(sorted(_sum(read(text, known)), key=len))


def product_text(product: Product) -> str:
    return ":".join(factor.text for factor in product)


def _sum(node: Node) -> list[Product]:
    parts, signs = (node.parts, ("+", *node.operators)) if node.joins_by(SUM) else ((node,), ("+",))
    products: list[Product] = []
    for sign, part in zip(signs, parts, strict=True):
        if not part.names:
            _check_intercept(sign, part)
        elif sign == "+":
            products += _summand(part)
        else:
            products = _without(products, part)
    return _limited(products)


def _check_intercept(sign: str, constant: Node) -> None:
    if constant.text in ("0", "-1") or (sign, constant.text) == ("-", "1"):
        raise InputError(RIGHT_SIDE)
    if constant.text != "1":
        raise InputError(f"{constant.text} holds no covariate. Put arithmetic in brackets, as in (age - 50).")


def _without(products: list[Product], part: Node) -> list[Product]:
    """A minus takes out what crossing brought in, as in `a * b * c - a:b:c`."""
    unwanted = {frozenset(product) for product in _summand(part)}
    if not unwanted <= set(map(frozenset, products)):
        raise InputError(f"'- {part.text}' takes out no term. For a difference, write I(a - b).")
    return [product for product in products if frozenset(product) not in unwanted]


def _summand(node: Node) -> list[Product]:
    if node.joins_by(PRODUCT):
        return _crossed(node)
    if node.kind == "group" and _is_list_of_terms(node.parts[0]):
        return _sum(node.parts[0])
    if node.joins_by(POWER):
        _check_power(node)
    if node.joins_by((*COMPARISON, "&", "|")):
        _check_condition(node)
    return [(node,)]


def _is_list_of_terms(inner: Node) -> bool:
    """`(a + b)` and `(a * b)` are, and `(age - 50)`, `(a - b)` and `(a / b)` are arithmetic."""
    if inner.joins_by(SUM):
        crosses = any("*" in part.operators for part in inner.parts if part.kind == "infix")
        return all(part.names for part in inner.parts) and (crosses or "-" not in inner.operators)
    if inner.joins_by(PRODUCT):
        return set(inner.operators) <= {"*", ":"}
    return inner.kind in ("name", "call", "group")


def _check_power(node: Node) -> None:
    base = node.parts[0]
    if base.kind == "group" and len(products := _summand(base)) > 1:
        pairs = [f"{product_text(a)} * {product_text(b)}" for a, b in combinations(products[:4], 2)]
        raise InputError(
            f"{node.text} could mean a power or, as in R, interactions. Write I({node.text}) for the one, "
            f"or {' + '.join(pairs)}{' + ...' if len(products) > 4 else ''} for the other."
        )


def _check_condition(node: Node) -> None:
    for part in node.parts:
        if part.joins_by((*COMPARISON, "&", "|")):
            _check_condition(part)
        elif part.kind == "infix" and not {"+", "*", ":"}.isdisjoint(part.operators):
            raise InputError(f"in {node.text}, put the comparison in brackets, as in sex + (age > 60)")


def _crossed(node: Node) -> list[Product]:
    """Multiplies at each colon first, and then crosses at each star."""
    crossed: list[list[Product]] = []
    for operator, factor in _factors(node):
        if operator == ":":
            crossed[-1] = _multiplied(crossed[-1], _summand(factor))
        else:
            crossed.append(_summand(factor))
    products = crossed[0]
    for others in crossed[1:]:
        products = _limited([*products, *others, *_multiplied(products, others)])
    return products


def _factors(node: Node) -> list[tuple[str, Node]]:
    """Each with the operator before it. A number belongs to its neighbour, as in `sex * age / 10`."""
    factors = [("*", node.parts[0])]
    for operator, part in zip(node.operators, node.parts[1:], strict=True):
        before, last = factors[-1]
        if not (part.names and last.names):
            joined = Node("infix", f"{last.text}{operator}{part.text}", None, (last, part), (operator,))
            factors[-1] = before, Node("call", joined.text, "I", (joined,))
        elif operator in ("*", ":"):
            factors.append((operator, part))
        else:
            a, b = last.text, part.text
            raise InputError(
                f"{a} {operator} {b} could mean a ratio or, as in R, nesting. Write I({a} {operator} {b}) "
                f"for the one, or {a} + {a}:{b} for the other."
            )
    return factors


def _multiplied(first: list[Product], second: list[Product]) -> list[Product]:
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise InputError(f"it has more than {_MOST_PRODUCTS:,} terms")
    return [a + b for a in first for b in second]


def _limited(products: list[Product]) -> list[Product]:
    return _multiplied(products, [()])
