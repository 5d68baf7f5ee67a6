"""What `solve` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from simstudy.core.outline import Outline
from simstudy.searching import prose
from simstudy.searching.cases import Case, Cases
from simstudy.searching.search import Answer

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class Solution:
    """The levels at which a measure meets its target.

    Attributes
    ----------
    folder
        Where it is written.
    """

    folder: Path
    cases: Cases
    outline: Outline  # of the study as it is stated

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def table(self) -> pd.DataFrame:
        """A row for each crossing, with its `level`, 95% Monte Carlo interval and `status`."""
        table = pd.DataFrame(
            case.keys
            | {"level": answer.level, "lower": answer.lower, "upper": answer.upper, "status": answer.status}
            | {"replicates": case.search.replicates, "value_note": self._note(case, answer)}
            for case in self.cases.all
            for answer in case.search.answers()
        )
        is_whole = self.cases.all[0].search.axis.is_whole
        return table.astype(dict.fromkeys(["level", "lower", "upper"], "Int64")) if is_whole else table

    def points(self) -> pd.DataFrame:
        """A row for each level that was run, with the measure's `value` and `mcse` there."""
        return pd.DataFrame(
            case.keys | {"level": level} | point._asdict()
            for case in self.cases.all
            for level, point in sorted(case.search.points.items())
        ).rename(columns={"note": "value_note"})

    def sentences(self) -> list[str]:
        """What each search found."""
        return [prose.finding(self.cases.question, case, self.outline) for case in self.cases.all]

    def protocol(self) -> str:
        """Paragraphs for a protocol: the design at the first answer, the search, and its findings."""
        return prose.protocol(self.cases, self.outline)

    def plot(self) -> "Figure":
        """The measure against the factor: its points, the fitted curve, the target and the answer."""
        from simstudy.searching.figures import curves

        return curves(self.cases, self.outline)

    def plot_frontier(self) -> "Figure":
        """The answer against another factor."""
        from simstudy.searching.figures import frontier

        return frontier(self.cases, self.outline)

    def _note(self, case: Case, answer: Answer) -> str:
        return "; ".join(prose.remarks(self.cases.question, case, answer, self.outline))
