"""Small pieces of English."""

import re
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


def counted(count: int, noun: str) -> str:
    """Such as `1 resample` or `1,000 resamples`."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def about(text: str, label: str) -> str:
    """`Bias for the risk`; but `Bias: Risk of death` for a label that is written as a heading."""
    return f"{text} for {label}" if label[:1].islower() else f"{text}: {label}"


def with_unit(text: str, unit: str) -> str:
    """Our own prose with `5 years` for `time 5`."""

    def duration(found: re.Match[str]) -> str:
        return f"{found[1]} {unit.removesuffix('s') if found[1] == '1' and len(unit) > 3 else unit}"

    return re.sub(r"\btime (\d[\d.]*(?:e[+-]\d+)?)(?<!\.)", duration, text) if unit else text


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it keeps the other capitals."""
    return text[:1].upper() + text[1:]
