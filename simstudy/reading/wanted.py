"""Which of a file's tables and columns the caller is after."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.prose import in_words
from simstudy.reading.columns import find_name, folded


@dataclass(frozen=True)
class Wanted:
    """`texts` are column names, formulas and conditions. With none, every column is wanted."""

    texts: tuple[object, ...] = ()
    sheet: str | None = None

    def mentions(self, column: object) -> bool:
        whole = re.compile(rf"(?<!\w){re.escape(folded(column))}(?!\w)")
        return bool(folded(column)) and any(whole.search(folded(text)) for text in self.texts)

    def choose(self, headers: Mapping[str, Iterable[object]], what: str) -> str:
        """The table that was named, or else the one whose header has the most of the columns."""
        if not headers:
            raise InputError(f"the file has no {what} with data")
        if self.sheet is not None:
            return find_name(self.sheet, headers, what)
        counts = {name: sum(map(self.mentions, set(header))) for name, header in headers.items()}
        best = [name for name, count in counts.items() if count == max(counts.values())]
        if len(best) > 1:
            raise InputError(
                f"the {what}s {in_words([repr(name) for name in best])} could each be meant. "
                f"Name one with {option('sheet')}."
            )
        return best[0]
