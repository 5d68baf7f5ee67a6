"""Figures as files whose bytes depend on the figure alone."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from simstudy.core.errors import InputError, unknown
from simstudy.core.files import write_file
from simstudy.report.plots.theme import style

_NO_DATE: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def save(figure: Figure, path: str | Path, dpi: float = 300) -> Path:
    """Writes a .pdf with its TrueType fonts embedded, an .svg or a .png, at the figure's own size."""
    path = Path(path)
    contents = render(figure, path.suffix.lower().removeprefix("."), dpi)
    write_file(path, lambda draft: draft.write_bytes(contents))
    return path


@style()
def render(figure: Figure, kind: str, dpi: float = 300) -> bytes:
    """The contents of a `pdf`, `svg` or `png` file."""
    if kind not in _NO_DATE:
        raise InputError(unknown("figure file type", kind, _NO_DATE))
    places = [(ax, ax.get_position(original=True), ax.get_in_layout()) for ax in figure.axes]
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATE[kind])
    # The layout starts from where the axes are, so one file would otherwise move the next a little.
    for ax, place, in_layout in places:
        ax.set_position(place)
        ax.set_in_layout(in_layout)
    return file.getvalue()
