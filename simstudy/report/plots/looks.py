"""Each method's colour, marker and dashes."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

from simstudy.core.errors import InputError


class Look(NamedTuple):
    color: str
    marker: str
    linestyle: Any

    def line(self) -> dict[str, Any]:
        """Keywords for a curve without markers."""
        return {"color": self.color, "linestyle": self.linestyle}

    def points(self) -> dict[str, Any]:
        """Keywords for markers without a curve."""
        return {"color": self.color, "marker": self.marker, "linestyle": "none"}

    def both(self) -> dict[str, Any]:
        return self._asdict()


# Colours from the colour-blind safe sets of Okabe and Ito and of Tol. In grey the markers and dashes differ.
LOOKS = (
    Look("#0072B2", "o", "-"),
    Look("#D55E00", "s", (0, (4, 1.5))),
    Look("#009E73", "^", (0, (5, 1.2, 1, 1.2))),
    Look("#882255", "D", (0, (1, 1.2))),
    Look("#E69F00", "v", (0, (8, 1.5))),
    Look("#000000", "x", (0, (4, 1, 1, 1, 1, 1))),
    Look("#56B4E9", "P", (0, (2, 1))),
    Look("#CC79A7", "<", (0, (7, 1, 2.5, 1))),
    Look("#332288", ">", (0, (2.5, 2.5))),
    Look("#999933", "*", (0, (3, 1, 3, 1, 1, 1))),
    Look("#777777", "+", (0, (1, 1, 1, 3))),
    Look("#663300", "d", (0, (6, 3))),
)
_USUAL = (
    ("aalen_johansen", "aj"),
    ("kaplan_meier", "km"),
    ("fine_gray", "fg"),
    ("cox",),
    ("cause_specific_cox", "csc"),
    ("forest",),
    ("ipcw",),
    ("pseudo_value",),
)
_USUAL_PLACE = {name: place for place, names in enumerate(_USUAL) for name in names}


def method_looks(methods: Iterable[str], tables: Mapping[str, Any] | None = None) -> dict[str, Look]:
    """The look of each of a study's methods. Give all of them, also for a figure that shows a few.

    A built-in method keeps its look across studies. It is known by its name, else by the kind in its
    table, which `tables` holds by that name.
    """
    names = list(methods)
    stated = [(tables or {}).get(name) for name in names]
    kinds = [table.get("kind") if isinstance(table, Mapping) else None for table in stated]  # or "$factor"
    places: dict[str, int] = {}
    for name, known_as in (*zip(names, names, strict=True), *zip(names, kinds, strict=True)):
        place = _USUAL_PLACE.get(str(known_as).lower().replace("-", "_").replace(" ", "_"))
        if place is not None and place not in places.values():
            places.setdefault(name, place)
    free = (place for place in count() if place not in places.values())
    return {name: nth_look(places[name] if name in places else next(free)) for name in names}


def checked_colors(colors: Mapping[Any, Any]) -> dict[Any, Any]:
    if colors:
        from matplotlib.colors import is_color_like

        for name, color in colors.items():
            if not is_color_like(color):
                raise InputError(f"{name}: found {color!r}; allowed: a colour such as 'navy' or '#0072B2'")
    return dict(colors)


def nth_look(place: int) -> Look:
    """Past the twelfth, colours come round again with other markers and dashes."""
    turn, place = divmod(place, len(LOOKS))
    return LOOKS[(place + turn) % len(LOOKS)]._replace(color=LOOKS[place].color)
