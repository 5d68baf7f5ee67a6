"""Which of simstudy's own code a result rests on. A checkout changes under one version, so keys hash it."""

import hashlib
import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import simstudy
from simstudy.core.files import write_file
from simstudy.core.seeds import digest
from simstudy.core.usercode.reach import Program
from simstudy.core.usercode.statements import Statement, statements_of

_PACKAGE = Path(simstudy.__file__).parent
_RUNNER = "simstudy.engine.block.BlockRunner"


@cache
def own_reach(roots: frozenset[str]) -> tuple[str, set[str]]:
    """A hash of all that these dotted names can come to run, and the libraries that it imports."""
    found = _program().reach([*roots, _RUNNER])
    return digest(found.digests)[:12], {
        name.partition(".")[0] for name in found.outside
    } - sys.stdlib_module_names


@cache
def source_digest() -> str:
    """Of every character, to tell whether two installations are the same."""
    return hashlib.sha256(b"\0".join(_texts().values())).hexdigest()[:12]


@cache
def _texts() -> dict[tuple[str, ...], bytes]:
    files = {path.relative_to(_PACKAGE.parent).with_suffix("").parts: path for path in _PACKAGE.rglob("*.py")}
    code = [parts for parts in sorted(files) if parts[1] != "scenarios"]  # only a wheel holds the templates
    return {parts: files[parts].read_bytes().replace(b"\r\n", b"\n") for parts in code}


@cache
def _program() -> Program:
    """Reading it all takes a second, so the outcome is kept beside Python's own compiled files."""
    kept = _PACKAGE / "__pycache__" / f"statements.{sys.implementation.cache_tag}.json"
    with suppress(OSError, ValueError):
        version, modules = json.loads(kept.read_bytes())
        if version == source_digest():
            return Program({name: [Statement(*row) for row in rows] for name, rows in modules.items()})
    modules = {
        ".".join(parts).removesuffix(".__init__"): statements_of(text, ".".join(parts[:-1]))
        for parts, text in _texts().items()
    }
    with suppress(OSError):
        write_file(kept, lambda draft: draft.write_text(json.dumps([source_digest(), modules]), "utf-8"))
    return Program(modules)
