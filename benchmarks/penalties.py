"""Lasso paths of Cox and Fine-Gray against glmnet, scikit-survival and comprisk, on the same penalties."""

from harness import cohort, heading, np, python_peer, r_peer, seconds, show

# isort: split
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

import simstudy as ss

PENALTIES = 25
GLMNET = """
    suppressMessages(library(glmnet)); y <- survival::Surv(d$time, d$event == 1); lambda <- c({alphas})
    out$path <- seconds(function() glmnet(X, y, family = "cox", lambda = lambda))
    if (ncol(X) <= 100) out$cv <- seconds(function() cv.glmnet(X, y, family = "cox", nlambda = 50))
"""
COMPRISK = """
    from comprisk import PenalizedFineGrayRegression
    model = PenalizedFineGrayRegression(lambdas=alphas)
    out["comprisk"] = seconds(lambda: model.fit(X, time=time, event=event))
"""


def paths(n: int, p: int, correlation: float = 0.0) -> None:
    data, label = cohort(n, 10), f"n = {n:,}, p = {p:,}" + f", correlation {correlation}" * bool(correlation)
    rng = np.random.default_rng()
    X = np.column_stack([data["X"], rng.normal(size=(n, p - 10))])  # ten columns act
    data["X"] = X = np.sqrt(1 - correlation) * X + np.sqrt(correlation) * rng.normal(size=(n, 1))
    y, cox, fine_gray = ss.outcome(data["time"], data["event"]), ss.Cox(ties="breslow"), ss.FineGray()

    alphas = cox.path(X, y, PENALTIES).index.to_numpy()
    glmnet = r_peer(GLMNET.format(alphas=", ".join(map(str, alphas))), data)
    coxnet, cases = (
        CoxnetSurvivalAnalysis(alphas=alphas, l1_ratio=1.0),
        Surv.from_arrays(y["event"] == 1, y["time"]),
    )
    ours = seconds(lambda: cox.path(X, y, alphas))
    show(f"Cox, {label}", ours, {"glmnet": glmnet["path"]})
    show(f"Cox, {label}", ours, {"scikit-survival": seconds(lambda: coxnet.fit(X / X.std(axis=0), cases))})
    tuned = seconds(lambda: ss.Cox(ties="breslow", alpha="cv").fit(X, y))
    show(
        f"Cox by 10-fold cross-validation, {label}",
        tuned,
        {"cv.glmnet": glmnet["cv"]} if "cv" in glmnet else None,
    )

    alphas = fine_gray.path(X, y, PENALTIES).index.to_numpy()
    peer = python_peer(COMPRISK, data | {"alphas": alphas}) if p <= 100 or n >= p else None
    show(f"Fine-Gray, {label}", seconds(lambda: fine_gray.path(X, y, alphas)), peer)


if __name__ == "__main__":
    heading(f"Lasso, {PENALTIES} penalties")
    for size in ((200, 10), (4000, 10), (4000, 100), (4000, 100, 0.7), (4000, 1000), (400, 1000)):
        paths(*size)
