"""Every kind of method, under the options that all share, against every sort of estimand."""

from importlib.util import find_spec

import numpy as np
import pytest

import simstudy as ss
from simstudy.methods import METHODS


def share(sample, rng):
    return {
        "risk": np.mean(sample.event == 1),
        "prediction": ss.Cox().fit(sample.X, ss.outcome(sample.time, sample.event)),
    }


REQUIRED = {
    "ipcw": {"classifier": "sklearn.linear_model.LogisticRegression"},
    "model": {"model": "lifelines.CoxPHFitter"},
    "python": {"function": share},
}
ESTIMANDS = {
    "risk": {"kind": "cumulative_incidence"},
    "difference": {"kind": "risk_difference", "arm": "arm"},
    "hr": {"kind": "log_hazard_ratio", "covariate": "arm"},
    "test": {"kind": "test", "of": "hazard", "covariate": "arm"},
    "prediction": {"kind": "prediction", "test_n": 200},
}


def fits(share_censored=0.3, follow_up=8, **options):
    data = {
        "n": 300,
        "horizon": 5,
        "follow_up": follow_up,
        "covariates": {"arm": {"kind": "arm"}, "age": {"kind": "normal"}},
        "causes": [{"name": "a", "risk": 0.3, "effects": {"arm": 0.5}}, {"name": "b", "risk": 0.2}],
        "censoring": {"by_horizon": share_censored},
    }
    methods = {
        kind: {"kind": kind} | REQUIRED.get(kind, {}) | options for kind in METHODS.places if kind != "r"
    }
    study = ss.Study(
        seed=1, replicates=1, common_random_numbers=True, data=data, estimands=ESTIMANDS, methods=methods
    )
    found = ss.replay(study).fits
    assert set(found.method) == METHODS.places.keys() - {"r"} and set(found.status) == {"ok"}, (
        found.message.unique()
    )
    # Options are part of a method's seed, and these two fits are random.
    return found[~found.method.isin(["forest", "boosting"])][["estimate", "se", "p", "rmse"]]


@pytest.mark.parametrize(
    ("option", "mechanism"),
    [({"data": "uncensored"}, {"share_censored": 0}), ({"truncate": True}, {"follow_up": 5})],
)
def test_an_option_equals_the_mechanism_that_it_stands_for(option, mechanism):
    np.testing.assert_allclose(fits(**option), fits(**mechanism), rtol=1e-5)


def test_a_function_may_return_another_librarys_fitted_model():
    def by_lifelines(sample, rng):
        from lifelines import CoxPHFitter

        frame = sample.to_frame().assign(event=sample.event == 1)
        return {"prediction": CoxPHFitter().fit(frame, "time", "event", formula="age + site")}

    def by_scikit_survival(sample, rng):
        from sksurv.linear_model import CoxPHSurvivalAnalysis
        from sksurv.util import Surv

        return {
            "prediction": CoxPHSurvivalAnalysis().fit(
                sample.X, Surv.from_arrays(sample.event == 1, sample.time)
            )
        }

    data = {
        "n": 300,
        "horizon": 5,
        "covariates": {"age": {"kind": "normal"}, "site": {"kind": "categorical", "levels": ["a", "b", "c"]}},
        "causes": [{"name": "a", "risk": 0.3, "effects": {"age": 0.5}}, {"name": "b", "risk": 0.2}],
    }
    methods = {"ours": {"kind": "cox"}, "lifelines": by_lifelines}
    methods |= {"sksurv": by_scikit_survival} if find_spec("sksurv") else {}
    study = ss.Study(
        seed=1, replicates=1, data=data, estimands={"prediction": {"kind": "prediction"}}, methods=methods
    )
    found = ss.replay(study).fits
    assert found.message.tolist() == [""] * len(methods)
    np.testing.assert_allclose(found.rmse, found.rmse[0], rtol=1e-3)
