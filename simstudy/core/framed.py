"""Results that show as a table, and convert to one."""

from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Framed:
    """A subclass defines `to_frame`. In a notebook it shows as `_shown`: a heading, and a few rows."""

    __slots__ = ()

    def to_frame(self) -> "pd.DataFrame":
        """As a DataFrame."""
        raise NotImplementedError

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        return "", self.to_frame()

    def _repr_html_(self) -> str:
        return headed_html(*self._shown())


def headed_html(heading: str, table: "pd.DataFrame") -> str:
    """The classes keep MathJax from reading a user's dollar signs as a formula."""
    rows = table.to_html(float_format=_number, max_rows=60, border=0, index=any(table.index.names))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(heading)}</p>{rows}</div>'


def headed_text(heading: str, table: "pd.DataFrame") -> str:
    return f"{heading}\n{table.to_string(float_format=_number, max_rows=60, index=any(table.index.names))}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
