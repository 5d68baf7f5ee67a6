"""Figures as files whose bytes depend on the figure alone."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from simstudy.core.errors import InputError, unknown
from simstudy.core.files import write_file
from simstudy.report.plots.theme import style

_KINDS: dict[str, dict[str, Any]] = {  # none holds a date
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {},
    "tiff": {},
    "tif": {},
    "eps": {},
}


def save(figure: Figure, path: str | Path, dpi: float = 300) -> Path:
    """Writes a figure at its own size.

    Parameters
    ----------
    figure
        A matplotlib figure.
    path
        A .pdf, with its TrueType fonts embedded, an .svg, an .eps, a .png or a .tiff.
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
    """The contents of a file with that suffix."""
    return render_all(figure, {kind: dpi})[0]


@style()
def render_all(figure: Figure, resolutions: Mapping[str, float]) -> list[bytes]:
    """A file of each kind at its dpi. They share the first one's layout, which costs more than drawing."""
    if unknown_names := sorted(resolutions.keys() - _KINDS.keys()):
        raise InputError(unknown("figure file type", unknown_names[0], _KINDS))
    places = [(ax, ax.get_position(original=True), ax.get_in_layout()) for ax in figure.axes]
    engine, files = figure.get_layout_engine(), []
    try:
        for kind, dpi in resolutions.items():
            with _without_transparency(figure) if kind == "eps" else nullcontext():
                figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, **_KINDS[kind])
            files.append(_finished(file, kind, dpi))
            figure.set_layout_engine(None)
    finally:
        figure.set_layout_engine(engine)
        # The layout starts from where the axes are, so one call would otherwise move the next a little.
        for ax, place, in_layout in places:
            ax.set_position(place)
            ax.set_in_layout(in_layout)
    return files


def _finished(file: io.BytesIO, kind: str, dpi: float) -> bytes:
    if kind == "eps":
        return re.sub(rb"%%CreationDate:.*\n", b"", file.getvalue(), count=1)
    if kind in ("tif", "tiff"):  # journals refuse an alpha channel
        image, file = Image.open(file).convert("RGB"), io.BytesIO()
        image.save(file, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
    return file.getvalue()


@contextmanager
def _without_transparency(figure: Figure) -> Iterator[None]:
    """PostScript has none, and would draw a faint band solid. So all up to it becomes an image."""
    with ExitStack() as undo:
        for ax in figure.axes:
            faint = [
                one.get_zorder() for one in ax.get_children() if np.any(np.less(one.get_alpha() or 1, 1))
            ]
            if faint:
                undo.callback(ax.set_rasterization_zorder, ax.get_rasterization_zorder())
                ax.set_rasterization_zorder(max(faint) + 1e-6)
        yield
