"""Short ways to state mechanisms and to ask for truths."""

from simstudy.core.protocols import ScenarioContext
from simstudy.estimands import ESTIMANDS
from simstudy.mechanisms import SOURCES

NORMAL = {"kind": "normal"}
AGE = {"kind": "normal", "mean": 50, "sd": 12}


def binary(p=0.5):
    return {"kind": "bernoulli", "p": p}


def mechanism(covariates=None, failure=None, death=None, **data):
    """Two causes, whose risks by time 7 are 0.2 and 0.3 unless they state another rate."""

    def cause(name, table, risk):
        stated = {"risk", "net_risk", "observed", "scale"} & set(table or {})
        return {"name": name, **({} if stated else {"risk": risk}), **(table or {})}

    table = {
        "n": 100,
        "horizon": 7,
        "covariates": covariates or {},
        "causes": [cause("failure", failure, 0.2), cause("death", death, 0.3)],
    }
    return SOURCES.parse(table | data, "data")


def goal(source, kind, **keys):
    return ESTIMANDS.parse({"kind": kind, **keys}, "it").pose(
        "it", ScenarioContext(source, 0.95, lambda goal: None)
    )


def truth(source, kind, **keys):
    return goal(source, kind, **keys).truth(source.population())
