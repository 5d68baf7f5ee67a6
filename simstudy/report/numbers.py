"""Numbers for display: no more digits than their Monte Carlo error supports, nor more points than show."""

from math import floor, isfinite, isnan

import numpy as np

MISSING = "–"


def with_mcse(value: float, mcse: float) -> str:
    """Such as `0.152 (0.004)`: both end at the MCSE's first digit, or at its second after a 1 or 2.

    Parameters
    ----------
    value
        A number.
    mcse
        Its Monte Carlo standard error.

    Returns
    -------
    str

    Examples
    --------
    >>> ss.tables.with_mcse(0.15234, 0.0041)
    '0.152 (0.004)'
    """
    if isnan(value):
        return MISSING
    if not (isfinite(value) and isfinite(mcse)):
        return f"{plain(value)} ({MISSING})"
    if mcse <= 1e-12 * abs(value):  # nothing but rounding error
        return f"{plain(value)} (0)"
    places = places_for(mcse)
    if -5 <= places <= 6 and abs(value) < 1e7:
        return f"{rounded(value, places)} ({rounded(mcse, places)})"
    shift = int(f"{max(abs(value), mcse):e}".partition("e")[2])
    value_text, mcse_text = (rounded(number / 10.0**shift, places + shift) for number in (value, mcse))
    return f"{value_text}e{shift} ({mcse_text}e{shift})" if shift else f"{value_text} ({mcse_text})"


def places_for(mcse: float) -> int:
    """The decimal places that a positive MCSE supports."""
    digits, _, power = f"{mcse:.1e}".partition("e")
    return -int(power) + (float(digits) < 3)


def plain(value: float, digits: int = 4) -> str:
    """A number that has no MCSE, to a few significant digits; whole digits are never cut."""
    if isnan(value):
        return MISSING
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return str(floor(value + 0.5))
    return f"{value:z.{digits}g}"


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of the positions below `count`, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def rounded(value: float, places: int) -> str:
    return f"{round(value, places):z.{max(places, 0)}f}"
