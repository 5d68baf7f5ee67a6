"""Names that carry settings, such as `risk[time=5]` and `forest[leaf=5,depth=2]`."""

import re
from functools import lru_cache


def split_name(name: str) -> tuple[str, dict[str, str]]:
    """`forest[leaf=5,depth=2]` as `forest` and its settings."""
    match = re.fullmatch(r"(.+?)\[( *[\w.]+ *=.*)\]", name)
    if not match:
        return name, {}
    pairs = (pair.partition("=") for pair in re.split(r",\s*(?=[\w.]+ *=)", match[2]))
    return match[1], {key.strip(): value.strip() for key, _, value in pairs}


@lru_cache(maxsize=8192)
def meaning_of(name: str) -> tuple[str, frozenset[tuple[str, str]]]:
    """The same for `risk[time=1]` and `risk[time = 1.0]`, and for settings in any order."""
    base, settings = split_name(name)
    return base.strip(), frozenset((key, _in_one_spelling(value)) for key, value in settings.items())


def _in_one_spelling(value: str) -> str:
    try:
        return f"{float(value):.12g}"
    except ValueError:
        return value
