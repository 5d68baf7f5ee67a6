"""The D of ADEMP."""

from simstudy.core.kinds import Kinds
from simstudy.core.protocols import Source
from simstudy.lazy import lazy_names

SOURCES = Kinds(
    {
        "competing_risks": "mechanisms.mechanism:Mechanism",
        "python": "mechanisms.generators:Generator",
        "r": "mechanisms.generators:RGenerator",
    },
    default="competing_risks",
    base=Source,
    group="simstudy.sources",
)

COVARIATES = Kinds(
    {
        "normal": "mechanisms.covariates:Normal",
        "lognormal": "mechanisms.covariates:LogNormal",
        "uniform": "mechanisms.covariates:Uniform",
        "bernoulli": "mechanisms.covariates:Bernoulli",
        "categorical": "mechanisms.covariates:Categorical",
        "ordinal": "mechanisms.covariates:Ordinal",
        "arm": "mechanisms.covariates:Arm",
        "noise": "mechanisms.covariates:Noise",
        "resampled": "mechanisms.resampled:Resampled",
    }
)

CAUSES = Kinds(
    {
        "weibull": "mechanisms.causes:Weibull",
        "gompertz": "mechanisms.causes:Gompertz",
        "piecewise": "mechanisms.causes:Piecewise",
        "fine_gray": "mechanisms.causes:FineGray",
    },
    default="weibull",
)

CENSORING = Kinds(
    {
        "exponential": "mechanisms.censoring:ExponentialCensoring",
        "weibull": "mechanisms.censoring:WeibullCensoring",
        "piecewise": "mechanisms.censoring:PiecewiseCensoring",
        "uniform": "mechanisms.censoring:UniformCensoring",
    },
    default="exponential",
)

ENTRY = Kinds(
    {"uniform": "mechanisms.sampling:UniformEntry", "weibull": "mechanisms.sampling:WeibullEntry"},
    default="uniform",
)

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        **SOURCES.classes(),
        **COVARIATES.classes(),
        **CAUSES.classes(),
        **CENSORING.classes(),
        **ENTRY.classes(),
        "Clusters": "mechanisms.sampling:Clusters",
        "BlockCorrelation": "mechanisms.covariates:BlockCorrelation",
        "SurvivalGenerator": "mechanisms.own_survival:SurvivalGenerator",
        "RSurvivalGenerator": "mechanisms.own_survival:RSurvivalGenerator",
        "Missing": "mechanisms.covariates:Missing",
        "Later": "mechanisms.causes:Later",
        "Reporting": "mechanisms.censoring:Reporting",
    },
)
