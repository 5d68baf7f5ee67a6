"""Results with other labels and colours than their study's."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from simstudy.core.errors import require_known
from simstudy.core.prose import level_text
from simstudy.core.spec import mistakes_at
from simstudy.report.plots.looks import checked_colors

if TYPE_CHECKING:
    from simstudy.performance.results import Results

ByName = Mapping[str, Any] | None


def restyled(results: "Results", labels: ByName = None, colors: ByName = None) -> "Results":
    """They are added to the study's. The results themselves stay as they are."""
    if not (labels or colors):
        return results
    outline, measures = results.outline, results.summaries.measures["measure"].unique()
    methods = [name for method in outline.methods for name in (outline.variants[method].family, method)]
    names = [*outline.labels, *outline.factors, *methods, *measures, "truth", "time", "decile"]
    levels = [(factor, level) for factor, found in outline.factors.items() for level in found]
    for part in (*outline.estimands, *outline.methods):
        names += [part, outline.variants[part].family, *dict(outline.variants[part].settings)]
        levels += outline.variants[part].settings
    names += [f"{factor}={text}" for factor, level in levels for text in (level, level_text(level))]
    require_known("labels", "name", labels or (), names)
    require_known("colors", "name", colors or (), methods)
    with mistakes_at("colors"):
        study = outline.study | {"colors": outline.study.get("colors", {}) | checked_colors(colors or {})}
    changed = copy(results)
    texts = {name: str(text) for name, text in (labels or {}).items()}
    changed.outline = replace(outline, labels=outline.labels | texts, study=study)
    return changed
