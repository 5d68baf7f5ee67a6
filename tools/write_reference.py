"""Writes the manual's two reference pages from the docstrings: `make generated`."""

import inspect
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import simstudy as ss
from simstudy.core.docstrings import entries, sections
from simstudy.core.kinds import Kinds
from simstudy.core.outline import Performance
from simstudy.core.spec import Spec
from simstudy.estimands import ESTIMANDS
from simstudy.lazy import locate
from simstudy.mechanisms import CAUSES, CENSORING, COVARIATES, SOURCES
from simstudy.mechanisms.causes import Later
from simstudy.mechanisms.censoring import Reporting
from simstudy.mechanisms.covariates import BlockCorrelation
from simstudy.mechanisms.own_survival import SurvivalGenerator
from simstudy.methods import METHODS
from simstudy.methods.learner_base import Workflow
from simstudy.study.stopping import Precision
from simstudy.study.tables import RealCohort
from simstudy.survival.subgroups import Range

DOCS = Path(__file__).parents[1] / "docs"
TABLES: dict[str, Kinds | type[Spec]] = {
    "The top level": ss.Study,
    "Target precision": Precision,
    "Data": SOURCES,
    "A survival generator": SurvivalGenerator,
    "Covariates": COVARIATES,
    "Correlation in a block": BlockCorrelation,
    "Causes": CAUSES,
    "Later effects": Later,
    "Censoring": CENSORING,
    "Reporting": Reporting,
    "Estimands": ESTIMANDS,
    "A range": Range,
    "Methods": METHODS,
    "Workflow": Workflow,
    "Performance": Performance,
    "Cohort": RealCohort,
}
_GENERATED = "<!-- Written by `make generated` from the docstrings. Edit those. -->"


def pages() -> dict[Path, str]:
    keys = [
        _GENERATED,
        "# Keys of the study file",
        "[The study file](study-file.md) explains how they fit together.",
    ]
    for title, table in TABLES.items():
        keys += [
            f"## {title}",
            *(_kinds(table) if isinstance(table, Kinds) else [_summary(table), _keys({"": table})]),
        ]
    api = [
        _GENERATED,
        "# Python reference",
        "`import simstudy as ss`. The classes of a study's tables take its [keys](keys.md).",
    ]
    for name, thing in public_names().items():
        if not (isinstance(thing, type) and issubclass(thing, Spec)) or name.count(".") == 1:
            api += _documented(name, thing)
    return {DOCS / "keys.md": "\n\n".join(keys) + "\n", DOCS / "api.md": "\n\n".join(api) + "\n"}


def public_names(module: ModuleType = ss, prefix: str = "ss") -> dict[str, Any]:
    """Each function and class once, under its shortest name."""
    members = {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    found = {name: member for name, member in members.items() if callable(member)}
    for name, member in members.items():
        if isinstance(member, ModuleType):
            found |= {
                key: thing for key, thing in public_names(member, name).items() if thing not in found.values()
            }
    return found


def _summary(thing: Any) -> str:
    return sections(thing.__doc__)[""].partition("\n\n")[0]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _kinds(kinds: Kinds) -> list[str]:
    classes = {kind: locate(place) for kind, place in kinds.places.items()}
    rows = [
        [
            f"`{kind}`" + (" (default)" if kind == kinds.default else ""),
            f"`{table.__name__}`",
            _summary(table),
        ]
        for kind, table in classes.items()
    ]
    return [_table(["`kind`", "Class", "What it is"], rows), _keys(classes)]


def _keys(classes: Mapping[str, type[Spec]]) -> str:
    """A key that several kinds share stands once, and the most widely shared come first."""
    kinds_of: dict[tuple[str, str, str], list[str]] = {}
    for kind, table in classes.items():
        for key, field in table.model_fields.items():
            kinds_of.setdefault((f"`{key}`", _default(field), field.description or ""), []).append(kind)
    if len(classes) == 1:
        return _table(["Key", "Default", "Meaning"], list(map(list, kinds_of)))
    ordered = sorted(kinds_of.items(), key=lambda item: -len(item[1]))
    return _table(
        ["Key", "Default", "Meaning", "Of"], [[*key, _among(kinds, list(classes))] for key, kinds in ordered]
    )


def _among(some: list[str], kinds: list[str]) -> str:
    others = [kind for kind in kinds if kind not in some]
    if not others:
        return "all"
    start, listed = ("all but ", others) if len(others) < len(some) - 1 else ("", some)
    return start + ", ".join(f"`{kind}`" for kind in listed)


def _default(field: Any) -> str:
    if field.is_required():
        return "required"
    shown = isinstance(field.default, str | int | float) and field.default != ""
    return f"`{json.dumps(field.default)}`" if shown else ""


def _documented(name: str, thing: Any) -> Iterator[str]:
    parts = sections(thing.__doc__)
    yield f"## `{name}`"
    is_table = isinstance(thing, type) and issubclass(thing, Spec)
    if "Parameters" in parts and not is_table:
        parameters = inspect.signature(thing).parameters.values()
        signature = inspect.Signature([_bare(parameter) for parameter in parameters])
        yield f"`{name}{signature}`".replace("=Ellipsis", "=...")
    yield parts[""]
    for heading in () if is_table else ("Parameters", "Attributes"):
        if heading in parts:
            yield _table(
                [heading[:-1], "Meaning"],
                [[f"`{key}`", text] for key, text in entries(parts[heading]).items()],
            )
    for result, text in entries(parts.get("Returns", "")).items():
        yield f"Returns `{result}`. {text}".strip()
    if "Examples" in parts:
        yield f"```pycon\n{parts['Examples']}\n```"


def _bare(parameter: inspect.Parameter) -> inspect.Parameter:
    """Without its type, and with `...` for a long default."""
    is_long = parameter.default is not parameter.empty and len(repr(parameter.default)) > 40
    return parameter.replace(annotation=parameter.empty, default=... if is_long else parameter.default)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
