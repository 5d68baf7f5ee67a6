# Written by `make generated`.
from simstudy.report.plots.defaults import default_figures as default_figures
from simstudy.report.plots.failed import failures as failures
from simstudy.report.plots.incidences import incidence as incidence
from simstudy.report.plots.intervals import zip_plot as zip_plot
from simstudy.report.plots.lollipops import lollipop as lollipop
from simstudy.report.plots.loops import nested_loop as nested_loop
from simstudy.report.plots.maps import heat_map as heat_map
from simstudy.report.plots.mechanisms import mechanism as mechanism
from simstudy.report.plots.saving import save as save
from simstudy.report.plots.scatters import bland_altman as bland_altman
from simstudy.report.plots.scatters import method_against_method as method_against_method
from simstudy.report.plots.scatters import se_against_estimate as se_against_estimate
from simstudy.report.plots.spread import distribution as distribution
from simstudy.report.plots.spread import mcse_against_replicates as mcse_against_replicates
from simstudy.report.plots.stacks import measures as measures
from simstudy.report.plots.theme import style as style
from simstudy.report.plots.trends import measure as measure

__all__ = ['bland_altman', 'default_figures', 'distribution', 'failures', 'heat_map', 'incidence', 'lollipop', 'mcse_against_replicates', 'measure', 'measures', 'mechanism', 'method_against_method', 'nested_loop', 'save', 'se_against_estimate', 'style', 'zip_plot']
