# Written by `make generated`.
from simstudy.core.kinds import Kinds
from simstudy.mechanisms.causes import FineGray as FineGray
from simstudy.mechanisms.causes import Gompertz as Gompertz
from simstudy.mechanisms.causes import Later as Later
from simstudy.mechanisms.causes import Piecewise as Piecewise
from simstudy.mechanisms.causes import Weibull as Weibull
from simstudy.mechanisms.censoring import ExponentialCensoring as ExponentialCensoring
from simstudy.mechanisms.censoring import PiecewiseCensoring as PiecewiseCensoring
from simstudy.mechanisms.censoring import Reporting as Reporting
from simstudy.mechanisms.censoring import UniformCensoring as UniformCensoring
from simstudy.mechanisms.censoring import WeibullCensoring as WeibullCensoring
from simstudy.mechanisms.covariates import Arm as Arm
from simstudy.mechanisms.covariates import Bernoulli as Bernoulli
from simstudy.mechanisms.covariates import BlockCorrelation as BlockCorrelation
from simstudy.mechanisms.covariates import Categorical as Categorical
from simstudy.mechanisms.covariates import LogNormal as LogNormal
from simstudy.mechanisms.covariates import Missing as Missing
from simstudy.mechanisms.covariates import Noise as Noise
from simstudy.mechanisms.covariates import Normal as Normal
from simstudy.mechanisms.covariates import Ordinal as Ordinal
from simstudy.mechanisms.covariates import Uniform as Uniform
from simstudy.mechanisms.generators import Generator as Generator
from simstudy.mechanisms.generators import RGenerator as RGenerator
from simstudy.mechanisms.mechanism import Mechanism as Mechanism
from simstudy.mechanisms.own_survival import RSurvivalGenerator as RSurvivalGenerator
from simstudy.mechanisms.own_survival import SurvivalGenerator as SurvivalGenerator
from simstudy.mechanisms.resampled import Resampled as Resampled
from simstudy.mechanisms.sampling import Clusters as Clusters
from simstudy.mechanisms.sampling import UniformEntry as UniformEntry
from simstudy.mechanisms.sampling import WeibullEntry as WeibullEntry

SOURCES: Kinds
COVARIATES: Kinds
CAUSES: Kinds
CENSORING: Kinds
ENTRY: Kinds
__all__ = ['Arm', 'Bernoulli', 'BlockCorrelation', 'Categorical', 'Clusters', 'ExponentialCensoring', 'FineGray', 'Generator', 'Gompertz', 'Later', 'LogNormal', 'Mechanism', 'Missing', 'Noise', 'Normal', 'Ordinal', 'Piecewise', 'PiecewiseCensoring', 'RGenerator', 'RSurvivalGenerator', 'Reporting', 'Resampled', 'SurvivalGenerator', 'Uniform', 'UniformCensoring', 'UniformEntry', 'Weibull', 'WeibullCensoring', 'WeibullEntry']
