"""The user's own words for a validation's report. They change no number, and no CSV file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from simstudy.core.prose import level_text


@dataclass(frozen=True)
class Wording:
    """As the arguments of `validate`."""

    title: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    time_unit: str = ""

    @classmethod
    def of(
        cls, title: str | None, labels: Mapping[object, object] | None, time_unit: str | None
    ) -> "Wording":
        texts = {level_text(name): str(text) for name, text in (labels or {}).items()}
        return cls(title or "", texts, time_unit or "")

    def name(self, name: str) -> str:
        return self.labels.get(name, name)

    def term(self, text: str, variables: Iterable[str]) -> str:
        """A term or a condition, with its `variables` by their labels."""
        labelled = sorted((name for name in variables if name in self.labels), key=len, reverse=True)
        text = text.replace("`", "")
        if text in self.labels or not labelled:
            return self.name(text)
        pattern = rf"(?<![\w.\[])({'|'.join(map(re.escape, labelled))})(?![\w.(])"
        return re.sub(pattern, lambda found: self.labels[found[1]], text)
