"""Figures as files whose bytes depend on the figure alone."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from simstudy.core.errors import InputError, unknown
from simstudy.core.files import write_file
from simstudy.report.plots.theme import style

_NO_DATE: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def save(figure: Figure, path: str | Path, dpi: float = 300) -> Path:
    """Writes a figure at its own size.

    Parameters
    ----------
    figure
        A matplotlib figure.
    path
        A .pdf, with its TrueType fonts embedded, an .svg or a .png.
    dpi
        The resolution of whatever is made of pixels.

    Returns
    -------
    pathlib.Path
    """
    path = Path(path)
    contents = render(figure, path.suffix.lower().removeprefix("."), dpi)
    write_file(path, lambda draft: draft.write_bytes(contents))
    return path


def render(figure: Figure, kind: str, dpi: float = 300) -> bytes:
    """The contents of a `pdf`, `svg` or `png` file."""
    return render_all(figure, {kind: dpi})[0]


@style()
def render_all(figure: Figure, resolutions: Mapping[str, float]) -> list[bytes]:
    """A file of each kind at its dpi. They share the first one's layout, which costs more than drawing."""
    if unknown_names := sorted(resolutions.keys() - _NO_DATE.keys()):
        raise InputError(unknown("figure file type", unknown_names[0], _NO_DATE))
    places = [(ax, ax.get_position(original=True), ax.get_in_layout()) for ax in figure.axes]
    engine, files = figure.get_layout_engine(), []
    try:
        for kind, dpi in resolutions.items():
            figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata=_NO_DATE[kind])
            files.append(file.getvalue())
            figure.set_layout_engine(None)
    finally:
        figure.set_layout_engine(engine)
        # The layout starts from where the axes are, so one call would otherwise move the next a little.
        for ax, place, in_layout in places:
            ax.set_position(place)
            ax.set_in_layout(in_layout)
    return files
