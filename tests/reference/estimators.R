# Writes estimators.json: two small cohorts and R's answers on them. Run it from this folder.
suppressMessages({library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(mets)})

cohort <- function(seed, tied, n = 120) {
  set.seed(seed)
  d <- data.frame(age = round(rnorm(n), 2), dsa = rbinom(n, 1, 0.4), site = sample(0:2, n, TRUE))
  latent <- cbind(rexp(n, 0.06 * (1 + d$site)), rexp(n, 0.1 * exp(0.5 * d$age + 0.6 * d$dsa)),
                  rexp(n, 0.07 * exp(-0.4 * d$age + 0.3 * d$site)), rexp(n, 0.03))
  time <- apply(latent, 1, min)
  d$event <- max.col(-latent) - 1
  if (tied) {
    d$event[time > 8] <- 0
    d$time <- ceiling(pmin(time, 8))
  } else {
    d$time <- round(time, 6)
  }
  d
}

# The infinitesimal jackknife by central differences. CSC's own SE differentiates exp(-H), not the product.
nudged_se <- function(estimate, n, h = 1e-4) sqrt(Reduce(`+`, lapply(seq_len(n), function(i) {
  nudge <- h * (seq_len(n) == i)
  ((estimate(1 + nudge) - estimate(1 - nudge)) / (2 * h))^2
})))

cause_specific_risk <- function(d, w, ties, new, times) {
  X <- as.matrix(d[c("age", "dsa")]); grid <- sort(unique(d$time[d$time <= max(times)]))
  jumps <- lapply(1:3, function(k) {
    case <- d$event == k
    b <- coxph.fit(X, Surv(d$time, case), NULL, NULL, NULL, coxph.control(eps = 1e-11, toler.chol = 1e-13),
                   w, ties, NULL, resid = FALSE)$coefficients
    r <- w * exp(drop(X %*% b))
    baseline <- sapply(grid, function(t) {
      tied <- case & d$time == t; m <- sum(tied)
      if (m == 0) 0 else sum(mean(w[tied]) / (sum(r[d$time >= t]) - (ties == "efron") * (1:m - 1) / m * sum(r[tied])))
    })
    outer(baseline, exp(drop(as.matrix(new[c("age", "dsa")]) %*% b)))
  })
  total <- Reduce(`+`, jumps); excess <- pmax(total, 1)
  before <- head(rbind(1, apply(1 - total / excess, 2, cumprod)), -1)
  t(apply(before * jumps[[1]] / excess, 2, cumsum)[findInterval(times, grid), ])
}

answers <- function(d, times = c(2, 5)) {
  X <- as.matrix(d[c("age", "dsa")])
  new <- d[1:3, ]
  out <- list(data = d, times = times)

  km <- summary(survfit(Surv(time, event == 1) ~ 1, d, conf.type = "log-log"), times)
  out$kaplan_meier <- list(value = 1 - km$surv, se = km$std.err, lower = 1 - km$upper, upper = 1 - km$lower,
                           at_risk = km$n.risk)
  states <- survfit(Surv(time, factor(event)) ~ 1, d, influence = TRUE)
  aj <- summary(states, times)
  out$aalen_johansen <- list(value = aj$pstate[, 2], se = aj$std.err[, 2])
  widths <- diff(pmin(c(0, states$time, Inf), 5))
  lost <- states$influence.pstate[, , 2] %*% tail(widths, dim(states$influence.pstate)[2])
  out$time_lost <- list(value = summary(states, rmean = 5)$table[2, "rmean"], se = sqrt(sum(lost^2)))
  out$pseudo_values <- jackknife(prodlim(Hist(time, event) ~ 1, d), times = 5, cause = 1)[1:20]

  for (group in c("dsa", "site")) {
    out$gray[[group]] <- cuminc(d$time, d$event, d[[group]])$Tests[1, ]
    test <- survdiff(Surv(d$time, d$event == 1) ~ d[[group]])
    out$logrank[[group]] <- c(test$chisq, test$pvalue, length(test$n) - 1)
  }

  tight <- coxph.control(eps = 1e-11, toler.chol = 1e-13)
  for (ties in c("efron", "breslow")) {
    fit <- coxph(Surv(time, event == 1) ~ age + dsa, d, ties = ties, control = tight)
    curves <- summary(survfit(fit, new), times)
    zero <- summary(survfit(fit, data.frame(age = 0, dsa = 0)), times)
    wide <- coxph(Surv(time, event == 1) ~ age + factor(site), d, ties = ties, control = tight)
    out[[ties]] <- list(
      coef = coef(fit), covariance = vcov(fit), risk = t(1 - curves$surv), risk_se = t(curves$std.err),
      baseline = zero$cumhaz, dfbeta = head(residuals(fit, "dfbeta"), 10),
      schoenfeld = sort(residuals(fit, "schoenfeld")[, 1]), scaled = sort(cox.zph(fit)$y[, 1]),
      zph = lapply(c(km = "km", identity = "identity", log = "log"), function(g) cox.zph(wide, g)$table),
      site_wald = drop(coef(wide)[2:3] %*% solve(vcov(wide)[2:3, 2:3], coef(wide)[2:3])))
    out$cause_specific[[ties]] <- predict(
      CSC(Hist(time, event) ~ age + dsa, d, ties = ties), new, times = times, cause = 1)$absRisk
    out$cause_specific_se[[ties]] <- nudged_se(function(w) cause_specific_risk(d, w, ties, new, times), nrow(d))
  }

  for (name in c("fine_gray", "fine_gray_by_site")) {
    fit <- crr(d$time, d$event, X, cengroup = if (name == "fine_gray") rep(1, nrow(d)) else d$site, gtol = 1e-12)
    curves <- predict(fit, X[1:3, ])
    out[[name]] <- list(coef = fit$coef, schoenfeld = fit$res,
                        risk = t(curves[findInterval(times, curves[, 1]), -1]))
  }
  out$fine_gray$covariance <- crr(d$time, d$event, X, gtol = 1e-12)$var
  if (!anyDuplicated(d$time)) {  # with ties, these two weight differently from crr
    long <- finegray(Surv(time, factor(event)) ~ ., d, etype = 1)
    fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ age + dsa, long, weights = fgwt, robust = FALSE, control = tight)
    out$fine_gray$zph <- cox.zph(fit, "identity")$table
    fit <- cifregFG(Event(time, event) ~ age + dsa, d, cause = 1)
    out$fine_gray$risk_se <- predict(fit, new, times = times, se = TRUE)$se.cif
    # crr's variance with cengroup leaves out the other groups' cases. Cut at 8, no group ends early.
    cut <- transform(d, event = event * (time <= 8), time = pmin(time, 8))
    out$fine_gray_by_site$mets_covariance <- vcov(
      cifregFG(Event(time, event) ~ age + dsa, cut, cause = 1, cens.model = ~ strata(site)))
  }

  for (dist in c("exponential", "weibull")) {
    fit <- survreg(Surv(time, event == 1) ~ age + dsa, d, dist = dist, control = list(rel.tolerance = 1e-13))
    b <- coef(fit); shape <- 1 / fit$scale; free <- seq_len(nrow(vcov(fit)))
    to_coef <- (shape * cbind(0, -diag(2), b[-1]))[, free]
    x <- c(1, X[1, ]); log_hazard <- shape * (log(5) - sum(b * x))
    gradient <- c(-shape * x, -log_hazard)[free] * exp(log_hazard - exp(log_hazard))
    out[[dist]] <- list(coef = -b[-1] * shape, covariance = to_coef %*% vcov(fit) %*% t(to_coef), shape = shape,
                        scale = exp(b[[1]]), risk = 1 - exp(-exp(log_hazard)),
                        risk_se = sqrt(drop(gradient %*% vcov(fit) %*% gradient)))
  }
  out
}

packages <- c("survival", "cmprsk", "riskRegression", "prodlim", "mets")
jsonlite::write_json(
  list(versions = sapply(packages, function(p) format(packageVersion(p)), simplify = FALSE),
       untied = answers(cohort(1, FALSE)), tied = answers(cohort(2, TRUE))),
  "estimators.json", dataframe = "columns", auto_unbox = TRUE, digits = I(10))
