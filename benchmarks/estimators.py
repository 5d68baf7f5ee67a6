"""The classical estimators through the public interface, beside the fastest peers, tied and untied."""

from collections.abc import Callable
from typing import Any

from harness import HORIZON, SIZES, Cohort, cohort, heading, python_peer, r_peer, seconds, show
from summaries import Ratios, show_growth

import simstudy as ss
from simstudy.survival.cox import CoxFit
from simstudy.survival.fine_gray import FineGrayFit
from simstudy.survival.incidence import Incidence
from simstudy.survival.outcome import Outcome

# Keys are "work/peer". A peer whose time is quadratic sits out the largest size.
PYTHON_PEERS = """
    import comprisk, pycmprsk, survival
    case = (event == 1).astype(int)
    out["Aalen-Johansen with SE/pycmprsk"] = seconds(lambda: pycmprsk.cuminc(time, event))
    out["Gray's test/pycmprsk"] = seconds(lambda: pycmprsk.cuminc(time, event, group))
    out["Cox with SE/survival (Rust)"] = seconds(lambda: survival.regression.coxph_fit(time, case, X))
    model = comprisk.FineGrayRegression(robust_se=True)
    out["Fine-Gray with sandwich SE/comprisk"] = seconds(lambda: model.fit(X, time=time, event=event))
"""
R_PEERS = f"""
    suppressMessages({{library(survival); library(prodlim); library(cmprsk)}})
    y <- Surv(d$time, d$event == 1); control <- coxph.control()
    out[["Cox with SE/R coxph.fit"]] <- seconds(function()
      coxph.fit(X, y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE))
    out[["Aalen-Johansen with SE/R cuminc"]] <- seconds(function() cuminc(d$time, d$event))
    out[["Gray's test/R cuminc"]] <- seconds(function() cuminc(d$time, d$event, d$group))
    out[["Log-rank test/R survdiff"]] <- seconds(function() survdiff(y ~ d$group))
    out[["Weibull with SE/R survreg"]] <- seconds(function() survreg(y ~ X))
    if (nrow(d) <= 4000) out[["Pseudo-values/R prodlim"]] <- seconds(function()
      jackknife(prodlim(Hist(time, event) ~ 1, d), times = {HORIZON}, cause = 1))
"""


def works(data: Cohort) -> dict[str, Callable[[], Any]]:
    """Each starts from the plain arrays, as the peers do."""
    X, group = data["X"], data["group"]

    def y() -> Any:
        return ss.outcome(data["time"], data["event"])

    return {
        "Aalen-Johansen with SE": lambda: ss.aalen_johansen(y()).at(HORIZON),
        "Gray's test": lambda: ss.gray_test(y(), group),
        "Log-rank test": lambda: ss.logrank_test(y(), group),
        "Pseudo-values": lambda: ss.pseudo_values(y(), HORIZON),
        "Cox with SE": lambda: ss.Cox().fit(X, y()).se_,
        "Fine-Gray with sandwich SE": lambda: ss.FineGray().fit(X, y()).se_,
        "Weibull with SE": lambda: ss.Weibull().fit(X, y()).se_,
        "Cause-specific Cox with every risk": lambda: (
            ss.CauseSpecificCox().fit(X, y()).predict_risk(X, HORIZON)
        ),
    }


def one_replicate(data: Cohort) -> list[Any]:
    outcome = Outcome(data["time"], data["event"])
    risks = [Incidence(outcome, 1, net).at(HORIZON) for net in (True, False)]
    return [*risks, CoxFit(outcome, data["X"]).se, FineGrayFit(outcome, data["X"]).se]


def works_at_scale(data: Cohort) -> dict[str, Callable[[], Any]]:
    X, y = data["X"], ss.outcome(data["time"], data["event"])
    forest = ss.Forest(n_estimators=5)
    return works(data) | {
        "Pseudo-value regression with SE": lambda: ss.PseudoValue(HORIZON).fit(X, y).se_,
        "Forest of 5 trees, fit": lambda: forest.fit(X, y),
        "Its risks for every row": lambda: forest.predict_risk(X, HORIZON),
        "For comparison: numpy sorting the rows by time": lambda: X.take(data["time"].argsort(), axis=0),
    }


def main() -> None:
    ratios = Ratios("Estimators, 10 covariates")
    for n in SIZES:
        for tied in (False, True):
            data = cohort(n, tied=tied)
            peers = python_peer(PYTHON_PEERS, data) | r_peer(R_PEERS, data)
            for name, work in works(data).items():
                rivals = {
                    key.split("/")[1]: time for key, time in peers.items() if key.startswith(f"{name}/")
                }
                ratios.add(name, n, tied, seconds(work), rivals)
    ratios.show()
    show_growth("Estimators", works_at_scale)
    heading("n = 1,000, 5 covariates")
    data = cohort(1000, p=5)
    show("Sort, KM, AJ, Cox and Fine-Gray with SEs", seconds(lambda: one_replicate(data)))


if __name__ == "__main__":
    main()
