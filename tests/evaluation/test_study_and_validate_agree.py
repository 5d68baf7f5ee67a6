"""A study of a scheme can study exactly what `validate` does."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss
from simstudy.cohorts.ordering import standard_order
from simstudy.core.protocols import Replicate, ScenarioContext
from simstudy.core.seeds import Streams, identity

pytestmark = pytest.mark.slow

DATA = {
    "n": 150,
    "horizon": 5,
    "covariates": {"age": {"kind": "normal"}, "rare": {"kind": "bernoulli", "p": 0.06}},
    "causes": [{"name": "failure", "risk": 0.3, "effects": {"age": 0.7}}, {"name": "death", "risk": 0.25}],
    "censoring": {"share": 0.2},
}
FORMULA = "ns(age, df=2) + rare"
METRICS = ["auc", "integrated_brier", "calibration_slope", "ici", "r2_d"]
OPTIONS = {
    "time": "time",
    "event": "event",
    "cause": 1,
    "horizon": 5,
    "workers": 1,
    "report": False,
    "progress": False,
}
RESAMPLES = 25


class DrawsOfValidate:
    """In place of a replicate's streams, those that `validate` uses under the seed 1."""

    seed = 1

    def rng(self, purpose, number=None):
        if purpose == "validation bootstrap":
            return OneStreamAResample()
        return Streams(1, "").rng(
            {"validation k_fold": "folds", "validation split": "split"}.get(purpose, purpose)
        )


class OneStreamAResample:
    def __init__(self):
        streams = Streams(1, identity({"patients": "patients"}))
        self._generators = (streams.rng("data", number) for number in range(RESAMPLES))

    def integers(self, n, size):
        return next(self._generators).integers(n, size=size)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A cohort with two events of each cause in a rare group, so that some refits have none there."""
    source = ss.mechanisms.Mechanism(**DATA)
    population = source.population()
    sample = population.draw(np.random.default_rng(1))
    sample.X[:, 1] = 0
    for code in range(3):
        sample.X[np.flatnonzero(sample.event == code)[:2], 1] = 1
    options = {"bootstrap": RESAMPLES, "folds": 10, "split": 0.3, "metrics": METRICS, "formula": FORMULA}
    result = ss.validate(sample.to_frame(), **OPTIONS, **options, out=tmp_path_factory.mktemp("validation"))
    assert "fitted without rare" in " ".join(result.notes)
    in_order = sample.take(standard_order(result.evaluation_sets[0].subjects.sample))

    def study(method, **keys):
        estimand = ss.estimands.Validation(**keys, resamples=RESAMPLES, test_n=500)
        posed = estimand.pose("scheme", ScenarioContext(source, 0.95, lambda _: None))
        replicate = Replicate(0, in_order, population, DrawsOfValidate())
        with warnings.catch_warnings(action="ignore"):
            return posed.record(replicate.fit(method(formula=FORMULA)), posed.target(replicate))

    return result, study


@pytest.mark.parametrize("scheme", ["apparent", "split", "k_fold", "bootstrap"])
@pytest.mark.parametrize(
    ("method", "view"),
    [
        (ss.methods.Cox, "net"),
        (ss.methods.Cox, "real"),
        (ss.methods.FineGray, "real"),
        (ss.methods.CauseSpecificCox, "real"),
    ],
)
def test_estimates_and_intervals_agree_on_the_same_patients_and_draws(both, method, view, scheme):
    result, study = both
    target = "net_risk" if view == "net" else "cumulative_incidence"
    for metric in METRICS:
        keys = {"model": method.kind, "view": view, "metric": metric}
        if scheme == "bootstrap":
            row = result.rows("optimism", **keys).squeeze()
        else:
            row = result.rows(
                "performance", **keys, sample=scheme.replace("k_fold", "cross-validated")
            ).squeeze()
        record = study(method, metric=metric, scheme=scheme, target=target, as_validate=True)
        found = [record["estimate"], record["lci"], record["uci"]]
        assert_allclose(found, [row.value, row.lower, row.upper], rtol=1e-6, atol=1e-9, equal_nan=False)


def test_pooling_and_leniency_can_be_chosen_apart(both):
    result, study = both
    pooled = result.rows(
        "performance", model="fine_gray", sample="cross-validated", metric="auc"
    ).value.item()
    by_fold = study(ss.methods.FineGray, scheme="k_fold", as_validate=True, pool=False)
    assert abs(by_fold["estimate"] - pooled) > 1e-3 and np.isnan(by_fold["se"])
    strict = study(ss.methods.FineGray, scheme="bootstrap", as_validate=True, lenient=False)
    assert (
        abs(strict["estimate"] - result.rows("optimism", model="fine_gray", metric="auc").value.item()) > 1e-5
    )


def test_leaving_one_out_agrees_from_end_to_end(tmp_path):
    """Its folds do not depend on the random numbers, so a run and `validate` can be compared as they are."""
    estimand = {"kind": "validation", "scheme": "k_fold", "folds": 60, "metric": "brier", "as_validate": True}
    methods = {"fine_gray": {"kind": "fine_gray", "formula": "ns(age, df=2)"}}
    study = ss.Study(seed=2, replicates=1, data=DATA | {"n": 60}, estimands={"cv": estimand}, methods=methods)
    fit = ss.run(study, tmp_path / "study", workers=1, report=False, progress=False).rows(0).squeeze()
    options = {"formula": "ns(age, df=2)", "folds": 60, "bootstrap": 0, "metrics": "brier"}
    result = ss.validate(ss.replay(study).sample.to_frame(), **OPTIONS, **options, out=tmp_path / "cohort")
    row = result.rows("performance", sample="cross-validated", model="fine_gray").squeeze()
    assert_allclose([fit.estimate, fit.se], [row.value, row.se], equal_nan=False)
