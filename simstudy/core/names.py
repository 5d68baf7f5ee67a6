"""Names that carry settings, such as `risk[time=5]` and `forest[leaf=5,depth=2]`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self


@dataclass(frozen=True)
class Variant:
    """An estimand or a method: the `family` that its table names, and the settings that single it out."""

    family: str
    settings: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, name: str) -> Self:
        """A name that somebody typed. Those that a study makes are in `Outline.variants`."""
        match = re.fullmatch(r"(.+?)\[( *[\w.]+ *=.*)\]", name)
        if not match:
            return cls(name)
        pairs = (pair.partition("=") for pair in re.split(r",\s*(?=[\w.]+ *=)", match[2]))
        return cls(match[1], tuple((key.strip(), value.strip()) for key, _, value in pairs))

    def __str__(self) -> str:
        listed = ",".join(f"{key}={value}" for key, value in self.settings)
        return f"{self.family}[{listed}]" if listed else self.family

    def with_setting(self, key: str, value: object) -> Self:
        return type(self)(self.family, (*self.settings, (key, str(value))))

    def without(self, key: str) -> Self:
        return type(self)(self.family, tuple((own, value) for own, value in self.settings if own != key))


class Variants(dict[str, Variant]):
    """By name. One that it does not hold was typed by the user, or stored without its parts."""

    def __missing__(self, name: str) -> Variant:
        return Variant.parse(name)


@lru_cache(maxsize=8192)
def meaning_of(name: str) -> tuple[str, frozenset[tuple[str, str]]]:
    """The same for `risk[time=1]` and `risk[time = 1.0]`, and for settings in any order."""
    typed = Variant.parse(name)
    return typed.family.strip(), frozenset((key, _in_one_spelling(value)) for key, value in typed.settings)


def _in_one_spelling(value: str) -> str:
    try:
        return f"{float(value):.12g}"
    except ValueError:
        return value
