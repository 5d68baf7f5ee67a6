"""A module's top-level statements: what each defines, and what it refers to. Nothing is run."""

import ast
import hashlib
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

EVERYTHING = "*"
_NEVER_RUN = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
_LAZY_PLACE = re.compile(r"([\w.]+):(\w+)")  # as in simstudy's tables of kinds


class Statement(NamedTuple):
    """One that `binds` no name is run for its effects. Its `digest` ignores comments, docstrings and layout.

    `mentions` are dotted names that start with a global of its module. `imports` start with a module's name,
    or with `*` for the first parts of one. `decorators` are among the mentions.
    """

    binds: list[str]
    digest: str
    mentions: list[str] = []
    imports: list[str] = []
    decorators: list[str] = []
    sort: str = "other"  # or "import", or "definition" for a function or a class


def statements_of(text: bytes, package: str) -> list[Statement]:
    """`package` is where its relative imports start. Each imported name gets a statement of its own."""
    found = []
    for node in ast.parse(text).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, target in _aliases(node, package):
                found.append(Statement([name], _digest(f"{name} {target}"), imports=[target], sort="import"))
        elif not _is_docstring(node) and not _is_never_run(node):
            found.append(_statement(node, package))
    return found


def global_names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it names, which leaves out its local variables."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)


def imported_by_call(node: ast.AST) -> str | None:
    """The module in `import_module("name")`."""
    if (
        isinstance(node, ast.Call)
        and node.args
        and isinstance(name := getattr(node.args[0], "value", 0), str)
    ):
        function = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if function in ("import_module", "__import__") and name[:1].isidentifier():
            return name
    return None


def _statement(node: ast.stmt, package: str) -> Statement:
    not_local = set(global_names(compile(ast.Module([node], []), "", "exec", dont_inherit=True)))
    aliases, chains, imports = dict[str, str](), set[str](), set[str]()
    pending: list[ast.AST] = [node]
    while pending:
        inner = pending.pop()
        if chain := _dotted(inner):
            chains.add(chain)
            continue
        if isinstance(inner, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            inner.body = [line for line in inner.body if not _is_docstring(line)]
        elif isinstance(inner, ast.Import | ast.ImportFrom):
            aliases.update(_aliases(inner, package))
        elif isinstance(inner, ast.Constant) and (place := _LAZY_PLACE.fullmatch(str(inner.value))):
            imports.add(f"{EVERYTHING}.{place[1]}.{place[2]}")
        elif module := imported_by_call(inner):
            imports.add(module)
        pending += ast.iter_child_nodes(inner)
    roots = {chain: chain.partition(".")[0] for chain in chains}
    imports |= {aliases[root] + chain.removeprefix(root) for chain, root in roots.items() if root in aliases}
    imports |= {target for name, target in aliases.items() if name not in roots.values()}
    called = (getattr(decorator, "func", decorator) for decorator in getattr(node, "decorator_list", ()))
    return Statement(
        _bound(node),
        _digest(ast.dump(node)),
        sorted(chain for chain, root in roots.items() if root in not_local),
        sorted(imports),
        list(filter(None, map(_dotted, called))),
        "definition" if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) else "other",
    )


def _bound(node: ast.AST) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name):
            return [name]
        case ast.AnnAssign(target) | ast.AugAssign(target) | ast.TypeAlias(target):
            return _bound(target)
        case ast.Assign(targets) | ast.Tuple(targets):
            names = list(map(_bound, targets))
            return [name for each in names for name in each] if all(names) else []
    return []


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute) and (start := _dotted(node.value)):
        return f"{start}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _aliases(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, str]]:
    """Each name that it binds, with the dotted name of what that stands for."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top
        else:
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            name = "" if alias.name == EVERYTHING else alias.name
            yield alias.asname or alias.name, ".".join(filter(None, [start, node.module, name]))


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_never_run(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in _NEVER_RUN


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
