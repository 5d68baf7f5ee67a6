"""Fits as bytes: a line of JSON, the statuses, then each array as little-endian float64."""

import json
from math import prod

import numpy as np

from simstudy.core.fits import Fits


def pack(fits: Fits) -> bytes:
    header = {
        "shapes": {name: values.shape for name, values in fits.values.items()},
        "messages": _rows_by_text(fits.messages),
        "warnings": _rows_by_text(fits.warnings),
    }
    arrays = (values.astype("<f8", copy=False).tobytes() for values in fits.values.values())
    return b"".join([json.dumps(header).encode(), b"\n", fits.status.tobytes(), *arrays])


def unpack(payload: bytes, count: int) -> Fits:
    offset = payload.index(b"\n") + 1
    header = json.loads(payload[:offset])
    messages, warnings = (
        {row: text for text, rows in header[key].items() for row in rows} for key in ("messages", "warnings")
    )
    fits = Fits(np.frombuffer(payload, np.int8, count, offset), {}, messages, warnings)
    offset += count
    for name, shape in header["shapes"].items():
        fits.values[name] = np.frombuffer(payload, "<f8", prod(shape), offset).reshape(shape)
        offset += 8 * prod(shape)
    return fits


def _rows_by_text(texts: dict[int, str]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, text in texts.items():
        rows.setdefault(text, []).append(row)
    return rows
