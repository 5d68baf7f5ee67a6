"""Every answer of a user's method is scored or refused."""

import numpy as np
import pytest

import simstudy as ss

DATA = {"n": 30, "horizon": 5, "causes": [{"name": "a", "risk": 0.3}]}
ESTIMANDS = {"risk": {"kind": "cumulative_incidence", "time": [1.0, 2.5]}, "net": {"kind": "net_risk"}}


def replayed(answers, **options):
    method = {"kind": "python", "function": lambda sample, rng: answers, **options}
    study = ss.Study(seed=1, replicates=1, data=DATA, estimands=ESTIMANDS, methods={"mine": method})
    return ss.replay(study).fits.set_index("estimand")


def test_a_time_may_be_spelled_in_any_way():
    fits = replayed({"risk[time=1.0]": 0.1, "risk[time = 2.50]": 0.2})
    assert fits.estimate.to_dict() == {"risk[time=1]": 0.1, "risk[time=2.5]": 0.2}


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"net": 0.1, "nett": 0.2}, "unknown estimand 'nett'. Did you mean 'net'"),
        ({"net": 0.1, "risk[time=3]": 0.2}, r"unknown estimand 'risk\[time=3\]'"),
        ({"net": 0.1, 5: 0.2}, "unknown estimand 5"),
        ({"net": 0.1, "risk": 0.2}, r"one for each, under names such as 'risk\[time=1\]'"),
        ({"risk[time=1.0]": 0.1, "risk[time=1.00]": 0.2}, "which are all the estimand"),
    ],
)
def test_an_answer_that_cannot_be_placed_is_refused(answers, message):
    with pytest.raises(ss.InputError, match=message):
        replayed(answers)


def test_a_method_may_say_which_of_its_answers_count():
    fits = replayed({"net": 0.1, "spare": 0.2}, estimands=["net", "risk"])
    assert fits.estimate.to_dict() == {"net": 0.1}


def test_none_is_not_given():
    fits = replayed({"net": ss.Estimate(0.3, se=None, lower=None, upper=None, p_value=None, df=None)})
    assert fits.status.tolist() == ["ok"] and np.isnan(fits.se["net"])


def test_the_printout_accounts_for_every_fit_that_was_announced(project):
    project.edit("[estimands]", '[estimands]\nspread = { kind = "known", value = 1 }')
    said = project.command("run", "study.toml", "--no-report", "--workers", 1).stdout
    assert "Computing 120 fits" in said and "none of 60 fits" in said
    assert "mean never returned spread, so those 60 fits are not counted" in said
