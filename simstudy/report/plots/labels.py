"""Display text for the names in a study. This module does not import matplotlib."""

import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from simstudy.core.names import Variants
from simstudy.core.prose import capitalised, level_text
from simstudy.metrics.catalog import METRICS, TRUE_METRICS

MATH = "math:"  # a label that starts with this may hold $mathtext$

MEASURES = {
    "se": "Standard error",
    "p": "p-value",
    "truth": "True value",
    "mean": "Mean estimate",
    "empirical_se": "Empirical SE",
    "mse": "Mean squared error",
    "model_se": "Model SE",
    "relative_se_error": "Relative error of the model SE",
    "relative_precision": "Relative gain in precision",
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "ci_width": "Interval width",
    "rejection": "Rejection rate",
    "rejection_above": "Rejection rate, above the null",
    "rejection_below": "Rejection rate, below the null",
    "model_variance": "Mean model variance",
    "exact_selection": "Share with exactly the right covariates",
} | {name: metric.label for name, metric in (METRICS | TRUE_METRICS).items()}


def literal(text: object) -> str:
    """Text that matplotlib shows as it was typed, unless it starts with `math:`."""
    text = str(text)
    return text.removeprefix(MATH) if text.startswith(MATH) else text.replace("$", r"\$")


def as_typed(text: str) -> str:
    return text.removeprefix(MATH)


def time_label(unit: str) -> str:
    return literal(f"Time ({unit})" if unit else "Time")


def wrap(text: str, inches: float, points: float = 8) -> str:
    """Breaks the result of `literal` into lines about that long. A formula is never broken."""
    columns = max(6, int(inches * 72 / (0.56 * points)))
    if re.search(r"(?<!\\)\$", text):
        return text
    # Stand-ins keep an escaped dollar sign whole, and a level on the line of its equals sign.
    lines = text.replace(r"\$", "\0").replace(" = ", " =\1").split("\n")
    return "\n".join(textwrap.fill(line, columns) for line in lines).replace("\0", r"\$").replace("\1", " ")


class Labels:
    """Looks names up in `outline.labels`. The text is for matplotlib; with `show=as_typed` it is plain."""

    def __init__(
        self, given: Mapping[str, str], variants: Variants, show: Callable[[str], str] = literal
    ) -> None:
        self._given, self._variants = given, variants
        self._show = show

    def name(self, name: str) -> str:
        """Of a factor, estimand, method or cause. `risk[time=1]` takes the labels of `risk` and `time`."""
        variant = self._variants[name]
        if name in self._given or not variant.settings:
            return self._show(self._given.get(name, name))
        return f"{self.name(variant.family)} ({self.levels(dict(variant.settings))})"

    def measure(self, name: str) -> str:
        default = MEASURES.get(name) or capitalised(name.replace("_", " "))
        return self._show(self._given.get(name, default))

    def level(self, factor: str, level: Any) -> str:
        """A level alone, as on an axis."""
        text = level_text(level) if isinstance(level, str) else level_text(level).replace("-", "−")
        return self._show(self._own(factor, level) or text)

    def levels(self, levels: Mapping[str, Any], separator: str = ", ") -> str:
        """Such as `size = 200, censored = 0.3`. A level with a label of its own stands alone."""
        return separator.join(
            self.level(factor, level)
            if self._own(factor, level)
            else f"{self.name(factor)} = {self.level(factor, level)}"
            for factor, level in levels.items()
        )

    def _own(self, factor: str, level: Any) -> str | None:
        return self._given.get(f"{factor}={level}") or self._given.get(f"{factor}={level_text(level)}")
