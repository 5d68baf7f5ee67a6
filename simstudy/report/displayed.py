"""Results as users get them."""

from simstudy.performance.results import Results


class DisplayedResults(Results):
    """In a notebook they show as their tables."""

    def _repr_html_(self) -> str:
        from simstudy.report.notebook import results_html

        return results_html(self)
