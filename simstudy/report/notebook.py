"""How studies and results display in a notebook."""

from html import escape

from simstudy.core.outline import Outline
from simstudy.performance.results import Results
from simstudy.performance.summaries import STATUSES
from simstudy.report import tables
from simstudy.report.ademp import Ademp
from simstudy.report.findings import findings
from simstudy.report.markup import plain_text
from simstudy.report.table import Table

_ROWS_SHOWN, _TABLES_SHOWN = 30, 6


def study_html(outline: Outline) -> str:
    study = Ademp(outline, has_run=False)
    rows = ([["Aim", "", study.aim]] if study.aim else []) + [["Design", "", study.design()]]
    rows += [["Data", "", " ".join(study.data())]] if study.data() else []
    for sort in ("estimands", "methods"):
        rows += [[sort.capitalize(), *item] for item in study.parts(sort)]
    rows += [["Performance", "", " ".join(study.performance())]]
    return fragment(Table("", ["Part", "Name", "Description"], rows, keys=2, texts=1).to_html())


def results_html(results: Results) -> str:
    counts = results.summaries.counts[STATUSES].to_numpy(int)
    text = Ademp(results.outline, has_run=True).design()
    text += f" Of {counts.sum():,} fits, {counts[:, 1:].sum():,} failed."
    families = list(tables.estimand_families(results).values())
    if len(families) > _TABLES_SHOWN:
        text += f" The first {_TABLES_SHOWN} of {len(families)} estimands are shown."
    shown = (tables.performance(results, estimand=names) for names in families[:_TABLES_SHOWN])
    said = [text, *(f"{one.estimand}: {' '.join(one.texts)}" for one in findings(results))]
    return fragment(*map(paragraph, said), *(table.head(_ROWS_SHOWN).to_html() for table in shown))


def paragraph(text: str) -> str:
    return f"<p>{escape(plain_text(text))}</p>"


def fragment(*blocks: str) -> str:
    """The classes keep MathJax from reading a user's dollar signs as a formula."""
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(blocks) + "\n</div>"
