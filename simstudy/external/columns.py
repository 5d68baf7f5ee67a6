"""Which columns of a table of estimates hold what."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from simstudy import reading
from simstudy.core.arguments import as_list, option
from simstudy.core.errors import InputError
from simstudy.performance.summaries import ESTIMATE_FIELDS

type Given = str | float | Sequence[str | float] | None
type Truths = Given | Mapping[str, str | float]

NUMBERS = (*ESTIMATE_FIELDS, "variance", "df")
_EXPORTED = ("replicate", "estimand", "method", *ESTIMATE_FIELDS, "status")
_OPTIONS = {"lci": "lower", "uci": "upper", "true": "truth"}


def listed(given: Any) -> list[Any]:
    return [] if given is None else as_list(given)


class FitColumns:
    """`roles` holds the columns of each role that has any. `named_truths` are by estimand."""

    def __init__(self, roles: Mapping[str, list[Any]], truth: Truths) -> None:
        self.named_truths = dict(truth) if isinstance(truth, Mapping) else {}
        given = {**roles, "true": [] if isinstance(truth, Mapping) else listed(truth)}
        self.roles = {role: columns for role, columns in given.items() if columns}
        self.is_export = False
        self.metrics: list[str] = []

    @property
    def results(self) -> list[Any]:
        """The columns of estimates or, for tests, of p-values. Several make the table wide."""
        return self.roles.get("estimate") or self.roles.get("p", [])

    def mentioned(self) -> list[Any]:
        """All that may be read, or nothing if the file may be an export, whose columns are all read."""
        if self.roles.get("estimate", ["estimate"]) == ["estimate"]:
            return []
        stated = [column for columns in self.roles.values() for column in columns]
        return [*stated, *self.named_truths.values(), *{"replicate", "method"} - self.roles.keys()]

    def complete(self, table: pd.DataFrame) -> None:
        """Adds the columns whose names tell their roles, and checks the whole."""
        header, roles = list(table.columns), self.roles
        self.is_export = set(_EXPORTED) <= set(header) and roles.get("estimate", ["estimate"]) == ["estimate"]
        if self.is_export:
            by = roles.setdefault("by", header[header.index("replicate") + 1 : header.index("estimand")])
            self.metrics = [name for name in header[header.index("status") + 1 :] if name not in by]
            replaced = {"se"} if "variance" in roles else set()
            roles |= {role: [role] for role in _EXPORTED if role not in roles.keys() | replaced}
        for role in ("replicate", "method") if "p" in roles else ("replicate", "method", "estimate"):
            if role not in roles and reading.has_column(table, role):
                roles[role] = [role]
        self._check(f"The columns are: {', '.join(map(str, header))}.")

    def _check(self, found: str) -> None:
        roles, width = self.roles, len(self.results)
        if not width:
            raise InputError(
                f"name the column of estimates ({option('estimate')}), or of p-values "
                f"({option('p')}). {found}"
            )
        if "replicate" not in roles:
            raise InputError(
                f"name the column that tells the replicates apart ({option('replicate')}). {found}"
            )
        if ("lci" in roles) != ("uci" in roles):
            raise InputError(f"{option('lower')} and {option('upper')} go together; found only one")
        if "se" in roles and "variance" in roles:
            raise InputError(f"give {option('se')} or {option('variance')}, not both")
        if "df" in roles and not ("se" in roles or "variance" in roles):
            raise InputError(f"degrees of freedom ({option('df')}) need standard errors ({option('se')})")
        for role, columns in roles.items():
            key = option(_OPTIONS.get(role, role))
            if (columns is self.results or role in ("method", "by")) and len(set(columns)) < len(columns):
                raise InputError(f"{key} names a column twice: {columns}")
            if role in NUMBERS and len(columns) not in (width, 1 if role in ("true", "df") else width):
                named = " Give each estimand's as NAME=VALUE." if role == "true" else ""
                raise InputError(
                    f"found {len(columns)} {key} for {width} {'column' if width == 1 else 'columns'} of "
                    f"results; give one for each, in the same order.{named}"
                )
