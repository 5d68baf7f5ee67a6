"""Reads the text of a term or a formula into a tree."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from simstudy.core.errors import InputError

Kind = Literal["number", "string", "name", "call", "list", "group", "level", "prefix", "infix"]

SUM, PRODUCT, POWER = ("+", "-"), ("*", "/", ":", "%", "//"), ("^",)
COMPARISON = ("<", "<=", ">", ">=", "==", "!=")
_LOOSEST_FIRST = (("|",), ("&",), COMPARISON, SUM, PRODUCT)
_SPELLINGS = {"**": "^", "%%": "%", "&&": "&", "||": "|", "and": "&", "or": "|", "not": "!", "~": "!"}
RIGHT_SIDE = "give only the right-hand side, such as 'age + sex', without '- 1' or '0 +'"
_DEEPEST = 30  # brackets within brackets
_TOKENS = r"""
    (?P<level>(?<=[\w)`])\[[^\]]*\])
  | (?P<name>`[^`]+`|(?:{known})(?![\w.(]))
  | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
  | (?P<symbol>\*\*|//|%%|&&|\|\||[<>=!]=|(?:and|or|not)\b|[-+*/:%^<>&|!~=,()\[\]{{}}])
  | (?P<word>[^\W\d][\w.]*)
  | (?P<string>"[^"]*"|'[^']*')
  | (?P<other>\S)
"""


@dataclass(frozen=True)
class Node:
    """A piece of a term. `text` is how it was written.

    `value` is the number, string or name; a call's function; the label in `stage[II]`; or a prefix's
    operator. An infix node has one of `operators` between each two of its `parts`. A call's arguments are
    its `parts`, and those with names its `options`.
    """

    kind: Kind
    text: str
    value: Any = None
    parts: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()
    options: tuple[tuple[str, "Node"], ...] = ()

    def joins_by(self, operators: tuple[str, ...]) -> bool:
        return self.kind == "infix" and self.operators[0] in operators

    def walk(self) -> Iterator["Node"]:
        """Itself and all that it computes on, which leaves out settings such as `contr.sum`."""
        yield self
        for part in self.parts:
            if not (part.kind in ("name", "call") and is_contrast(part.value) and self.kind == "call"):
                yield from part.walk()

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that it reads, in the order written."""
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))


def is_contrast(name: str) -> bool:
    return name.startswith("contr.") or name == "Treatment"


def literal(node: Node) -> Any:
    """A setting of a function: a number, a string, true or false, or a list of them."""
    if node.kind in ("number", "string"):
        return node.value
    if node.kind == "prefix" and node.value == "-" and node.parts[0].kind == "number":
        return -node.parts[0].value
    if node.kind == "name" and node.value in ("True", "TRUE", "true", "False", "FALSE", "false"):
        return node.value[0] in "Tt"
    if node.kind == "list" or (node.kind, node.value) == ("call", "c"):
        return [literal(part) for part in node.parts]
    raise InputError(f"found the setting {node.text}; allowed: a number, a quoted label, or a list of them")


@lru_cache(maxsize=4096)
def read(text: str, known: tuple[str, ...] = (), one_term: bool = False) -> Node:
    """The tree of `text`. The `known` names need no backticks, whatever characters they hold.

    In `one_term`, such as `age > 60:dsa`, a colon multiplies all that stands on either side of it.
    """
    return _Parser(text, known).whole(one_term)


class _Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


@lru_cache(maxsize=64)
def _token_pattern(known: tuple[str, ...]) -> re.Pattern[str]:
    awkward = [name for name in known if not name.isidentifier() or name in _SPELLINGS]
    names = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True)))
    return re.compile(_TOKENS.format(known=names or "(?!)"), re.VERBOSE)


class _Parser:
    def __init__(self, text: str, known: tuple[str, ...]) -> None:
        self._text, self._position, self._depth, self._colon_is_loosest = text, 0, 0, False
        self._tokens = [
            _Token(str(found.lastgroup), found[0], *found.span())
            for found in _token_pattern(known).finditer(text)
        ]
        self._tokens.append(_Token("end", "", len(text), len(text)))

    def whole(self, one_term: bool) -> Node:
        self._colon_is_loosest = one_term
        node = self._infix(((":",), *_LOOSEST_FIRST) if one_term else _LOOSEST_FIRST)
        if self._next.kind != "end":
            raise self._mistake()
        return node

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _take(self, *symbols: str) -> str | None:
        """The next token in its usual spelling, if it is one of these symbols."""
        symbol = _SPELLINGS.get(self._next.value, self._next.value)
        if self._next.kind != "symbol" or symbol not in symbols:
            return None
        self._position += 1
        return symbol

    def _node(self, kind: Kind, start: int, **fields: Any) -> Node:
        written = self._text[start : self._tokens[self._position - 1].end]
        return Node(kind, " ".join(written.split()), **fields)

    def _mistake(self) -> InputError:
        if self._next.kind == "end":
            return InputError("it ends too soon")
        if self._next.value == "~":
            return InputError(RIGHT_SIDE)
        return InputError(f"cannot read it from {self._text[self._next.start :][:30]!r} on")

    def _infix(self, levels: tuple[tuple[str, ...], ...]) -> Node:
        if not levels:
            return self._prefixed()
        start, symbols = self._next.start, levels[0]
        if symbols == COMPARISON and self._take("!"):
            return self._node("prefix", start, value="!", parts=(self._infix(levels[1:]),))
        if symbols == PRODUCT and self._colon_is_loosest and not self._depth:
            symbols = tuple(symbol for symbol in PRODUCT if symbol != ":")
        parts, operators = [self._infix(levels[1:])], []
        while operator := self._take(*symbols):
            operators.append(operator)
            parts.append(self._infix(levels[1:]))
        if not operators:
            return parts[0]
        return self._node("infix", start, parts=tuple(parts), operators=tuple(operators))

    def _prefixed(self) -> Node:
        start = self._next.start
        if sign := self._take(*SUM):
            return self._node("prefix", start, value=sign, parts=(self._nested(self._prefixed),))
        base = self._atom()
        if self._next.kind == "level":
            label = self._next.value[1:-1].strip("'\"")
            self._position += 1
            base = self._node("level", start, value=label, parts=(base,))
        if self._take(*POWER):
            return self._node("infix", start, parts=(base, self._nested(self._prefixed)), operators=POWER)
        return base

    def _nested(self, parse: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise InputError(f"it is nested more than {_DEEPEST} deep")
        node = parse()
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        kind, value, start, _ = self._next
        if opening := self._take("(", "[", "{"):
            parts, options = self._arguments({"(": ")", "[": "]", "{": "}"}[opening])
            if options:
                raise InputError(f"found {options[0][0]} = outside a function; write == to compare")
            if opening == "[" or len(parts) != 1:
                return self._node("list", start, parts=parts)
            if opening == "{":
                return self._node("call", start, value="I", parts=parts)
            return self._node("group", start, parts=parts)
        if kind not in ("number", "string", "name", "word"):
            raise self._mistake()
        self._position += 1
        if kind == "number":
            return self._node("number", start, value=float(value))
        if kind == "string":
            return self._node("string", start, value=value[1:-1])
        if kind == "word" and self._take("("):
            parts, options = self._arguments(")")
            if value == "Q" and [part.kind for part in parts] == ["string"]:
                return Node("name", parts[0].value, parts[0].value)
            return self._node("call", start, value=value, parts=parts, options=options)
        return Node("name", value.strip("`"), value.strip("`"))

    def _arguments(self, closing: str) -> tuple[tuple[Node, ...], tuple[tuple[str, Node], ...]]:
        parts: list[Node] = []
        options: list[tuple[str, Node]] = []
        while not self._take(closing):
            if (parts or options) and not self._take(","):
                raise self._mistake()
            node = self._nested(lambda: self._infix(_LOOSEST_FIRST))
            if node.kind == "name" and self._take("="):
                options.append((node.value, self._nested(lambda: self._infix(_LOOSEST_FIRST))))
            else:
                parts.append(node)
        return tuple(parts), tuple(options)
