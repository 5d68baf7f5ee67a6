"""Small pieces of English."""

from collections.abc import Iterable


def in_words(items: Iterable[str], most: int | None = None) -> str:
    """Such as `a, b and c`, or past the `most` that are named, `a, b and 7 more`."""
    texts = list(items)
    if most is not None and len(texts) > most:
        texts[most:] = [f"{len(texts) - most:,} more"]
    *others, last = texts or [""]
    return f"{', '.join(others)} and {last}" if others else last


def level_text(level: object) -> str:
    """A level of a factor or a covariate, as a study file spells it."""
    if isinstance(level, bool):
        return str(level).lower()
    return f"{level:.10g}" if isinstance(level, float) else str(level)
