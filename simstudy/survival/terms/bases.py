"""Splines and polynomials of one term. What a basis does not state, it learns from the rows of a fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, NotEstimable, unknown
from simstudy.survival.terms.arithmetic import Term, apply, number
from simstudy.survival.terms.blocks import ColumnBlock
from simstudy.survival.terms.syntax import Node, literal

Basis = Callable[[np.ndarray], np.ndarray]
Learnt = dict[str, dict[str, list[float]]]  # by the text of a call, the constants that it took from the rows

_SPLINE = ("df", "knots", "lower_bound", "upper_bound")
# The settings of each, in the order in which they may be given without names.
BASES = {
    "ns": _SPLINE,
    "bs": ("df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound", "extrapolation"),
    "cr": (*_SPLINE, "constraints", "extrapolation"),
    "cc": (*_SPLINE, "constraints", "extrapolation"),
    "poly": ("degree", "raw"),
}
_MOST_COLUMNS = 50


def settings_of(call: Node) -> dict[str, Any]:
    """What follows the first argument, by name. R's `Boundary.knots` stands for both bounds."""
    names, unnamed = BASES[call.value], call.parts[1:]
    if not call.parts or len(unnamed) > len(names):
        raise InputError(f"{call.text}: allowed: one covariate, then the settings {', '.join(names)}")
    settings = {name: literal(node) for name, node in (*zip(names, unnamed, strict=False), *call.options)}
    if "knots" in names and np.shape(settings.get("Boundary.knots", ())) == (2,):
        settings["lower_bound"], settings["upper_bound"] = settings.pop("Boundary.knots")
    for name, value in settings.items():
        if name not in names:
            raise InputError(f"{call.text}: {unknown('setting', name, names)}")
        if name in ("df", "degree"):
            if value not in range(name == "df" or call.value == "poly", _MOST_COLUMNS + 1):
                raise InputError(f"{call.text}: {name} must be a whole number from 1 to {_MOST_COLUMNS}")
            settings[name] = int(value)
        if name == "knots":
            settings[name] = np.atleast_1d(value).tolist()
    if {"df", "knots"} <= settings.keys():
        raise InputError(f"{call.text}: give df or knots, not both")
    return settings


def is_stated(call: Node) -> bool:
    """Whether the basis is the same in every sample."""
    settings = settings_of(call)
    if call.value == "poly":
        return bool(settings.get("raw"))
    return call.value in ("ns", "bs") and {"knots", "lower_bound", "upper_bound"} <= settings.keys()


def basis_block(call: Node, term: Term, values: np.ndarray | None, learnt: Learnt) -> ColumnBlock:
    """`values` are those of `term` in the rows to learn from, or None if the basis `is_stated`.

    It notes its knots in `learnt`.
    """
    settings = settings_of(call)
    if settings.get("raw"):
        powers = range(1, settings.get("degree", 1) + 1)
        return ColumnBlock.of(
            {f"{call.text}[{k}]": term if k == 1 else apply(np.power, term, number(k)) for k in powers}
        )
    try:
        if values is None:
            values = np.array([settings["lower_bound"], settings["upper_bound"]], float)
        learn = _natural_spline if call.value == "ns" else _from_formulaic
        basis, knots = learn(call, values, settings)
        labels = range(1, basis(values[:1]).shape[1] + 1)
    except InputError, NotEstimable:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{call.text}: {str(error).splitlines()[0]}") from None
    learnt[call.text] = {"knots": sorted(set(map(float, knots)))}
    shape = (call.value, term.form, repr(sorted(settings.items())))
    return ColumnBlock(
        tuple(f"{call.text}[{k}]" for k in labels),
        tuple((*shape, k) for k in labels),
        lambda X: basis(term.evaluate(X)),
        term.columns,
        (*term.kinks, *(apply(np.subtract, term, number(knot)) for knot in set(knots))),
    )


def _natural_spline(call: Node, x: np.ndarray, settings: dict[str, Any]) -> tuple[Basis, list[float]]:
    """Cubic between the knots and straight beyond the bounds, with the columns of R's `splines::ns`."""
    from scipy.interpolate import BSpline

    low, high = settings.get("lower_bound", x.min()), settings.get("upper_bound", x.max())
    if "knots" in settings:
        knots = np.sort(settings["knots"])
    else:
        knots = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, settings.get("df", 1) + 1)[1:-1])
    if not (low < high and np.all((low < knots) & (knots < high))):
        listed = ", ".join(f"{knot:.4g}" for knot in knots)
        raise NotEstimable(
            f"{call.text} needs knots inside its bounds, {low:.4g} to {high:.4g}; found {listed}"
        )
    edges = np.concatenate([[low] * 4, knots, [high] * 4])
    without_constant = np.eye(len(knots) + 4)[:, 1:]
    curvature = BSpline.construct_fast(edges, without_constant, 3)([low, high], nu=2)
    straight_ends = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    spline = BSpline.construct_fast(edges, without_constant @ straight_ends, 3)
    slopes = spline([low, high], nu=1)

    def basis(x: np.ndarray) -> np.ndarray:
        inside = x.clip(low, high)
        values = spline(inside)
        outside = np.flatnonzero(x != inside)
        values[outside] += (x - inside)[outside, None] * slopes[(x[outside] > high).astype(int)]
        return values

    return basis, [low, *knots, high]


def _from_formulaic(call: Node, x: np.ndarray, settings: dict[str, Any]) -> tuple[Basis, list[float]]:
    from formulaic.transforms import TRANSFORMS

    # New rows often lie just past the range of the fit. And a model of hazards can hold no constant.
    usual = {
        "bs": {"extrapolation": "extend"},
        "cr": {"constraints": "center"},
        "cc": {"constraints": "center"},
    }
    settings, learnt = usual.get(call.value, {}) | settings, dict[str, Any]()

    def basis(x: np.ndarray) -> np.ndarray:
        values = TRANSFORMS[call.value](x, **settings, _state=learnt)
        return np.column_stack(list(values.values())) if isinstance(values, dict) else np.asarray(values)

    basis(x)
    return basis, list(learnt.get("knots", ()))
