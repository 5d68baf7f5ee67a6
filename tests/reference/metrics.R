# Writes metrics.json. Run from this folder: Rscript metrics.R
suppressMessages({
  library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(pec); library(geepack)
})
horizon <- 5

cohort <- function(n, tied) {
  x <- rnorm(n); z <- rnorm(n); group <- rbinom(n, 1, 0.4)
  latent <- cbind(pmin(rexp(n, 0.05 + 0.08 * group), 8), rexp(n, 0.09 * exp(0.8 * x)), rexp(n, 0.07 * exp(0.5 * z)))
  time <- apply(latent, 1, min)
  digits <- if (tied) 2 else 6
  data.frame(
    time = if (tied) ceiling(time) else round(time, 6), event = apply(latent, 1, which.min) - 1, group = group,
    risk = round(0.02 + 0.95 * (1 - exp(-0.35 * exp(0.7 * x))), digits),
    other = round(plogis(-1 + 0.4 * x + 0.5 * z), digits)
  )
}

cloglog <- function(p) log(-log(1 - p))
distances <- function(e) list(
  ici = mean(e), e50 = median(e), e90 = unname(quantile(e, 0.9)), emax = max(e), root_squared_bias = sqrt(mean(e^2))
)
incidence <- function(d) {
  fit <- summary(survfit(Surv(time, factor(event, 0:2)) ~ 1, d), times = horizon)
  c(fit$pstate[2], fit$std.err[2])
}
spline_risk <- function(d, ...) {
  l <- cloglog(d$risk)
  basis <- Hmisc::rcspline.eval(l, knots = quantile(l, c(0.1, 0.5, 0.9)), inclx = TRUE)
  curves <- predict(crr(d$time, d$event, basis, gtol = 1e-12, maxiter = 50, ...), basis)
  curves[max(which(curves[, 1] <= horizon)), -1]
}

# Score takes a subject censored exactly at the horizon as lost, so those are moved just past it.
scored <- function(d, at = horizon) {
  d$time[d$time == at & d$event == 0] <- at + 1e-6
  Score(list(risk = d$risk, other = d$other), Hist(time, event) ~ 1, d, times = at, cause = 1, summary = "ipa")
}

metrics <- function(d) {
  competing <- any(d$event == 2)
  s <- scored(d)
  row <- function(table, columns) unname(unlist(as.data.frame(table)[table$model == "risk", columns]))
  last <- function(table, columns) unname(unlist(tail(as.data.frame(table), 1)[columns]))
  out <- list(
    auc = row(s$AUC$score, c("AUC", "se")), brier = row(s$Brier$score, c("Brier", "se")), ipa = row(s$Brier$score, "IPA")
  )
  paired <- list(auc = last(s$AUC$contrasts, c("delta.AUC", "se")), brier = last(s$Brier$contrasts, c("delta.Brier", "se")))

  d$far <- ifelse(d$event == 2, 1000, d$time)
  both <- concordance(Surv(far, event == 1) ~ other + risk, d, ymax = horizon, reverse = TRUE)
  out$harrell_c <- c(both$concordance[[2]], sqrt(both$var[2, 2]))
  paired$harrell_c <- c(-diff(unname(both$concordance)), sqrt(drop(c(1, -1) %*% both$var %*% c(1, -1))))
  if (!competing) {
    uno <- concordance(Surv(time, event) ~ risk, d, ymax = horizon, reverse = TRUE, timewt = "n/G2")
    out$uno_c <- c(uno$concordance, sqrt(uno$var))
  } else if (!anyDuplicated(d$time[d$time <= horizon])) {
    out$uno_c <- pec::cindex(list(matrix(d$risk)), Hist(time, event) ~ 1, d, eval.times = horizon, cause = 1, verbose = FALSE)$AppCindex[[1]]
  }

  out$oe_ratio <- incidence(d) / mean(d$risk)
  fit <- prodlim(Hist(time, event) ~ 1, d)
  d$pseudo <- if (competing) drop(jackknife(fit, times = horizon, cause = 1)) else 1 - drop(jackknife(fit, times = horizon))
  d$l <- cloglog(d$risk); d$id <- seq_len(nrow(d))
  gee <- function(formula) summary(geese(
    formula, data = d, id = id, scale.fix = TRUE, family = gaussian, mean.link = "cloglog",
    control = geese.control(epsilon = 1e-12, maxit = 200)
  ))$mean
  out$calibration_intercept <- unname(unlist(gee(pseudo ~ offset(l))[1, 1:2]))
  out$calibration_slope <- unname(unlist(gee(pseudo ~ offset(l) + l)[2, 1:2])) + c(1, 0)
  out <- c(out, distances(abs(spline_risk(d) - d$risk)))

  if (competing) {
    scores <- ave(qnorm((rank(d$risk, ties.method = "first") - 3 / 8) / (nrow(d) + 1 / 4)), d$risk)
    b <- crr(d$time, d$event, scores, gtol = 1e-12)$coef[[1]]
    out$r2_d <- b^2 / (pi^2 / 6 + b^2)
  } else {
    out$r2_d <- royston(coxph(Surv(time, event) ~ l, d))[["R.D"]]
  }
  positive <- d$risk > 0.3
  found <- incidence(d[positive, ])[1]
  out$net_benefit <- mean(positive) * (found - (1 - found) * 0.3 / 0.7)

  grid <- c(1, 2, 4, 5)  # the risk at t is risk * t / horizon
  brier <- sapply(grid, function(t) row(scored(transform(d, risk = risk * t / horizon), t)$Brier$score, "Brier"))
  out$integrated_brier <- sum(diff(c(0, grid)) * (brier + c(0, head(brier, -1))) / 2) / horizon

  list(metrics = out, other_minus_risk = paired, loess = distances(abs(fitted(loess(pseudo ~ risk, d)) - d$risk)))
}

# Crowson's Poisson regressions for a Cox model that was fitted to the first 100 rows.
poisson_calibration <- function(d) {
  d$event <- as.numeric(d$event == 1)
  fit <- coxph(Surv(time, event) ~ risk + other, d[1:100, ], eps = 1e-11)
  cut <- transform(d, event = event * (time <= horizon), time = pmin(time, horizon))
  cut$expected <- predict(fit, cut, type = "expected"); cut$lp <- predict(fit, cut)
  first <- function(formula, k) unname(coef(summary(glm(formula, poisson, cut[cut$expected > 0, ], epsilon = 1e-13)))[k, 1:2])
  list(
    rows = which(cut$expected > 0) - 1, calibration_intercept = first(event ~ offset(log(expected)), 1),
    calibration_slope = first(event ~ lp + offset(log(expected) - lp), 2)
  )
}

set.seed(11)
cases <- lapply(c(untied = FALSE, tied = TRUE), function(tied) {
  d <- cohort(180, tied)
  list(
    data = as.list(d), accounted = metrics(d), censored = metrics(transform(d, event = as.numeric(event == 1))),
    ici_by_group = mean(abs(spline_risk(d, cengroup = d$group) - d$risk)), poisson = poisson_calibration(d)
  )
})
jsonlite::write_json(cases, "metrics.json", auto_unbox = TRUE, digits = 10)
