"""Whether a test's null holds, by reasoning and against the test itself on a large sample."""

import numpy as np
import pytest

from tests.mechanisms.build import NORMAL, binary, goal, mechanism, truth

COVARIATES = {"g": binary(), "x": NORMAL, "y": NORMAL, "b": binary()}
CHAIN = [[1, 0, 0, 0.7], [0, 1, 0, 0.7], [0, 0, 1, 0], [0.7, 0.7, 0, 1]]  # g and x meet only in b
THROUGH_Y = [[1, 0.64, 0.8, 0], [0.64, 1, 0.8, 0], [0.8, 0.8, 1, 0], [0, 0, 0, 1]]
ONLY_Y = [[1, 0, 0.8, 0], [0, 1, 0, 0], [0.8, 0, 1, 0], [0, 0, 0, 1]]
FINE_GRAY = {"failure": {"kind": "fine_gray", "p": 0.4}}
THROUGH_B = [[1, 0.64, 0, 0.8], [0.64, 1, 0, 0.8], [0, 0, 1, 0], [0.8, 0.8, 0, 1]]

# Effects on failure and on death, other keys, the covariates adjusted for, and whether the nulls of g hold
# for the hazard and for the incidence.
CASES = {
    "no effect": ({"x": 1}, {"x": 1}, {}, [], True, True),
    "direct": ({"g": 0.3}, {}, {}, [], False, False),
    "on the other cause": ({}, {"g": 1}, {}, [], True, False),
    "the other cause is off": ({}, {"g": 1}, {"death": {"risk": 0}}, [], True, True),
    "separate causes": ({"x": 1}, {"g": 1, "y": 1}, {}, [], True, False),
    "selection": ({"x": 1.5}, {"g": 2, "x": 1.5}, {}, [], False, False),
    "selection, adjusted": ({"x": 1.5}, {"g": 2, "x": 1.5}, {}, ["x"], True, False),
    "frailty": ({}, {"g": 2}, {"frailty": 2}, [], False, False),
    "frailty, no effect": ({"x": 1}, {}, {"frailty": 2}, [], True, True),
    "confounded": ({"x": 1}, {}, {"correlation": 0.3}, [], False, False),
    "confounded, adjusted": ({"x": 1}, {}, {"correlation": 0.3}, ["x"], True, True),
    "confounded on death": ({}, {"x": 1}, {"correlation": 0.3}, [], True, False),
    "confounding cancels": ({"x": 1, "y": -1}, {}, {"correlation": 0.3}, [], True, True),
    "collider": ({"x": 1}, {}, {"correlation": CHAIN}, [], True, True),
    "collider, adjusted": ({"x": 1}, {}, {"correlation": CHAIN}, ["b"], False, False),
    "screened by a normal": ({"x": 1}, {}, {"correlation": THROUGH_Y}, ["y"], True, True),
    "not screened by a binary": ({"x": 1}, {}, {"correlation": THROUGH_B}, ["b"], False, False),
    "interaction": ({"g:x": 2}, {}, {}, ["x"], False, False),
    "late effect": ({}, {}, {"failure": {"later": [{"after": 3, "effects": {"g": 1}}]}}, [], False, False),
    "after follow-up": ({}, {}, {"failure": {"later": [{"after": 7, "effects": {"g": 1}}]}}, [], True, True),
    "fine_gray, a shared covariate": (
        {"x": 1},
        {"x": 1, "y": 1},
        {"correlation": ONLY_Y} | FINE_GRAY,
        [],
        False,
        True,
    ),
    "fine_gray": ({}, {"g": 2}, FINE_GRAY, [], False, True),
}


@pytest.mark.parametrize("case", CASES)
def test_size_or_power(case):
    from simstudy.survival.cox import CoxFit
    from simstudy.survival.fine_gray import FineGrayFit

    first, second, keys, adjust, *holds = CASES[case]
    keys = dict(keys)
    failure, death = {"effects": first} | keys.pop("failure", {}), {"effects": second} | keys.pop("death", {})
    source = mechanism(COVARIATES, failure, death, **keys)
    sample = source.population().draw(np.random.default_rng(5), 100_000)
    names = ("g", *adjust)
    X = sample.X[:, sample.columns.positions(*names)].copy()
    fits = CoxFit(sample.outcome, X, 1, "efron", names), FineGrayFit(sample.outcome, X, 1, None, names)
    for of, null, fit in zip(("hazard", "incidence"), holds, fits, strict=True):
        found = truth(source, "test", of=of, covariate="g", adjust=adjust)
        assert (found.value, found.note) == ((1, "size") if null else (0, "power"))
        assert (abs(fit.coef[0]) < 4 * fit.se[0]) == null


def test_noise_has_no_effect():
    source = mechanism(
        {"x": NORMAL, "z": {"kind": "noise", "count": 3}}, {"effects": {"x": 1}}, correlation=0.5
    )
    assert truth(source, "test", of="incidence", covariate="z2").note == "size"
    assert truth(source, "test", of="incidence", covariate="x", adjust=["z"]).note == "power"
    assert truth(source, "log_subhazard_ratio", covariate="z2").value == 0


def test_only_unadjusted_tests_of_few_values_are_grouped():
    source = mechanism(COVARIATES)
    asked = [("g", []), ("g", ["x"]), ("x", [])]
    questions = [
        goal(source, "test", of="hazard", covariate=name, adjust=adjust).question for name, adjust in asked
    ]
    assert [question.grouped for question in questions] == [True, False, False]
    assert questions[1].terms.covariates == ("g", "x")
