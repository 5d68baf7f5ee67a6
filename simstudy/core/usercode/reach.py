"""The statements that a function or a class can come to run, in the user's modules or in simstudy's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from simstudy.core.seeds import digest
from simstudy.core.usercode.statements import EVERYTHING, Statement

_SEES_ALL_GLOBALS = ("globals", "eval", "exec")


class Reach(NamedTuple):
    digests: dict[str, str]  # by module
    outside: set[str]  # the dotted names that it uses of other modules


class Program:
    """Modules by their dotted names."""

    def __init__(self, modules: Mapping[str, list[Statement]]) -> None:
        self.modules = modules
        self.binding: dict[str, dict[str, list[int]]] = {module: defaultdict(list) for module in modules}
        self.defining: dict[str, list[str]] = defaultdict(list)  # the modules that define each name
        for module, statements in modules.items():
            for position, statement in enumerate(statements):
                for name in statement.binds:
                    self.binding[module][name].append(position)
                    if statement.sort != "import":
                        self.defining[name].append(module)

    def reach(self, roots: Iterable[str]) -> Reach:
        """From dotted names such as `methods.fit`."""
        search = _Search(self)
        search.pending += roots
        while search.pending:
            search.follow(search.pending.pop())
        digests = {
            module: digest([self.modules[module][position].digest for position in sorted(positions)])
            for module, positions in sorted(search.reached.items())
        }
        return Reach(digests, search.outside)

    def locate(self, dotted: str) -> tuple[str | None, list[str]]:
        """The module that a dotted name lies in, if any, and the rest of the name."""
        parts = dotted.split(".")
        for length in range(len(parts), 0, -1):
            if (module := ".".join(parts[:length])) in self.modules:
                return module, parts[length:]
        return None, parts

    def registers(self, module: str, decorator: str, depth: int = 0) -> bool:
        """Whether a decorator may keep its function in a variable, through which others could call it."""
        name = decorator.partition(".")[0]
        for statement in (self.modules[module][position] for position in self.binding[module].get(name, ())):
            if statement.sort == "import":
                home, rest = self.locate(statement.imports[0] + decorator.removeprefix(name))
                return (
                    bool(home and rest)
                    and depth < 10
                    and self.registers(str(home), ".".join(rest), depth + 1)
                )
            return "." in decorator or any(self._is_variable(module, each) for each in statement.mentions)
        return False

    def _is_variable(self, module: str, mention: str) -> bool:
        positions = self.binding[module].get(mention.partition(".")[0], ())
        return any(self.modules[module][position].sort == "other" for position in positions)


class _Search:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.pending: list[str] = []
        self.reached: dict[str, set[int]] = defaultdict(set)
        self.outside: set[str] = set()
        self._followed: set[str] = set()
        self._imported: set[str] = set()

    def follow(self, dotted: str) -> None:
        if dotted in self._followed or dotted.count(".") > 30:
            return
        self._followed.add(dotted)
        module, rest = self._program.locate(dotted)
        if module is not None:
            self._import(module)
            self._follow_name(module, rest) if rest else self._follow_all(module)
        elif rest[0] == EVERYTHING:
            homes = (f"{home}.{rest[-1]}" for home in self._program.defining.get(rest[-1], ()))
            self.pending += [name for name in homes if name.endswith(dotted.removeprefix(EVERYTHING))]
        else:
            self.outside.add(dotted)

    def _follow_name(self, module: str, chain: list[str]) -> None:
        binding, statements = self._program.binding[module], self._program.modules[module]
        for position in binding.get(chain[0], ()):
            self._take(module, position, chain[1:])
        if chain[0] in binding:
            return
        if chain[0] in _SEES_ALL_GLOBALS:
            self.pending.append(module)
        if "__getattr__" in binding:  # names that are imported on first use
            self.pending += [f"{EVERYTHING}.{name}" for name in chain]
        self.pending += [
            ".".join([*statements[star].imports, *chain]) for star in binding.get(EVERYTHING, ())
        ]

    def _follow_all(self, module: str) -> None:
        for position in range(len(self._program.modules[module])):
            self._take(module, position, [])
        self.pending += [other for other in self._program.modules if other.startswith(f"{module}.")]

    def _import(self, module: str) -> None:
        """What runs merely because the module is imported."""
        if module in self._imported:
            return
        self._imported.add(module)
        for position, statement in enumerate(self._program.modules[module]):
            if statement.sort == "import":
                self._import(self._program.locate(statement.imports[0])[0] or module)
            elif not statement.binds or any(self._program.registers(module, d) for d in statement.decorators):
                self._take(module, position, [])

    def _take(self, module: str, position: int, attributes: list[str]) -> None:
        statement = self._program.modules[module][position]
        if statement.sort == "import":
            self.pending.append(".".join([*statement.imports, *attributes]))
        elif position not in self.reached[module]:
            self.pending += [*statement.imports, *(f"{module}.{mention}" for mention in statement.mentions)]
        self.reached[module].add(position)
