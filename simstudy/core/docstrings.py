"""numpydoc docstrings, which are the one home of what each argument and each key of a study file means."""

import inspect
import re

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def sections(docstring: str | None) -> dict[str, str]:
    """The text under each heading, and under "" what comes before the first."""
    introduction, *rest = _HEADING.split(inspect.cleandoc(docstring or ""))
    return {"": introduction.strip()} | dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True))


def entries(section: str) -> dict[str, str]:
    """By name, without any type, the description that is indented below it."""
    found = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", section) if entry)
    return {name.partition(" : ")[0]: " ".join(text.split()) for name, _, text in found}
