"""Cache keys: hashes of everything that produced a stored number, and how two of them differ."""

import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from typing import Any

from simstudy.core.protocols import Part
from simstudy.core.seeds import digest
from simstudy.core.spec import is_from_outside
from simstudy.core.usercode import Code
from simstudy.engine.own_code import own_reach, source_digest

Ingredients = dict[str, Any]
"""`settings` as stated, `contents` (its class, and hashes of the user's code and files) and `versions`."""

OWN_CODE = "simstudy.code"  # among the versions: the hash of the part of simstudy that it can come to run
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "sksurv": "scikit-survival"}
_NUMERICAL = ("numpy", "scipy", "pandas", "numba", "scikit-learn")
_COMPUTE_NOTHING = {"cloudpickle", "pydantic", "pydantic_core"}


def ingredients_of(part: Part) -> Ingredients:
    externals, name = part.externals(), f"{type(part).__module__}.{type(part).__qualname__}"
    used = {name for external in externals for name in external.uses()}
    ours = {name for name in (name, *used) if name.partition(".")[0] == "simstudy"}
    classes = [type(inner) for inner in part.nested() if isinstance(inner, Part)]  # a method may wrap another
    bases = (base for found in classes for base in found.__mro__ if _is_our_part(base))
    ours |= {f"{base.__module__}.{base.__qualname__}" for base in bases}
    own_code, modules = own_reach(frozenset(ours))
    if any(map(is_from_outside, classes)):  # an installed plug-in may call any of simstudy
        own_code = source_digest()
    libraries = set(map(_distribution, modules - _COMPUTE_NOTHING))
    libraries.update(*(_with_numerical_base(name.partition(".")[0]) for name in used - ours))
    contents = {"its class": name}
    for external in externals:
        for what, state in external.fingerprint().items():
            contents[what] = contents.get(what, "") + state
    versions = {name: version_of(name) for name in sorted(libraries)} | {OWN_CODE: own_code}
    for external in externals:
        versions |= external.versions()
    return {"settings": part.stated(), "contents": contents, "versions": versions}


def _is_our_part(base: type) -> bool:
    return issubclass(base, Part) and not is_from_outside(base)


def code_in(part: Part) -> list[Code]:
    return [external for external in part.externals() if isinstance(external, Code)]


def code_identity(part: Part) -> str:
    """Of the code that it names, whatever its other settings."""
    return digest([code.fingerprint() for code in code_in(part)])


def readers_in(part: Part) -> set[str]:
    return {reader for code in code_in(part) for reader in code.readers()}


@cache
def version_of(name: str) -> str:
    """Of a distribution. simstudy's is a hash, since a checkout changes under one version."""
    if name == "python":
        return "{}.{}".format(*sys.version_info)
    if name == OWN_CODE:
        return source_digest()
    if name.partition(" ")[0] == "R":
        from simstudy.core.usercode.r import code as r_code

        return r_code.version_of(name)
    try:
        found = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return "not installed"
    if not found.read_text("direct_url.json") or "conda" in (found.read_text("INSTALLER") or ""):
        return found.version
    # Installed from a folder or a repository, it can change under one version.
    code = sorted(line for line in (found.read_text("RECORD") or "").splitlines() if ".py," in line)
    return f"{found.version}+{digest(code)[:8]}"


@cache
def _distribution(module: str) -> str:
    name = _DISTRIBUTIONS.get(module, module)
    if version_of(name) != "not installed":
        return name
    return metadata.packages_distributions().get(module, [name])[0]


@cache
def _with_numerical_base(module: str) -> frozenset[str]:
    name = _distribution(module)
    required = (metadata.requires(name) or []) if version_of(name) != "not installed" else []
    always = [requirement for requirement in required if "extra" not in requirement]
    return frozenset([name, *(base for base in _NUMERICAL if any(line.startswith(base) for line in always))])


def changes(old: Ingredients, new: Ingredients) -> str:
    """Why two keys differ, in words."""
    if OWN_CODE not in old["versions"]:
        return "simstudy changed"
    found = [f"{name} changed" for name, *_ in _differing(old["contents"], new["contents"])]
    before, after = dict(_flat(old["settings"])), dict(_flat(new["settings"]))
    settings = [f"{key} went from {a} to {b}" for key, a, b in _differing(before, after, "its default")]
    versions = [
        "simstudy changed" if name == OWN_CODE else f"{name} went from {a} to {b}"
        for name, a, b in _differing(old["versions"], new["versions"])
        if a and b
    ]
    reasons = list(dict.fromkeys(found + settings + versions)) or ["its settings are in another order"]
    return ", ".join(reasons[:3]) + (", and more" if len(reasons) > 3 else "")


def _differing(
    old: Mapping[str, Any], new: Mapping[str, Any], absent: Any = None
) -> list[tuple[str, Any, Any]]:
    pairs = ((key, old.get(key, absent), new.get(key, absent)) for key in {**old, **new})
    return [(key, a, b) for key, a, b in pairs if a != b]


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _flat(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        for position, item in enumerate(value, 1):
            yield from _flat(
                item, f"{key}[{item.get('name', position) if isinstance(item, Mapping) else position}]"
            )
    else:
        yield key, value
