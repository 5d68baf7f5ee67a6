"""Figures of a study's results, and of anyone's outcomes. Each function returns a matplotlib figure."""

from simstudy.lazy import lazy_names

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        # Performance measures
        "measure": "report.plots.trends:measure",
        "measures": "report.plots.stacks:measures",
        "lollipop": "report.plots.lollipops:lollipop",
        "failures": "report.plots.failed:failures",
        "nested_loop": "report.plots.loops:nested_loop",
        "heat_map": "report.plots.maps:heat_map",
        # Replicates
        "zip_plot": "report.plots.intervals:zip_plot",
        "distribution": "report.plots.spread:distribution",
        "mcse_against_replicates": "report.plots.spread:mcse_against_replicates",
        "se_against_estimate": "report.plots.scatters:se_against_estimate",
        "method_against_method": "report.plots.scatters:method_against_method",
        "bland_altman": "report.plots.scatters:bland_altman",
        # The rest
        "incidence": "report.plots.incidences:incidence",
        "mechanism": "report.plots.mechanisms:mechanism",
        "default_figures": "report.plots.defaults:default_figures",
        "save": "report.plots.saving:save",
        "style": "report.plots.theme:style",
    },
)
